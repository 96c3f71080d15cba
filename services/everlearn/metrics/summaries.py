"""A metric over an agent's repeats: its mean, its spread and a 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from everlearn.metrics.values import Mark, Value, join_reasons, mean, merge_marks

Interval = tuple[float, float]
ALPHA = 0.05
ENOUGH_REPEATS = 5

_ROUNDING = 1e-10


@dataclass(frozen=True)
class Summary:
    values: tuple[Value, ...]
    """One for each repeat."""
    n: int
    mean: float | None
    std: float | None
    ci: Interval | None
    reason: str | None
    """Why `mean` is None."""

    @property
    def marks(self) -> frozenset[Mark]:
        return merge_marks(value.marks for value in self.values)

    @property
    def provisional(self) -> bool:
        return 0 < self.n < ENOUGH_REPEATS


def summarise(values: Sequence[Value], *, share: bool = False, reason: str | None = None) -> Summary:
    """Summarises the values that are defined. If none is, the reason is the one given, or else theirs."""
    numbers = [value.number for value in values if value.number is not None]
    if not numbers:
        return Summary(tuple(values), 0, None, None, None, reason or join_reasons(values))
    n, centre, std = len(numbers), mean(numbers), sample_std(numbers)
    ci = wilson_interval(centre, n) if share else t_interval(centre, std, n)
    return Summary(tuple(values), n, centre, std, ci, None)


def rounding_noise(numbers: Sequence[float]) -> float:
    """The largest difference among such numbers that arithmetic alone can explain."""
    return _ROUNDING * max([1.0, *map(abs, numbers)])


def sample_std(numbers: Sequence[float], noise: float | None = None) -> float | None:
    if len(numbers) < 2:
        return None
    if max(numbers) - min(numbers) <= (noise or rounding_noise(numbers)):
        return 0.0
    return float(np.std(numbers, ddof=1))


def t_interval(centre: float, std: float | None, n: int) -> Interval | None:
    """Student's interval. Without variance it would claim certainty, so there is none."""
    if not std:
        return None
    half = float(stdtrit(n - 1, 1 - ALPHA / 2)) * std / math.sqrt(n)
    return centre - half, centre + half


def wilson_interval(share: float, n: int) -> Interval:
    """Wilson's interval with each lifetime as one trial.

    A lifetime with several changes has a fraction for its value. Nothing in 0..1 varies more than a coin with the same
    mean, so the interval then errs on the wide side.
    """
    z = float(ndtri(1 - ALPHA / 2))
    centre = (n * share + z**2 / 2) / (n + z**2)
    half = z * math.sqrt(max(n * share * (1 - share), 0.0) + z**2 / 4) / (n + z**2)
    return 0.0 if share <= 0 else centre - half, 1.0 if share >= 1 else centre + half
