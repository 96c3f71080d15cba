"""Counts and times the service's gRPC calls."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from prometheus_client import CollectorRegistry, Counter, Histogram

from everlearn_sdk.v1 import platform_pb2

_METHODS = {
    f"/{service.full_name}/{method.name}": method
    for service in platform_pb2.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
# These start at zero, since Prometheus sees no increase in a series that first appears at one.
_WATCHED_CODES = ("OK", "UNKNOWN", "INTERNAL", "UNAVAILABLE", "UNAUTHENTICATED")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class CallMeter(grpc.ServerInterceptor):
    """Put it first among the interceptors, so that it sees the calls that others refuse."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._calls = Counter(
            "everlearn_service_calls", "Calls that have ended.", ["method", "code"], registry=registry
        )
        self._seconds = Histogram(
            "everlearn_service_call_seconds",
            "How long calls took, but for streams, whose length is up to the client.",
            ["method"],
            buckets=_BUCKETS,
            registry=registry,
        )
        for method in _METHODS.values():
            for code in _WATCHED_CODES:
                self._calls.labels(method.name, code)
            if not (method.client_streaming or method.server_streaming):
                self._seconds.labels(method.name)

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        handler = continuation(details)
        # Anyone can make up a method's name, and must not make a series by that.
        if handler is None or (method := _METHODS.get(details.method)) is None:
            return handler
        shape = "_".join(
            "stream" if each else "unary" for each in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, shape)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with self._measuring(method.name, context, timed=not handler.request_streaming):
                return behaviour(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._measuring(method.name, context, timed=False):
                yield from behaviour(request, context)

        make = getattr(grpc, f"{shape}_rpc_method_handler")
        wrapped = stream if handler.response_streaming else answer
        return make(wrapped, handler.request_deserializer, handler.response_serializer)

    @contextmanager
    def _measuring(self, method: str, context: Any, timed: bool) -> Iterator[None]:
        started, code = time.perf_counter(), grpc.StatusCode.UNKNOWN
        try:
            yield
            code = grpc.StatusCode.OK
        finally:
            code = context.code() or (code if context.is_active() else grpc.StatusCode.CANCELLED)
            self._calls.labels(method, code.name).inc()
            if timed:
                self._seconds.labels(method).observe(time.perf_counter() - started)
