"""The metrics of the platform service: its calls, its scheduler, and what the store says."""

import time

import grpc
from prometheus_client import Gauge, ProcessCollector

from everlearn.monitoring.calls import CallMeter
from everlearn.monitoring.census import Census
from everlearn.monitoring.endpoint import Endpoint
from everlearn_db import Store


class ServiceMetrics(Endpoint):
    def __init__(self, store: Store, cache_seconds: float = 5, patience_seconds: float = 3) -> None:
        """The store is read at most once in `cache_seconds`, and counts as down after `patience_seconds`."""
        super().__init__()
        self._meter = CallMeter(self.registry)
        self._ticked_at = time.monotonic()
        Gauge(
            "everlearn_scheduler_tick_age_seconds",
            "The time since the scheduler's last round, or since the service started.",
            registry=self.registry,
        ).set_function(lambda: time.monotonic() - self._ticked_at)
        self.registry.register(Census(store, cache_seconds, patience_seconds))
        ProcessCollector(namespace="everlearn_service", registry=self.registry)

    def interceptor(self) -> grpc.ServerInterceptor:
        """It must come before any interceptor that refuses calls."""
        return self._meter

    def tick(self) -> None:
        """Record that the scheduler is alive."""
        self._ticked_at = time.monotonic()
