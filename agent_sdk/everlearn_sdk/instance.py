"""One live agent in its own process: its birth, its lanes and its snapshots."""

import contextlib
import math
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import IO, Any

from everlearn_sdk import calls, folders, generators, snapshots, transcripts
from everlearn_sdk.agent import FIGURES_LOCK, STOP, SUMMED_FIGURES, Agent, Episode, SpacePair, Spec, Transition
from everlearn_sdk.codecs import Codec, OutsideSpaceError, codec_for
from everlearn_sdk.metering import Account, Meter, Paused, open_account
from everlearn_sdk.sources import fit_params
from everlearn_sdk.spaces import info_from_message, space_from_message
from everlearn_sdk.v1 import agent_pb2 as pb


class InvalidActionError(Exception):
    """`act` returned something that is not an action."""


@dataclass(slots=True)
class Lane:
    """An episode in progress."""

    instance: "Instance"
    episode: Episode
    observations: Codec
    actions: Codec
    clip: bool
    info: Mapping[str, Any]
    observation: Any = None
    action: Any = None
    steps: int = 0
    """The actions that the agent has returned."""


class Instance:
    def __init__(
        self, name: str, cls: type[Agent], request: pb.CreateRequest, params: Mapping[str, Any], meter: Meter | None
    ) -> None:
        self.name = name
        self.account = Account(meter, name) if meter else None
        self._call_seconds = request.call_seconds or math.inf
        self.attend(time.monotonic())
        self.lanes: dict[int, Lane] = {}
        self._own_snapshots = cls.snapshot is not Agent.snapshot or cls.restore is not Agent.restore
        self._closed = False
        self._reseed = request.reseed if request.HasField("reseed") else None
        had_torch = "torch" in sys.modules
        self._give_birth(cls, request, params)
        if not had_torch and "torch" in sys.modules:
            # The agent imported PyTorch as it was born, so its first weights were drawn from no seed.
            self.release()
            self._give_birth(cls, request, params)
        self.transcripts = transcripts.Transcripts(request.transcript_bytes)
        transcripts.attach(self.agent, self.transcripts)
        self._codecs = [(codec_for(seen), codec_for(done)) for seen, done in self.agent.spec.spaces]
        self.is_plain = cls.act_batch is Agent.act_batch and cls.learn_batch is Agent.learn_batch
        """Whether it takes its steps one by one."""
        self._drop_amounts()

    def _give_birth(self, cls: type[Agent], request: pb.CreateRequest, params: Mapping[str, Any]) -> None:
        pairs = tuple(
            SpacePair(space_from_message(pair.observation_space), space_from_message(pair.action_space))
            for pair in request.spaces
        )
        spec = Spec(request.seed, *pairs[0], spaces=pairs, envs=max(request.envs, 1))
        generators.seed_spaces([space for pair in pairs for space in pair], request.seed)
        generators.seed_globals(request.seed)
        self.agent = cls(spec, **fit_params(cls, params))
        if self.account:
            open_account(self.agent, self.account)
        _check_names(self.agent, spec)
        if not hasattr(self.agent, "lane_episodes"):  # its __init__ didn't call ours
            Agent.__init__(self.agent, spec)
        snapshots.open_agent(self.agent)

    def attend(self, began: float) -> None:
        """Make it the one whose call is being answered."""
        calls.current.account, calls.current.deadline = self.account, began + self._call_seconds

    def begin(self, request: pb.BeginEpisodeRequest) -> Lane:
        self._hold_if_paused()
        self._reopen()
        told = request.episode
        episode = Episode(
            *self.agent.spec.spaces[told.spaces],
            task=told.task if told.HasField("task") else None,
            learning=told.learning,
            explore=told.explore,
            seed=told.seed,
            instructions=told.instructions,
            lane=request.lane,
            pinned=told.pinned,
        )
        lane = Lane(self, episode, *self._codecs[told.spaces], told.clip_actions, info_from_message(request.info))
        self.lanes[request.lane] = self.transcripts.running[request.lane] = lane
        if told.reseed:
            generators.seed_globals(told.seed)
            if self.agent.learns_in_act:  # it was just restored, and would draw the last episode's samples again
                generators.seed_spaces([episode.action_space], told.seed)
        self._enter([lane]).begin_episode()
        return lane

    def act(self, lanes: Sequence[Lane]) -> list[bytes | None]:
        """The encoded action for each lane's observation, or None where the agent stops."""
        self._hold_if_paused()
        actions = self._enter(lanes).act_batch([lane.observation for lane in lanes])
        if not hasattr(actions, "__len__") or len(actions) != len(lanes):
            raise InvalidActionError(f"act_batch must return an action for each of its {len(lanes)} observations")
        return list(map(_encoded, lanes, actions))

    def go_on(self, lane: Lane, data: bytes, reward: float) -> bytes | None:
        """`learn` and `act` in one, for the only lane of an instance that `is_plain`. Most steps are of this kind."""
        agent, episode, info = self.agent, lane.episode, lane.info
        before, lane.observation = lane.observation, lane.observations.decode(data)
        agent.episode, agent.info, agent.lane_episodes, agent.lane_infos = episode, info, (episode,), (info,)
        if episode.learning:
            agent.learn(Transition(before, lane.action, reward, lane.observation, False, False, info))
            agent.episode, agent.info = episode, info
        self._hold_if_paused()
        return _encoded(lane, agent.act(lane.observation))

    def learn(self, lanes: Sequence[Lane], transitions: Sequence[Transition]) -> None:
        self._enter(lanes).learn_batch(transitions)

    def end(self, lane: Lane, terminated: bool, truncated: bool) -> bool:
        """Returns whether the episode has a transcript."""
        del self.lanes[lane.episode.lane]
        self._enter([lane]).end_episode(lane.observation, terminated, truncated)
        return self.transcripts.end(lane.episode.lane)

    def take_figures(self) -> dict[str, float]:
        """What the agent has reported since this was last asked."""
        with FIGURES_LOCK:
            figures: dict[str, float] = vars(self.agent).pop("_everlearn_figures", {})
        return figures

    def snapshot(self, file: IO[bytes]) -> None:
        if self._own_snapshots:
            self._reopen()
        own = self.agent.snapshot() if self._own_snapshots else None
        if self._own_snapshots and not isinstance(own, bytes | bytearray | memoryview):
            raise TypeError(f"snapshot() must return bytes, not {type(own).__name__}")
        # What `open` made may hold writes to `state_dir` that only closing it finishes.
        snapshots.close_agent(self.agent)
        self._closed = True
        snapshots.write(self.agent, file, own)

    def consolidate(self) -> None:
        self._hold_if_paused()
        self._reopen()
        self.agent.consolidate()

    def edit(self, request: Any) -> int:
        self._hold_if_paused()
        self._reopen()
        changed: Any = self.agent.edit(request)
        if not isinstance(changed, Integral) or int(changed) < 0:
            raise TypeError(f"edit() must return how many things it changed, not {changed!r}")
        return int(changed)

    def restore(self, file: IO[bytes]) -> None:
        snapshots.close_agent(self.agent)
        saved = snapshots.read(self.agent, file, self._own_snapshots)
        if self._reseed is not None:
            saved = snapshots.reseed(self.agent, self._reseed)
        snapshots.open_agent(self.agent)
        # A live agent doesn't run `open` again, so what that drew must not count.
        snapshots.resume_generators(self.agent, saved)
        self._closed = False
        self._drop_amounts()

    def release(self) -> None:
        with contextlib.suppress(Exception, Paused):  # its work is done or already failed; nothing depends on this
            snapshots.close_agent(self.agent)
        calls.current.clear()
        if folder := vars(self.agent).get("_everlearn_folder"):
            folders.discard(folder)

    def _hold_if_paused(self) -> None:
        """Another instance may have heard of the cap, and this one would pay for a call before it did."""
        if self.account and self.account.meter.paused:
            raise Paused

    def _drop_amounts(self) -> None:
        """What it spends on being made or restored is no episode's, or figures would depend on where segments end."""
        with FIGURES_LOCK:
            for name in SUMMED_FIGURES:
                vars(self.agent).get("_everlearn_figures", {}).pop(name, None)

    def _reopen(self) -> None:
        """A snapshot is usually an instance's last call, so it is opened again only if another comes."""
        if self._closed:
            self._closed = False
            snapshots.open_agent(self.agent)

    def _enter(self, lanes: Sequence[Lane]) -> Agent:
        agent, first = self.agent, lanes[0]
        agent.episode, agent.info = first.episode, first.info
        if len(lanes) == 1:
            agent.lane_episodes, agent.lane_infos = (first.episode,), (first.info,)
        else:
            agent.lane_episodes, agent.lane_infos = [lane.episode for lane in lanes], [lane.info for lane in lanes]
        return agent


def _encoded(lane: Lane, action: Any) -> bytes | None:
    if action is STOP:
        return None
    lane.steps += 1
    try:
        lane.action, data = lane.actions.admit(action, lane.clip)
        return data
    except OutsideSpaceError as error:
        raise InvalidActionError(f"invalid action for {lane.episode.action_space}: {error}") from None


def _check_names(agent: Agent, spec: Spec) -> None:
    """The platform overwrites these and saves none of them, so memory kept in one would be lost unnoticed."""
    own = vars(agent)
    taken = {
        "spec": own.get("spec", spec) is not spec,
        "episode": not isinstance(own.get("episode"), Episode | None),
        "info": own.get("info") is not None and own["info"] is not own.get("lane_infos", [None])[0],
    }
    for name in filter(taken.get, taken):
        raise AttributeError(f"self.{name} is set by the platform; keep your own value under another name")
