"""Turns the steps of one attempt into rows: episodes with their hash and pattern, transitions, and summaries."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from everlearn.runner.blocks import Blocks
from everlearn.runner.tape import Tape
from everlearn.runner.tracing import HELD_ACTIONS, Tracing
from everlearn.study.plan import Recording
from everlearn.study.recording import SAMPLED_EPISODE_BYTES
from everlearn.worlds.errors import WorldError
from everlearn.worlds.world import World
from everlearn_db import Writer, tables
from everlearn_sdk.agent import SUMMED_FIGURES
from everlearn_sdk.v1 import agent_pb2 as pb

_MOST = 1 << 62


@dataclass(slots=True)
class _Ended:
    tape: Tape
    place: tuple[int, int, int, int]
    """Its lane, its seed, and the steps of the phase at which it began and ended."""
    ending: str
    info: Mapping[str, float]
    figures: dict[str, float] = field(default_factory=dict)
    cpu_seconds: float | None = None


class Recorder:
    """A step is appended to what its tape holds and to what `blocks` holds. Rows are made in `catch_up`."""

    def __init__(
        self, writer: Writer, attempt: int, recording: Recording, world: World, step: int, learns: bool
    ) -> None:
        self._writer, self._attempt, self._recording = writer, attempt, recording
        self._tracing = Tracing(world)
        self.blocks = Blocks(writer, attempt, self._tracing.alphabet, world.actions, step, learns)
        self._running: dict[Tape, tuple[int, int, int]] = {}
        self.ended: list[_Ended] = []
        """The episodes that wait for `settle`."""
        self._settled: list[_Ended] = []
        self._figures: dict[str, float] = {}
        self._cpu_seconds: float | None = None
        self.peak_memory: int | None = None

    def begin(self, index: int, lane: int, seed: int, step: int, observation: bytes) -> Tape:
        level, every = self._recording.level, self._recording.every
        room = math.inf if level == "all" else SAMPLED_EPISODE_BYTES if level == "sampled" and not index % every else 0
        self._running[tape := Tape(self._attempt, index, observation, room)] = (lane, seed, step)
        return tape

    def end(self, tape: Tape, ending: str, step: int, info: Mapping[str, float]) -> None:
        """The row waits for `settle`, since the agent reports its figures only when it is told of the end."""
        if not math.isfinite(tape.total):
            raise WorldError("the world's rewards add up to infinity")
        self.ended.append(_Ended(tape, (*self._running.pop(tape), step), ending, info))

    def report(self, figures: Mapping[str, float]) -> None:
        if figures.get("tokens") and not self.blocks.spends:
            self.blocks.catch_up()  # or a block's row would depend on whether it was still held
            self.blocks.spends = True
        for name, value in figures.items():
            if name != "wasted_tokens":  # they depend on an endpoint's luck, and are for the ledger alone
                self._figures[name] = value + (self._figures.get(name, 0.0) if name in SUMMED_FIGURES else 0.0)

    def use(self, usage: pb.Usage) -> None:
        """An amount that can't be is taken as not told."""
        if usage.HasField("cpu_seconds") and 0 <= (seconds := usage.cpu_seconds) < _MOST:
            self._cpu_seconds = (self._cpu_seconds or 0.0) + seconds
        if (self.peak_memory or 0) < (memory := usage.peak_memory_bytes) < _MOST:
            self.peak_memory = memory

    def settle(self) -> None:
        """Give the figures and the time that were reported to the last of the episodes that have ended."""
        if self.ended:
            self.ended[-1].figures, self.ended[-1].cpu_seconds = self._figures, self._cpu_seconds
            self._settled += self.ended
            self.ended, self._figures, self._cpu_seconds = [], {}, None

    def catch_up(self) -> None:
        settled, self._settled = self._settled, []
        for episode in settled:
            self._take(episode.tape, is_over=True)
            self._write(episode)
        for episode in self.ended:
            self._take(episode.tape, is_over=True)
        for tape in self._running:
            self._take(tape, is_over=False)
        self.blocks.catch_up()

    def finish(self) -> None:
        self.settle()
        self.catch_up()
        self.blocks.close()

    def _take(self, tape: Tape, is_over: bool) -> None:
        rows, size = tape.take(is_over)
        while len(tape.actions) >= HELD_ACTIONS:
            tape.points.append(self._tracing.points(tape.actions[:HELD_ACTIONS]))
            del tape.actions[:HELD_ACTIONS]
        if rows:
            self._writer.extend(tables.transitions, rows, size)

    def _write(self, episode: _Ended) -> None:
        tape = episode.tape
        tape.hash.update(episode.ending.encode())
        # JSON has no NaN, and a loss may well be one.
        figures = {name: value if math.isfinite(value) else None for name, value in episode.figures.items()}
        row = (
            self._attempt,
            tape.index,
            *episode.place,
            max(tape.steps, 1),
            tape.total,
            episode.ending,
            tape.hash.digest()[:16],
            json.dumps(episode.info) if episode.info else None,
            json.dumps(figures, sort_keys=True) if figures else None,
            self._tracing.pattern(tape.points, tape.actions),
            episode.cpu_seconds,
        )
        self._writer.add(tables.episodes, row)
