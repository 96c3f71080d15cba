"""Clears away what has been abandoned or has expired."""

import threading
from collections.abc import Callable
from datetime import timedelta

from everlearn.installation.config import Retention
from everlearn_db import Store, StoreError

_EVERY_SECONDS = 3600


def maintain(store: Store, retention: Retention) -> dict[str, int]:
    """Returns what was ended or removed, by kind."""
    abandoned = store.evaluations.stop_abandoned(timedelta(hours=retention.abandoned_hours))
    return {"abandoned_evaluations": len(abandoned)} | store.prune(retention.transition_days, retention.snapshot_days)


def keep_up(
    store: Store,
    retention: Retention,
    note: Callable[[str], None],
    stop: threading.Event,
    every_seconds: float = _EVERY_SECONDS,
) -> None:
    """For an installation that has no Airflow to ask for it."""
    while not stop.wait(every_seconds):
        try:
            if counts := [f"{count:,} {kind}" for kind, count in maintain(store, retention).items() if count]:
                note("cleared away " + ", ".join(counts).replace("_", " "))
        except StoreError as error:
            note(f"couldn't prune the store this time: {error}")
