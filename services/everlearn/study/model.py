"""The study file's model. docs/study-file.md is its reference."""

import math
import re
import shlex
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from everlearn.study.document import MaybeThousands
from everlearn.study.errors import quote, unknown

MAX_NAME_CHARACTERS = 200
MEGABYTE = 1 << 20
_MEMORY_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def _check_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a name must have 1 to {MAX_NAME_CHARACTERS} characters")
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise ValueError(f"the name {quote(name)} has a control character")
    return unicodedata.normalize("NFC", name)


def _refuse_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _as_whole(value: Any) -> Any:
    if isinstance(value, MaybeThousands):
        raise ValueError(f"{value:.3f} could mean {value:.0f} or {value * 1000:.0f}; write it without the point")
    return _refuse_truth(value)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_command(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _as_bytes(value: Any) -> Any:
    if not isinstance(value, str):
        return _refuse_truth(value)
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmgt])(i?)b?", value.lower())
    if not size:
        raise ValueError(f"{quote(value)} is not a size such as 512Mi or 4G")
    return int(float(size[1]) * (1024 if size[3] else 1000) ** _MEMORY_UNITS[size[2]])


def _as_cores(value: Any) -> Any:
    return int(value[:-1]) / 1000 if isinstance(value, str) and re.fullmatch("[0-9]{1,9}m", value) else value


