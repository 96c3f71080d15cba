import math

import numpy as np
import pytest

from everlearn.metrics import short_term
from everlearn.metrics.catalogue import OF_CHANGES, measure
from everlearn.metrics.history import History
from tests.metrics.builders import CUT, Phase, lifetime, measures, numbers, values

GOOD = [1.0] * 40
KEYS = [metric.key for metric in OF_CHANGES]


def across(before, after, twin=(0.0,) * 40, **settings):
    return values([Phase("a", [before, after], frozen={1: twin})], **settings)


@pytest.mark.parametrize("k", [0, 1, 7, 30])
def test_recovery_after_k_episodes_takes_exactly_their_steps(k):
    measured = across(GOOD, [0.0] * k + [1.0] * (40 - k))
    assert numbers(measured, *KEYS) == pytest.approx([1, 10 * k, min(k, 10) / 10, 1, 1 - k / 40, 1])
    assert not measured["adaptation_steps"].marks


def test_never_recovering_counts_the_span_as_a_lower_bound():
    measured = across(GOOD, [0.25] * 30, twin=[0.25] * 30)
    assert numbers(measured, *KEYS) == [0, 300, 0.75, 1, 0, 0.75]
    assert measured["adaptation_steps"].marks == {"lower_bound"}


def test_a_change_that_changes_nothing_shows_no_loss_and_no_gain():
    steady = [(0.7, steps) for steps in range(3, 50)]
    assert numbers(across(steady, steady[::-1], twin=steady[::2]), *KEYS) == [1, 0, 0, 1, 0, 0]


def test_a_lucky_last_episode_is_no_recovery():
    assert numbers(across(GOOD, [0.0] * 39 + [1.0]), "recovered", "adaptation_steps") == [0, 400]


def test_a_lucky_early_window_does_not_end_adaptation():
    assert across(GOOD, [1.0] * 10 + [0.0] * 10 + [1.0] * 20)["adaptation_steps"].number == 200


def test_a_noisy_agent_that_falls_for_good_is_rarely_called_recovered():
    rng = np.random.default_rng(1)
    called, lucky = [], []
    for _ in range(200):
        before, after = rng.random(200) < 0.8, rng.random(200) < 0.5
        change = History(lifetime([Phase("a", [before, after])])).changes[0]
        called.append(short_term.recovered(change).number)
        lucky.append(np.convolve(after, np.ones(10) / 10, "valid").max() >= change.before() - 0.05)
    assert np.mean(called) <= 0.02
    assert np.mean(lucky) > 0.7, "the first good window would have called it recovered"


def test_the_random_agent_is_not_learned():
    measured = across([0.3] * 40, [0.3] * 40, twin=[0.3] * 40, random_score=0.25)
    for key in ("recovered", "adaptation_steps", "adaptation_stability"):
        assert (measured[key].number, measured[key].reason) == (None, "not learned")
    assert numbers(measured, "performance_drop", "adaptation_gain", "drift_loss") == [0, 0, 0]


def test_learned_is_judged_in_the_world_before_the_change():
    phase = Phase("a", [[0.5] * 10] * 3, random_scores={1: 0.45})
    by_change = measures([phase]).by_change
    assert by_change[1, "change 1", "recovered"].number == 1
    assert by_change[1, "change 2", "recovered"].reason == "not learned"


@pytest.mark.parametrize(
    ("before", "after", "expected"), [(0.4, 0.35, 1), (1.0, float(np.float32(0.95)), 1), (0.4, 0.349999, 0)]
)
def test_exactly_the_tolerance_counts_as_recovered(before, after, expected):
    measured = across([before] * 40, [after] * 40)
    assert numbers(measured, "recovered", "adaptation_steps") == [expected, 0 if expected else 400]


def test_exactly_the_learned_margin_counts_as_learned():
    assert across([0.3] * 10, GOOD, random_score=0.2)["recovered"].number == 1


def test_the_last_quarter_is_one_of_steps_and_is_weighted_by_them():
    before = [(0.0, 1)] * 300 + [(0.5, 75), (1.0, 25)]
    assert across(before, GOOD, window=1)["drift_loss"].number == 0.625


def test_the_last_quarter_holds_a_window_of_episodes_at_least():
    assert across([0.0] * 6 + [1.0] * 6, GOOD)["drift_loss"].number == pytest.approx(0.6)


def test_stability_is_the_distance_of_blocks_from_their_fit():
    # The blocks 1, 0, 1, 1 have the fit 0.5, 0.5, 1, 1.
    measured = across(GOOD, [1.0] * 10 + [0.0] * 10 + [1.0] * 20)
    assert measured["adaptation_stability"].number == pytest.approx(1 - math.sqrt(0.125))


def test_the_fit_is_weighted_by_steps():
    assert across(GOOD, [(1.0, 99), (0.0, 1), *GOOD])["adaptation_steps"].number == 0


def test_cut_episodes_spend_steps_and_have_no_score():
    measured = across([*GOOD, CUT], [0.0] * 5 + [(CUT, 7)] + [1.0] * 35)
    assert numbers(measured, "adaptation_steps", "performance_drop") == [57, 0.5]
    assert across(GOOD, [0.0] * 10 + [(CUT, 7)])["adaptation_steps"].number == 107


