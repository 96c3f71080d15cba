"""Moves stages and evaluations from one status to the next, inside a transaction that the caller holds."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from everlearn_db.columns import storable
from everlearn_db.database import StoreBusyError, StoreError
from everlearn_db.errors import TakenOverError
from everlearn_db.evaluations.records import ACTIVE, ENDED, TURNS, Stage
from everlearn_db.platform_tables import evaluations, stages
from everlearn_db.rows import PAUSED
from everlearn_db.tables import lifetimes, runs, studies
from everlearn_db.writer import end_runs


def check_launch(connection: sa.Connection, stage: Stage | None) -> None:
    """Raise if a stage has lost its launch, and otherwise keep it from losing it before this transaction ends."""
    if stage and not holds(connection, stage):
        raise TakenOverError


def holds(connection: sa.Connection, stage: Stage) -> bool:
    return connection.execute(sa.select(stages.c.id).where(is_current(stage)).with_for_update()).first() is not None


def stage_row(
    evaluation: int, name: str, kind: str, agent: str | None = None, repeats: Sequence[int] = ()
) -> dict[str, Any]:
    fresh = {"status": "held", "changed_at": datetime.now(UTC), "losses": 0, "steps_done": 0, "steps_total": 0}
    return {"evaluation_id": evaluation, "name": name, "kind": kind, "agent": agent, "repeats": list(repeats)} | fresh


def lock(connection: sa.Connection, evaluation: int) -> sa.Row[Any]:
    row = connection.execute(sa.select(evaluations).filter_by(id=evaluation).with_for_update()).first()
    if row is None:
        raise StoreError(f"there is no evaluation {evaluation}")
    return row


def is_current(stage: Stage) -> sa.ColumnElement[bool]:
    return (stages.c.id == stage.id) & stages.c.status.in_(ACTIVE) & (stages.c.launch == stage.launch)


def set_status(
    connection: sa.Connection, which: sa.ColumnElement[bool], status: str, detail: str | None = None, **values: Any
) -> bool:
    values |= {"status": status, "detail": detail and storable(detail), "launch": None}
    return connection.execute(stages.update().where(which).values(changed_at=datetime.now(UTC), **values)).rowcount > 0


def refuse_if_running(connection: sa.Connection, team: str, name: str) -> None:
    if other := connection.scalar(sa.select(evaluations.c.id).filter_by(team=team, name=name, status="running")):
        raise StoreBusyError(f'the study "{name}" is already running as evaluation {other}; wait for it or cancel it')


def reopen(connection: sa.Connection, own: sa.Row[Any]) -> None:
    refuse_if_running(connection, own.team, own.name)
    latest = connection.scalar(sa.select(sa.func.max(studies.c.id)).filter_by(team=own.team, name=own.name))
    if own.study_id != latest:
        raise StoreError(f'the study "{own.name}" has a newer revision than evaluation {own.id}; start it anew')
    connection.execute(evaluations.update().filter_by(id=own.id).values(status="running", detail=None, ended_at=None))


def end(
    connection: sa.Connection, own: sa.Row[Any], stage: Stage, status: str, detail: str | None, result: Any = None
) -> None:
    if not set_status(connection, is_current(stage), status, detail, result=result):
        return
    end_runs(connection, runs.c.stage_id == stage.id)
    if stage.kind == "batch":
        _interrupt(
            connection, own, detail or "", lifetimes.c.agent == stage.agent, lifetimes.c.repeat.in_(stage.repeats)
        )
    if stage.kind == "plan" and status == "failed":
        close(connection, own, "interrupted", detail or "")
    else:
        advance(connection, own.id)


def advance(connection: sa.Connection, evaluation: int) -> None:
    """Release the stages whose turn it is, or finish the evaluation."""
    of_it = stages.c.evaluation_id == evaluation
    left = connection.scalars(sa.select(stages.c.kind).where(of_it, stages.c.status.not_in(ENDED)).distinct()).all()
    if not left:
        study = sa.select(evaluations.c.study_id).filter_by(id=evaluation).scalar_subquery()
        statuses = connection.scalars(sa.select(lifetimes.c.status).where(lifetimes.c.study_id == study)).all()
        short = len(statuses) - statuses.count("finished")
        detail = f"{short} of {len(statuses)} lifetimes did not finish" if short else None
        paused = sa.select(lifetimes.c.cause).filter_by(study_id=study, status="interrupted", fault=None)
        if cause := connection.scalar(paused.where(lifetimes.c.cause.startswith(PAUSED)).limit(1)):
            detail = f"{detail}: {cause}"
        ended = {"status": "finished", "detail": detail, "ended_at": datetime.now(UTC)}
        connection.execute(evaluations.update().filter_by(id=evaluation).values(ended))
        return
    turn = min(TURNS[kind] for kind in left)
    driver = connection.scalar(sa.select(evaluations.c.driver).filter_by(id=evaluation))
    if turn <= TURNS["plan"] or driver == "scheduler":
        kinds = [kind for kind in left if TURNS[kind] == turn]
        set_status(connection, of_it & (stages.c.status == "held") & stages.c.kind.in_(kinds), "queued")


def close(connection: sa.Connection, own: sa.Row[Any], status: str, cause: str) -> None:
    of_it = stages.c.evaluation_id == own.id
    # What was interrupted can be released again.
    set_status(
        connection, of_it & stages.c.status.not_in(ENDED), "failed" if status == "interrupted" else "cancelled", cause
    )
    end_runs(connection, runs.c.stage_id.in_(sa.select(stages.c.id).where(of_it)))
    _interrupt(connection, own, cause)
    ended = {"status": status, "detail": storable(cause), "ended_at": datetime.now(UTC)}
    connection.execute(evaluations.update().filter_by(id=own.id).values(ended))


def _interrupt(connection: sa.Connection, own: sa.Row[Any], cause: str, *which: sa.ColumnElement[bool]) -> None:
    left = lifetimes.update().where(*which).filter_by(study_id=own.study_id, status="running")
    connection.execute(left.values(status="interrupted", fault="platform", cause=storable(cause)))
