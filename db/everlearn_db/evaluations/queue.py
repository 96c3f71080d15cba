"""What the service, the scheduler and the runners ask of the queue. Each change is one transaction."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa

from everlearn_db.columns import storable
from everlearn_db.database import Database, StoreBusyError, StoreError
from everlearn_db.evaluations import moves
from everlearn_db.evaluations.records import ACTIVE, ANALYSES, ENDED, TURNS, Batch, Evaluation, Request, Stage
from everlearn_db.platform_tables import evaluations, identity, stages
from everlearn_db.tables import runs
from everlearn_db.writer import end_runs


class Evaluations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store_id(self) -> str:
        return str(self._database.select(sa.select(identity))[0].id)

    def add(self, request: Request) -> Evaluation:
        """Raises `StoreBusyError` if the team has a study of that name running."""

        def work(connection: sa.Connection) -> Evaluation:
            self._database.serialise(connection, "evaluations")
            same = sa.select(evaluations).filter_by(team=request.team, request_id=request.request_id)
            if request.request_id and (row := connection.execute(same).first()):
                return Evaluation(**row._mapping)
            moves.refuse_if_running(connection, request.team, request.name)
            values = vars(request) | {"status": "running", "created_at": datetime.now(UTC)}
            made = Evaluation(**connection.execute(evaluations.insert().returning(evaluations), values).one()._mapping)
            rows = [moves.stage_row(made.id, f"describe {agent}", "describe", agent) for agent in request.agents]
            connection.execute(
                stages.insert(), rows + [moves.stage_row(made.id, kind, kind) for kind in ("plan", *ANALYSES)]
            )
            moves.advance(connection, made.id)
            return made

        return self._database.write(work)

    def get(self, evaluation: int) -> Evaluation | None:
        return next(iter(self._find(evaluations.c.id == evaluation)), None)

    def latest(self, team: str, name: str | None = None, limit: int = 100) -> list[Evaluation]:
        """The newest first."""
        return self._find(evaluations.c.team == team, *([evaluations.c.name == name] if name else []), limit=limit)

    def running(self) -> list[Evaluation]:
        return self._find(evaluations.c.status == "running")[::-1]

    def stages(self, evaluation: int) -> list[Stage]:
        """In the order in which they run."""
        rows = self._database.select(sa.select(stages).filter_by(evaluation_id=evaluation))
        return sorted((Stage(**row._mapping) for row in rows), key=lambda stage: (TURNS[stage.kind], stage.id))

    def stage(self, stage: int) -> Stage | None:
        return next(
            (Stage(**row._mapping) for row in self._database.select(sa.select(stages).filter_by(id=stage))), None
        )

    def active_stages(self) -> list[Stage]:
        rows = self._database.select(sa.select(stages).where(stages.c.status.in_(ACTIVE)).order_by(stages.c.id))
        return [Stage(**row._mapping) for row in rows]

    def note(self, evaluation: int, detail: str | None, dag_run: str | None = None) -> None:
        """Say what a running evaluation waits for, and which run of the DAG drives it."""
        values = {"detail": detail and storable(detail)} | ({"dag_run": dag_run} if dag_run else {})
        update = evaluations.update().filter_by(id=evaluation, status="running").values(values)
        self._database.write(lambda connection: connection.execute(update))

    def release(self, evaluation: int, name: str) -> None:
        """Queue a stage that is held, or that failed and may do better. One that is under way or done is left alone.

        A batch that is queued again puts the analyses on hold, and reopens its evaluation.
        """

        def work(connection: sa.Connection) -> None:
            self._database.serialise(connection, "evaluations")
            own = moves.lock(connection, evaluation)
            rows = connection.execute(sa.select(stages).filter_by(evaluation_id=evaluation)).all()
            stage = next((row for row in rows if row.name == name), None)
            if stage is None:
                raise StoreError(f"evaluation {evaluation} has no such stage")
            if stage.status not in ("held", "failed") or own.status in ("refused", "cancelled"):
                return
            turn = TURNS[stage.kind]
            if turn <= TURNS["plan"] or any(row.status not in ENDED and TURNS[row.kind] < turn for row in rows):
                raise StoreBusyError(f"the stages before {stage.kind} have not ended")
            if own.status != "running":
                moves.reopen(connection, own)
            later = [kind for kind in ANALYSES if TURNS[kind] > turn]
            moves.set_status(connection, (stages.c.evaluation_id == evaluation) & stages.c.kind.in_(later), "held")
            moves.set_status(connection, stages.c.id == stage.id, "queued", losses=0, stuck_since=None)

        self._database.write(work)

    def stop(self, evaluation: int, status: Literal["cancelled", "interrupted"], cause: str) -> None:
        """End a running evaluation. Its runners can commit nothing more, and the scheduler removes their Jobs."""

        def work(connection: sa.Connection) -> None:
            if (own := moves.lock(connection, evaluation)).status == "running":
                moves.close(connection, own, status, cause)

        self._database.write(work)

    def stop_abandoned(self, idle: timedelta) -> list[int]:
        """End the evaluations in which no stage has been released for so long, as when their DAG's run has failed."""
        recent = stages.c.status.in_(ACTIVE) | (stages.c.changed_at > datetime.now(UTC) - idle)
        alive = sa.exists().where(stages.c.evaluation_id == evaluations.c.id, recent)
        abandoned = sa.select(evaluations.c.id).where(evaluations.c.status == "running", ~alive)

        def work(evaluation: int, connection: sa.Connection) -> bool:
            own = moves.lock(connection, evaluation)
            if still := connection.execute(abandoned.filter_by(id=evaluation)).first() is not None:
                moves.close(connection, own, "interrupted", "Airflow did not start its next stage")
            return still

        return [each for (each,) in self._database.select(abandoned) if self._database.write(partial(work, each))]

    # What the scheduler and the runners say of a stage. It counts only while the stage has the launch that they know.

    def launch(self, stage: Stage) -> str | None:
        launch = secrets.token_hex(4)
        return launch if self.update(stage, launch=launch, changed_at=datetime.now(UTC)) else None

    def update(self, stage: Stage, **values: Any) -> bool:
        if values.get("detail"):
            values["detail"] = storable(values["detail"])
        update = stages.update().where(moves.is_current(stage)).values(values)
        return self._database.write(lambda connection: connection.execute(update).rowcount > 0)

    def requeue(self, stage: Stage, cause: str, tries: int | None = None) -> None:
        """Give up a launch. With `tries` it counts as lost, and the stage fails after that many without a commit."""

        def work(connection: sa.Connection) -> None:
            own = moves.lock(connection, stage.evaluation_id)
            if not moves.holds(connection, stage):
                return
            progressed = end_runs(connection, runs.c.stage_id == stage.id)
            losses = stage.losses if tries is None else 0 if progressed else stage.losses + 1
            if tries is not None and losses >= tries:
                moves.end(connection, own, stage, "failed", f"{cause}, in the last of {tries} tries")
            else:
                moves.set_status(connection, stages.c.id == stage.id, "queued", cause, losses=losses)

        self._database.write(work)

    def end(
        self, stage: Stage, status: Literal["done", "failed", "paused"], detail: str | None = None, result: Any = None
    ) -> None:
        def work(connection: sa.Connection) -> None:
            moves.end(connection, moves.lock(connection, stage.evaluation_id), stage, status, detail, result)

        self._database.write(work)

    def end_plan(self, stage: Stage, study: int, batches: Sequence[Batch], notes: str) -> None:
        """End the plan with its revision and its batches."""

        def work(connection: sa.Connection) -> None:
            own = moves.lock(connection, stage.evaluation_id)
            if not moves.holds(connection, stage):
                return
            connection.execute(evaluations.update().filter_by(id=own.id).values(study_id=study))
            for agent, repeats, steps in batches:
                span = "–".join(map(str, dict.fromkeys([repeats[0], repeats[-1]])))
                row = moves.stage_row(own.id, f"batch {agent} [{span}]", "batch", agent, repeats) | {
                    "steps_total": steps
                }
                connection.execute(stages.insert(), row)
            moves.end(connection, own, stage, "done", notes or None)

        self._database.write(work)

    def refuse(self, stage: Stage, cause: str) -> None:
        """End the evaluation, since its study can't be run as it is written."""

        def work(connection: sa.Connection) -> None:
            own = moves.lock(connection, stage.evaluation_id)
            if moves.set_status(connection, moves.is_current(stage), "failed", cause):
                moves.close(connection, own, "refused", cause)

        self._database.write(work)

    def _find(self, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[Evaluation]:
        query = sa.select(evaluations).where(*conditions).order_by(evaluations.c.id.desc()).limit(limit)
        return [Evaluation(**row._mapping) for row in self._database.select(query)]
