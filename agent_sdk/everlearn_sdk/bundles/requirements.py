"""Reads a bundle's requirements.txt, which may name packages and the folder's own wheels, but no other source."""

import re
from collections.abc import Container, Iterator

from everlearn_sdk.bundles.rules import MEGABYTE, BundleError, inner_path, shown, text_of

FILE = "requirements.txt"
MAX_BYTES = MEGABYTE
_LINE_CHARACTERS = 1000
_EXTRAS = r"(?P<extras>\[[\w., -]*\])?"
_MARKER = r"""(?: ?; ?(?P<marker>[\w(](?:[\w.,'"()<>=!~*+-]| (?!-))*))?"""
_VERSION = r"(?:===?|[!~<>]=|[<>]) ?[\w.*+!-]+"
_VERSIONS = rf"{_VERSION}(?: ?, ?{_VERSION})*"
_PACKAGE = re.compile(
    rf"(?P<name>[a-z0-9](?:[\w.-]*[a-z0-9])?) ?{_EXTRAS} ?(?:{_VERSIONS}|\( ?{_VERSIONS} ?\))?{_MARKER}", re.A | re.I
)
_WHEEL = re.compile(rf"(?P<path>(?:[\w./\\+!()-]| (?!-))+\.whl){_EXTRAS}{_MARKER}")
_HASH = re.compile(r" --hash[= ]sha(?:256|384|512):[0-9a-fA-F]+(?= |$)")
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma|whl)$", re.I)
_INSTEAD = "put a wheel in the folder instead, as `pip wheel --wheel-dir wheels` makes them"


def parse(data: bytes, files: Container[str]) -> tuple[str, ...]:
    """Its requirements, one to a line and without comments. `files` has the paths of the bundle's files."""
    found = []
    for number, line in _lines(text_of(data)):
        try:
            found.append(_requirement(line, files))
        except BundleError as error:
            safe = re.sub(r"//[^/ ]*@", "//***@", line[:_LINE_CHARACTERS])
            raise BundleError(f"{FILE}:{number}: {shown(safe)}: {error}") from None
    return tuple(found)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined where they end in a backslash, each with the number of its first."""
    words: list[str] = []
    first = 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        content = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        first = first if words else number
        words += content.removesuffix("\\").split()
        if words and not content.endswith("\\"):
            yield first, " ".join(words)
            words = []


def _requirement(line: str, files: Container[str]) -> str:
    hashes, line = "".join(_HASH.findall(line)), _HASH.sub("", line)
    if len(line) > _LINE_CHARACTERS:
        raise BundleError("the line is too long")
    if line.startswith("-"):
        raise BundleError(_about_option(line))
    if "://" in line or "@" in line or line.startswith("file:"):
        raise BundleError(f"URLs and repositories are not allowed; give a name and a version, or {_INSTEAD}")
    if wheel := _WHEEL.fullmatch(line):
        path = inner_path(wheel["path"].replace("\\", "/"))
        if path not in files:
            raise BundleError("the folder has no such wheel")
        return f"./{path}{wheel['extras'] or ''}" + (f" ; {wheel['marker']}" if wheel["marker"] else "") + hashes
    package = _PACKAGE.fullmatch(line)
    if line.startswith((".", "/")) or "/" in line.partition(";")[0] or (package and _ARCHIVE.search(package["name"])):
        raise BundleError(f"nothing is built from source; {_INSTEAD}")
    if not package:
        raise BundleError("this is not a requirement such as numpy==2.1.0 or wheels/mine-1.0-py3-none-any.whl")
    return line + hashes


def _about_option(line: str) -> str:
    if line.startswith(("-e", "--editable")):
        return f"editable installs are not allowed; {_INSTEAD}"
    if line.startswith(("-r", "--requirement", "-c", "--constraint")):
        return "other files are not read; copy its lines here"
    return "options are not allowed: the operator chooses the index, and wheels in the folder are found without one"
