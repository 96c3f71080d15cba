import random

from everlearn_sdk import Agent


class MyAgent(Agent):
    def __init__(self, spec, rate=0.3):
        super().__init__(spec)
        self.rate = rate
        self.q = [[1.0] * spec.action_space.n for _ in range(spec.observation_space.n)]  # hopeful, so it tries all

    def act(self, observation):
        if self.episode.explore and random.random() < 0.05:
            return self.episode.action_space.sample()
        return self.q[observation].index(max(self.q[observation]))

    def learn(self, t):  # Q-learning. Whatever is kept in `self` is saved and restored for you.
        future = 0 if t.terminated else 0.8 * max(self.q[t.next_observation])
        self.q[t.observation][t.action] += self.rate * (t.reward + future - self.q[t.observation][t.action])
