"""Shelves: the places outside the database where a store can keep its snapshots' chunks, and the one in a folder."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from everlearn_db.errors import ShelfAwayError, StoreError

_REFUSALS = (errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)


class Shelf(Protocol):
    """Holds named pieces of bytes. A call raises `ShelfAwayError` if its fault may pass, and may be repeated."""

    def prepare(self, folder: str) -> None:
        """Make ready to be given pieces whose names start with `folder/`."""

    def put(self, name: str, data: bytes) -> None:
        """The piece is durable once this returns."""

    def get(self, name: str, most: int) -> bytes | None:
        """Up to `most` bytes of the piece, or None if it is lost."""

    def remove(self, folder: str) -> None:
        """Remove the pieces whose names start with `folder/`."""

    def folders(self, folder: str) -> list[str]:
        """The names of those directly in `folder`."""


def resolve(location: str) -> str:
    """A shelf's location as any process can use it."""
    if location.lower().startswith("s3://"):
        bucket, _, prefix = location[len("s3://") :].partition("/")
        if not bucket or any(sign in location[len("s3://") :] for sign in "@?#") or ":" in bucket:
            # It isn't quoted, since it may hold a key.
            raise StoreError("write s3://BUCKET/PREFIX, with the endpoint and the keys in AWS's usual variables")
        return f"s3://{bucket}/{prefix.strip('/')}".rstrip("/")
    if "://" in location or not location.strip():
        raise StoreError("snapshots are kept in a folder or at s3://BUCKET/PREFIX")
    return os.path.abspath(Path(location).expanduser())  # noqa: PTH100 - a link may be pointed elsewhere later


def open_shelf(location: str) -> Shelf:
    """Touches neither the disk nor the network."""
    if not location.startswith("s3://"):
        return Folder(Path(location))
    try:
        from everlearn_db.s3 import Bucket
    except ModuleNotFoundError as error:
        if error.name not in ("boto3", "botocore"):
            raise
        raise StoreError(f"the snapshots at {location} need an extra: pip install 'everlearn[s3]'") from None
    return Bucket(location)


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def prepare(self, folder: str) -> None:
        with self._explained():
            (self._path / folder).mkdir(parents=True, exist_ok=True)

    def put(self, name: str, data: bytes) -> None:
        path = self._path / name
        with self._explained():
            # With no parents, or a volume that is not mounted would have its mount point filled.
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            for folder in path.parents[:2]:
                _sync(folder)

    def get(self, name: str, most: int) -> bytes | None:
        with self._explained():
            try:
                with (self._path / name).open("rb") as file:
                    return file.read(most)
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.EIO):
                    return None
                raise

    def remove(self, folder: str) -> None:
        with self._explained():
            (self._path / folder).parent.stat()  # or a volume that is away would seem to have been cleared
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(self._path / folder)

    def folders(self, folder: str) -> list[str]:
        with self._explained():
            return [path.name for path in (self._path / folder).iterdir() if path.is_dir()]

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _REFUSALS:
                raise StoreError(f"can't keep snapshots at {self._path}: {error.strerror}") from None
            raise ShelfAwayError(str(self._path), str(error.strerror)) from None


def _sync(folder: Path) -> None:
    with contextlib.suppress(OSError):  # some file systems can't, and need not
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
