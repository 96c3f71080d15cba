"""A study with what was found out about its agents and worlds: all that the planner and the runner need."""

import base64
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from everlearn.study.audit import Auditing
from everlearn.study.errors import Location, StudyError, quote, unknown
from everlearn.study.forks import Edit, Fork, Replay
from everlearn.study.model import Study
from everlearn.study.phases import Phase
from everlearn.study.seeds import key_of
from everlearn_sdk.snapshot_file import Label
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.worlds.changes import KINDS, Kind


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True)


class AgentFacts(Facts):
    """What an agent says of itself."""

    version: str
    """For people to read."""
    code: str
    """A hash of everything that identifies its code."""
    shares_process: bool
    learns_in_act: bool
    deterministic: bool
    can_pin: bool = False
    can_edit: bool = False
    name: str = ""


class Means(Facts):
    episode_return: float
    info: dict[str, float]
    """Of the numbers that every last step had in its `info`."""


class RandomPlay(Facts):
    """How a seeded random policy fared."""

    episode_steps: float
    info_keys: list[str]
    """All that it was ever given."""
    by_episode: Means
    by_step: Means
    """Weighted by the episodes' lengths, as means over a stretch of learning are."""


class Named(Facts):
    """A file or a function that a world is made with."""

    kind: str
    target: str
    """As the study has it."""
    label: str
    """For people to read: of a submission, its version and its file's name."""
    digest: str


class WorldFacts(Facts):
    """What was found by making one task's world, with some changes in force."""

    version: str
    code: str
    inputs: str
    """A hash of the code and of all that it was made with."""
    spaces: str
    """A `SpacePair` message in base64."""
    observation_bytes: int
    free_actions: bool
    """Whether actions are text or JSON, at which a random policy is no measure of anything."""
    episode_limit: int
    reward_threshold: float | None
    score_range: tuple[float, float] | None
    random: RandomPlay | None
    """None if the world asks for no random play, or if no episode could be played, and then `trouble` says why."""
    trouble: str | None = None
    kinds: tuple[Kind, ...] = ()
    """Of the scheduled changes that are in force, in order."""
    named: tuple[Named, ...] = ()
    score_info: str | None = None
    """The key of `info` that the world says its score is under."""
    turning_points: dict[str, tuple[int, ...]] = {}
    """By type of change, the only episodes of the task at which one may start."""
    supply: dict[str, int] = {}
    """The episodes that it has to `learn` from and to `probe` with, where there is an end to them."""

    @property
    def episode_steps(self) -> int:
        """A guess that doesn't depend on any agent."""
        return max(round(self.random.episode_steps), 1) if self.random else self.episode_limit


class Scoring(Facts):
    """A score is `(value − min) / (max − min)`, of the return or of a key in the last step's `info`."""

    info: str | None = None
    min: float = 0
    max: float = 1

    def scale(self, value: Any) -> Any:
        return (value - self.min) / (self.max - self.min)


class Recording(Facts):
    level: Literal["all", "sampled", "summary"]
    every: int = 1
    """When sampled, the transitions of one episode in this many are kept."""


class Variant(NamedTuple):
    """A task as declared, or as the named events of a phase have changed it."""

    task: str
    phase: int = 0
    events: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return json.dumps([self.task, self.phase, *self.events] if self.events else [self.task])


def variants(study: Study) -> Iterator[Variant]:
    """Every world that the study can come to make. Which of a step and an episode comes first is up to the agent."""
    yield from map(Variant, study.tasks)
    for number, phase in study.declared_phases().items():
        waiting: list[tuple[tuple[str, ...], list[str], list[str]]] = [((), *ordered_events(phase))]
        for events, by_step, by_episode in waiting:
            if events:
                yield Variant(phase.task, number, events)
            if by_step:
                waiting.append(((*events, by_step[0]), by_step[1:], by_episode))
            if by_episode:
                waiting.append(((*events, by_episode[0]), by_step, by_episode[1:]))


def ordered_events(phase: Phase) -> tuple[list[str], list[str]]:
    """The names of the events that start at a step, and of those that start at an episode, each by their start."""
    steps = {name: e.start_at_step for name, e in phase.schedule.items() if e.start_at_step is not None}
    episodes = {name: e.start_at_episode for name, e in phase.schedule.items() if e.start_at_episode is not None}
    return sorted(steps, key=steps.__getitem__), sorted(episodes, key=episodes.__getitem__)


