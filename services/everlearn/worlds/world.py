"""A running world, as the runner and the checks see it. Whatever goes wrong in here is the world's fault."""

import base64
import contextlib
import copy
import errno
import itertools
import math
import numbers
import pickle
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Env

from everlearn.study.changes import Timed
from everlearn.study.model import MEGABYTE, Limits
from everlearn.study.plan import space_pair
from everlearn.study.tasks import Task
from everlearn.worlds.changes.catalogue import Entry
from everlearn.worlds.changes.relay import RELAYED, Relay
from everlearn.worlds.changes.timing import Clock, RandomEvents
from everlearn.worlds.changing import Carried, ChangingEnv, Forced
from everlearn.worlds.errors import ObservationLimitError, SettingError, WorldError, WorldLostError, WorldTimeout
from everlearn.worlds.replays import Replay, as_replay
from everlearn_sdk.codecs import OutsideSpaceError, codec_for
from everlearn_sdk.spaces import info_to_message, space_from_message, space_to_message
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.v1 import spaces_pb2

_LAYOUT_BYTES = 1024  # counts and small parts beside an image of exactly the limit
_KEPT_INFO_KEYS = 256
_REHEARSED_EVENTS = 16
_PART_WAY = 0.618034  # no round share, so that a drift between whole numbers comes to none
_START = Clock()
_FAULTS = (Exception, SystemExit, WorldTimeout)


class World:
    """A task's environment with some changes in force. Observations come out as bytes."""

    def __init__(
        self, task: Task, changes: Sequence[Timed], limits: Limits, clock: Clock = _START, state: bytes | None = None
    ) -> None:
        """`clock` is that of its first episode, and `state` a snapshot to go on from."""
        self._task, self._limit = task, limits.observation_mb
        with _blaming("being made" if state is None else "being made and restored"):
            self._changing = ChangingEnv(task, changes, clock, Carried(*pickle.loads(state)) if state else None)
            self.spaces = _spaces_of(self.env)
            pair = space_pair(self.spaces)
            self.observation_space = space_from_message(pair.observation_space)
            self.action_space = space_from_message(pair.action_space)
        self.observations, self.actions = codec_for(self.observation_space), codec_for(self.action_space)
        self._most_bytes = limits.observation_mb * MEGABYTE + _LAYOUT_BYTES
        self._relays = any(isinstance(entry.effect, RELAYED) for entry in self.changes)
        self._relay: Relay | None = None
        self.takes_offers = bool(task.remote) and not task.wrappers
        """Whether its steps cost less if those of all lanes are offered first."""

    @property
    def env(self) -> Env[Any, Any]:
        return self._changing.env

    @property
    def params(self) -> Mapping[str, Any]:
        """What `env` was made with."""
        return self._changing.params

    @property
    def changes(self) -> Sequence[Entry]:
        return self._changing.entries

    @property
    def carries_state(self) -> bool:
        return bool(self._changing.keepers)

    @property
    def instructions(self) -> str:
        own = getattr(self.env.unwrapped, "instructions", "")
        return self._task.instructions or (own if isinstance(own, str) else "")

    @property
    def supply(self) -> dict[str, int]:
        """How many episodes it has to `learn` from and to `probe` with, where there is an end to them."""
        own = getattr(self.env.unwrapped, "supply", None)
        # A world that knows nothing of Everlearn may use the name for something else.
        found = own.items() if isinstance(own, Mapping) else ()
        return {role: int(n) for role, n in found if role in ("learn", "probe") and isinstance(n, numbers.Integral)}

    @property
    def turning_points(self) -> dict[str, tuple[int, ...]]:
        """By type of change, the only episodes of the task at which one may start."""
        own = getattr(self.env.unwrapped, "turning_points", None)
        return {name: tuple(points) for name, points in own.items()} if isinstance(own, Mapping) else {}

    @property
    def random_episodes(self) -> int | None:
        """The most that a random policy should play, where episodes are slow."""
        own = self.env.unwrapped.metadata.get("random_episodes")
        if own is not None and (isinstance(own, bool) or not isinstance(own, numbers.Integral) or int(own) < 0):
            raise WorldError(f'the world\'s metadata["random_episodes"] must be a whole number from 0, not {own!r:.50}')
        return None if own is None else int(own)

    def rehearse(self, clock: Clock) -> None:
        """Raise `SettingError` now for what a drift or a random event would run into later."""
        events = [int(entry.at[1]) for entry in self.changes if isinstance(entry.effect, RandomEvents)]
        alone = [Forced(1.0, [event]) for event in events[:_REHEARSED_EVENTS] if events[1:]]
        for forced in (Forced(0.0), Forced(_PART_WAY), *alone, Forced(1.0, events)):
            with _blaming("being made"):
                self._changing.follow(clock, forced)
                self._relay_for(clock, 0, forced)
                if _spaces_of(self.env) != self.spaces:
                    moving = next(entry for entry in reversed(self.changes) if entry.kind != "abrupt")
                    raise SettingError("a change that is not abrupt must leave the spaces as they are", *moving.at)

    def reset(self, seed: int, role: str, clock: Clock) -> tuple[bytes, Mapping[str, Any]]:
        try:
            self._changing.follow(clock)
            self._env = self.env
            options = clock.options(role) if self._env.unwrapped.metadata.get("episode_options") else None
            observation, info = self._env.reset(seed=seed, options=options)
            self._relay = relay = self._relay_for(clock, seed) if self._relays else None
            if relay:
                observation, info = relay.observation(self._as_sent(observation)), relay.info(info or {})
        except _FAULTS as error:
            raise _raised("in reset", error) from error
        return self._encode(observation), info or {}

    def offer(self, action: Any) -> None:
        """Tell a world that `takes_offers` the action that its next `step` will have."""
        self._env.unwrapped.offer(self._relay.action(action) if self._relay else action)  # type: ignore[attr-defined]

    def step(self, action: Any) -> tuple[bytes, float, int, Mapping[str, Any]]:
        """The observation, the reward, the protocol's `Ending` and the info."""
        relay = self._relay
        try:
            action = relay.action(action) if relay else action
            observation, reward, terminated, truncated, info = self._env.step(action)
            if type(reward) is not float:
                reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
            ending = (pb.ENDING_TERMINATED if terminated else 0) + (pb.ENDING_TRUNCATED if truncated else 0)
            if relay:
                observation, info = self._as_sent(observation), info or {}
                reward = relay.reward(action, reward, observation, (bool(terminated), bool(truncated)), info)
                observation, info = relay.observation(observation), relay.info(info)
        except _FAULTS as error:
            raise _raised("in step", error) from error
        if not math.isfinite(reward):
            raise WorldError(f"the world gave a reward of {'NaN' if math.isnan(reward) else reward}")
        return self._encode(observation), reward, ending, info or {}

    def reveal(self, info: Mapping[str, Any]) -> spaces_pb2.Info:
        try:
            return info_to_message({key: info[key] for key in self._task.reveal_info if key in info})
        except (TypeError, ValueError) as error:
            raise WorldError(f"the world's info can't be revealed: {error}") from None

    def snapshot(self) -> bytes:
        with _blaming("in snapshot"):
            return bytes(cloudpickle.dumps(tuple(self._changing.carried())))

    def replay(self) -> Replay | None:
        """Of the episode that has just ended, if the world keeps them. The protocol of remote worlds has none."""
        env: Any = self._env.unwrapped
        if not env.metadata.get("replay") or self._task.remote:
            return None
        if not callable(getattr(env, "replay", None)):
            raise WorldError('the world sets metadata["replay"], but has no method replay()')
        with _blaming("in replay"):
            return as_replay(env.replay())

    def close(self) -> None:
        self._changing.close()

    def _relay_for(self, clock: Clock, seed: int, forced: Forced | None = None) -> Relay:
        levels = self._changing.levels(clock, forced)
        relayed = [(entry, level) for entry, level in levels if isinstance(entry.effect, RELAYED) and level]
        return Relay(relayed, self.observation_space, self.action_space, seed, clock.repeat_seed)

    def _as_sent(self, observation: Any) -> Any:
        """A copy in its space's types, which is what a remote world would give."""
        return self.observations.decode(self._encode(observation))

    def _encode(self, observation: Any) -> bytes:
        try:
            data = self.observations.encode(observation)
        except OutsideSpaceError as error:
            raise WorldError(f"the world gave an observation that is not of its space: {error}") from None
        if len(data) > self._most_bytes:
            size = f"{len(data) / MEGABYTE:.1f} MB, over the limit of {self._limit:g} MB"
            raise ObservationLimitError(f"the world gave an observation of {size}; limits.observation_mb raises it")
        return data


