"""The metrics of one runner, which plays one batch of one agent's lifetimes."""

from collections.abc import Callable
from typing import Literal, get_args

from prometheus_client import Counter, Gauge, Histogram

from everlearn.monitoring.endpoint import Endpoint

Fault = Literal["agent", "world", "platform"]
FAULTS = (*get_args(Fault), "none")

# From a table lookup to a language model that takes all of the default `limits.call_seconds`.
_CALL_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 100, 300)


class RunnerMetrics(Endpoint):
    def __init__(self, team: str, study: str, agent: str) -> None:
        super().__init__()
        names, own = ("team", "study", "agent"), (team, study, agent)

        def counter(name: str, meaning: str, *more: str) -> Counter:
            return Counter(f"everlearn_runner_{name}", meaning, (*names, *more), registry=self.registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"everlearn_runner_{name}", meaning, names, registry=self.registry).labels(*own)

        self._steps = counter("steps", "Steps played, in every role, committed or not.").labels(*own)
        self._retries = counter("retries", "Attempts at a segment that were put back for another try.").labels(*own)
        failures = counter("failures", "Faults that ended a lifetime, by whose fault they were.", "fault")
        # Each starts at zero, since Prometheus sees no increase in a series that first appears at one.
        self._failures = {fault: failures.labels(*own, fault) for fault in FAULTS}
        self._calls = Histogram(
            "everlearn_runner_agent_call_seconds",
            "The wait for the agent's answer to one message, which holds a step of every lane.",
            names,
            buckets=_CALL_BUCKETS,
            registry=self.registry,
        ).labels(*own)
        self._lag = gauge("write_lag_seconds", "The age of the oldest row that is not in the store yet.")
        self._waiting = gauge("store_waiting", "1 while the runner waits for the database.")

    def add_steps(self, steps: int) -> None:
        self._steps.inc(steps)

    def observe_call(self, seconds: float) -> None:
        self._calls.observe(seconds)

    def retry(self) -> None:
        self._retries.inc()

    def failure(self, fault: Fault | None) -> None:
        self._failures[fault or "none"].inc()

    def follow(self, write_lag: Callable[[], float], store_waiting: Callable[[], bool]) -> None:
        """Both are asked at each scrape, from another thread, so they show a runner that is stuck."""
        self._lag.set_function(write_lag)
        self._waiting.set_function(store_waiting)
