"""What the pages link to and name exists, and none of their blocks escapes the tests."""

import re
import shlex
import subprocess
import tomllib

import pytest
import typer

from everlearn.cli import app
from everlearn.cli.choosing import choose_study
from tests.docs import exceptions
from tests.docs.commands import commands, everlearn_arguments
from tests.docs.fates import fate
from tests.docs.pages import PAGES, anchors, blocks, links, name_of, spans
from tests.harness import ROOT

COMMAND_LINE = typer.main.get_command(app)
FOLDERS = "agent_sdk|benchmarks|charts|dags|dashboards|db|docs|examples|proto|scripts|services|tests"
SOURCES = (".py", ".proto", ".yaml", ".json")
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def command_named(words):
    """The command that the words begin with, and the rest of them."""
    command = COMMAND_LINE
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    return {name for each in command.params for name in (*each.opts, *each.secondary_opts) if name.startswith("--")}


def every_command(group=COMMAND_LINE):
    for command in getattr(group, "commands", {}).values():
        if not command.hidden:
            yield command
            yield from every_command(command)


def test_every_block_is_accounted_for():
    unknown = [str(block) for block in blocks() if not fate(block)]
    assert not unknown, "give each a language that is tested, or a reason in tests/docs/exceptions.py"


def test_every_exception_is_still_needed():
    listed = exceptions.ELSEWHERE | exceptions.UNPLANNED | exceptions.UNEXECUTED | exceptions.LEFT_OUT
    for key in {*listed, *exceptions.AFTER_THE_GUIDE}:
        assert sum(bool(exceptions.entry(block, [key])) for block in blocks()) == 1, key
    lines = [line for block in blocks(language="sh") for line in commands(block)]
    assert [pattern for pattern in exceptions.COMMANDS if not any(re.search(pattern, line) for line in lines)] == []
    assert all((ROOT / test).exists() for test in exceptions.ELSEWHERE.values())


@each_page
def test_its_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in (link for link in links(page) if not link.startswith("https://")):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
            broken.append(link)
    assert not broken


def test_the_table_of_contents_has_every_page():
    assert set(links(ROOT / "docs/README.md")) == {page.name for page in (ROOT / "docs").glob("*.md")} - {"README.md"}


def test_the_pages_that_the_code_names_exist():
    folders = [ROOT / name for name in FOLDERS.split("|") if name not in ("docs", "tests")]
    files = [file for folder in folders for file in folder.rglob("*") if file.suffix in SOURCES]
    files = [file for file in (*files, ROOT / "Makefile") if "node_modules" not in file.parts]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w-]+\.md", file.read_text("utf-8"))}
    assert {page for page in named if not (ROOT / page).exists()} == set()
    assert "docs/study-file.md" in named


@each_page
def test_the_files_targets_and_extras_that_it_names_exist(page):
    code = "\n".join([*spans(page), *(line for block in blocks(page, language="sh") for line in commands(block))])
    paths = re.findall(rf"(?<![\w/.@$-])(?:{FOLDERS})/[\w./-]*", code)
    modules = [name.replace(".", "/") for name in re.findall(r"-m ((?:benchmarks|tests)[\w.]*)", code)]
    assert [path for path in paths + modules if not (ROOT / path).exists() and not (ROOT / f"{path}.py").exists()] == []

    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([a-z][\w-]*)", code, re.MULTILINE)) <= set(targets)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {name for names in re.findall(r"'\.\[(.*?)\]'", code) for name in names.split(",")} <= set(extras)


@pytest.mark.parametrize("block", blocks(language="sh"), ids=str)
def test_a_shell_block_is_one_that_the_shell_and_the_command_line_take(block, monkeypatch):
    subprocess.run(["sh", "-n"], input=block.text.encode(), check=True)
    monkeypatch.chdir(ROOT)
    for arguments in filter(None, map(everlearn_arguments, commands(block))):
        command, rest = command_named(arguments)
        given = command.make_context(command.name, rest).params
        if command.name in ("run", "check") and "." not in given["study"]:
            choose_study(given["study"], given["agents"] or (), given["params"] or ())


@each_page
def test_the_commands_in_its_sentences_have_the_options_that_it_gives_them(page):
    for span in (span for span in spans(page) if span.startswith("everlearn ") and "COMMAND" not in span):
        # As in `everlearn island measures|judge NAME`.
        choice = re.search(r" ([a-z]+(?:\|[a-z]+)+)", span)
        for text in [span.replace(choice[1], word) for word in choice[1].split("|")] if choice else [span]:
            command, _ = command_named(shlex.split(text)[1:])
            assert set(re.findall(r"--[a-z][a-z-]*", text)) <= options_of(command) | {"--help"}, span


def test_every_command_and_option_is_in_the_manual():
    words = set(re.findall(r"[\w-]+", "\n".join(page.read_text("utf-8") for page in PAGES)))
    names = {name for command in every_command() for name in (command.name, *options_of(command))}
    assert {name for name in names - words if f"--no-{name[2:]}" not in words} == set()
