"""A user's world, with a change of its own and state that outlives an episode."""

import random

import gymnasium
from gymnasium.spaces import Discrete

from everlearn_sdk.worlds import change


class Trail(gymnasium.Env):
    """At each of five signs one way of three is right. The signs move on with the steps that have been taken here."""

    def __init__(self, turn=0, signs=3):
        self.observation_space, self.action_space = Discrete(4), Discrete(3)
        self.turn, self.signs, self.bend, self.walked = turn, signs, 0, 0

    @change()
    def reroute(self, by: int = 1):
        """Every sign points elsewhere."""
        self.bend = by

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dice, self.left = random.Random(seed), 5
        return self._next_sign(), {}

    def step(self, action):
        is_right = action == (self.sign + self.turn + self.bend) % 3
        self.left, self.walked = self.left - 1, self.walked + 1
        return self._next_sign(), float(is_right), not self.left, False, {"walked": self.walked}

    def snapshot(self):
        return self.walked

    def restore(self, state):
        self.walked = state

    def _next_sign(self):
        self.sign = (int(self.dice.random() * self.signs) + self.walked // 7) % self.signs
        return self.sign


gymnasium.register("Trail-v0", Trail)
