"""docs/your-own-tasks.md, followed as it is written."""

import re
import shlex
import sys
import textwrap

import pytest

from tests.docs.pages import blocks
from tests.harness import ROOT, Run

EXAMPLE = ROOT / "examples/own-tasks"


def block(language):
    return blocks(ROOT / "docs/your-own-tasks.md", language=language)[0].text


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_what_it_quotes_is_in_the_example():
    methods = block("python").replace("\n\n\n", "\n\n")  # ruff spaces them as functions
    assert textwrap.indent(methods, "    ") in (EXAMPLE / "my_agent.py").read_text()
    assert (EXAMPLE / "expenses.csv").read_text().startswith(block("text"))


def test_an_unknown_example_is_refused_with_the_choices(lab):
    assert '"own-tasks", "search", "starter"' in lab.cli("init", "--example", "../suites", status=2).stderr


@pytest.mark.long
def test_its_commands_lead_to_a_report(lab):
    """On a port that is free; and to be quick, with one repeat, and a check of one agent."""
    init, serve, check, run, report = (shlex.split(line)[1:] for line in block("sh").splitlines())
    lab.cli(*init)
    server, study = lab.start(sys.executable, serve[0], "0"), lab.folder / run[-1]
    edit(study, "http://127.0.0.1:8642/v1", server.stdout.readline().split()[-1])
    edit(study, "repeats: 5", "repeats: 1")
    checked = lab.cli(*check, "--agent", "long_memory", "--workers", "1").stdout
    assert re.search(r"^total +120 ", checked, re.MULTILINE)
    assert "the study fits" in checked
    lab.cli(*run, "--workers", "1")
    lab.cli(*report)
    assert "short_memory" in (lab.folder / report[-1]).read_text()

    played = Run(lab.store, "expenses")
    long, short, none = (
        played.means(agent, "final_score", "adaptation_gain") for agent in ("long_memory", "short_memory", "no_memory")
    )
    assert none == [0, 0]
    assert min(long[0], short[0]) > 0.5
    assert short[1] > long[1]
    spent = {agent: each["tokens"]["used"] for agent, each in played.json["spending"]["agents"].items()}
    assert spent["long_memory"] > spent["no_memory"] > 0
