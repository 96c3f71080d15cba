"""What the tables are declared with."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


class _Time(sa.TypeDecorator[datetime]):
    """In UTC both ways, although SQLite keeps no zone and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# SQLite numbers rows by itself only in a column that is called INTEGER, which has 64 bits there.
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = _Time()


def column(name: str, *kind: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=nullable, **options)


def optional(name: str, *kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=True, **options)


def key(name: str, *kind: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, primary_key=True, autoincrement=False)


def storable(text: str) -> str:
    """A cause or a log may hold what is not valid text, which a database would refuse."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
