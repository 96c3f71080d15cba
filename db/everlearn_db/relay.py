"""Where a runner asks for an agent's Job, and where the scheduler tells it that Job's address, log and fate.

So a runner needs no rights in Kubernetes, and either side can be restarted without the other.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from everlearn_db.columns import storable
from everlearn_db.database import Database
from everlearn_db.platform_tables import agent_jobs

_UNREAD_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class AgentLink:
    launch: str
    number: int
    secret: str
    """What the runner presents to the agent."""
    created: bool
    released: bool
    """The runner has no more use for it."""
    address: str | None
    loader: str | None
    image_digest: str | None
    ending: str | None
    cause: str | None
    tail: str
    log_mark: str | None
    asked: int
    answered: int
    """The last of the runner's requests for news that the row is as new as."""


_COLUMNS = [agent_jobs.c[field.name] for field in fields(AgentLink)]


class Relay:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, launch: str) -> AgentLink:
        """The launch's agent that is not released, which is asked for now if there is none."""
        newest = sa.select(*_COLUMNS).filter_by(launch=launch).order_by(agent_jobs.c.number.desc()).limit(1)

        def work(connection: sa.Connection) -> AgentLink:
            self._database.serialise(connection, f"launch {launch}")
            row = connection.execute(newest).first()
            if row is None or row.released:
                new = {"launch": launch, "number": row.number + 1 if row else 1, "secret": secrets.token_hex(16)}
                blank = {"created": False, "released": False, "log": "", "tail": "", "asked": 0, "answered": 0}
                row = connection.execute(agent_jobs.insert().returning(*_COLUMNS), new | blank).one()
            return AgentLink(**row._mapping)

        return self._database.write(work)

    def links(self) -> list[AgentLink]:
        return [
            AgentLink(**row._mapping)
            for row in self._database.select(sa.select(*_COLUMNS).order_by(agent_jobs.c.number))
        ]

    def refresh(self, link: AgentLink) -> AgentLink | None:
        """None once its launch has been given up."""
        return next(
            (AgentLink(**row._mapping) for row in self._database.select(sa.select(*_COLUMNS).where(_is(link)))), None
        )

    def update(self, link: AgentLink, log: str = "", **values: Any) -> None:
        """`log` is added to what the runner has yet to take."""
        values = {name: storable(value) if isinstance(value, str) else value for name, value in values.items()}
        if log:
            unread = agent_jobs.c.log
            values["log"] = sa.case((sa.func.length(unread) < _UNREAD_CHARACTERS, unread + storable(log)), else_=unread)
        self._database.write(lambda connection: connection.execute(agent_jobs.update().where(_is(link)).values(values)))

    def take_log(self, link: AgentLink) -> str:
        unread = sa.select(agent_jobs.c.log).where(_is(link), agent_jobs.c.log != "")

        def work(connection: sa.Connection) -> str:
            text = connection.scalar(unread.with_for_update())
            if text:
                connection.execute(agent_jobs.update().where(_is(link)).values(log=""))
            return text or ""

        return self._database.write(work) if self._database.select(unread) else ""

    def forget(self, launches: Collection[str]) -> None:
        if launches:
            delete = agent_jobs.delete().where(agent_jobs.c.launch.in_(launches))
            self._database.write(lambda connection: connection.execute(delete))


def _is(link: AgentLink) -> sa.ColumnElement[bool]:
    return (agent_jobs.c.launch == link.launch) & (agent_jobs.c.number == link.number)
