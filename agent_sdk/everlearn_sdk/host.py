"""Answers the protocol's calls for one agent class, with no network involved."""

import errno
import inspect
import json
import time
import traceback
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

import grpc

from everlearn_sdk import calls
from everlearn_sdk.agent import Agent, TemporaryError, Transition
from everlearn_sdk.instance import Instance, InvalidActionError, Lane
from everlearn_sdk.metering import Hear, Meter, Paused
from everlearn_sdk.sources import class_digest
from everlearn_sdk.spaces import info_from_message
from everlearn_sdk.usage import UsageClock
from everlearn_sdk.v1 import agent_pb2 as pb

_CAUSE_CHARACTERS = 500  # a status travels percent-encoded in a header of 8 kB


class UnknownInstanceError(Exception):
    """The instance was released, or made by a process that has since been replaced."""


def explain(error: BaseException) -> tuple[grpc.StatusCode, str]:
    """The status and the cause to answer an error with. The traceback of the agent's own errors goes to its log."""
    text = str(error)[:_CAUSE_CHARACTERS].encode(errors="replace").decode()
    if isinstance(error, TemporaryError):
        return grpc.StatusCode.ABORTED, text or "the agent raised TemporaryError"
    if isinstance(error, Paused):
        return grpc.StatusCode.ABORTED, "the agent has paused, as its runner asked"
    if _is_full_disk(error):
        return grpc.StatusCode.ABORTED, "the agent's disk is full"
    if isinstance(error, UnknownInstanceError):
        return grpc.StatusCode.NOT_FOUND, text
    if isinstance(error, InvalidActionError):
        return grpc.StatusCode.UNKNOWN, text
    if isinstance(error, SystemExit):
        return grpc.StatusCode.UNKNOWN, f"the agent exited with status {error.code}"
    traceback.print_exception(error)
    own = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent != Path(__file__).parent]
    where = f" ({Path(own[-1].filename).name}:{own[-1].lineno}, in {own[-1].name})" if own else ""
    return grpc.StatusCode.UNKNOWN, f"{type(error).__name__}: {text}{where}"


def _is_full_disk(error: BaseException) -> bool:
    in_sqlite = getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
    return in_sqlite or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))


@dataclass(slots=True)
class _Turn:
    """One instance's share of a Step message."""

    outcomes: list[tuple[int, Lane, bytes, float, int]] = field(default_factory=list)
    starts: list[pb.StepRequest.Start] = field(default_factory=list)
    consolidate: bool = False


