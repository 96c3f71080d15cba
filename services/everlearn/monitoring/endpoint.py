"""A registry of metrics, and the HTTP server that shows it."""

import re
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, disable_created_metrics, start_http_server


class Endpoint:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]  # they would add a series to each counter
        self.registry = CollectorRegistry()
        self._server: WSGIServer | None = None

    def serve(self, address: str) -> int:
        """Answer scrapes at HOST:PORT from a daemon thread, and return the port. Raises ValueError if it can't."""
        parts = re.fullmatch(r"(\[.+\]|[^:]+):([0-9]{1,5})", address)
        if not parts or int(parts[2]) > 65535:
            raise ValueError(f'the address for metrics must be HOST:PORT, as in 127.0.0.1:9100, not "{address}"')
        try:
            self._server, _ = start_http_server(int(parts[2]), parts[1].strip("[]"), self.registry)
        except (OSError, UnicodeError) as error:
            raise ValueError(f"can't serve metrics at {address}: {getattr(error, 'strerror', error)}") from None
        return self._server.server_port

    def close(self) -> None:
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
