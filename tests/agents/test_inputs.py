import numpy as np
import pytest
from gymnasium import spaces

from everlearn.agents.inputs import encoder_for

LARGEST = np.finfo(np.float32).max


@pytest.mark.parametrize(
    ("space", "one", "other"),
    [
        (spaces.Discrete(3, start=-1), -1, 1),
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), np.array([6, -1]), np.array([5, 1])),
        (spaces.MultiBinary(2), np.array([0, 1]), np.array([1, 0])),
        (spaces.Box(0, 255, (1, 2), np.uint8), np.array([[1, 2]]), np.array([[1, 3]])),
        (spaces.Box(100, 200, ()), np.float32(110), np.float32(190)),
        (spaces.Box(-np.inf, np.inf), np.array([-1.0]), np.array([1.0])),
        (spaces.Box(-LARGEST, LARGEST), np.array([0.1]), np.array([1.0])),
        (spaces.Text(20), "go left", "go right"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Dict(say=spaces.Text(5))]), (0, {"say": "a"}), (0, {"say": "b"})),
    ],
)
def test_observations_are_told_apart(space, one, other):
    encoder = encoder_for(space)
    assert encoder.vector(one).shape == (encoder.size,)
    assert np.abs(encoder.vector(one) - encoder.vector(other)).max() > 0.1
    assert len({encoder.key(one, 6), encoder.key(one, 6), encoder.key(other, 6)}) == 2


def test_bins_are_even_and_the_outer_ones_take_what_lies_beyond():
    encoder = encoder_for(spaces.Box(0, 4))
    keys = [encoder.key(np.array([value]), 4) for value in [-1, 0, 0.9, 1.1, 2.5, 4, 9]]
    assert keys == [(0,), (0,), (0,), (1,), (2,), (3,), (3,)]
