"""The worlds and the trivial agent, which are the same for Everlearn and its peers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from everlearn_sdk import Agent

POLE, CAMERA = "CartPole-v1", "Camera-v0"


class Camera(gymnasium.Env[Any, Any]):
    """320×240 RGB-D that costs nothing to draw, so that only its carriage is timed."""

    def __init__(self) -> None:
        rgb, depth = spaces.Box(0, 255, (240, 320, 3), np.uint8), spaces.Box(0, 10, (240, 320), np.float32)
        self.observation_space, self.action_space = spaces.Dict(rgb=rgb, depth=depth, seed=0), spaces.Discrete(2)
        self._frames, self._step = [self.observation_space.sample() for _ in range(8)], 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._step = 0
        return self._frames[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._step += 1
        return self._frames[self._step % 8], 1.0, False, False, {}


if CAMERA not in gymnasium.registry:
    gymnasium.register(CAMERA, Camera, max_episode_steps=100)


def make(world: str) -> gymnasium.Env[Any, Any]:
    return gymnasium.make(world, disable_env_checker=True)


def choose(observation: Any) -> int:
    return int(observation["depth"][0, 0] > 5) if isinstance(observation, dict) else int(observation[2] > 0)


class Lean(Agent):
    shares_process = True

    def act(self, observation: Any) -> int:
        return choose(observation)


class Solitary(Lean):
    shares_process = False
