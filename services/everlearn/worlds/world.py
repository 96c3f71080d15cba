"""A running world, as the runner and the checks see it. Whatever goes wrong in here is the world's fault."""

import base64
import contextlib
import copy
import errno
import math
import numbers
import pickle
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Env

from everlearn.study.model import MEGABYTE, Change, Limits, Task
from everlearn.worlds.attributes import SettingError, set_attributes
from everlearn.worlds.making import make_env, merged
from everlearn_sdk.codecs import OutsideSpaceError, codec_for
from everlearn_sdk.spaces import info_to_message, space_from_message, space_to_message
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.v1 import spaces_pb2

_LAYOUT_BYTES = 1024  # counts and small parts beside an image of exactly the limit
_KEPT_INFO_KEYS = 256


class WorldError(Exception):
    """A world raised, or gave something that no world may."""


class ObservationLimitError(WorldError):
    """An observation is larger than the study allows."""


class WorldTimeout(BaseException):
    """Raised inside a world that takes too long. Not an `Exception`, which the world's own code might catch."""


_FAULTS = (Exception, SystemExit, WorldTimeout)


class World:
    """A task's environment with some changes in force. Observations come out as bytes."""

    def __init__(self, task: Task, changes: Sequence[Change], limits: Limits) -> None:
        self._task, self._limit = task, limits.observation_mb
        self._settings = merged(task, changes, "params") | merged(task, changes, "attributes")
        try:
            self.env: Env[Any, Any] = make_env(task, changes)
            seen, done = space_to_message(self.env.observation_space), space_to_message(self.env.action_space)
        except SettingError:
            raise
        except _FAULTS as error:
            raise _raised("being made", error) from error
        pair = pb.SpacePair(observation_space=seen, action_space=done)
        self.spaces = base64.b64encode(pair.SerializeToString(deterministic=True)).decode()
        self.observations = codec_for(space_from_message(seen))
        self.action_space = space_from_message(done)
        self.actions = codec_for(self.action_space)
        self._most_bytes = limits.observation_mb * MEGABYTE + _LAYOUT_BYTES
        self._keepers = [layer for layer in _layers(self.env) if _carries_state(layer)]

    @property
    def carries_state(self) -> bool:
        return bool(self._keepers)

    @property
    def instructions(self) -> str:
        own = getattr(self.env.unwrapped, "instructions", "")
        return self._task.instructions or (own if isinstance(own, str) else "")

    def reset(self, seed: int, role: str, index: int) -> tuple[bytes, Mapping[str, Any]]:
        try:
            asks = self.env.unwrapped.metadata.get("episode_options")
            observation, info = self.env.reset(seed=seed, options={"role": role, "episode": index} if asks else None)
        except _FAULTS as error:
            raise _raised("in reset", error) from error
        return self._encode(observation), info or {}

    def step(self, action: Any) -> tuple[bytes, float, int, Mapping[str, Any]]:
        """The observation, the reward, the protocol's `Ending` and the info."""
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
            ending = (pb.ENDING_TERMINATED if terminated else 0) + (pb.ENDING_TRUNCATED if truncated else 0)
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
        try:
            return bytes(cloudpickle.dumps((self._settings, [keeper.snapshot() for keeper in self._keepers])))
        except _FAULTS as error:
            raise _raised("in snapshot", error) from error

    def restore(self, data: bytes, begun: Sequence[Change] = ()) -> None:
        """Restore a world that was just made. `begun` are the changes that took effect since the snapshot.

        A snapshot may hold settings beside state, but must neither undo a change nor carry one past its phase.
        """
        env = self.env.unwrapped
        try:
            earlier, states = pickle.loads(data)
            new = {name for change in begun for name in (*change.params, *change.attributes)}
            ended = {name for name in earlier if name not in self._settings or earlier[name] != self._settings[name]}
            made = {name: copy.copy(getattr(env, name)) for name in new | ended if _has_value(env, name)}
            for keeper, state in zip(self._keepers, states, strict=True):
                keeper.restore(state)
            # A value that has moved on since it was set is state by now, and stays.
            stale = {name: made[name] for name in made if name in new or _equal(getattr(env, name), earlier[name])}
            set_attributes(env, stale)
        except _FAULTS as error:
            raise _raised("in restore", error) from error

    def close(self) -> None:
        with contextlib.suppress(Exception):  # its episodes are over, and nothing depends on this
            self.env.close()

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
    kept = [(str(key), float(value)) for key, value in scalars if isinstance(value, numbers.Real)]
    return dict([(key, value) for key, value in kept if math.isfinite(value)][:_KEPT_INFO_KEYS])


def _has_value(env: Any, name: str) -> bool:
    return hasattr(env, name) and not callable(getattr(env, name))


def _equal(value: Any, setting: Any) -> bool:
    return bool(
        value == setting
        if isinstance(setting, dict)
        else np.array_equal(np.array(value, object), np.array(setting, object))
    )


def _layers(env: Any) -> list[Any]:
    return [env] if env is env.unwrapped else [env, *_layers(env.env)]


def _carries_state(layer: Any) -> bool:
    return all(callable(getattr(type(layer), name, None)) for name in ("snapshot", "restore"))


def _raised(doing: str, error: BaseException) -> BaseException:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return OSError(error.errno, error.strerror)  # a full disk is nobody's fault
    if isinstance(error, WorldTimeout):
        return WorldError(f"the world timed out {doing}: {error}")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if frame.filename == __file__ else f" ({Path(frame.filename).name}:{frame.lineno})"
    cause = f"the world raised {type(error).__name__} {doing}: {str(error)[:500]}{where}"
    return WorldError(cause.encode(errors="replace").decode())
