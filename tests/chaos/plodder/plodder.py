"""Agents whose every action depends on their whole past, and that are slow enough to be hit."""

import random
import time

from everlearn_sdk import Agent


class Plodder(Agent):
    """Once in `every` lessons it naps for longer than rows stay buffered, so that uncommitted ones are stored."""

    def __init__(self, spec, nap=0.0, every=1, tag=""):
        super().__init__(spec)
        self.nap, self.every, self.tag, self.seen, self.lessons = nap, every, tag, 0, 0
        self.chance = random.Random(spec.seed)

    def act(self, observation):
        return (self.chance.randrange(4) + self.seen) % 4

    def learn(self, transition):
        self.seen += int(transition.next_observation)
        self.lessons += 1
        if self.lessons % self.every == 8:
            time.sleep(self.nap)


class SharedPlodder(Plodder):
    shares_process = True
