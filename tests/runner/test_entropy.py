"""The action entropy of a block, on blocks whose answer is known."""

import math

import numpy as np
import pytest
from gymnasium import spaces

from everlearn.runner.entropy import action_entropy
from everlearn_sdk import Json


@pytest.mark.parametrize(
    ("space", "actions", "entropy"),
    [
        (spaces.Discrete(4), [1] * 100, 0),
        (spaces.Discrete(1), [0] * 100, 0),
        (spaces.Discrete(4), [0, 1] * 50, 0.5),
        (spaces.Discrete(4), [0, 1, 2, 3] * 25, 1),
        (spaces.Discrete(10**6), range(100), 1),
        (spaces.Box(-1, 1, (2,)), [[x, 1] for x in np.linspace(-0.99, 0.99, 100)], 0.5),
        (spaces.Box(-np.inf, np.inf, (1,)), [[-9], [9]] * 50, math.log10(2)),
        (spaces.Box(0, 2, (1,), np.uint8), [[0], [1], [2]] * 33, 1),
        (spaces.MultiDiscrete([2, 4]), [[0, 0], [1, 1]] * 50, 0.75),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiBinary(1)), [{"a": n % 2, "b": [0]} for n in range(100)], 0.5),
        (Json(), [{"type": n % 10, "data": n} for n in range(100)], 0.5),
    ],
)
def test_entropy_is_scaled_from_0_to_1(space, actions, entropy):
    assert action_entropy(space, list(actions)) == pytest.approx(entropy)
