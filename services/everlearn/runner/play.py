"""One attempt at one segment, from Create and Restore to its commit."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from everlearn.runner import transcripts
from everlearn.runner.faults import FaultError, Kind
from everlearn.runner.message import Message
from everlearn.runner.recorder import Recorder
from everlearn.runner.scores import LatestScores
from everlearn.runner.states import States, from_file
from everlearn.runner.tape import Tape
from everlearn.study.errors import quote
from everlearn.study.model import MEGABYTE
from everlearn.study.plan import Plan
from everlearn.study.seeds import birth_seed, episode_seeds, repeat_seed
from everlearn.study.segments import Segment, next_multiple
from everlearn.worlds.changes.timing import Clock
from everlearn.worlds.errors import WorldError
from everlearn.worlds.world import World, numbers_in
from everlearn_db import Outcome, Position, Store, Writer
from everlearn_sdk.codecs import OutsideSpaceError
from everlearn_sdk.connection import Connection
from everlearn_sdk.v1 import agent_pb2 as pb

_KNOWN_ACTIONS = 1024
_ENDINGS: dict[int, str] = {pb.ENDING_NONE: "cut", pb.ENDING_TRUNCATED: "truncated", pb.ENDING_STOPPED: "stopped"}
_MOST_CHANGED = 1 << 53  # past it, JSON has no exact integers


@dataclass(slots=True)
class _Lane:
    number: int
    slot: int
    world: World
    tape: Tape
    info: Mapping[str, Any]


class Play:
    """Call `create`, `open`, and `advance` with each answer until one returns true; then `save` and `commit`."""

    def __init__(
        self,
        plan: Plan,
        segment: Segment,
        attempt: int,
        slots: range,
        connection: Connection,
        store: Store,
        writer: Writer,
    ) -> None:
        self.segment, self.attempt, self.slots = segment, attempt, slots
        self.instance = ""
        self._plan, self._connection, self._writer = plan, connection, writer
        self._states = States(segment, attempt, store, writer, plan.study.limits.snapshot_mb)
        self._step, self._episodes, self._started = segment.origin.at
        self._stop = segment.stop
        self._worlds: list[World] = []
        self._lanes: list[_Lane] = []
        self._ended: dict[int, Tape] = {}
        """By slot, the episode that ended last, until its transcript is taken."""
        self._changed: int | None = None
        self._numbers: dict[bytes, int] = {}
        """Actions that have passed. Only whole numbers, since a world may alter anything else."""
        self._over = False
        self._forgets = plan.agents[segment.place.agent].learns_in_act and segment.plays and not segment.learning
        # A pinned control must differ from its lifetime in nothing but what the agent holds.
        self._world_role = "learn" if segment.place.role == "pinned" else segment.place.role
        self._consolidated_at = self._step
        self._repeat_seed = repeat_seed(plan.study.seed, segment.place.repeat)
        self._latest: LatestScores | None = None
        if segment.scores_kept and (scoring := plan.scoring[segment.place.task]):
            self._latest = LatestScores(scoring, segment.origin.scores, segment.scores_kept, self._started)

    @property
    def at(self) -> Position:
        return Position(self._step, self._episodes, self._started)

    def create(self) -> None:
        place = self.segment.place
        request = self._plan.create_request(place.agent, seed := birth_seed(self._plan.study.seed, place.repeat))
        if place.role == "birth" and place.agent in self._plan.starts:
            request.reseed = seed
        request.transcript_bytes = transcripts.limit_bytes(self._plan.study.limits.transcript_mb)
        self.instance = self._connection.create(request)

    def open(self, message: Message, should_commit: Callable[[], bool]) -> bool:
        """`should_commit` is asked wherever the segment could stop early at no change to what follows."""
        place, study = self.segment.place, self._plan.study
        self._should_commit = should_commit
        if place.role == "birth":
            if path := study.agents[place.agent].snapshot:
                with from_file(Path(path), self._plan.starts[place.agent]) as chunks:
                    self._connection.restore(self.instance, chunks)
            return True
        if place.role == "edit":
            self._restore()
            self._changed = self._connection.edit(self.instance, self._plan.edits[place.edit - 1].request)
            if self._changed > _MOST_CHANGED:
                raise FaultError(Kind.AGENT, f"the agent says that it changed {self._changed:,} things")
            return True
        task = study.tasks[place.task]
        self._clip, self._reveals = task.on_invalid_action == "clip", bool(task.reveal_info)
        self._action_bytes = study.limits.action_mb * MEGABYTE
        self._make_worlds()
        self._episode = pb.Episode(
            task=self._plan.known_as(place.task) if study.reveal_tasks else None,
            spaces=self._plan.spaces_of(place.agent).index(self._worlds[0].spaces),
            learning=self.segment.learning,
            explore=place.role != "probe",
            reseed=self._world_role != "learn",
            pinned=place.role == "pinned",
            clip_actions=self._clip,
        )
        self.recorder = Recorder(
            self._writer, self.attempt, self._plan.recording, self._worlds[0], self._step, self.segment.learning
        )
        self._restore()
        self._lanes = [self._begin(number, message) for number in range(self.segment.lanes)]
        return False

    def offer(self, answers: Mapping[int, bytes | None]) -> None:
        """Before `advance`, let remote worlds know their actions, so that all lanes step in one message."""
        for lane in self._lanes if self._worlds[0].takes_offers and not self._over else ():
            if (data := answers.get(lane.slot)) is not None:
                lane.world.offer(self._action(lane.world, data))

    def take_transcript(self, slot: int, redact: transcripts.Redact) -> None:
        """Before `advance`, store the transcript that the agent has of the episode that ended in a slot."""
        limit_mb = self._plan.study.limits.transcript_mb
        if limit_mb and (tape := self._ended.pop(slot, None)):
            with contextlib.closing(self._connection.transcript(self.instance, slot - self.slots.start)) as messages:
                entries = transcripts.receive(messages, limit_mb, tape.steps, redact)
            if entries:
                self._writer.add_transcript(self.attempt, tape.index, entries)

    def advance(self, answers: Mapping[int, bytes | None], message: Message) -> bool:
        """Step each lane with the agent's action, which is None where it stops, and put what follows in `message`."""
        if self.recorder.ended:
            self.recorder.settle()
        if self._over:
            self.recorder.finish()
            return True
        if not self._lanes:
            self._restore()
            self._lanes = [self._begin(0, message)]
            return False
        ended = []
        for lane in self._lanes:  # every step of a run goes through here, so it calls as little as it can
            if (data := answers.get(lane.slot)) is None:
                self._stop_episode(lane, answers, message)
                ended.append(lane)
                continue
            world = lane.world
            if (action := self._numbers.get(data)) is None:
                action = self._action(world, data)
            if self._clip:
                data = world.actions.encode(action)
            observation, reward, ending, lane.info = world.step(action)
            self._step += 1
            message.outcomes.append(step := (lane.slot, observation, reward, ending, data))
            lane.tape.held.append(step)
            self.recorder.blocks.held.append(step)
            if self._reveals:
                message.infos[lane.slot] = world.reveal(lane.info)
            if ending:
                ended.append(lane)
        if ended:
            self._after_episodes(ended, message)
        return False

    def save(self) -> Outcome:
        snapshot = world_snapshot = None
        if self.segment.is_continued(self.at):
            snapshot = self.segment.origin.snapshot
            if not self._forgets:
                snapshot = self._states.save_agent(self._connection.snapshot(self.instance))
            if self._worlds and self._worlds[0].carries_state:
                world_snapshot = self._states.save_worlds(self._worlds)
        scores = tuple(self._latest.scores if self._latest else ())
        return Outcome(self.at, snapshot, world_snapshot, scores, self._changed)

    def commit(self, outcome: Outcome) -> Outcome:
        segment = self.segment
        expired = segment.origin.checkpoints[:-1] if segment.is_checkpoint(outcome) else ()
        memory = self.recorder.peak_memory if segment.plays else None
        return self._writer.commit(self.attempt, segment.key, segment.origin.parent, outcome, expired, memory)

    def close(self) -> None:
        for world in self._worlds:
            world.close()

    def saw_nan(self) -> bool:
        """Whether a lane's last observation had a NaN, which makes the agent's failure on it the world's."""
        return any(_has_nan(lane.world.observations.decode(lane.tape.observation)) for lane in self._lanes)

    def _make_worlds(self) -> None:
        place, study = self.segment.place, self._plan.study
        changes = study.phase(place.declared).timed(place.phase, place.events, place.began) if place.events else []
        states = self._states.of_worlds()
        for number in range(self.segment.lanes):
            clock, state = self._clock(self._started + number), states[number] if states else None
            self._worlds.append(world := World(study.tasks[place.task], changes, study.limits, clock, state))
            if world.spaces != self._plan.world(place.variant).spaces:
                raise WorldError("the world has other spaces than when it was first made")

    def _clock(self, episode: int) -> Clock:
        place = self.segment.place
        phase, earlier = 0 if place.role == "probe" else place.phase, self.segment.origin.earlier.get(place.task, 0)
        return Clock(self._step, episode, phase, self._repeat_seed, earlier)

    def _restore(self) -> None:
        self._connection.restore(self.instance, self._states.of_agent())

    def _begin(self, number: int, message: Message) -> _Lane:
        place, world, index = self.segment.place, self._worlds[number], self._started
        phase = None if place.role == "probe" else place.phase
        task = self._plan.known_as(place.task)
        world_seed, agent_seed = episode_seeds(self._plan.study.seed, place.repeat, task, phase, index)
        self._started += 1
        observation, info = world.reset(world_seed, self._world_role, self._clock(index))
        self._episode.seed, self._episode.instructions = agent_seed, world.instructions
        revealed = world.reveal(info) if self._reveals else None
        begin = pb.BeginEpisodeRequest(instance=self.instance, lane=number, episode=self._episode, info=revealed)
        message.starts.append(pb.StepRequest.Start(slot=self.slots[number], begin=begin, observation=observation))
        tape = self.recorder.begin(index, number, world_seed, self._step, observation)
        return _Lane(number, self.slots[number], world, tape, info)

    def _stop_episode(self, lane: _Lane, answers: Mapping[int, bytes | None], message: Message) -> None:
        if lane.slot not in answers:
            raise FaultError(Kind.AGENT, "the agent answered without an action for a running lane")
        message.outcomes.append(step := (lane.slot, b"", 0.0, pb.ENDING_STOPPED, None))
        # An episode counts one step at least, or an agent that always stops would never use up a budget.
        if not lane.tape.steps:
            self._step += 1
            self.recorder.blocks.held.append(step)

    def _action(self, world: World, data: bytes) -> Any:
        if len(data) > self._action_bytes:
            limit = self._plan.study.limits.action_mb
            raise FaultError(Kind.AGENT, f"an action is over the limit of {limit:g} MB; limits.action_mb raises it")
        try:
            action = world.actions.cast(world.actions.decode(data), self._clip)
        except OutsideSpaceError as error:
            raise FaultError(Kind.AGENT, f"invalid action for {world.action_space}: {error}") from None
        if type(action) is int and len(data) <= 8 and len(self._numbers) < _KNOWN_ACTIONS:
            self._numbers[data] = action
        return action

    def _after_episodes(self, ended: Sequence[_Lane], message: Message) -> None:
        first = len(message.outcomes) - len(self._lanes)
        self._episodes += len(ended)
        mastered = self._judge(ended)
        self._over = mastered or self._stop.reached(self.at)
        # Only a leg can be taken up again, and a cut must truncate no lane's episode.
        if self.segment.cut_every and len(ended) == len(self._lanes):
            self._over |= self._should_commit()
        for lane in self._lanes if self._over else ended:
            slot, observation, reward, ending, action = message.outcomes[first + lane.number]
            if not ending:
                message.outcomes[first + lane.number] = (slot, observation, reward, pb.ENDING_TRUNCATED, action)
            self._end(lane, ending)
        every = self.segment.consolidate_every
        due = every and self._step >= next_multiple(self._consolidated_at, every)
        if self.segment.learning and (due or mastered or self.segment.budget.reached(self.at)):
            message.consolidate.append(self.instance)
            self._consolidated_at = self._step
        if self._forgets:
            self._lanes = []  # the next episode waits until the agent has heard of this end and is restored
        elif not self._over:
            for lane in ended:
                self._lanes[lane.number] = self._begin(lane.number, message)

    def _judge(self, ended: Sequence[_Lane]) -> bool:
        """Whether the phase is mastered with these episodes."""
        if self._latest is None:
            return False
        for lane in ended:
            self._latest.add(lane.tape.index, lane.tape.total, numbers_in(lane.info) if lane.info else {})
        return self.segment.is_mastered(self._latest.scores)

    def _end(self, lane: _Lane, ending: int) -> None:
        name = _ENDINGS.get(ending, "terminated")
        info, scoring = numbers_in(lane.info) if lane.info else {}, self._plan.scoring[self.segment.place.task]
        if scoring and scoring.info and scoring.info not in info and name in ("terminated", "truncated"):
            raise WorldError(
                f"the world gave no finite number as info[{quote(scoring.info)}] on an episode's last step"
            )
        self.recorder.end(lane.tape, name, self._step, info)
        self._ended[lane.slot] = lane.tape
        if replay := lane.world.replay():
            self._writer.add_replay(self.attempt, lane.tape.index, *replay)


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | tuple | list):
        return any(map(_has_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float | np.ndarray) and bool(np.isnan(value).any())