Name = Annotated[str, AfterValidator(_check_name)]
Whole = Annotated[int, BeforeValidator(_as_whole), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_as_whole), Field(ge=1)]
Number = Annotated[float, BeforeValidator(_refuse_truth), Field(allow_inf_nan=False)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Section(BaseModel):
    """A mapping in the file. A key with nothing after it counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in keys:
                raise PydanticCustomError("unknown_key", "{cause}", {"cause": unknown("key", key, keys), "key": key})
        return {key: value for key, value in data.items() if value is not None}

    def _require_one(self, *names: str) -> None:
        given = [name.rstrip("_") for name in names if getattr(self, name) is not None]
        if len(given) != 1:
            options = ", ".join(name.rstrip("_") for name in names)
            raise ValueError(f"needs exactly one of {options}" + (f", but has {' and '.join(given)}" if given else ""))


class Resources(Section):
    """What one process of an agent needs."""

    cpu: Annotated[Number, BeforeValidator(_as_cores), Field(gt=0)] = 1
    memory: Annotated[int, BeforeValidator(_as_bytes), Field(ge=0)] = 0
    gpu: Annotated[Number, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _check_gpu(self) -> Self:
        if self.gpu > 1 and self.gpu != int(self.gpu):
            raise ValueError("gpu must be a share of one GPU, such as 0.25, or a whole number")
        return self

    @property
    def threads(self) -> int:
        return math.ceil(self.cpu)


class AgentSpec(Section):
    builtin: str | None = None
    class_: str | None = Field(None, alias="class")
    command: Annotated[tuple[str, ...], BeforeValidator(_as_command), Field(min_length=1)] | None = None
    address: str | None = None
    image: str | None = None
    submitted: str | None = None
    params: dict[str, Any] = {}
    envs: Annotated[Count, Field(le=4096)] = 1
    resources: Resources = Resources()
    profile: str | None = None
    secrets: Texts = ()
    sources: Texts = ()

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        self._require_one("builtin", "class_", "command", "address", "image", "submitted")
        return self

    @property
    def kind(self) -> str:
        kinds = ("builtin", "class_", "command", "address", "image", "submitted")
        return next(kind.rstrip("_") for kind in kinds if getattr(self, kind) is not None)

    @property
    def target(self) -> str:
        """What follows the kind in the file."""
        if self.command:
            return shlex.join(self.command)
        return self.builtin or self.class_ or self.address or self.image or self.submitted or ""


class Score(Section):
    min: Number | None = None
    max: Number | None = None
    info: str | None = None


def _as_score(value: Any) -> Any:
    if isinstance(value, dict):
        return Score.model_validate(value)
    if isinstance(value, Score):
        return value
    if str(value).lower() != "none":
        raise ValueError("must be {min: …, max: …}, {info: …} or none")
    return "none"


class Wrapper(Section):
    name: str
    params: dict[str, Any] = {}


def _as_wrapper(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1 and not value.keys() & Wrapper.model_fields:
        ((name, params),) = value.items()
        return {"name": name, "params": params}
    return {"name": value} if isinstance(value, str) else value


class Task(Section):
    world: str
    params: dict[str, Any] = {}
    attributes: dict[str, Any] = {}
    wrappers: tuple[Annotated[Wrapper, BeforeValidator(_as_wrapper)], ...] = ()
    score: Annotated[Score | Literal["none"], BeforeValidator(_as_score)] = Score()
    reveal_info: Texts = ()
    instructions: str | None = None
    on_invalid_action: Literal["fail", "clip"] = "fail"
    sources: Texts = ()

    @property
    def scored(self) -> bool:
        return self.score != "none"


class Change(Section):
    type: Literal["set"]
    params: dict[str, Any] = {}
    attributes: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if not self.model_fields_set & {"params", "attributes"}:
            raise ValueError("needs attributes or params to set")
        return self


class Event(Section):
    """An entry of a schedule: changes that take effect together."""

    start_at_step: Whole | None = None
    start_at_episode: Whole | None = None
    changes: Annotated[tuple[Change, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        self._require_one("start_at_step", "start_at_episode")
        return self

    @property
    def kind(self) -> Literal["abrupt"]:
        return "abrupt"


class Phase(Section):
    task: Name
    steps: Count | None = None
    episodes: Count | None = None
    schedule: dict[Name, Event] = {}
    checkpoint_every: Count | None = None
    consolidate_every: Count | None = None

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        self._require_one("steps", "episodes")
        return self

    def changes(self, events: tuple[str, ...]) -> tuple[Change, ...]:
        """The changes of the named events, in that order."""
        return tuple(change for name in events for change in self.schedule[name].changes)


class Probe(Section):
    episodes: Whole = 10
    at: Annotated[tuple[Literal["birth", "phases", "end"], ...], BeforeValidator(_as_list)] = ("birth", "phases")
    every_steps: Count | None = None


class MetricSettings(Section):
    window: Count = 10
    tolerance: Annotated[Number, Field(ge=0)] = 0.05
    threshold: Number = 0.8
    learned: Annotated[Number, Field(ge=0)] = 0.1


class Limits(Section):
    call_seconds: Annotated[Number, Field(gt=0, le=1e7)] = 300
    wait_seconds: Annotated[Number, Field(ge=0)] = 300
    observation_mb: Annotated[Number, Field(gt=0, le=1000)] = 64
    action_mb: Annotated[Number, Field(gt=0, le=128)] = 1
    snapshot_mb: Annotated[Number, Field(gt=0)] = 1024
    log_kb: Whole = 64


class Study(Section):
    version: Literal[1] = 1
    name: Name
    seed: Whole = 0
    repeats: Count = 5
    agents: Annotated[dict[Name, AgentSpec], Field(min_length=1)]
    tasks: Annotated[dict[Name, Task], Field(min_length=1)]
    phases: Annotated[tuple[Phase, ...], Field(min_length=1)]
    probe: Probe = Probe()
    controls: Annotated[tuple[Literal["frozen", "fresh", "baseline"], ...], BeforeValidator(_as_list)] = (
        "frozen",
        "fresh",
    )
    reveal_tasks: bool = True
    record: Literal["auto", "all", "sampled", "summary"] = "auto"
    checkpoint_every: Count | None = None
    consolidate_every: Count | None = None
    metrics: MetricSettings = MetricSettings()
    limits: Limits = Limits()

    def lifetimes(self) -> list[tuple[str, int]]:
        """By agent and repeat."""
        return [(agent, repeat) for agent in self.agents for repeat in range(self.repeats)]

    def phase(self, number: int) -> Phase:
        """Phases count from 1."""
        return self.phases[number - 1]

    def probes_after(self, phase: int) -> bool:
        """Whether tasks are probed after a phase, or at birth for 0."""
        wanted = {"birth"} if phase == 0 else {"phases", "end"} if phase == len(self.phases) else {"phases"}
        return bool(self.probe.episodes and wanted.intersection(self.probe.at))

    def first_phases(self) -> dict[str, int]:
        """The first phase of each task that is trained, in order."""
        first: dict[str, int] = {}
        for number, phase in enumerate(self.phases, 1):
            first.setdefault(phase.task, number)
        return first

    def fresh_phases(self) -> list[int]:
        """The phases that a fresh control repeats: the first on each scored task, but for phase 1."""
        wanted = [number for task, number in self.first_phases().items() if number > 1 and self.tasks[task].scored]
        return wanted if "fresh" in self.controls else []

    def checkpoint_steps(self, phase: Phase, envs: int) -> int:
        """The default grows with `envs`, since every cut truncates the episodes that run in the other lanes."""
        return phase.checkpoint_every or self.checkpoint_every or 20_000 * envs