def numbers_in(info: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers and truth values of an `info`. They are kept, so that any can become the score later."""
    scalars = ((k, v.item() if isinstance(v, np.ndarray | np.generic) and v.size == 1 else v) for k, v in info.items())
    # A whole number may be too large for a float, and NaN is not smaller than anything.
    finite = ((k, v) for k, v in scalars if isinstance(v, numbers.Real) and abs(v) <= sys.float_info.max)  # type: ignore[operator]
    return {str(key): float(value) for key, value in itertools.islice(finite, _KEPT_INFO_KEYS)}


def _spaces_of(env: Env[Any, Any]) -> str:
    seen, done = space_to_message(env.observation_space), space_to_message(env.action_space)
    pair = pb.SpacePair(observation_space=seen, action_space=done)
    return base64.b64encode(pair.SerializeToString(deterministic=True)).decode()


@contextlib.contextmanager
def _blaming(doing: str) -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except _FAULTS as error:
        raise _raised(doing, error) from error


def _raised(doing: str, error: BaseException) -> BaseException:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return OSError(error.errno, error.strerror)  # a full disk is nobody's fault
    if isinstance(error, WorldError | SettingError | WorldLostError):
        return copy.copy(error)
    if isinstance(error, WorldTimeout):
        return WorldError(f"the world timed out {doing}: {error}")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if frame.filename == __file__ else f" ({Path(frame.filename).name}:{frame.lineno})"
    cause = f"the world raised {type(error).__name__} {doing}: {str(error)[:500]}{where}"
    return WorldError(cause.encode(errors="replace").decode())
