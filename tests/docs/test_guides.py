"""The first guide is followed as it is written, and the other pages' commands then go on in its folder."""

import shlex
import sys

import pytest

from tests.docs.commands import commands, reason_not_to_run
from tests.docs.exceptions import AFTER_THE_GUIDE, ELSEWHERE, entry
from tests.docs.folder import STARTER, furnish, plan, whole_study
from tests.docs.pages import GUIDE, PAGES, blocks, name_of
from tests.harness import ROOT, Lab

ONE_LIFETIME = ("--repeats", "1", "--workers", "1")
IN_PROCESS = "--in-process"  # the same figures, at a fraction of the cost


def to_run(block):
    is_ours = block.language == "sh" and not entry(block, ELSEWHERE)
    return [command for command in commands(block) if not reason_not_to_run(command)] if is_ours else []


def type_in(lab, command, *for_a_run):
    """Gives what it printed. `everlearn run` gets more options, to be quick."""
    program, *arguments = shlex.split(command)
    if program == "cd":
        lab.folder /= arguments[0]
        return ""
    ended = lab.cli(*arguments, *(for_a_run if arguments[0] == "run" else ()))
    return ended.stderr + ended.stdout


def lines_of(text):
    return {" ".join(line.split()) for line in text.splitlines()} - {""}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """A lab that has followed the guide. `shown` pairs each output in the guide with the real one."""
    lab = Lab(tmp_path_factory.mktemp("reader"))
    lab.shown, printed = [], ""
    for block in blocks(GUIDE):
        if block.file and not (lab.folder / block.file).exists():
            (lab.folder / block.file).write_text(block.text)
        elif block.language == "text":
            lab.shown.append((block.text, printed))
        elif lines := to_run(block):
            printed = "".join(type_in(lab, line, IN_PROCESS) for line in lines)
    lab.report = (lab.folder / "report.html").read_text()

    furnish(lab.folder)
    # With real processes, and one lifetime for the other pages to branch from, audit and export.
    type_in(lab, "everlearn run study.yaml --agent mine", *ONE_LIFETIME)
    yield lab
    lab.end_processes()


def test_the_readme_has_the_guides_commands():
    (block,) = (block for block in blocks(ROOT / "README.md") if entry(block, ELSEWHERE))
    guide = iter(command for each in blocks(GUIDE, language="sh") for command in commands(each))
    assert all(command in guide for command in commands(block))  # an iterator, so in the same order


def test_the_guide_shows_the_agent_that_init_writes():
    (block,) = (block for block in blocks(GUIDE) if block.file == "my_agent.py")
    assert block.text.partition("\n")[2] == (STARTER / "my_agent.py").read_text()


@pytest.mark.long
def test_the_guide_shows_what_its_commands_print(reader):
    assert reader.shown
    for shown, printed in reader.shown:
        assert lines_of(shown) - lines_of(printed) == set(), printed
    assert "per_task" in reader.report


@pytest.mark.long
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != GUIDE and any(map(to_run, blocks(page)))], ids=name_of
)
def test_a_pages_examples_work_in_the_guides_folder(page, reader):
    for block in blocks(page):
        for command in to_run(block):
            type_in(reader, command, *ONE_LIFETIME, IN_PROCESS)
        if entry(block, AFTER_THE_GUIDE) and block.language == "yaml":
            plan(whole_study(block, reader.folder))
        elif entry(block, AFTER_THE_GUIDE):
            process = reader.start(sys.executable, "-c", block.text)
            _, errors = process.communicate(timeout=300)
            assert process.returncode == 0, errors
