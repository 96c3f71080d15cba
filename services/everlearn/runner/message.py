"""The next Step message, as the segments that share a connection fill it."""

from collections.abc import Container
from operator import itemgetter

from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.v1 import spaces_pb2

Step = tuple[int, bytes, float, int, bytes | None]
"""The slot, the observation, the reward, the ending, and the action that led to them unless the agent stopped."""


class Message:
    """Plain lists, since filling protobuf's own one element at a time is several times slower."""

    def __init__(self) -> None:
        self.outcomes: list[Step] = []
        self.infos: dict[int, spaces_pb2.Info] = {}
        self.consolidate: list[str] = []
        self.starts: list[pb.StepRequest.Start] = []

    def __bool__(self) -> bool:
        return bool(self.outcomes or self.starts)

    def withdraw(self, instance: str, slots: Container[int]) -> None:
        """Take out all that concerns an instance that has failed."""
        self.outcomes = [outcome for outcome in self.outcomes if outcome[0] not in slots]
        self.infos = {slot: info for slot, info in self.infos.items() if slot not in slots}
        self.consolidate = [name for name in self.consolidate if name != instance]
        self.starts = [start for start in self.starts if start.slot not in slots]

    def size(self) -> int:
        """The bytes of its observations."""
        return sum(map(len, map(itemgetter(1), self.outcomes))) + sum(len(start.observation) for start in self.starts)

    def request(self) -> pb.StepRequest:
        slots, observations, rewards, endings, _ = zip(*self.outcomes, strict=True) if self.outcomes else ((),) * 5
        return pb.StepRequest(
            slots=slots,
            observations=observations,
            rewards=rewards,
            endings=endings,
            infos=self.infos,
            consolidate=self.consolidate,
            starts=self.starts,
        )
