"""A shelf in S3-compatible storage. Its endpoint and keys are found as AWS's tools find them, and never stored."""

import contextlib
from collections.abc import Iterator

import boto3
from botocore import exceptions
from botocore.config import Config

from everlearn_db.errors import ShelfAwayError, StoreError

_SETTINGS = Config(
    connect_timeout=5,
    read_timeout=60,
    retries={"total_max_attempts": 1},  # the store does the waiting, and says so
    # Not every server knows AWS's newer checksums, and each chunk has one in the database.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_CUT_OFF = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_PASSING = ("RequestTimeout", "OperationAborted", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch")


class Bucket:
    def __init__(self, location: str) -> None:
        self._location = location
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        with self._explained():
            self._client = boto3.Session().client("s3", config=_SETTINGS)

    def prepare(self, folder: str) -> None:
        """A bucket has no folders."""

    def put(self, name: str, data: bytes) -> None:
        with self._explained():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)

    def get(self, name: str, most: int) -> bytes | None:
        with self._explained(), contextlib.suppress(self._client.exceptions.NoSuchKey):
            found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            with contextlib.closing(found["Body"]) as body:
                # Only a read of the whole tells a connection that was cut from a piece that is short.
                return bytes(body.read(None if found.get("ContentLength", most + 1) <= most else most))
        return None

    def remove(self, folder: str) -> None:
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/"):
                # One by one, since servers disagree on the checksum that a request for many must carry.
                for found in page.get("Contents", ()):
                    self._client.delete_object(Bucket=self._bucket, Key=found["Key"])

    def folders(self, folder: str) -> list[str]:
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2")
            found = pages.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/", Delimiter="/")
            return [each["Prefix"].split("/")[-2] for page in found for each in page.get("CommonPrefixes", ())]

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            code = error.response.get("Error", {}).get("Code") or f"status {status}"
            if status >= 500 or status in (408, 429) or code in _PASSING:
                raise ShelfAwayError(self._location, code) from None
            raise StoreError(f"can't keep snapshots at {self._location}: the server answers {code}") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            cause = " ".join(str(error).split())
            if isinstance(error, _CUT_OFF) and "CERTIFICATE_VERIFY_FAILED" not in cause:
                raise ShelfAwayError(self._location, cause.partition(":")[0]) from None
            raise StoreError(f"can't keep snapshots at {self._location}: {cause}") from None
