import numpy as np
import pytest
from scipy import stats

from everlearn.metrics.comparisons import compare, holm, ranks
from everlearn.metrics.summaries import summarise
from everlearn.metrics.values import Value, marked

A, B = [0.9, 0.7, 0.8, 0.95, 0.6], [0.7, 0.6, 0.5, 0.8, 0.45]


def summary(numbers, share=False, **marks):
    return summarise([Value(None, "absent") if x is None else marked(x, **marks) for x in numbers], share=share)


def pair(a, b, better="higher"):
    return compare({"a": summary(a), "b": summary(b)}, better)[0]


def test_the_interval_is_students():
    found = summary([*A, None])
    assert (found.n, len(found.values), found.provisional) == (5, 6, False)
    assert (found.mean, found.std) == pytest.approx((np.mean(A), stats.tstd(A)))
    assert found.ci == pytest.approx(tuple(stats.ttest_1samp(A, 0).confidence_interval()))


@pytest.mark.parametrize(("successes", "n"), [(0, 5), (3, 5), (5, 5), (1, 1)])
def test_the_interval_of_a_share_is_wilsons(successes, n):
    expected = stats.binomtest(successes, n).proportion_ci(method="wilson")
    assert summary([1] * successes + [0] * (n - successes), share=True).ci == pytest.approx(tuple(expected))


def test_several_changes_in_a_lifetime_are_not_several_trials():
    assert summary([0.5] * 4, share=True).ci == summary([0, 1, 0, 1], share=True).ci


@pytest.mark.parametrize(("numbers", "std"), [([0.4], None), ([0.3, 0.1 + 0.2], 0), ([1e-17, 0, -1e-17], 0)])
def test_one_value_or_no_variance_gives_no_interval(numbers, std):
    found = summary(numbers)
    assert (found.std, found.ci, found.provisional) == (std, None, True)


def test_no_values_give_their_reasons():
    found = summarise([Value(None, "x"), Value(None, "y"), Value(None, "x")])
    assert (found.mean, found.std, found.ci, found.n, found.reason) == (None, None, None, 0, "x; y")


def test_a_mean_with_one_lower_bound_is_a_lower_bound():
    assert summarise([Value(1), marked(2, lower_bound=True)]).marks == {"lower_bound"}
    assert summarise([marked(1, upper_bound=True), marked(2, lower_bound=True)]).marks == {"censored"}


def test_a_comparison_is_a_paired_t_test_over_the_shared_repeats():
    found, expected = pair([None, *A, 0.1], [0.9, *B, None]), stats.ttest_rel(A, B)
    assert (found.n, found.winner) == (5, "a")
    assert (found.p, *found.ci) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    assert found.probability_of_improvement == stats.mannwhitneyu(A, B).statistic / 25


def test_the_direction_decides_the_winner_and_not_the_sign():
    higher, lower = pair(A, B), pair(A, B, "lower")
    assert (lower.winner, lower.difference) == ("b", higher.difference)
    assert lower.probability_of_improvement == pytest.approx(1 - higher.probability_of_improvement)


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("n", "p", "winner"), [(1, None, None), (2, 1 / 4, None), (3, 1 / 16, None), (4, 1 / 64, "a")])
def test_the_same_difference_in_every_repeat_needs_four_of_them(n, p, winner):
    found = pair([x + 0.1 for x in B[:n]], B[:n])
    assert (found.ci, found.p, found.winner) == (None, p, winner)


def test_rounding_is_no_difference():
    found = pair([0.1 + 0.2] * 9, [0.3] * 9)
    assert (found.difference, found.p, found.winner, found.probability_of_improvement) == (0, 1, None, 0.5)


def test_agents_without_a_shared_repeat_are_not_compared():
    found = pair([1, None], [None, 0])
    assert (found.n, found.difference, found.p_holm, found.winner) == (0, None, None, None)


def test_a_lower_bound_can_lose_on_steps_but_cannot_win():
    never, slightly_longer = summary([500, 501, 503, 500, 502], lower_bound=True), [520, 522, 521, 523, 524]

    def winner(other):
        return compare({"never": never, "other": other}, "lower")[0].winner

    assert winner(summary([100, 120, 90, 110, 105])) == "other"
    assert winner(summary(slightly_longer)) is None
    assert winner(summary(slightly_longer, lower_bound=True)) is None


def test_a_rank_counts_the_agents_shown_to_be_better():
    agents = {"a": summary(A), "twin": summary(A), "b": summary(B), "absent": summary([None] * 5)}
    assert ranks(agents, compare(agents, "higher")) == {"a": 1, "twin": 1, "b": 3, "absent": None}


@pytest.mark.parametrize("draw", [lambda rng: rng.normal(size=5), lambda rng: rng.integers(2, size=5)])
def test_equal_agents_are_rarely_told_apart(draw):
    rng = np.random.default_rng(0)
    studies = [compare({name: summary(draw(rng).tolist()) for name in "abc"}, "higher") for _ in range(1000)]
    assert np.mean([any(each.winner for each in pairs) for pairs in studies]) <= 0.065
