"""What is wrong with a study, and where."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

Location = tuple[str | int, ...]
"""A path of keys and indices into the study file."""

_LISTED_CHOICES = 12
_QUOTED_CHARACTERS = 80


class Problem(NamedTuple):
    location: Location
    cause: str


class StudyError(Exception):
    """A study can't be run as it is written. The message has a line for each problem."""


def quote(value: object) -> str:
    """A user's text as it appears in a message: short, and with no control characters."""
    text = str(value)
    text = text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"
    return '"' + "".join(char if char.isprintable() else repr(char)[1:-1] for char in text) + '"'


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is not among `choices`, and which of them was probably meant."""
    by_folded = {choice.casefold(): choice for choice in choices}
    message = f"unknown {kind} {quote(name)}"
    few = len(by_folded) <= _LISTED_CHOICES
    if near := difflib.get_close_matches(str(name)[:200].casefold(), by_folded, n=1, cutoff=0.6 if few else 0.4):
        return f"{message}; did you mean {quote(by_folded[near[0]])}?"
    return f"{message}; choose from {', '.join(map(quote, by_folded.values()))}" if by_folded and few else message
