"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    kind: Literal["agent", "task"]
    name: str
    check: str
    """The promise that was tested."""
    status: Literal["passed", "failed", "skipped"]
    detail: str | None = None


def verdict(kind: Literal["agent", "task"], name: str, check: str, held: bool, otherwise: str) -> Finding:
    return Finding(kind, name, check, "passed") if held else Finding(kind, name, check, "failed", otherwise)
