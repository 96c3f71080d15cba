"""The agent that `everlearn init` hands to a newcomer."""

import random
import runpy
from pathlib import Path

from tests.agents.play import born, lake, play, probe

SOURCE = Path(__file__).parents[2] / "examples" / "starter" / "my_agent.py"


def test_it_takes_under_twenty_lines():
    assert len(SOURCE.read_text().splitlines()) < 20


def test_it_learns_and_recovers():
    random.seed(0)
    before, after = lake("FFGF FHFF FSFG"), lake("FFGF FHFF FSFH")
    agent = born(runpy.run_path(str(SOURCE))["MyAgent"], before)
    assert probe(agent, before) == 0
    play(agent, before, steps=500)
    assert (probe(agent, before), probe(agent, after)) == (1, 0)
    play(agent, after, steps=500)
    assert probe(agent, after) == 1
