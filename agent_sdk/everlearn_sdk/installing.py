"""Installs a bundle's requirements where only a scratch folder can be written."""

import os
import re
import subprocess
import sys
import sysconfig
import urllib.parse
import venv
from pathlib import Path

from everlearn_sdk.bundles import Bundle, BundleError

# pip needs no more, and the agent's secrets are none of its business.
_PASSED = re.compile(r"PATH|HOME|TMPDIR|LANG|LC_\w+|LD_\w+|PYTHON\w+|SSL_CERT_\w+|\w+_CA_BUNDLE|(?i:\w+_proxy)")
_OUTAGE = re.compile(r"Could not fetch URL (?!.*\b404 )|Max retries exceeded|Read timed out|HTTP error (429|5\d\d)")


class IndexDownError(Exception):
    """No fault of the bundle's."""


def install(bundle: Bundle, folder: Path, home: Path, index_url: str | None) -> Path:
    """Make an environment in `home` with this Python's packages and the bundle's, and return its Python."""
    venv.EnvBuilder(symlinks=True).create(home)
    # A venv made from a venv sees the packages of neither, and a plain path would miss those installed as editable.
    bases = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home), "platbase": str(home)}))
    (packages / "everlearn-base.pth").write_text("".join(f"import site; site.addsitedir({path!a})\n" for path in bases))
    listed = home / "requirements.txt"
    listed.write_text("".join(f"{line}\n" for line in bundle.requirements), encoding="utf-8-sig")

    python = home / "bin" / "python"
    command = [str(python), "-P", "-m", "pip", "install", "--only-binary", ":all:", "--requirement", str(listed)]
    command += ["--no-input", "--no-cache-dir", "--no-compile", "--no-color", "--progress-bar", "off"]
    command += ["--disable-pip-version-check", "--no-warn-script-location", "--retries", "2"]
    command += ["--log", str(details := home / "pip.log")]
    # Each by itself: given a folder, pip would also follow the links in its HTML files.
    command += [f"--find-links={folder / name}" for name in bundle.files if name.endswith(".whl")]
    variables = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)} | _sources(index_url)
    cause = ""
    with subprocess.Popen(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as pip:
        for data in pip.stdout or ():
            line = _without_credentials(data.decode(errors="replace").rstrip(), index_url)
            if not line.startswith("Looking in links"):
                print(line, file=sys.stderr, flush=True)
            if not cause.startswith("ERROR") or line.startswith("ERROR: No matching"):
                cause = line or cause
    # To its user pip says the same of an index that is down as of one that lacks the package.
    if pip.returncode and index_url and details.exists() and _OUTAGE.search(details.read_text(errors="replace")):
        raise IndexDownError("can't install requirements.txt: the operator's index doesn't answer")
    if pip.returncode:
        raise BundleError(_explain(cause, pip.returncode, bool(index_url)))
    return python


def _sources(index_url: str | None) -> dict[str, str]:
    """In variables, since anyone on the machine can read a command line."""
    variables = {"PIP_CONFIG_FILE": os.devnull}  # unlike --isolated, this shuts out the machine's files too
    if not index_url:
        return variables | {"PIP_NO_INDEX": "1"}
    parts = urllib.parse.urlsplit(index_url)
    if parts.scheme == "http":  # the operator's choice, which pip would pass over with a warning
        variables["PIP_TRUSTED_HOST"] = parts.netloc.rpartition("@")[2]
    return variables | {"PIP_INDEX_URL": index_url}


def _without_credentials(line: str, index_url: str | None) -> str:
    parts = urllib.parse.urlsplit(index_url or "")
    if secret := parts.password or parts.username:
        line = line.replace(secret, "***").replace(urllib.parse.unquote(secret), "***")
    return re.sub(r"//[^/\s]*@", "//***@", line)


def _explain(cause: str, status: int, has_index: bool) -> str:
    if cause.endswith("No module named pip"):
        return "can't install requirements.txt: the base image has no pip"
    text = f"can't install requirements.txt: {cause.removeprefix('ERROR: ') or f'pip exited with status {status}'}"
    if "No matching distribution" in cause:
        where = "the folder or the operator's index" if has_index else "the folder, as this installation has no index"
        python = f"Python {sysconfig.get_python_version()} on {sysconfig.get_platform()}"
        text += f"; it needs a wheel for {python} in {where}"
    return text