def test_an_episode_stopped_before_its_first_step_still_counts():
    assert across(GOOD, [(0.0, 0)] * 10)["performance_drop"].number == 1


@pytest.mark.parametrize(
    ("before", "after", "side"), [(GOOD[:9], GOOD, "before"), ([], GOOD, "before"), (GOOD, [*GOOD[:9], CUT], "after")]
)
def test_too_few_episodes_on_a_side_give_no_value(before, after, side):
    measured = across(before, after)
    assert {measured[key].reason for key in KEYS} == {f"fewer than 10 episodes {side} the change"}


def test_changes_are_averaged_and_each_is_set_against_the_stretch_before_it():
    measured = values([Phase("a", [GOOD, [0.5] * 20, [0.0] * 4 + [0.5] * 36])])
    assert numbers(measured, "recovered", "adaptation_steps") == [0.5, (200 + 40) / 2]
    assert measured["adaptation_steps"].marks == {"lower_bound"}


def test_a_change_that_never_took_effect_makes_the_average_partial():
    measured = measures([Phase("a", [GOOD, GOOD], schedule={"change 1": "abrupt", "late": "abrupt"})])
    assert measured.by_change[1, "late", "recovered"].reason == "the phase ended before the change"
    assert (measured.metrics["recovered"].number, measured.metrics["recovered"].marks) == (1, {"partial"})


def test_changes_that_take_effect_together_count_once():
    measured = measures([Phase("a", [GOOD, GOOD, [0.0] * 10], changes=[("x", "y"), ("z",)])])
    assert measured.metrics["recovered"].number == 0.5
    assert [measured.by_change[1, name, "recovered"].number for name in "xyz"] == [1, 1, 0]


def test_metrics_are_split_by_kind_of_change():
    schedule = {"change 1": "abrupt", "change 2": "gradual"}
    measured = measures([Phase("a", [GOOD] * 3, frozen={1: [0.5], 2: [0.0]}, schedule=schedule)])
    assert [measured.by_kind[kind, "adaptation_gain"].number for kind in ("abrupt", "gradual")] == [0.5, 1]
    assert measured.metrics["adaptation_gain"].number == 0.75
    assert measured.by_kind["gradual", "recovered"].reason == "only for abrupt changes"
    assert not measured.metrics["recovered"].marks


@pytest.mark.parametrize("absent", [math.nan, math.inf])
def test_a_missing_score_never_drops_out_of_an_average(absent):
    measured = values([Phase("a", [GOOD, GOOD, [*GOOD, absent]], frozen={1: GOOD, 2: GOOD})])
    for key in ("recovered", "adaptation_steps", "adaptation_stability", "adaptation_gain"):
        assert (measured[key].number, measured[key].reason) == (None, 'an episode of task "a" has no score')
    assert numbers(measured, "performance_drop", "drift_loss") == [0, 0]


def test_controls_that_are_off_are_named():
    measured = values([Phase("a", [GOOD]), Phase("b", [GOOD, GOOD])], controls=())
    assert measured["adaptation_gain"].reason == measured["drift_loss"].reason == "the frozen control is off"
    assert measured["baseline_gain"].reason == "the baseline control is off"
    assert measured["recovered"].number == 1


def test_a_task_without_a_score_enters_no_metric():
    phases = [Phase("a", [GOOD, GOOD]), Phase("b", [[math.nan] * 20] * 2)]
    measured = values(phases, unscored={"b"})
    assert (measured["recovered"].number, measured["recovered"].marks) == (1, set())
    assert measured["switch_steps"].reason == "no scored phase follows the first"


def test_switch_steps_averages_the_phases_after_the_first():
    # The fit pools 0.9 and 0.7 into exactly the threshold.
    phases = [Phase("a", [[0.0] * 50]), Phase("b", [[0.0, 0.1, 0.9, 0.7]]), Phase("a", [[0.5] * 10])]
    assert values(phases[:2])["switch_steps"].number == 20
    assert (values(phases)["switch_steps"].number, values(phases)["switch_steps"].marks) == (60, {"lower_bound"})


def test_baseline_gain_pools_the_steps_after_the_first_phase():
    phases = [
        Phase("a", [[0.0]]),
        Phase("b", [[(1.0, 30)]], baseline=[[(0.5, 30)]]),
        Phase("c", [[(0.0, 10)]], baseline=[[(0.1, 10)]]),
    ]
    assert values(phases, controls={"baseline"})["baseline_gain"].number == pytest.approx(0.75 - 0.4)


def test_steps_count_over_all_lanes():
    tables = lifetime([Phase("a", [GOOD, [0.0] * 4 + [1.0] * 36])])
    # Two lanes: each pair of episodes starts and ends together.
    tables.episodes["start_step"] = tables.episodes["episode"] // 2 * 20
    tables.episodes["end_step"] = tables.episodes["start_step"] + 20
    assert measure(History(tables)).metrics["adaptation_steps"].number == 40
