import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from everlearn.report import wording
from everlearn.report.results import analyse
from everlearn.report.scorecard import scorecard
from tests.report.studies import HOSTILE, all_failed, bare, failure, simulated, study, typical


def printed(record, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(scorecard(analyse(record)))
    return console.file.getvalue()


def test_it_gives_means_intervals_marks_reasons_and_differences():
    record = typical(unfinished={("plain", 1): failure()}, retries=1)
    text, forgetting = printed(record), analyse(record).agents["plain"].metrics["forgetting"]
    rows = re.findall(r"^(\w+) [↑↓]", text, re.MULTILINE)
    assert rows[rows.index("recovered") + 1] == "adaptation_steps"
    assert rows[rows.index("final_score") + 1] == "forgetting"
    for expected in (
        f"(n=4) {forgetting.mean:.2f}",
        "[{:.2f},{:.2f}]".format(*forgetting.ci),
        "not learned",
        "≥1200",
        "≥ a lower bound",
        "provisional",
        "replay beats plain by",
        "baseline_gain: the baseline control is off",
        "14 of 15 lifetimes finished, 1 failed",
        "repeat 1 failed (the agent's fault): ValueError: no such action",
        "--retry-failed",
    ):
        assert expected in text


@pytest.mark.parametrize(("agents", "tables"), [(2, 1), (4, 1), (10, 3)])
def test_agents_fit_in_80_columns_with_no_figure_cut(agents, tables):
    record = study({f"agent-{i}": [simulated([i, repeat], i / 20) for repeat in range(3)] for i in range(agents)})
    text = printed(record)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert text.count("Long term") == tables
    for summary in analyse(record).summaries("backward_transfer").values():
        assert "[{:.2f},{:.2f}]".format(*summary.ci) in text


def test_names_stay_text():
    names = [*HOSTILE, "\x1b[2Jred\x9b", "two\nlines"]
    failures = {(name, 1): failure(cause="[/oops] \x1b]0;title\x07") for name in names}
    text = printed(study({name: [simulated(0)] * 2 for name in names}, name="[red]x", unfinished=failures), width=400)
    for expected in (*HOSTILE[2:], "[red]x", r"\x1b[2Jred\x9b", r"two\nlines", r"[/oops] \x1b]0;title\x07"):
        assert expected in text
    assert not set("\x1b\x9b\x07") & set(text)


def test_studies_with_nothing_to_measure_say_why():
    assert "all metrics: no lifetime finished" in printed(all_failed())
    assert "repeats 0, 1 failed" in printed(all_failed())
    assert "no change is scheduled" in " ".join(printed(bare()).split())


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(-0.001, "score", "0.00"), (140.4, "steps", "140"), (2.5, "steps", "2.5"), (999_999, "steps", "1.00M")],
)
def test_numbers_are_short(value, unit, text):
    assert wording.number(value, unit) == text


def test_a_small_difference_is_not_written_as_zero():
    assert wording.interval((0.0004, 0.3), fine=True) == "[0.0004, 0.30]"
