import math
from dataclasses import replace

import pandas as pd
import pytest

from everlearn.metrics.catalogue import measure
from everlearn.metrics.curves import BINS, learning_curve, probe_curve, timeline
from everlearn.metrics.history import History
from tests.metrics.builders import Phase, lifetime, probe_rows


def means(points):
    return [point.score.mean for point in points]


def test_a_change_stays_sharp_although_repeats_meet_it_at_different_steps():
    histories = [History(lifetime([Phase("a", [[1.0] * n, [0.0] * 20], frozen={1: [0.5] * 7})])) for n in (18, 22)]
    before, after = timeline(histories)
    assert (before.start, after.start, after.end, after.changes) == (0, 200, 400, ("change 1",))
    assert means(learning_curve(histories, before)) == pytest.approx([1] * before.bins)
    assert means(learning_curve(histories, after)) == pytest.approx([0] * after.bins)
    assert means(learning_curve(histories, after, "frozen")) == pytest.approx([0.5] * after.bins)
    assert learning_curve(histories, before, "frozen") == []


def test_bins_weigh_episodes_by_steps_and_do_not_grow_with_them():
    histories = [History(lifetime([Phase("a", [[(1.0, 3000), (0.0, 1000)] * 10 * BINS])]))]
    assert means(learning_curve(histories, *timeline(histories))) == pytest.approx([0.75] * BINS)


def test_a_missing_score_leaves_a_gap():
    histories = [History(lifetime([Phase("a", [[1.0] * 5 + [math.nan] + [1.0] * 34])]))]
    assert means(learning_curve(histories, *timeline(histories)))[:3] == [1, None, 1]


def test_changes_that_fall_together_in_one_repeat_line_up_with_the_others():
    apart = Phase("a", [[1.0], [0.5], [0.0]], changes=[("x",), ("y",)])
    together = Phase("a", [[1.0], [0.0]], changes=[("x", "y")])
    histories = [History(lifetime([phase])) for phase in (apart, together)]
    firsts = [learning_curve(histories, slot)[0].score for slot in timeline(histories)]
    assert [(score.mean, score.n) for score in firsts] == [(pytest.approx(1), 2), (pytest.approx(0.5), 1), (0, 2)]


def test_a_probe_inside_a_phase_is_drawn_but_is_no_part_of_r():
    tables = lifetime([Phase("a", [[0.0] * 4])] * 2, {"a": [0, 0.25, 1]})
    midway = pd.DataFrame(probe_rows("main", 2, "a", 0.5, lifetime_step=50, midway=True))
    history = History(replace(tables, episodes=pd.concat([tables.episodes, midway])))
    points = probe_curve([history], "a")
    assert ([point.x for point in points], means(points)) == ([0, 1, 1.25, 2], [0, 0.25, 0.5, 1])
    assert measure(history).metrics["final_score"].number == 1
