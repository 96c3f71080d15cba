"""The status that each error is answered with."""

import logging
import urllib.parse
import uuid

from grpc import StatusCode

from everlearn.executors.stages.site import SiteError
from everlearn.study.errors import StudyError
from everlearn_db import StoreBusyError, StoreUnavailableError
from everlearn_sdk.bundles import BundleError

_CAUSE_BYTES = 7000
"""A status travels percent-encoded in a header, of which clients accept 8 kB."""
_CODES: dict[type[Exception], StatusCode] = {
    StudyError: StatusCode.INVALID_ARGUMENT,
    BundleError: StatusCode.INVALID_ARGUMENT,
    StoreBusyError: StatusCode.FAILED_PRECONDITION,
    StoreUnavailableError: StatusCode.UNAVAILABLE,
    SiteError: StatusCode.UNAVAILABLE,
}
_UNESCAPED = "".join(chr(code) for code in range(0x20, 0x7F) if chr(code) != "%")
_log = logging.getLogger("everlearn.api")


class RefusedError(Exception):
    def __init__(self, code: StatusCode, cause: str) -> None:
        super().__init__(cause)
        self.code = code


def invalid(cause: str) -> RefusedError:
    return RefusedError(StatusCode.INVALID_ARGUMENT, cause)


def not_found(cause: str) -> RefusedError:
    return RefusedError(StatusCode.NOT_FOUND, cause)


def denied(cause: str) -> RefusedError:
    return RefusedError(StatusCode.PERMISSION_DENIED, cause)


def status_of(error: Exception, method: str) -> tuple[StatusCode, str]:
    """An error that nobody foresaw may say anything, so it goes to the log, and the caller gets a way to find it."""
    if isinstance(error, RefusedError):
        return error.code, _fitted(str(error))
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return code, _fitted(str(error))
    mark = uuid.uuid4().hex[:8]
    _log.error("%s failed [%s]", method, mark, exc_info=error)
    return StatusCode.INTERNAL, f"the service failed; its operator can find the cause in its log under {mark}"


def _fitted(cause: str) -> str:
    whole = short = cause.encode(errors="replace").decode()
    while len(urllib.parse.quote(short, _UNESCAPED)) > _CAUSE_BYTES:
        short = short[: len(short) * 9 // 10]
    return short if short == whole else short + "…"
