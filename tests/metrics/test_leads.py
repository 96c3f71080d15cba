"""Luck is not learning, and a noisy learner is not taken for luck."""

import numpy as np

from everlearn.metrics.history import History, pool_leads
from tests.metrics.builders import Phase, lifetime


def share_learned(chance, skill, studies=60):
    """Of lifetimes in studies of five repeats, with probes of ten episodes that are won or lost."""
    rng, learned = np.random.default_rng(0), []
    for _ in range(studies):
        probes = [{"a": [0, list((rng.random(10) < skill) * 1.0)]} for _ in range(5)]
        histories = [History(lifetime([Phase("a", [[0]])], each, random_score=chance)) for each in probes]
        pool_leads(histories)
        learned += [history.learned_probe(1, "a") for history in histories]
    return np.mean(learned)


def test_a_random_policy_is_hardly_ever_learned_although_a_fifth_of_its_probes_reach_the_margin():
    assert share_learned(chance=0.25, skill=0.25) < 0.02


def test_a_noisy_learner_needs_only_the_margin():
    """Six wins in ten reach it, as 97% of this learner's probes do."""
    assert share_learned(chance=0.5, skill=0.8) > 0.93
