"""Whether a score counts as learned: it must lead a random policy's by the margin, and by more than luck would.

The margin alone is not enough. Ten probe episodes of a task that chance wins one time in four clear 0.1 in a fifth
of all lifetimes, and the random agent would be given a retention.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from everlearn.metrics.values import Floats, just_under, mean

_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Lead:
    score: float
    random_score: float
    error: float
    """The score's standard error, from the spread of its episodes."""

    @classmethod
    def of(cls, scores: Floats, weights: Floats, random_score: float) -> Self:
        score, count = mean(scores, weights), len(scores)
        spread = float(np.linalg.norm(weights * (scores - score)) / weights.sum())
        return cls(score, random_score, spread * math.sqrt(count / max(count - 1, 1)))

    @classmethod
    def pooled(cls, leads: Sequence[Self]) -> Self:
        """Of the same score in several lifetimes."""
        error = math.hypot(*(lead.error for lead in leads)) / len(leads)
        return cls(mean([lead.score for lead in leads]), mean([lead.random_score for lead in leads]), error)

    def reaches(self, margin: float) -> bool:
        return self.score >= just_under(self.random_score + margin)

    def is_clear(self, margin: float) -> bool:
        return self.reaches(max(margin, _STANDARD_ERRORS * self.error))


def is_learned(lead: Lead, in_all_repeats: Lead, margin: float) -> bool:
    """An agent that clearly learns this over its repeats is held to the margin alone, as is any at a margin of 0."""
    return lead.reaches(margin) and (not margin or lead.is_clear(margin) or in_all_repeats.is_clear(margin))
