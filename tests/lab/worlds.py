"""Small worlds whose answers are known on paper, and worlds that misbehave."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from everlearn_sdk import Json


class Guess(gymnasium.Env):
    """Pays 1 over an episode for always choosing `target`, which it tells after each step."""

    def __init__(self, target=1, length=1, actions=4, truncates=False):
        self.target, self.length, self.truncates = target, length, truncates
        self.idle = 0
        self.observation_space, self.action_space = spaces.Discrete(1000), spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def observe(self):
        return int(self.np_random.integers(1000))

    def step(self, action):
        self.age += 1
        over, hit = self.age >= self.length, action == self.target
        info = {"target": self.target, "success": hit, "secret": 1}
        return self.observe(), hit / self.length, over and not self.truncates, over and self.truncates, info


class Ragged(Guess):
    """Episodes of 1 to 9 steps."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.length = int(self.np_random.integers(1, 10))
        return result


class Leaky(Guess):
    """Shows how many episodes it has had, and doesn't own up to that."""

    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return super().reset(seed=seed)

    def observe(self):
        return self.resets % 1000


class Carrying(Leaky):
    def snapshot(self):
        return {"resets": self.resets, "target": self.target}

    def restore(self, state):
        vars(self).update(state)


class Careless(Leaky):
    def snapshot(self):
        return b""

    def restore(self, state):
        pass


class Reading(Guess):
    """Takes its target from a file."""

    def reset(self, *, seed=None, options=None):
        self.target = int(Path("target.txt").read_text())
        return super().reset(seed=seed)


class Unseeded(Guess):
    def observe(self):
        return int(np.random.randint(1000))


class Asking(Guess):
    """Pays the episode's index, and 1000 more in a probe."""

    metadata = {"episode_options": True, "score_range": (0, 2000)}  # noqa: RUF012
    instructions = "Do nothing."

    def reset(self, *, seed=None, options=None):
        self.pay = options["episode"] + 1000 * (options["role"] == "probe")
        return super().reset(seed=seed)

    def step(self, action):
        return 0, self.pay, True, False, {}


class Broken(Guess):
    """Goes wrong when `how` says so."""

    how = None

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.how == "raise":
            raise RuntimeError("the simulator broke on \udcff.xml")
        if self.how == "hang":
            time.sleep(600)
        if self.how == "die" and action == 1000:
            os.kill(os.getpid(), signal.SIGKILL)
        return "text" if self.how == "observation" else observation, np.nan if self.how == "nan" else reward, *rest


class Continuous(gymnasium.Env):
    """Pays the action that it got."""

    def __init__(self, size=2, fill=1, dtype="float32"):
        self.observation_space, self.action_space = spaces.Box(0, 255, (size,), dtype), spaces.Box(-1, 1, (1,))
        self.fill = float(fill)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.full(self.observation_space.shape, self.fill, self.observation_space.dtype), {}

    def step(self, action):
        assert action in self.action_space
        return self.reset()[0], float(action[0]), True, False, {}


def every_space():
    box = spaces.Box(-1, 1, (2,))
    return spaces.Dict(
        box=spaces.Box(np.array([[0, -np.inf]]), np.array([[1, np.inf]]), dtype=np.float64),
        scalar=spaces.Box(0, 5, (), np.int32),
        flags=spaces.Box(0, 1, (3,), bool),
        discrete=spaces.Discrete(3, start=-1),
        multi=spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]),
        binary=spaces.MultiBinary((2, 2)),
        text=spaces.Text(5, min_length=0, charset="aé字"),
        pair=spaces.Tuple([spaces.Discrete(2), box]),
        numbered=spaces.Dict({2: spaces.Discrete(2), 1: spaces.Discrete(3)}),
        items=spaces.Sequence(spaces.Discrete(4)),
        stacked=spaces.Sequence(spaces.Dict(x=spaces.Box(-1, 1, (2,))), stack=True),
        either=spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (1,))]),
        graph=spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
        nodes=spaces.Graph(spaces.Discrete(2), None),
        json=Json({"type": "object", "properties": {"type": {"enum": ["go", "stop"]}}, "required": ["type"]}),
    )


class Echo(gymnasium.Env):
    """Shows a value of every space, and pays for getting that back."""

    def __init__(self):
        self.observation_space, self.action_space = every_space(), every_space()

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        return self.shown, float(same(action, self.shown)), True, False, {}


def same(one, other):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return np.array_equal(one, other)


if __name__ == "worlds":
    for world in (Guess, Ragged, Leaky, Carrying, Careless, Reading, Unseeded, Asking, Broken, Continuous, Echo):
        gymnasium.register(f"{world.__name__}-v0", world)
