"""One episode as it is played."""

import hashlib
import operator
import struct
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, chain, count, repeat
from typing import Any

from everlearn.metrics.patterns import Points
from everlearn.runner.message import Step
from everlearn_sdk.v1 import agent_pb2 as pb

Row = tuple[Any, ...]
_REWARD = struct.Struct("<d")
_reward_of = operator.itemgetter(2)


class Tape:
    """Steps are only appended to `held`. All else is worked out for many at once, which costs a fraction."""

    def __init__(self, attempt: int, index: int, observation: bytes, room: float) -> None:
        """`room` is how many bytes of its transitions may be kept."""
        self.index, self._attempt, self._room = index, attempt, room
        self.held: list[Step] = []
        self._observation, self._steps, self._total = observation, 0, 0.0
        """As they were before the steps that are held."""
        self._last: Row | None = None
        """The newest transition, kept back until it is known whether another follows it."""
        self.hash = hashlib.sha256()
        self.points: list[Points] = []
        self.actions: list[bytes] = []
        """Those that are not among the points yet."""

    @property
    def observation(self) -> bytes:
        return self.held[-1][1] if self.held else self._observation

    @property
    def steps(self) -> int:
        return self._steps + len(self.held)

    @property
    def total(self) -> float:
        # Not `sum`, whose rounding depends on Python's version and on where the steps were cut.
        return reduce(operator.add, map(_reward_of, self.held), self._total)

    def take(self, is_over: bool) -> tuple[list[Row], int]:
        """Work in the steps that are held. Returns the transitions that are complete, and about their bytes."""
        rows: list[Row] = []
        size = 0
        if self.held:
            _, observations, rewards, endings, actions = zip(*self.held, strict=True)
            self.hash.update(b"".join(chain.from_iterable(zip(actions, map(_REWARD.pack, rewards), strict=True))))
            self.actions += actions
            if self._room > 0:
                rows, size = self._transitions(observations, actions, rewards, endings)
            self._observation, self._steps, self._total = self.observation, self.steps, self.total
            self.held.clear()
        if is_over and self._last is not None:
            rows.append(_closed(self._last, pb.ENDING_TRUNCATED, self._observation))
            size, self._last = size + 2 * len(self._observation), None
        return rows, size

    def _transitions(
        self, following: Sequence[bytes], actions: Sequence[bytes], rewards: Sequence[float], endings: Sequence[int]
    ) -> tuple[list[Row], int]:
        kept, size = len(following), sum(map(len, following))
        if size >= self._room:
            kept, size = next(each for each in enumerate(accumulate(map(len, following)), 1) if each[1] >= self._room)
        self._room -= size
        keys = (repeat(self._attempt), repeat(self.index), count(self._steps))
        # The two flags are numbers, since SQLite's driver takes longer over a truth value than over the rest.
        values = ((self._observation, *following), actions[:kept], rewards, repeat(0), repeat(0), repeat(None))
        rows: list[Row] = [] if self._last is None else [self._last]
        rows += zip(*keys, *values, strict=False)
        self._last = rows.pop()
        if (ending := endings[kept - 1]) or self._room <= 0:
            rows.append(_closed(self._last, ending, following[kept - 1]))
            self._last = None
        return rows, size + len(self._observation) + sum(map(len, actions[:kept]))


def _closed(row: Row, ending: int, following: bytes) -> Row:
    """Only the last row that is kept has a next observation; for the others it is in the row after."""
    return (*row[:6], bool(ending & pb.ENDING_TERMINATED), bool(ending & pb.ENDING_TRUNCATED), following)