class Host:
    """Holds the live instances of `cls`. Not thread-safe: the server calls it from one thread."""

    def __init__(self, cls: type[Agent], module: str | None = None) -> None:
        _check_class(cls)
        self._cls = cls
        self._instances: dict[str, Instance] = {}
        self._meters: dict[str, Meter] = {}
        self._clock = UsageClock()
        # Taken now, so that it describes the code that was imported even if the files are edited later.
        self._description = _describe(cls, module or cls.__module__)

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        return self._description

    def open_meter(self, hear: Hear) -> str:
        """Returns the name for `CreateRequest.meter`. Any thread may open and close one."""
        name = uuid.uuid4().hex
        self._meters[name] = Meter(hear)
        return name

    def close_meter(self, name: str) -> None:
        self._meters.pop(name, None)

    def create(self, request: pb.CreateRequest) -> pb.CreateResponse:
        if not self._cls.shares_process:
            # Only a runner that died leaves one behind, and two would draw from the same generators.
            self.release_all()
        name, meter = uuid.uuid4().hex, self._meters.get(request.meter)
        if meter:
            meter.paused = False  # a runner starts nothing at its cap
        elif request.meter:
            raise UnknownInstanceError("the agent no longer has the runner's Meter stream")
        try:
            self._instances[name] = Instance(name, self._cls, request, json.loads(request.params_json or "{}"), meter)
        finally:
            calls.current.clear()
        return pb.CreateResponse(instance=name)

    def begin_episode(self, request: pb.BeginEpisodeRequest) -> pb.BeginEpisodeResponse:
        self._find(request.instance).begin(request)
        return pb.BeginEpisodeResponse()

    def get_action(self, request: pb.GetActionRequest) -> pb.GetActionResponse:
        lane = self._find(request.instance).lanes[request.lane]
        lane.observation, lane.info = lane.observations.decode(request.observation), info_from_message(request.info)
        (action,) = lane.instance.act([lane])
        return pb.GetActionResponse(action=action, stop=action is None)

    def learn_from_experience(self, request: pb.LearnFromExperienceRequest) -> pb.LearnFromExperienceResponse:
        lane = self._find(request.instance).lanes[request.lane]
        lane.info = info_from_message(request.info)
        before, after = map(lane.observations.decode, (request.observation, request.next_observation))
        action = lane.actions.decode(request.action)
        transition = Transition(before, action, request.reward, after, request.terminated, request.truncated, lane.info)
        lane.instance.learn([lane], [transition])
        return pb.LearnFromExperienceResponse()

    def end_episode(self, request: pb.EndEpisodeRequest) -> pb.EndEpisodeResponse:
        lane = self._find(request.instance).lanes[request.lane]
        lane.observation = lane.observations.decode(request.observation)
        transcribed = lane.instance.end(lane, request.terminated, request.truncated)
        return pb.EndEpisodeResponse(figures=lane.instance.take_figures(), transcribed=transcribed)

    def transcript(self, request: pb.TranscriptRequest) -> Iterable[pb.TranscriptResponse]:
        """Any thread may read what this returns."""
        return self._find(request.instance).transcripts.take(request.lane)

    def edit(self, request: pb.EditRequest) -> pb.EditResponse:
        return pb.EditResponse(changed=self._find(request.instance).edit(json.loads(request.request_json)))

    def consolidate(self, request: pb.ConsolidateRequest) -> pb.ConsolidateResponse:
        instance = self._find(request.instance)
        instance.consolidate()
        return pb.ConsolidateResponse(figures=instance.take_figures())

    def snapshot(self, instance: str, file: IO[bytes]) -> None:
        self._find(instance).snapshot(file)

    def restore(self, instance: str, file: IO[bytes]) -> None:
        self._find(instance).restore(file)

    def release(self, request: pb.ReleaseRequest) -> pb.ReleaseResponse:
        if instance := self._instances.pop(request.instance, None):
            instance.attend(time.monotonic())
            instance.release()
        self._clock.forget(request.instance)
        return pb.ReleaseResponse()

    def release_all(self) -> None:
        while self._instances:
            self._instances.popitem()[1].release()

    def abandon(self, slots: dict[int, Lane]) -> None:
        """Release the instances that a closed Step stream left in mid-episode."""
        for lane in slots.values():
            self.release(pb.ReleaseRequest(instance=lane.instance.name))

    def step(self, request: pb.StepRequest, slots: dict[int, Lane]) -> pb.StepResponse:
        """Answer one message of the stream whose running episodes are `slots`."""
        began, response = time.monotonic(), pb.StepResponse()
        turns: defaultdict[str, _Turn] = defaultdict(_Turn)
        for slot, info in request.infos.items():
            slots[slot].info = info_from_message(info)
        for name in request.consolidate:
            turns[name].consolidate = True
        for start in request.starts:
            turns[start.begin.instance].starts.append(start)
        answers: dict[int, bytes | None] = {}
        # A slice of a repeated field is read much faster than its elements.
        columns = (request.slots[:], request.observations[:], request.rewards[:], request.endings[:])
        for slot, observation, reward, ending in zip(*columns, strict=True):
            lane = slots[slot]
            instance, name = lane.instance, lane.instance.name
            if ending or name in turns or len(instance.lanes) > 1 or not instance.is_plain:
                turns[name].outcomes.append((slot, lane, observation, reward, ending))
                continue
            self._clock.turn_to(name)
            try:
                answers[slot] = self._find(name, began).go_on(lane, observation, reward)
            except (Exception, SystemExit, Paused) as error:
                _add_fault(response, name, error)
        for name, turn in turns.items():
            self._clock.turn_to(name)
            try:
                answers.update(self._take_turn(self._find(name, began), turn, slots, response))
            except (Exception, SystemExit, Paused) as error:
                _add_fault(response, name, error)
        self._clock.turn_to(None)
        if None in answers.values():
            response.stopped.extend(slot for slot, action in answers.items() if action is None)
            answers = {slot: action for slot, action in answers.items() if action is not None}
        response.slots.extend(list(answers))
        response.actions.extend(cast("list[bytes]", list(answers.values())))
        return response

    def _take_turn(
        self, instance: Instance, turn: _Turn, slots: dict[int, Lane], response: pb.StepResponse
    ) -> Iterable[tuple[int, bytes | None]]:
        """Gives each running slot with its action."""
        running, ended, learners, transitions = [], [], [], []
        for slot, lane, data, reward, ending in turn.outcomes:
            terminated, truncated = bool(ending & pb.ENDING_TERMINATED), ending >= pb.ENDING_TRUNCATED
            if ending != pb.ENDING_STOPPED:
                before, lane.observation = lane.observation, lane.observations.decode(data)
                if lane.episode.learning:
                    learners.append(lane)
                    transitions.append(
                        Transition(before, lane.action, reward, lane.observation, terminated, truncated, lane.info)
                    )
            if ending:
                ended.append((slot, slots.pop(slot), terminated, truncated))
            else:
                running.append(slot)
        if learners:
            instance.learn(learners, transitions)
        for slot, lane, terminated, truncated in ended:
            if instance.end(lane, terminated, truncated):
                response.transcribed.append(slot)
        if turn.consolidate:
            instance.consolidate()
        if ended or turn.consolidate:
            self._clock.take(instance.name, response.usages[instance.name], exact=turn.consolidate)
            if figures := instance.take_figures():
                response.reports.add(instance=instance.name, figures=figures)
        for start in turn.starts:
            lane = slots[start.slot] = instance.begin(start.begin)
            lane.observation = lane.observations.decode(start.observation)
            running.append(start.slot)
        if turn.starts:
            running.sort(key=lambda slot: slots[slot].episode.lane)
        return zip(running, instance.act([slots[slot] for slot in running]), strict=True) if running else ()

    def _find(self, name: str, began: float | None = None) -> Instance:
        if name not in self._instances:
            raise UnknownInstanceError(f"the agent no longer has the instance {name}")
        instance = self._instances[name]
        instance.attend(began or time.monotonic())
        return instance


