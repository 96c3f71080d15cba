"""One PPO for CartPole, as an agent and on its own. `python ppo.py STEPS EPOCHS BATCHES` runs it on its own."""

import sys
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from everlearn_sdk import Agent, Spec, Transition

ENVS, HORIZON = 32, 128
DISCOUNT, TRACE, CLIP = 0.99, 0.95, 0.2
Array = NDArray[Any]


def network(outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


class Learner:
    def __init__(self, epochs: int, batches: int) -> None:
        self.epochs, self.batches = epochs, batches
        self.policy, self.value = network(2), network(1)
        self.optimiser = torch.optim.Adam([*self.policy.parameters(), *self.value.parameters()], 2.5e-4)
        self.rollout: list[tuple[Array, ...]] = []

    @torch.no_grad()
    def act(self, observations: Array) -> Array:
        return torch.distributions.Categorical(logits=self.policy(torch.from_numpy(observations))).sample().numpy()

    def learn(self, *step: Array) -> None:
        """Observations, actions, rewards, next observations, terminated and truncated, each for all lanes."""
        self.rollout.append(step)
        if len(self.rollout) == HORIZON:
            self._update(*(torch.from_numpy(np.stack(column)) for column in zip(*self.rollout, strict=True)))
            self.rollout = []

    def _update(self, *columns: torch.Tensor) -> None:
        seen, actions, rewards, following, terminated, truncated = columns
        with torch.no_grad():
            values, old = self.value(seen)[..., 0], self._chances(seen).log_prob(actions)
            advantages = rewards.float() + DISCOUNT * self.value(following)[..., 0] * ~terminated - values
            carries = DISCOUNT * TRACE * ~(terminated | truncated)
            for step in reversed(range(HORIZON - 1)):
                advantages[step] += carries[step] * advantages[step + 1]
        table = [each.flatten(0, 1) for each in (seen, actions, old, advantages, advantages + values)]
        for _ in range(self.epochs):
            for rows in torch.randperm(HORIZON * ENVS).chunk(self.batches):
                self._descend(*(column[rows] for column in table))

    def _descend(self, *batch: torch.Tensor) -> None:
        seen, actions, old, advantages, returns = batch
        chances, advantages = self._chances(seen), (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratios = (chances.log_prob(actions) - old).exp()
        gain = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
        loss = (self.value(seen)[:, 0] - returns).square().mean() / 4 - gain - 0.01 * chances.entropy().mean()
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.optimiser.param_groups[0]["params"], 0.5)
        self.optimiser.step()

    def _chances(self, seen: torch.Tensor) -> torch.distributions.Categorical:
        return torch.distributions.Categorical(logits=self.policy(seen))


class PPO(Agent):
    def __init__(self, spec: Spec, epochs: int = 4, batches: int = 4) -> None:
        super().__init__(spec)
        self.learner = Learner(epochs, batches)

    def act_batch(self, observations: Sequence[Array]) -> list[int]:
        return self.learner.act(np.array(observations)).tolist()

    def learn_batch(self, transitions: Sequence[Transition]) -> None:
        rows = [(t.observation, t.action, t.reward, t.next_observation, t.terminated, t.truncated) for t in transitions]
        self.learner.learn(*map(np.array, zip(*rows, strict=True)))


def alone(steps: int, epochs: int, batches: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    makers = [lambda: gymnasium.make("CartPole-v1", disable_env_checker=True)] * ENVS
    envs, learner = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode="SameStep"), Learner(epochs, batches)
    seen, _ = envs.reset(seed=0)
    for _ in range(steps // ENVS):
        now, rewards, terminated, truncated, info = envs.step(actions := learner.act(seen))
        following = now.copy()
        for lane in np.flatnonzero(terminated | truncated):
            following[lane] = info["final_obs"][lane]
        learner.learn(seen, actions, rewards, following, terminated, truncated)
        seen = now


if __name__ == "__main__":
    alone(*map(int, sys.argv[1:]))
