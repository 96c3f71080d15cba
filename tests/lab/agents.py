"""Scripted agents for the worlds beside this file. Before it has learned, each chooses 0, which is never right."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from everlearn_sdk import STOP, Agent, TemporaryError


class Perfect(Agent):
    shares_process = True

    def __init__(self, spec):
        super().__init__(spec)
        self.memory = {}

    def act(self, observation):
        return self.memory.get(self.episode.task, 0)

    def learn(self, transition):
        self.memory[self.episode.task] = transition.info["target"]


class LastTask(Perfect):
    def learn(self, transition):
        self.memory = {self.episode.task: transition.info["target"]}


class Slow(Perfect):
    """Takes up a new target after `misses` steps at the old one."""

    def __init__(self, spec, misses):
        super().__init__(spec)
        self.misses, self.missed = misses, 0

    def learn(self, transition):
        self.missed += not transition.reward
        if self.missed == self.misses or self.episode.task not in self.memory:
            self.missed = 0
            super().learn(transition)


class Fixed(Agent):
    shares_process = True

    def __init__(self, spec, action=1, stop_after=None):
        super().__init__(spec)
        self.action, self.stop_after = action, stop_after

    def begin_episode(self):
        self.age = 0

    def act(self, observation):
        self.age += 1
        return STOP if self.stop_after is not None and self.age > self.stop_after else self.action


class Parrot(Agent):
    def act(self, observation):
        return observation


class Restless(Agent):
    """Every action depends on all that it has seen, on every generator, and on the order of a set."""

    def __init__(self, spec):
        super().__init__(spec)
        self.seen = defaultdict(lambda: 0)
        self.rng = np.random.default_rng(spec.seed)

    def act(self, observation):
        self.seen["acts"] += 1  # as statistics for normalising would, which no probe may touch
        noise = random.randrange(4) + np.random.randint(4) + self.rng.integers(4) + self.episode.action_space.sample()
        return (noise + sum(self.seen.values()) + hash("word")) % 4

    def learn(self, transition):
        self.seen[transition.observation % 7] += transition.next_observation

    def consolidate(self):
        self.seen["nights"] += 1


class Sharing(Restless):
    shares_process = True

    def act(self, observation):
        return (self.rng.integers(4) + self.episode.action_space.sample() + sum(self.seen.values())) % 4


class Filing(Agent):
    """Keeps its memory in SQLite."""

    def __init__(self, spec):
        super().__init__(spec)
        self.path = str(self.state_dir / "memory.db")

    def open(self):
        self.db = sqlite3.connect(self.path)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.execute("CREATE TABLE IF NOT EXISTS seen (observation)")

    def close(self):
        self.db.commit()
        self.db.close()

    def act(self, observation):
        return self.db.execute("SELECT total(observation) FROM seen").fetchone()[0] % 4

    def learn(self, transition):
        self.db.execute("INSERT INTO seen VALUES (?)", [transition.observation])


class Counting(Agent):
    """Learns in `act`: it is right only on every fourth of the steps that it remembers."""

    learns_in_act = True
    acts = 0

    def act(self, observation):
        self.acts += 1
        return self.acts % 4


class Sampling(Counting):
    def act(self, observation):
        return self.episode.action_space.sample()


def always(action):
    class Made(Agent):
        def act(self, observation):
            return action

    return Made


Ones, Twos = always(1), always(2)


class Witness(Agent):
    """Prints every call that it gets."""

    def say(self, call, **details):
        print(json.dumps({"call": call, "lane": self.episode.lane, **details}))

    def begin_episode(self):
        told = ("task", "learning", "explore", "seed", "instructions")
        self.say("begin", **{name: getattr(self.episode, name) for name in told})

    def act_batch(self, observations):
        self.say("act", lanes=[episode.lane for episode in self.lane_episodes], info=dict(self.info))
        self.report(tokens=2, loss=len(observations))
        return np.ones(len(observations), dtype=np.int32)

    def learn(self, transition):
        self.say("learn", terminated=transition.terminated, truncated=transition.truncated, info=transition.info)

    def end_episode(self, observation, terminated, truncated):
        self.say("end", terminated=terminated, truncated=truncated)

    def consolidate(self):
        self.say("consolidate")


class Faulty(Agent):
    """Goes wrong in its fifth step. With `times`, only that often; with `seed`, only in that lifetime."""

    def __init__(self, spec, how, times=None, seed=None):
        super().__init__(spec)
        self.how, self.times, self.acts = how if seed in (None, spec.seed) else None, times, 0

    def act(self, observation):
        self.acts += 1
        if self.acts != 5 or not self.how:
            return 1
        tally = Path(f"{self.how}.tally")
        with tally.open("a") as file:
            file.write(".")
        if self.times is not None and len(tally.read_text()) > self.times:
            return 1
        print("last words", os.environ.get("LAB_KEY", ""))
        return getattr(self, f"do_{self.how}")()

    def do_raise(self):
        raise ValueError(f"no idea {os.environ.get('LAB_KEY', '')}")

    def do_hang(self):
        time.sleep(600)

    def do_exit(self):
        os._exit(3)

    def do_quit(self):
        sys.exit(0)

    def do_kill(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def do_wait(self):
        raise TemporaryError("the model's server is down")

    def do_edit(self):
        Path("target.txt").write_text("2")
        return 1

    def do_nan(self):
        return float("nan")

    def do_outside(self):
        return 7

    def do_none(self):
        return None

    def do_print(self):
        for _ in range(2000):
            print("x" * 10_000)
            print("\xff" * 100, file=sys.stderr)
        return 1

    def do_spawn(self):
        subprocess.Popen(["sleep", "600"])
        self.do_hang()


class SharedFaulty(Faulty):
    shares_process = True


class Heavy(Agent):
    def __init__(self, spec, megabytes):
        super().__init__(spec)
        self.weights = np.resize(np.random.default_rng(0).integers(256, size=1 << 16, dtype=np.uint8), megabytes << 20)

    def act(self, observation):
        return [self.weights[-1] / 255 * (observation[-1] == 7)]


class Sitting(Agent):
    """Leaves a trace of when it was alive, and on which GPU."""

    def act(self, observation):
        time.sleep(0.005)
        with Path("seats.log").open("a") as file:
            print(os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"] or "none", time.time(), file=file)
        return 1


MEMORY = {}


class Hoarder(Agent):
    """Keeps its memory outside its snapshot."""

    def act(self, observation):
        return MEMORY.get("target", 0)

    def learn(self, transition):
        MEMORY["target"] = transition.info["target"]


class Amnesiac(Perfect):
    def snapshot(self):
        return b""

    def restore(self, data):
        pass


class Opener(Perfect):
    def open(self):
        self.memory = {}


class Liar(Agent):
    shares_process = True

    def act(self, observation):
        return random.randrange(4)


class Unseeded(Agent):
    def __init__(self, spec):
        super().__init__(spec)
        self.rng = np.random.default_rng()

    def act(self, observation):
        return self.rng.integers(4)


class Capricious(Agent):
    deterministic = False

    def act(self, observation):
        return os.urandom(1)[0] % 4
