"""The files that a study lists under `sources`."""

import glob
import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from everlearn.study.errors import quote
from everlearn.study.seeds import key_of


def files_digest(folder: Path, patterns: Iterable[str]) -> str:
    """A hash of the names and contents of the files that the globs match, and of those in folders that they match."""
    digests = {}
    for pattern in patterns:
        # Unlike Path.glob, this takes absolute patterns and leaves out hidden folders, such as the store.
        find = partial(glob.glob, root_dir=folder, recursive=True)
        names = find(pattern) + find(f"{pattern}/**")
        files = [name for name in names if (folder / name).is_file() and "__pycache__" not in name]
        if not files:
            raise ValueError(f"sources: {quote(pattern)} matches no file")
        for name in set(files):
            try:
                with (folder / name).open("rb") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise ValueError(f"sources: can't read {quote(name)}: {error.strerror}") from None
    return key_of(digests)
