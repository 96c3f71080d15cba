"""A user's agent. It counts in whole numbers, so it plays the same on any processor."""

import os
import random
import time
from collections import Counter
from pathlib import Path

from everlearn_sdk import Agent


class Walker(Agent):
    version = "first"
    hyperparameters = ("boldness",)
    can_pin = True

    def __init__(self, spec, boldness=3, stumbles_at=None):
        super().__init__(spec)
        self.boldness, self.stumbles_at = boldness, stumbles_at
        self.merits, self.lessons = Counter(), 0
        self.diary = self.state_dir / "diary.txt"
        self.diary.write_text("born\n")

    def open(self):
        self.pen = self.diary.open("a")

    def close(self):
        self.pen.close()

    def act(self, observation):
        choices = range(self.episode.action_space.n)
        if self.lessons == self.stumbles_at:
            return len(choices)
        if self.episode.explore and random.random() * 10 < self.boldness:
            return int(random.random() * len(choices))
        return max(choices, key=lambda action: self.merits[int(observation), action])

    def learn(self, transition):
        choice = int(transition.observation), int(transition.action)
        self.merits[choice] = max(-2, min(self.merits[choice] + (1 if transition.reward else -1), 2))
        self.lessons += 1
        if str(self.lessons) == os.environ.get("WALKER_STALLS_AT"):
            Path(os.environ["WALKER_STALLED"]).touch()
            time.sleep(600)

    def end_episode(self, observation, terminated, truncated):
        if self.episode.learning:
            self.transcribe("thought", f"{self.lessons} lessons so far")
            self.report(boldness=self.boldness, pages=len(self.diary.read_text().splitlines()))

    def consolidate(self):
        print(f"rested after {self.lessons} lessons")
        print(self.lessons, file=self.pen, flush=True)

    def edit(self, request):
        forgotten = [choice for choice in self.merits if choice[0] == request["forget"]]
        for choice in forgotten:
            del self.merits[choice]
        return len(forgotten)
