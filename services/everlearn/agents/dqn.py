"""A small neural Q-learner, plain or with one of two defences against forgetting.

The learner is DQN (Mnih et al., 2015) with advantage learning (Bellemare et al., 2016). `replay` rehearses a sample of
each earlier task. `ewc` is elastic weight consolidation (Kirkpatrick et al., 2017).
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everlearn.agents.inputs import Actions, Floats, encoder_for, flag, number, pair_index, whole
from everlearn_sdk import Agent, Spec, Transition

Rows = NDArray[np.void]
Context = tuple[str | None, int]
"""All that the agent knows of where it is: the task's name, if revealed, and the index of its spaces."""

CONTEXT_INPUTS = 16


class Network:
    """The shape of a ReLU network. Weights are one flat vector, so Adam and EWC each take a few array operations."""

    def __init__(self, *sizes: int) -> None:
        self.shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(sizes)]
        self.ends = list(itertools.accumulate(map(math.prod, self.shapes), initial=0))

    def layers(self, weights: Floats) -> list[Floats]:
        """A view of each layer's matrix, whose last row is the bias."""
        return [weights[self.ends[i] : self.ends[i + 1]].reshape(shape) for i, shape in enumerate(self.shapes)]

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        weights = np.zeros(self.ends[-1], np.float32)
        for layer in self.layers(weights):
            layer[:-1] = rng.normal(0, (len(layer) - 1) ** -0.5, layer[:-1].shape)
        return weights

    def forward(self, weights: Floats, inputs: Floats) -> list[Floats]:
        """The inputs and each layer's outputs. The last of these are the Q-values."""
        activations = [inputs]
        for layer in self.layers(weights):
            outputs = activations[-1] @ layer[:-1]
            outputs += layer[-1]
            activations.append(outputs if len(activations) == len(self.shapes) else np.maximum(outputs, 0, out=outputs))
        return activations

    def backward(self, weights: Floats, activations: list[Floats], slope: Floats, squared: bool = False) -> Floats:
        """The sum over the batch of each row's gradient, or of its square, given the slope at the outputs."""
        total = np.empty_like(weights)
        layers, totals = self.layers(weights), self.layers(total)
        for depth in reversed(range(len(layers))):
            inputs = activations[depth]
            left, right = (inputs**2, slope**2) if squared else (inputs, slope)
            np.matmul(left.T, right, out=totals[depth][:-1])
            right.sum(axis=0, out=totals[depth][-1])
            if depth:
                slope = (slope @ layers[depth][:-1].T) * (inputs > 0)
        return total


class Adam:
    """The optimiser of Kingma and Ba (2015)."""

    def __init__(self, size: int, rate: float) -> None:
        self.rate = rate
        self.steps = 0
        self.mean, self.square = np.zeros(size, np.float32), np.zeros(size, np.float32)

    def step(self, weights: Floats, gradient: Floats) -> None:
        self.steps += 1
        gradient = gradient + 1e-12  # Or the averages of unused weights decay to denormal floats, which are slow.
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        rate = self.rate * math.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        weights -= rate * self.mean / (np.sqrt(self.square) + 1e-4)


class Buffer:
    """Up to `capacity` transitions: the latest, or with `reservoir` an even sample of all that were added."""

    def __init__(self, capacity: int, row: np.dtype[np.void], reservoir: bool = False) -> None:
        self.capacity, self.reservoir = capacity, reservoir
        self.added = 0
        self.rows: Rows = np.zeros(0, row)

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, row: tuple[Any, ...], rng: np.random.Generator) -> None:
        index = self.added % self.capacity
        if self.reservoir and self.added >= self.capacity:
            index = int(rng.integers(self.added + 1))
        if index == len(self.rows) < self.capacity:  # Growing on demand keeps early snapshots small.
            room = min(index + 64, self.capacity - index)
            self.rows = np.concatenate([self.rows, np.zeros(room, self.rows.dtype)])
        if index < self.capacity:
            self.rows[index] = row
        self.added += 1

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        return self.rows.take((rng.random(count) * len(self)).astype(np.intp))


