"""Plays Step messages as plain calls, for agents that don't offer the stream."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import grpc

from everlearn_sdk.codecs import Codec, OutsideSpaceError, codec_for
from everlearn_sdk.connection import CallError, GrpcConnection
from everlearn_sdk.spaces import space_from_message
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.v1 import spaces_pb2

# These end the whole exchange, as they would end a stream. Any other status is one instance's own.
_FATAL = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


@dataclass(slots=True)
class _Running:
    begin: pb.BeginEpisodeRequest
    observation: bytes
    info: spaces_pb2.Info
    action: bytes = b""


class PlainConnection(GrpcConnection):
    """Makes the calls in the order in which a Step message is answered, so that both give the same episodes."""

    def __init__(self, address: str, call_seconds: float, secret: str | None = None) -> None:
        super().__init__(address, call_seconds, secret)
        self._running: dict[int, _Running] = {}
        self._actions: dict[str, list[Codec]] = {}

    def create(self, request: pb.CreateRequest) -> str:
        instance = super().create(request)
        self._actions[instance] = [codec_for(space_from_message(pair.action_space)) for pair in request.spaces]
        return instance

    def release(self, instance: str) -> None:
        self._actions.pop(instance, None)
        self._running = {slot: lane for slot, lane in self._running.items() if lane.begin.instance != instance}
        super().release(instance)

    def step(self, request: pb.StepRequest) -> pb.StepResponse:
        response = pb.StepResponse()
        outcomes = [(self._running[slot].begin.instance, index) for index, slot in enumerate(request.slots)]
        calls: list[tuple[str, Callable[[], None]]] = []
        calls += [(name, partial(self._learn, request, index)) for name, index in outcomes]
        calls += [(name, partial(self._end, request, i, response)) for name, i in outcomes if request.endings[i]]
        calls += [(name, partial(self._consolidate, name, response)) for name in request.consolidate]
        calls += [(start.begin.instance, partial(self._begin, start)) for start in request.starts]
        acting = [
            (self._running[request.slots[i]].begin, request.slots[i]) for _, i in outcomes if not request.endings[i]
        ]
        acting += [(start.begin, start.slot) for start in request.starts]
        acting.sort(key=lambda pair: pair[0].lane)
        calls += [(begin.instance, partial(self._act, slot, response)) for begin, slot in acting]

        failed = set()
        for instance, call in calls:
            try:
                if instance not in failed:
                    call()
            except CallError as error:
                if error.code in _FATAL:
                    raise
                failed.add(instance)
                response.faults.add(instance=instance, code=error.code.value[0], cause=str(error))
        return response

    def _learn(self, request: pb.StepRequest, index: int) -> None:
        slot, ending = request.slots[index], request.endings[index]
        if ending == pb.ENDING_STOPPED:
            return
        lane = self._running[slot]
        before, lane.observation, lane.info = lane.observation, request.observations[index], request.infos[slot]
        if lane.begin.episode.learning:
            experience = pb.LearnFromExperienceRequest(
                instance=lane.begin.instance,
                lane=lane.begin.lane,
                observation=before,
                action=lane.action,
                reward=request.rewards[index],
                next_observation=lane.observation,
                terminated=bool(ending & pb.ENDING_TERMINATED),
                truncated=bool(ending & pb.ENDING_TRUNCATED),
                info=lane.info,
            )
            self.call("LearnFromExperience", experience)

    def _end(self, request: pb.StepRequest, index: int, response: pb.StepResponse) -> None:
        lane, ending = self._running.pop(request.slots[index]), request.endings[index]
        end = pb.EndEpisodeRequest(
            instance=lane.begin.instance,
            lane=lane.begin.lane,
            observation=lane.observation,
            terminated=bool(ending & pb.ENDING_TERMINATED),
            truncated=ending >= pb.ENDING_TRUNCATED,
        )
        answer = self.call("EndEpisode", end)
        _pass_on(answer, end.instance, response)
        if answer.transcribed:
            response.transcribed.append(request.slots[index])

    def _consolidate(self, instance: str, response: pb.StepResponse) -> None:
        _pass_on(self.call("Consolidate", pb.ConsolidateRequest(instance=instance)), instance, response)

    def _begin(self, start: pb.StepRequest.Start) -> None:
        self._running[start.slot] = _Running(start.begin, start.observation, start.begin.info)
        self.call("BeginEpisode", start.begin)

    def _act(self, slot: int, response: pb.StepResponse) -> None:
        lane = self._running[slot]
        begin = lane.begin
        question = pb.GetActionRequest(
            instance=begin.instance, lane=begin.lane, observation=lane.observation, info=lane.info
        )
        answer = self.call("GetAction", question)
        if answer.stop:
            response.stopped.append(slot)
            return
        lane.action = answer.action
        if begin.episode.clip_actions:
            codec = self._actions[begin.instance][begin.episode.spaces]
            try:
                _, lane.action = codec.admit(codec.decode(answer.action), clip=True)
            except OutsideSpaceError as error:
                raise CallError(grpc.StatusCode.UNKNOWN, f"invalid action: {error}") from None
        response.slots.append(slot)
        response.actions.append(lane.action)


def _pass_on(answer: pb.EndEpisodeResponse | pb.ConsolidateResponse, instance: str, response: pb.StepResponse) -> None:
    response.reports.add(instance=instance, figures=dict(answer.figures))
    if answer.HasField("usage"):
        total = response.usages[instance]
        total.peak_memory_bytes = max(total.peak_memory_bytes, answer.usage.peak_memory_bytes)
        if answer.usage.HasField("cpu_seconds"):
            total.cpu_seconds += answer.usage.cpu_seconds
