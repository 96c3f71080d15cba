"""Sums up an attempt's steps in blocks, which begin at each hundredth step of the phase wherever the segment does."""

import operator
from collections import Counter
from collections.abc import Sequence
from functools import reduce

from everlearn.metrics.actions import Alphabet, Symbols
from everlearn.metrics.entropy import BLOCK_STEPS, action_entropy, pack
from everlearn.runner.message import Step
from everlearn_db import Writer, tables
from everlearn_sdk.codecs import Codec

_FEW_BYTES = 32
_REMEMBERED = 256


def spell(alphabet: Alphabet, codec: Codec, actions: Sequence[bytes]) -> Symbols:
    """From the bytes, since a world may have changed the objects that it was given."""
    decoded = {data: codec.decode(data) for data in set(actions)}
    return alphabet.spell([decoded[data] for data in actions])


class Blocks:
    def __init__(self, writer: Writer, attempt: int, alphabet: Alphabet, codec: Codec, step: int, learns: bool) -> None:
        self._writer, self._attempt, self._alphabet, self._codec = writer, attempt, alphabet, codec
        self._learns = learns
        self._start = self._step = step
        self.held: list[Step] = []
        """The steps of all lanes, in their order, since `catch_up`."""
        self._actions: list[bytes] = []
        self._rewards = 0.0
        self.spends = False
        """Whether the agent has reported tokens."""
        self._entropies: dict[frozenset[tuple[bytes, int]], float] = {}

    def catch_up(self) -> None:
        at = 0
        while part := self.held[at : at + BLOCK_STEPS - self._step % BLOCK_STEPS]:
            _, _, rewards, _, actions = zip(*part, strict=True)
            self._actions += [action for action in actions if action is not None] if None in actions else actions
            self._rewards = reduce(operator.add, rewards, self._rewards)
            at, self._step = at + len(part), self._step + len(part)
            if not self._step % BLOCK_STEPS:
                self.close()
        self.held.clear()

    def close(self) -> None:
        if not (steps := self._step - self._start):
            return
        entropy = part = None
        if self._actions:
            # Fewer actions look more alike, and where a segment that spends ends is a matter of its prices and its cap.
            if steps == BLOCK_STEPS or not self.spends:
                entropy = self._entropy()
            if steps < BLOCK_STEPS and self._learns:
                part = pack(self._alphabet, spell(self._alphabet, self._codec, self._actions))
        row = (self._attempt, self._start, steps, self._rewards / steps, entropy, part)
        self._writer.add(tables.summaries, row, len(part or b""))
        self._start, self._actions, self._rewards = self._step, [], 0.0

    def _entropy(self) -> float:
        """It depends only on how often each action was taken, and where they are few, those counts recur."""
        counts = frozenset(Counter(self._actions).items())
        if (entropy := self._entropies.get(counts)) is None:
            entropy = action_entropy(self._alphabet, spell(self._alphabet, self._codec, self._actions))
            if len(self._entropies) < _REMEMBERED and sum(len(action) for action, _ in counts) <= _FEW_BYTES:
                self._entropies[counts] = entropy
        return entropy
