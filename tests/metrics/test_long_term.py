import math

import pytest

from everlearn.metrics.catalogue import LONG_TERM
from tests.metrics.builders import Phase, measures, numbers, values

CLIMB = [[0.0] * 5 + [1.0] * 5]
MEMORY = ("final_score", "forgetting", "backward_transfer", "retained_score", "retention", "plasticity_stability")


def trained(tasks, **fields):
    later = {"fresh": CLIMB, "fresh_probe": 1.0, **fields}
    return [
        Phase(task, CLIMB, **(later if task not in tasks[:index] and index else {})) for index, task in enumerate(tasks)
    ]


def test_perfect_memory():
    measured = values(trained("abc"), {"a": [0, 1, 1, 1], "b": [0, 0, 1, 1], "c": [0, 0, 0, 1]})
    assert numbers(measured, *MEMORY) == [1, 0, 0, 1, 1, 1]
    assert numbers(measured, "forward_transfer", "learning_transfer", "accumulation_cost", "plasticity") == [0, 0, 1, 1]
    assert str(measured["backward_transfer"].number) == "0.0"
    assert not any(value.marks for value in measured.values())


def test_memory_of_the_last_task_only():
    measured = values(trained("abc"), {"a": [0, 1, 0, 0], "b": [0, 0, 1, 0], "c": [0, 0, 0, 1]})
    # Counting the last task would make the forgetting 2/3.
    assert numbers(measured, *MEMORY) == pytest.approx([1 / 3, 1, -1, 0, 0, 0])


def test_forward_transfer_differs_between_methods():
    def forward(b_before, c_before):
        probes = {"a": [0, 1, 1, 1], "b": [0.1, b_before, 1, 1], "c": [0.2, 0.9, c_before, 1]}
        return values(trained("abc"), probes)["forward_transfer"].number

    assert [forward(0.1, 0.2), forward(0.5, 0.4), forward(0, 0)] == pytest.approx([0, 0.3, -0.15])


def test_a_task_trained_twice_is_forgotten_from_its_last_phase_and_new_in_its_first():
    probes = {"a": [0, 0.5, 0.1, 0.9, 0.7], "b": [0, 0.25, 0.5, 0.2, 1]}
    measured = values(trained("abab"), probes)
    assert numbers(measured, "forgetting", "forward_transfer", "plasticity") == pytest.approx([0.2, 0.25, 0.5])


def test_a_held_out_task_counts_only_in_generalization():
    measured = values(trained("ab"), {"a": [0, 1, 1], "b": [0, 0, 1], "held": [0.25, 0.9, 0.5]})
    assert numbers(measured, "final_score", "generalization_gain") == [1, 0.25]


def test_a_probe_is_a_plain_mean_of_its_episodes():
    assert values(trained("a"), {"a": [0, [(1.0, 500), (0.0, 5)]]})["final_score"].number == 0.5


def test_the_random_agent_is_not_learned():
    measured = values(trained("ab", fresh_probe=0.2), {"a": [0.2] * 3, "b": [0.2] * 3}, random_score=0.15)
    assert {measured[key].reason for key in ("retention", "plasticity", "plasticity_stability")} == {"not learned"}
    assert measured["forgetting"].number == 0


def test_retention_leaves_out_a_task_that_was_not_learned_and_says_so():
    measured = values(trained("abc"), {"a": [0, 0.05, 0, 0], "b": [0, 0, 0.8, 0.4], "c": [0, 0, 0, 1]})
    assert (measured["retention"].number, measured["retention"].marks) == (0.5, {"partial"})


def test_lost_plasticity_is_a_low_value_and_not_a_missing_one():
    measured = values(trained("ab"), {"a": [0, 1, 0], "b": [0, 0, 0]})
    assert numbers(measured, "plasticity", "plasticity_stability") == [0, 0]


def test_plasticity_and_retention_are_clipped_before_their_harmonic_mean():
    measured = values(trained("ab", fresh_probe=0.5), {"a": [0, 1, 0.5], "b": [0, 0, 1]})
    assert numbers(measured, "plasticity", "retention", "plasticity_stability") == pytest.approx([2, 0.5, 2 / 3])


