"""Which of a folder's files stay out of its bundle."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from everlearn_sdk.bundles.rules import IGNORE_FILE, text_of

_SIGNS = ("pyvenv.cfg", "conda-meta", "everlearn.db")
"""Of a virtual environment or a store."""
_LITTER = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class _Pattern:
    parts: Sequence[str]
    keeps: bool
    folders_only: bool


class Ignored:
    """The usual clutter, and then the folder's own patterns, of which the last that matches decides."""

    def __init__(self, folder: Path) -> None:
        file = folder / IGNORE_FILE
        lines = map(str.strip, text_of(file.read_bytes()).splitlines()) if file.is_file() else ()
        self._patterns = [_pattern(line) for line in lines if line and not line.startswith("#")]

    def __call__(self, path: Path, name: str) -> bool:
        """`name` is the path within the bundle."""
        is_folder, parts = path.is_dir(), name.split("/")
        for pattern in reversed(self._patterns):
            if (is_folder or not pattern.folders_only) and _matches(pattern.parts, parts):
                return not pattern.keeps
        if path.name.startswith(".") or path.name in _LITTER:
            return True
        return is_folder and any((path / sign).exists() for sign in _SIGNS)


def _pattern(line: str) -> _Pattern:
    text = line.removeprefix("!").replace("\\", "/")
    parts = [part for part in text.split("/") if part not in ("", ".")]
    anchored = "/" in text.rstrip("/")
    return _Pattern(parts if anchored else ["**", *parts], line.startswith("!"), text.endswith("/"))


def _matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_matches(pattern[1:], parts[at:]) for at in range(len(parts)))
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(pattern[1:], parts[1:])
