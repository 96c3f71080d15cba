"""Before Python 3.11.5, a group that repeats possessively keeps what its failed last try read, unless it is atomic."""

import re

from tests.harness import ROOT


def possessive_groups(line):
    opened = []
    for bracket in re.finditer(r"\\.|\(|\)([*+?]\+)?", line):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif bracket[0][0] == ")":
            start = opened.pop() if opened else 0
            if bracket[1]:
                yield line[start : bracket.end()]


def test_every_group_that_repeats_possessively_is_atomic():
    assert list(possessive_groups(r"(a(?:b\)(c))*+)+")) == [r"(?:b\)(c))*+"]
    files = (path for package in ("agent_sdk", "db", "services") for path in (ROOT / package).rglob("*.py"))
    lines = (line for path in files if "_pb2" not in path.name for line in path.read_text("utf-8").splitlines())
    assert [group for line in lines for group in possessive_groups(line) if not group.startswith("(?>")] == []
