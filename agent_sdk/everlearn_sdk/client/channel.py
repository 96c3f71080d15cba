"""Reaching the service: its address, TLS, and what a failed call means."""

import ipaddress
import re
from pathlib import Path

import grpc

DEFAULT_PORT = 7550
_ADDRESS = re.compile(r"(?:(grpcs?)://)?([\w.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?/?", re.ASCII | re.IGNORECASE)
_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", 32 << 20),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # A watch may be silent for hours, and must notice when the other end has vanished.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_HINTS = {
    r"(?i)hostname verification|peer name|not in peer certificate": (
        "its certificate is for another name; give that one in EVERLEARN_SERVER_NAME"
    ),
    r"CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted; give its authority's PEM file in EVERLEARN_CA",
    r"WRONG_VERSION_NUMBER": "it doesn't speak TLS; if that is meant, start its address with grpc://",
    r"Connection refused": "nothing listens there",
}


class PlatformError(Exception):
    """A call was refused, or the service couldn't be reached. The message is the cause."""

    def __init__(self, code: grpc.StatusCode, cause: str) -> None:
        super().__init__(code, cause)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


def invalid(cause: str) -> PlatformError:
    return PlatformError(grpc.StatusCode.INVALID_ARGUMENT, cause)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Route:
    """The way to a service. It is plain only where that is asked for, or where nothing leaves the machine."""

    def __init__(self, address: str, ca: Path | str | None, server_name: str | None) -> None:
        parts = _ADDRESS.fullmatch(address.strip())
        if not parts or not 0 < int(parts[3] or DEFAULT_PORT) < 1 << 16:
            raise invalid("the service's address must look like host:port, grpcs://host:port or grpc://host:port")
        scheme, self._host = (parts[1] or "").lower(), parts[2]
        self.target = f"{self._host}:{parts[3] or DEFAULT_PORT}"
        self.tls = scheme == "grpcs" if scheme else bool(ca) or not is_loopback(self._host)
        self._ca, self._server_name = ca, server_name

    def open(self) -> grpc.Channel:
        options = _OPTIONS + ([("grpc.enable_http_proxy", 0)] if is_loopback(self._host) else [])
        if not self.tls:
            return grpc.insecure_channel(self.target, options)
        if self._server_name:
            options.append(("grpc.ssl_target_name_override", self._server_name))
        return grpc.secure_channel(self.target, grpc.ssl_channel_credentials(self._authority()), options)

    def explain(self, error: grpc.RpcError) -> PlatformError:
        code, cause = error.code(), error.details() or error.code().name
        if code is grpc.StatusCode.UNAVAILABLE and re.search("failed to connect to all|resol(ution|ving)", cause):
            last = cause.rpartition("last error: ")[2]
            guess = last if self.tls else f"{last}; if it speaks TLS, set EVERLEARN_CA or use grpcs://"
            hint = next((hint for sign, hint in _HINTS.items() if re.search(sign, cause)), guess)
            cause = f"can't reach the service at {self.target}: {hint}"
        elif code is grpc.StatusCode.DEADLINE_EXCEEDED:
            cause = f"the service at {self.target} didn't answer in time"
        elif code is grpc.StatusCode.UNIMPLEMENTED:
            cause = f"what listens at {self.target} is not Everlearn's service, or is too old for this call"
        return PlatformError(code, cause)

    def _authority(self) -> bytes | None:
        if not self._ca:
            return None
        if "-----BEGIN" in str(self._ca):
            raise invalid("the certificate authority is given as the name of a PEM file, not as its text")
        try:
            pem = Path(self._ca).expanduser().read_bytes()
        except OSError as error:
            raise invalid(f"can't read the certificate authority {self._ca}: {error.strerror}") from None
        if b"-----BEGIN CERTIFICATE-----" not in pem:
            raise invalid(f"{self._ca} holds no certificate in PEM form")
        return pem.removeprefix(b"\xef\xbb\xbf")