@pytest.mark.parametrize("score", [0.0, -0.5])
def test_a_ratio_needs_a_positive_denominator(score):
    measured = values(trained("ab", fresh_probe=score), {"a": [-1, score, -1], "b": [-1, -1, -1]}, random_score=-1)
    for key in ("retention", "plasticity", "plasticity_stability"):
        assert measured[key].number is None
        assert "not above zero" in measured[key].reason


def test_transfer_while_learning_is_set_against_the_fresh_control():
    measured = values(trained("ab", fresh=[[0.0] * 9 + [1.0]]))
    assert numbers(measured, "learning_transfer", "accumulation_cost") == pytest.approx([0.4, (60 + 60) / (60 + 100)])


@pytest.mark.parametrize(
    ("own", "fresh", "cost", "mark"),
    [(0, 1, 110 / 20, "lower_bound"), (1, 0, 20 / 110, "upper_bound"), (0, 0, 1, "censored")],
)
def test_a_task_that_never_reaches_the_threshold_counts_its_length(own, fresh, cost, mark):
    value = values([Phase("a", [[1.0]]), Phase("b", [[own] * 10], fresh=[[fresh] * 10])])["accumulation_cost"]
    assert (value.number, value.marks) == (pytest.approx(cost), {mark})


def test_a_schedule_confounds_the_metrics_of_its_own_task():
    def confounded(*phases):
        measured = values(phases, {"a": [0, 1, 1], "b": [0, 0, 1]})
        return {key for key, value in measured.items() if "confounded" in value.marks}

    first, second = trained("ab")
    both = {"plasticity_stability"}
    assert confounded(Phase("a", CLIMB * 2), second) == {"forgetting", "backward_transfer", "retention"} | both
    assert confounded(first, Phase("b", CLIMB * 2, fresh=CLIMB * 2, fresh_probe=1)) == {"plasticity"} | both


def test_without_probes_only_learning_scores_are_measured():
    measured = values(trained("ab", fresh_probe=None))
    assert {metric.key for metric in LONG_TERM if measured[metric.key].number is not None} == {
        "learning_transfer",
        "accumulation_cost",
    }
    assert measured["final_score"].reason == "probes are off"


def test_probes_at_birth_and_the_end_give_what_they_can():
    measured = values(trained("ab"), {"a": [0, None, 0.5], "b": [0, None, 1]})
    assert numbers(measured, "final_score", "retained_score", "plasticity") == [0.75, 0.5, 1]
    for key in ("forgetting", "retention", "forward_transfer"):
        assert measured[key].reason == "no probe was taken after phase 1"


def test_a_missing_probe_score_never_drops_out_of_a_mean():
    measured = values(trained("ab"), {"a": [0, 1, [1, math.nan, 1]], "b": [0, 0, 1]})
    assert {measured[key].reason for key in MEMORY} == {'an episode of task "a" has no score'}
    assert measured["plasticity"].number == 1


def test_a_last_phase_without_a_score_still_leaves_tasks_behind():
    measured = values([Phase("a", CLIMB), Phase("b", [[math.nan]])], {"a": [0, 1, 0.25]}, unscored={"b"})
    assert numbers(measured, "final_score", "forgetting", "forward_transfer") == [0.25, 0.75, None]


def test_one_task_has_only_a_final_score():
    measured = values(trained("a"), {"a": [0, 1]})
    assert [metric.key for metric in LONG_TERM if measured[metric.key].reason is None] == ["final_score"]


def test_metrics_of_the_fresh_control_say_when_it_is_off():
    measured = values(trained("ab"), {"a": [0, 1, 1], "b": [0, 0, 1]}, controls=())
    keys = "learning_transfer", "accumulation_cost", "plasticity", "plasticity_stability"
    assert {measured[key].reason for key in keys} == {"the fresh control is off"}


def test_scores_that_overflow_give_no_value():
    assert "too large" in values(trained("ab"), {"a": [0, 1e308, -1e308], "b": [0, 0, 1]})["forgetting"].reason


def test_the_transfer_matrix_is_what_each_phase_did_to_each_task():
    transfer = measures(trained("ab"), {"a": [0, 1, 0.25], "b": [0, 0.5, 1]}).transfer
    expected = {(1, "a"): 1, (1, "b"): 0.5, (2, "a"): -0.75, (2, "b"): 0.5}
    assert {cell: value.number for cell, value in transfer.items()} == expected
