"""The stage that plays a batch of one agent's lifetimes, under the same fault rules as on one machine."""

import contextlib
import math
import os
import time
from collections import Counter
from typing import TYPE_CHECKING

from everlearn.executors.agent import RunningAgent
from everlearn.executors.capacity import Capacity, Seat
from everlearn.executors.local import LocalExecutor
from everlearn.executors.opening import versions
from everlearn.executors.pool import InProcessPool
from everlearn.executors.schedule import Schedule
from everlearn.executors.stages.context import Context
from everlearn.executors.stages.environment import METRICS_VARIABLE
from everlearn.executors.stages.guests import lanes_of
from everlearn.study.plan import Plan
from everlearn_db import Failure, StoreUnavailableError
from everlearn_sdk.v1 import agent_pb2 as pb

if TYPE_CHECKING:
    from everlearn.monitoring.runner import RunnerMetrics

_REPORT_SECONDS = 1.0


def play(context: Context) -> None:
    store, stage, agent = context.store, context.stage, str(context.stage.agent)
    assert context.evaluation.study_id is not None
    revision = store.revision(context.evaluation.study_id)
    plan = Plan.from_json(revision.plan)
    run = store.start_run(revision, versions(), stage)
    # The plan has already lifted the failures that are to be retried.
    schedule = Schedule(plan, store, revision, run, False, context.note, [(agent, each) for each in stage.repeats])
    reporter = _Reporter(context, schedule)
    # The agent's room is its Job's, which the site has found.
    room = Capacity(1, 0, tuple(map(str, range(math.ceil(plan.study.agents[agent].resources.gpu)))))
    with context.hosting_worlds(), contextlib.closing(InProcessPool(context.file, reporter.start_agent)) as pool:
        reporter.serve_metrics(pool)
        lanes = lanes_of(context.evaluation, agent, context.config)
        executor = LocalExecutor(plan, store, pool, room, lanes, context.note)
        executor.play(schedule, reporter.report)
        executor.retire(schedule)
    reporter.report(now=True)
    standing = schedule.standing().values()
    causes = Counter(f"{status}: {failure.cause}" for status, failure in standing if failure)
    detail = "; ".join(f"{count} of {len(standing)} {cause}" for cause, count in causes.most_common(3))
    has_failed = any(failure and failure != schedule.pause for _, failure in standing)
    store.evaluations.end(stage, "failed" if has_failed else "paused" if causes else "done", detail or None)


class _Reporter:
    """Tells the stage's row and Prometheus how the batch is going."""

    def __init__(self, context: Context, schedule: Schedule) -> None:
        self._context, self._schedule, self._agent = context, schedule, str(context.stage.agent)
        self._metrics: RunnerMetrics | None = None
        self._reported_at = 0.0
        self._detail: str | None = None
        schedule.on_fault = self._hear_fault

    def serve_metrics(self, pool: InProcessPool) -> None:
        if not (address := os.environ.get(METRICS_VARIABLE)):
            return
        # Its client comes with the extra `cluster`, which a service on one machine does without.
        from everlearn.monitoring.runner import RunnerMetrics

        self._metrics = RunnerMetrics(self._context.evaluation.team, self._context.evaluation.name, self._agent)
        self._metrics.follow(
            write_lag=lambda: pool.station.write_lag if pool.station else 0.0,
            store_waiting=lambda: bool(
                self._context.store.database.waiting or (pool.station and pool.station.store.database.waiting)
            ),
        )
        self._metrics.serve(address)

    def start_agent(self, seat: Seat) -> RunningAgent:
        agent = self._context.start_agent()
        step, metrics = agent.connection.step, self._metrics
        if metrics is None:
            return agent

        def timed(request: pb.StepRequest) -> pb.StepResponse:
            started = time.perf_counter()
            response = step(request)
            metrics.observe_call(time.perf_counter() - started)
            metrics.add_steps(len(request.slots))
            return response

        agent.connection.step = timed  # type: ignore[method-assign]
        return agent

    def report(self, now: bool = False) -> None:
        if not now and time.monotonic() - self._reported_at < _REPORT_SECONDS:
            return
        self._reported_at, stage = time.monotonic(), self._context.stage
        share = self._schedule.progress.share(self._agent, stage.repeats)
        news = {"steps_done": share.done, "steps_total": share.total, "detail": self._detail}
        if not self._context.store.evaluations.update(stage, **news):
            raise StoreUnavailableError("the stage has been given up, or handed to another runner")

    def _hear_fault(self, status: str | None, failure: Failure) -> None:
        if self._metrics and status:
            self._metrics.failure(failure.fault)
        elif self._metrics:
            self._metrics.retry()
        if not status:
            self._context.note(f"trying again: {failure.cause}")
        self._detail = f"a lifetime {status}: {failure.cause}" if status else f"tried again after: {failure.cause}"
        self.report(now=True)
