"""The entropy of a block of actions, from 0 for always the same to 1 for as varied as the block allows."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

BLOCK_STEPS = 100
_BINS = 10


def action_entropy(space: Space[Any], actions: Sequence[Any]) -> float:
    """Arrays count by element and tuples and dicts by part, averaged; commands count by their `type`."""
    match space:
        case spaces.Discrete():
            return _entropy(actions, int(space.n))
        case spaces.MultiDiscrete():
            return _by_element(np.array(actions), space.nvec)
        case spaces.MultiBinary():
            return _by_element(np.array(actions), np.full(space.shape, 2))
        case spaces.Box():
            return _binned(space, np.array(actions, dtype=float))
        case spaces.Tuple() | spaces.Dict():
            parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
            return fmean([action_entropy(part, [action[key] for action in actions]) for key, part in parts] or [0])
        case spaces.OneOf():
            return _entropy((index for index, _ in actions), len(space.spaces))
    return _entropy((repr(a.get("type", a) if isinstance(a, dict) else a) for a in actions), BLOCK_STEPS)


def _entropy(values: Iterable[Any], choices: int) -> float:
    counts = Counter(values)
    if len(counts) < 2:
        return 0.0
    total = counts.total()
    entropy = -sum(count / total * math.log(count / total) for count in counts.values())
    return min(entropy / math.log(min(choices, BLOCK_STEPS)), 1.0)


def _by_element(values: NDArray[Any], choices: NDArray[Any]) -> float:
    columns = values.reshape(len(values), choices.size).T.tolist()
    return fmean([_entropy(column, int(n)) for column, n in zip(columns, choices.flat, strict=True)] or [0])


def _binned(space: spaces.Box, values: NDArray[np.float64]) -> float:
    low, high = space.low.astype(float), space.high.astype(float)
    with np.errstate(all="ignore"):
        whole = space.low.dtype.kind != "f"
        span = high - low + whole
        share = np.where(np.isfinite(span), (values - low) / span, (np.tanh(values) + 1) / 2)
    bins = np.minimum(span, _BINS) if whole else np.full(space.shape, _BINS)
    # The nudge keeps a whole number from rounding into the bin below its own.
    return _by_element(np.minimum((np.nan_to_num(share) * bins + 1e-9).astype(int), bins - 1), bins)
