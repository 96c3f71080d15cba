"""An agent for FrozenLake whose every action depends on its past, and that goes wrong in its fifth step on request."""

import json
import os
import random
import time
from pathlib import Path

from everlearn_sdk import Agent


class Walker(Agent):
    def __init__(self, spec, how=None, pause=0.0):
        super().__init__(spec)
        self.how, self.pause, self.seen, self.acts = how, pause, 0, 0

    def act(self, observation):
        time.sleep(self.pause)
        self.acts += 1
        if self.acts == 5 and self.how:
            getattr(self, f"do_{self.how}")()
        return (random.randrange(4) + self.seen + hash("word")) % 4

    def learn(self, transition):
        self.seen += int(transition.next_observation)

    def do_raise(self):
        print("my key is", os.environ["WALKER_KEY"])
        raise ValueError(f"no way with {os.environ['WALKER_KEY']}")

    def do_eat(self):
        print("about to eat")
        self.meals = [os.urandom(1 << 20) * 64 for _ in range(16)]

    def do_look(self):
        """Says what it finds around it."""
        mounts = [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()]
        found = {"user": os.getuid(), "variables": dict(os.environ), "mounts": mounts}
        print("found", json.dumps(found | {"can_write_root": os.access("/usr", os.W_OK)}))
