"""What the store says of the installation. Runners may end between two scrapes, but all that they did is there."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any, get_args, get_type_hints

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from everlearn.monitoring.runner import FAULTS
from everlearn_db import Store, StoreError
from everlearn_db.evaluations import Evaluation, Stage
from everlearn_db.platform_tables import evaluations, stages
from everlearn_db.tables import attempts, lifetimes, runs, studies

WINDOW = timedelta(hours=1)
"""What ended before that is left out, so that a scrape costs no more as the store grows."""

_EVALUATION_STATUSES = get_args(get_type_hints(Evaluation)["status"])
_STAGE_STATUSES = get_args(get_type_hints(Stage)["status"])
_LIFETIME_STATUSES = ("running", "finished", "failed", "interrupted")
_LOST = ("failed", "interrupted")


class Census(Collector):
    """Reads in a thread of its own, one at a time, so that a database that hangs holds up no scrape for long."""

    def __init__(self, store: Store, cache_seconds: float, patience_seconds: float) -> None:
        self._store, self._cache_seconds, self._patience_seconds = store, cache_seconds, patience_seconds
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._asked_at = 0.0
        self._found: list[Metric] | None = None

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            stale = time.monotonic() - self._asked_at >= self._cache_seconds
            if self._reader is None or (stale and not self._reader.is_alive()):
                self._found, self._asked_at = None, time.monotonic()
                self._reader = threading.Thread(target=self._read, name="census", daemon=True)
                self._reader.start()
            self._reader.join(max(self._asked_at + self._patience_seconds - time.monotonic(), 0))
            found = self._found
        yield GaugeMetricFamily("everlearn_database_up", "1 if the database answered in time.", found is not None)
        # Old counts would pass for present ones, so there are none while the database is down.
        yield from found or ()

    def _read(self) -> None:
        # The ping gets rid of connections from before a restart, which would fail although the database is back.
        if self._store.database.ping():
            with suppress(StoreError), self._store.database.reading() as connection:
                self._found = list(_count(connection, datetime.now(UTC)))


def _count(connection: sa.Connection, now: datetime) -> Iterator[Metric]:
    since, team = now - WINDOW, evaluations.c.team
    recent = (evaluations.c.status == "running") | (evaluations.c.ended_at > since)

    def tally(query: sa.Select[Any]) -> Counter[tuple[str, ...]]:
        counting = query.add_columns(sa.func.count()).group_by(*query.selected_columns)
        return Counter({tuple(label or "none" for label in row[:-1]): row[-1] for row in connection.execute(counting)})

    of_evaluations = tally(sa.select(team, evaluations.c.status).where(recent))
    of_stages = tally(sa.select(team, stages.c.status).join_from(evaluations, stages).where(recent))
    of_lifetimes = tally(
        sa.select(studies.c.team, lifetimes.c.status)
        .join_from(studies, lifetimes)
        .where(studies.c.id.in_(sa.select(evaluations.c.study_id).where(recent)))
    )
    of_attempts = tally(
        sa.select(studies.c.team, attempts.c.status, attempts.c.fault)
        .join_from(studies, runs)
        .join(attempts, attempts.c.run_id == runs.c.id)
        .where(studies.c.id.in_(sa.select(evaluations.c.study_id).where(recent)))
        .where(attempts.c.status.in_(_LOST), attempts.c.ended_at > since)
    )
    oldest = sa.select(team, sa.func.min(stages.c.changed_at)).join_from(evaluations, stages).group_by(team)
    queued = connection.execute(oldest.where(stages.c.status == "queued"))
    waits = {(name,): max((now - moment).total_seconds(), 0) for name, moment in queued}
    teams = sorted({name for name, _ in of_evaluations})

    def gauge(name: str, meaning: str, values: Mapping[Any, float], **labels: tuple[str, ...]) -> Metric:
        family = GaugeMetricFamily(f"everlearn_{name}", meaning, labels=["team", *labels])
        for key in product(teams, *labels.values()):
            family.add_metric(key, values.get(key, 0))
        return family

    those = "evaluations that are running or ended in the last hour"
    yield gauge("evaluations", f"The {those}.", of_evaluations, status=_EVALUATION_STATUSES)
    yield gauge("stages", f"The stages of {those}.", of_stages, status=_STAGE_STATUSES)
    yield gauge("lifetimes", f"The lifetimes of {those}.", of_lifetimes, status=_LIFETIME_STATUSES)
    yield gauge("oldest_queued_stage_seconds", "How long the oldest queued stage has waited, or 0.", waits)
    lost = "Attempts at segments that ended without a commit in the last hour. Interrupted ones are played again."
    yield gauge("lost_attempts", lost, of_attempts, status=_LOST, fault=FAULTS)