class Plan(Facts):
    """The store keeps this as JSON, and a study has a new revision whenever it differs."""

    format: Literal[1] = 1
    study: Study
    agents: Mapping[str, AgentFacts]
    worlds: Mapping[str, WorldFacts]
    """By `Variant.label`."""
    scoring: Mapping[str, Scoring | None]
    recording: Recording
    in_process: bool = False
    born_with: tuple[str, ...] = ()
    """In a study that plays on from another's snapshots, the spaces of that one, which agents were told at birth."""
    fork: Fork | None = None
    """If the study is a branch of another."""
    replays: tuple[Replay, ...] = ()
    """Its own, and those of the studies that it descends from."""
    edits: tuple[Edit, ...] = ()
    """Likewise. Those after one phase are made in this order."""
    starts: Mapping[str, Label] = {}
    """Of the agents that start from a snapshot file."""
    auditing: Auditing | None = None
    """If the study is the audit of another, and plays nothing but probes of its final snapshots."""

    def to_json(self) -> str:
        """JSON has no number keys, so their places are listed: a world must get `{1: 5}` on every executor."""
        values = self.model_dump(by_alias=True)
        places = list(_number_keys(values["study"], ("study",)))
        return json.dumps(values | ({"number_keys": places} if places else {}))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Raises `StudyError` for a plan with a format or a key that this version doesn't know."""
        values = json.loads(text)
        places = set(map(tuple, values.pop("number_keys", ())))
        try:
            return cls.model_validate(_with_number_keys(values, (), places) if places else values)
        except ValidationError as error:
            if not (first := next((each for each in error.errors() if each["type"] != "missing"), None)):
                raise
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            advice = "upgrade to open it, unless the store is damaged"
            raise StudyError(f"the study was stored by a newer Everlearn ({cause}); {advice}") from None

    def but(self, **changes: Any) -> Self:
        """`model_copy` would bring along what is cached."""
        return type(self)(**{key: getattr(self, key) for key in type(self).model_fields} | changes)

    def world(self, variant: Variant) -> WorldFacts:
        return self.worlds[variant.label]

    def known_as(self, task: str) -> str:
        """The name that agents are told and seeds derive from. A hardened variant passes for its task."""
        return self.auditing.subjects[task].task if self.auditing else task

    def named(self, task: str) -> dict[tuple[str, str], Named]:
        """By kind and target, with those of its scheduled changes."""
        own = (self.world(variant) for variant in variants(self.study) if variant.task == task)
        return {(each.kind, each.target): each for world in own for each in world.named}

    @cached_property
    def kinds(self) -> dict[tuple[int, str], Kind]:
        """Of each event, by declared phase and name. The world stands still after one only if all of it is abrupt."""
        kinds = {}
        for variant in (variant for variant in variants(self.study) if variant.events):
            count = len(self.study.phase(variant.phase).changes(variant.events[-1:]))
            kinds[variant.phase, variant.events[-1]] = max(self.world(variant).kinds[-count:], key=KINDS.index)
        return kinds

    def pins(self, agent: str) -> bool:
        """Whether it has a pinned control."""
        return "pinned" in self.study.controls and self.agents[agent].can_pin

    def warnings(self) -> Iterator[str]:
        if "pinned" in self.study.controls and not any(map(self.pins, self.agents)):
            yield "the pinned control is on, but no agent sets can_pin, so none has one"
        for name, start in self.starts.items():
            if start.code != self.agents[name].code:
                yield f"agent {quote(name)} starts from a snapshot that other code wrote, and must be able to read that"
        for name, task in self.study.tasks.items():
            if random := self.world(Variant(name)).random:
                for key in (key for key in task.reveal_info if key not in random.info_keys):
                    cause = unknown("info key", key, random.info_keys)
                    yield f"task {quote(name)} reveals a key that a random policy was never given: {cause}"
        for phase in self.study.declared_phases().values():
            length = self.episode_steps[phase.task]
            for name, event in phase.schedule.items():
                periods = (change.arguments.get("period_steps") for change in event.changes)
                if any(isinstance(period, int | float) and period < 2 * length for period in periods):
                    yield (
                        f"{quote(name)} has a period of under two episodes, which last about {length:,} steps; "
                        "a change that moves only between episodes may then never show"
                    )

    @cached_property
    def episode_steps(self) -> dict[str, int]:
        return {task: self.world(Variant(task)).episode_steps for task in self.study.tasks}

    @cached_property
    def spaces(self) -> list[str]:
        """The distinct pairs of spaces: the first declared phase's, then the others in an order of their own."""
        if self.born_with:
            return list(self.born_with)
        first = self.world(Variant(self.study.phase(1).task)).spaces
        return [first, *sorted({world.spaces for world in self.worlds.values()} - {first})]

    @cached_property
    def spaces_key(self) -> str:
        return key_of(self.spaces)

    def spaces_of(self, agent: str) -> list[str]:
        """Those that it was told at birth, which for one from a snapshot file was in another study."""
        return self.starts[agent].spaces if agent in self.starts else self.spaces

    def create_request(self, agent: str, seed: int) -> pb.CreateRequest:
        """One that starts from a snapshot file is made as it was then, since `__init__` may build on any of that."""
        if start := self.starts.get(agent):
            return start.create_request()
        spec = self.study.agents[agent]
        pairs = map(space_pair, self.spaces)
        return pb.CreateRequest(seed=seed, params_json=json.dumps(spec.params), spaces=pairs, envs=spec.envs)


def _number_keys(value: Any, at: Location) -> Iterator[Location]:
    """Their places as they are in JSON, where each key is text."""
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(key, int):
                yield (*at, str(key))
            yield from _number_keys(item, (*at, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _number_keys(item, (*at, index))


def _with_number_keys(value: Any, at: Location, places: set[Location]) -> Any:
    if isinstance(value, dict):
        items = ((key, _with_number_keys(item, (*at, key), places)) for key, item in value.items())
        return {int(key) if (*at, key) in places else key: item for key, item in items}
    if isinstance(value, list):
        return [_with_number_keys(item, (*at, index), places) for index, item in enumerate(value)]
    return value


def space_pair(text: str) -> pb.SpacePair:
    """The message in `WorldFacts.spaces`."""
    return pb.SpacePair.FromString(base64.b64decode(text))
