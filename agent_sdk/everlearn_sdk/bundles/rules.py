"""What packing and reading agree on."""

import codecs
from pathlib import PurePosixPath

MEGABYTE = 1 << 20
MAX_MEMBERS = 10_000
IGNORE_FILE = ".everlearnignore"
_PATH_BYTES = 1024
_PART_BYTES = 255
_MARKS = [(codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32")]
_MARKS += [(codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16")]
_UNSEEN = {0xFEFF: None, 0x200B: None, 0x1A: None, 0xA0: " "}


class BundleError(ValueError):
    """A folder can't be packed, or a bundle can't be used. The message names the cause."""


class CutShortError(BundleError):
    """The bundle's end is missing, as when its sender went away."""


def shown(text: str) -> str:
    """A sender's words, short enough for a message and with nothing in them that can't be printed."""
    short = text if len(text) <= 120 else text[:119] + "…"
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short) + '"'


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:,.0f} MB" if size >= 100 * MEGABYTE else f"{size / MEGABYTE:.3g} MB"


def inner_path(name: str) -> str:
    """`name` in its plainest form, which is "." for the folder itself. Raises unless it stays inside the folder."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise BundleError(f"the path {shown(name)} leads out of the folder")
    if any(char < " " or char == "\\" or "\ud800" <= char <= "\udfff" for char in name):
        raise BundleError(f"the name {shown(name)} has a backslash or a control character, or is not UTF-8")
    if len(name.encode()) > _PATH_BYTES or any(len(part.encode()) > _PART_BYTES for part in path.parts):
        raise BundleError(f"the path {shown(name)} is too long")
    return str(path)


def text_of(data: bytes) -> str:
    """A file that someone wrote by hand, or that PowerShell's `>` wrote in UTF-16."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data.count(0) > len(data) // 4:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    # Bytes of another code page are harmless in a comment, and refused anywhere else.
    return data.decode(encoding, "replace").translate(_UNSEEN)