class DQNAgent(Agent):
    """One network for all tasks. It sees the observation, padded to the study's largest, and which task this is."""

    version = "1"
    shares_process = True

    def __init__(
        self,
        spec: Spec,
        replay: bool = False,
        ewc: bool = False,
        ewc_strength: float = 30.0,
        replay_size: int = 2000,
        buffer_size: int = 2000,
        hidden: int = 48,
        rate: float = 0.003,
        discount: float = 0.95,
        gap: float = 0.5,
        epsilon: float = 0.05,
        temperature: float = 0.02,
        explore_steps: int = 500,
        initial_value: float = 1.0,
        batch_size: int = 64,
        train_every: int = 2,
        target_rate: float = 0.1,
    ) -> None:
        super().__init__(spec)
        self.replay = flag("replay", replay)
        self.ewc = flag("ewc", ewc)
        self.ewc_strength = number("ewc_strength", ewc_strength, 0)
        self.replay_size = whole("replay_size", replay_size, 1)
        self.discount = number("discount", discount, 0, 1)
        self.gap = number("gap", gap, 0, 0.99)
        self.epsilon = number("epsilon", epsilon, 0, 1)
        self.temperature = number("temperature", temperature, 0)
        self.explore_steps = whole("explore_steps", explore_steps, 0)
        self.batch_size = whole("batch_size", batch_size, 1)
        self.train_every = whole("train_every", train_every, 1)
        self.target_rate = number("target_rate", target_rate, 0, 1)
        hidden = whole("hidden", hidden, 1)

        self.encoders = [encoder_for(pair.observation_space) for pair in spec.spaces]
        self.actions = [Actions(pair.action_space) for pair in spec.spaces]
        self.input_size = CONTEXT_INPUTS + max(encoder.size for encoder in self.encoders)
        self.output_size = max(actions.count for actions in self.actions)
        self.rng = np.random.default_rng(spec.seed)
        self.network = Network(self.input_size, hidden, hidden, self.output_size)
        self.weights = self.network.initial_weights(self.rng)
        self.network.layers(self.weights)[0][:CONTEXT_INPUTS] = 0  # A new task starts from what all tasks share.
        self.network.layers(self.weights)[-1][-1] = number("initial_value", initial_value)
        self.target_weights = self.weights.copy()
        self.optimiser = Adam(self.weights.size, number("rate", rate, 0, 1))

        self.row = np.dtype(
            [
                ("inputs", np.float32, (self.input_size,)),
                ("action", np.int32),
                ("reward", np.float32),
                ("discount", np.float32),
                ("next_inputs", np.float32, (self.input_size,)),
                ("barred", np.float32, (self.output_size,)),
                ("next_barred", np.float32, (self.output_size,)),
            ]
        )
        self.recent = Buffer(whole("buffer_size", buffer_size, 1), self.row)
        self.barred_now: dict[int, list[float]] = {}  # For each lane; a transition carries only the next mask.
        self.slots: dict[Context, int] = {}
        self.steps: dict[Context, int] = {}
        self.latest: Context | None = None
        self.memories: dict[Context, Buffer] = {}
        self.anchors: dict[Context, tuple[Floats, Floats]] = {}

    def begin_episode(self) -> None:
        if self.episode.learning:
            self.barred_now[self.episode.lane] = self.barred(self.actions[self.context()[1]].allowed(self.info))

    def act(self, observation: Any) -> int:
        context = self.context()
        actions = self.actions[context[1]]
        allowed = actions.allowed(self.info)
        if self.episode.explore and self.rng.random() < self.exploration(context):
            return actions.start + allowed[self.rng.integers(len(allowed))]
        values = self.values(observation)
        if self.episode.explore:
            # Softmax sampling. When a change takes the reward away the values flatten, and this resumes the search.
            values = values + self.rng.gumbel(0, self.temperature, len(values))
        return actions.start + max(allowed, key=values.tolist().__getitem__)

    def learn(self, transition: Transition) -> None:
        self.latest = context = self.context()
        self.slots.setdefault(context, len(self.slots) % CONTEXT_INPUTS)
        self.steps[context] = self.steps.get(context, 0) + 1
        actions = self.actions[context[1]]
        barred = self.barred(actions.allowed(transition.info))
        row = (
            self.inputs(context, transition.observation),
            int(transition.action) - actions.start,
            transition.reward,
            0.0 if transition.terminated else self.discount,  # A truncated episode had a future.
            self.inputs(context, transition.next_observation),
            self.barred_now.get(self.episode.lane, barred),
            barred,
        )
        self.barred_now[self.episode.lane] = barred
        self.recent.add(row, self.rng)
        if self.replay:
            if context not in self.memories:
                self.memories[context] = Buffer(self.replay_size, self.row, reservoir=True)
            self.memories[context].add(row, self.rng)
        if self.recent.added >= self.batch_size and self.recent.added % self.train_every == 0:
            self.train(context)

    def consolidate(self) -> None:
        """Anchor the weights, each as firmly as the latest task's Q-values depend on it (the Fisher diagonal)."""
        if not self.ewc or self.latest is None:
            return
        rows = self.recent.rows[: len(self.recent)]
        rows = rows[rows["inputs"][:, self.slots[self.latest]] == 1]
        activations = self.network.forward(self.weights, rows["inputs"])
        taken = np.eye(self.output_size, dtype=np.float32)[rows["action"]]
        importance = self.network.backward(self.weights, activations, taken, squared=True) / len(rows)
        self.anchors[self.latest] = self.weights.copy(), importance

    def train(self, context: Context) -> None:
        """One step of gradient descent."""
        batch = self.recent.sample(self.batch_size, self.rng)
        if earlier := [memory for other, memory in self.memories.items() if is_past(other, context)]:
            count = math.ceil(self.batch_size / len(earlier))
            parts = [batch, *(memory.sample(count, self.rng) for memory in earlier)]
            batch = np.frombuffer(b"".join(part.tobytes() for part in parts), self.row)
        loss, gradient = self.loss(self.weights, batch, context)
        self.optimiser.step(self.weights, gradient)
        self.target_weights += self.target_rate * (self.weights - self.target_weights)
        self.report(loss=loss, epsilon=self.exploration(context))

    def loss(self, weights: Floats, batch: Rows, context: Context) -> tuple[float, Floats]:
        """Half the mean squared error of the Q-values, plus the pull of the anchors; and the gradient of that."""
        taken = np.arange(len(batch)), batch["action"]
        activations = self.network.forward(weights, batch["inputs"])
        errors = activations[-1][taken] - self.targets(batch)
        slope = np.zeros_like(activations[-1])
        slope[taken] = errors / len(batch)
        loss = float(errors @ errors) / len(batch) / 2
        gradient = self.network.backward(weights, activations, slope)
        for other, (anchor, importance) in self.anchors.items():
            if is_past(other, context):
                distance = weights - anchor
                pull = self.ewc_strength * importance * distance
                loss += float(pull @ distance) / 2
                gradient += pull
        return loss, gradient

    def targets(self, batch: Rows) -> Floats:
        """What the Q-values of the actions taken should be."""
        following = self.network.forward(self.target_weights, batch["next_inputs"])[-1] + batch["next_barred"]
        targets: Floats = batch["reward"] + batch["discount"] * following.max(axis=1)
        if self.gap:  # Lowering the worse actions' values keeps the network's small errors from reordering them.
            values = self.network.forward(self.target_weights, batch["inputs"])[-1]
            best = (values + batch["barred"]).max(axis=1)
            targets -= self.gap * (best - values[np.arange(len(batch)), batch["action"]])
        return targets

    def values(self, observation: Any) -> Floats:
        """The Q-value of each action in the current task."""
        context = self.context()
        outputs = self.network.forward(self.weights, self.inputs(context, observation))[-1]
        return outputs[: self.actions[context[1]].count]

    def context(self) -> Context:
        return self.episode.task, pair_index(self.spec, self.episode)

    def inputs(self, context: Context, observation: Any) -> Floats:
        """The context, one-hot, and the observation. A context that was never learned in gets all zeros."""
        encoder = self.encoders[context[1]]
        inputs = np.zeros(self.input_size, np.float32)
        if context in self.slots:
            inputs[self.slots[context]] = 1
        inputs[CONTEXT_INPUTS : CONTEXT_INPUTS + encoder.size] = encoder.vector(observation)
        return inputs

    def barred(self, allowed: list[int]) -> list[float]:
        """Added to Q-values, this keeps masked actions, and those of other tasks, out of a maximum."""
        return [0.0 if index in allowed else -math.inf for index in range(self.output_size)]

    def exploration(self, context: Context) -> float:
        """Falls from 1 in each new task, to a floor that lets the agent find out about a change."""
        steps = self.steps.get(context, 0)
        return max(self.epsilon, 1 - steps / self.explore_steps) if self.explore_steps else self.epsilon


def is_past(other: Context, current: Context) -> bool:
    """Whether to protect what was learned in `other`.

    The current task's own past is left out, since it may predate a change. Without names there is no telling.
    """
    return other != current or current[0] is None