def _add_fault(response: pb.StepResponse, instance: str, error: BaseException) -> None:
    code, cause = explain(error)
    response.faults.add(instance=instance, code=code.value[0], cause=cause)


def _check_class(cls: object) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Agent)):
        raise TypeError(f"{getattr(cls, '__name__', cls)!r} is not a subclass of everlearn_sdk.Agent")
    for name in vars(Agent):
        if inspect.iscoroutinefunction(getattr(cls, name, None)):
            raise TypeError(
                f"{cls.__name__}.{name} can't be async, as nothing would await it; call asyncio.run inside it"
            )
    names: object = cls.hyperparameters
    if isinstance(names, str) or not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'{cls.__name__}.hyperparameters must be names of figures that it reports, as ("rate",)')
    if cls.snapshot is not Agent.snapshot and cls.restore is Agent.restore:
        raise TypeError(f"{cls.__name__} defines snapshot(), so it must define restore(data) too")


def _describe(cls: type[Agent], module: str) -> pb.DescribeResponse:
    declared = list(inspect.signature(cls).parameters.values())[1:]
    named = [p for p in declared if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    parameters = pb.Parameters(names=[p.name for p in named], required=[p.name for p in named if p.default is p.empty])
    return pb.DescribeResponse(
        name=cls.__qualname__,
        version=str(cls.version),
        source_digest=class_digest(module, [base for base in cls.__mro__ if Agent in base.__mro__[1:]]),
        offers_step=True,
        offers_meter=True,
        offers_edit=cls.edit is not Agent.edit,
        shares_process=bool(cls.shares_process),
        learns_in_act=bool(cls.learns_in_act),
        can_pin=bool(cls.can_pin),
        nondeterministic=not cls.deterministic,
        parameters=None if any(p.kind is p.VAR_KEYWORD for p in declared) else parameters,
    )
