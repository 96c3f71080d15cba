"""Prints records as a table or as JSON."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from everlearn.cli.terminal import printable, say


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    if not rows:
        say(if_none)
        return

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:  # a pipe has no edge to fold at
        console.width = 10_000
    console.print(table)


def when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def plain(record: Any) -> dict[str, Any]:
    """A dataclass as JSON has it."""
    fields = dataclasses.asdict(record).items()
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields}
