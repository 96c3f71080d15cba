"""The manual's Python is executed, and its files are read by the real loaders."""

import ast
import contextlib
import json
import re
import shutil

import jsonschema
import numpy as np
import pytest
import sqlalchemy as sa
import yaml

from everlearn.installation.allow import check_allowed
from everlearn.installation.bundled import default_config
from everlearn.installation.config import load_config
from everlearn.search.file import load_search
from everlearn.study.audit_file import load_audit
from everlearn.study.branches import load_branches, load_changes
from everlearn.study.file import load_study
from everlearn.study.futures import forked, injected
from everlearn_db import Store
from everlearn_sdk.worlds import apply_change
from tests.agents.play import born, lake, play
from tests.docs.exceptions import AFTER_THE_GUIDE, UNEXECUTED, UNPLANNED, entry
from tests.docs.fates import kind_of
from tests.docs.folder import STARTER, furnish, plan, whole_study, working_in
from tests.docs.pages import blocks
from tests.harness import ROOT, Lab

PYTHON = [block for block in blocks(language="python") if not entry(block, AFTER_THE_GUIDE)]
YAML = [block for block in blocks(language="yaml") if not entry(block, AFTER_THE_GUIDE)]
STUDIES = [block for block in YAML if kind_of(block) == "study"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    furnish(folder)
    shutil.copytree(STARTER, folder, dirs_exist_ok=True)
    return folder


@pytest.fixture
def execute(folder):
    """Gives the names that a block defines."""

    def execute(block):
        names = {"__name__": __name__}
        exec(compile("\n" * block.line + block.text, ROOT / block.page, "exec"), names)
        return names

    with working_in(folder):
        yield execute


def having(words):
    (block,) = (block for block in blocks() if words in block.text)
    return block


@pytest.mark.parametrize("block", [block for block in PYTHON if not entry(block, UNEXECUTED)], ids=str)
def test_python_runs(block, execute):
    execute(block)


@pytest.mark.parametrize("block", [block for block in PYTHON if entry(block, UNEXECUTED)], ids=str)
def test_python_that_cannot_run_here_compiles_and_imports_what_exists(block):
    for node in ast.parse(block.text).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("everlearn"):
            exec(ast.unparse(node), {})


@pytest.mark.parametrize("name", ["QLoop", "Cooling"])
def test_the_learners_learn(name, execute):
    learner, world = execute(having(f"class {name}("))[name], lake("SFF FHF FFG")
    np.random.seed(0)
    with contextlib.closing(born(learner, world)) as agent:
        play(agent, world, steps=1500)
        (episode,) = play(agent, world, episodes=1, learning=False, explore=False)
    assert (len(episode), episode[-1].reward) == (4, 1)


def test_the_warehouse_takes_the_changes_that_its_page_writes(execute):
    world = execute(having("class Warehouse("))["Warehouse"]()
    world.robots = 0
    apply_change(world, {"type": "add_robots", "count": 3})
    apply_change(world, {"type": "break_down", "part": "belt", "pause": "500ms"})
    assert (world.robots, world.pause) == (3, 0.5)


@pytest.mark.parametrize("block", STUDIES, ids=str)
def test_a_study_loads(block, folder):
    whole_study(block, folder)


@pytest.mark.long
@pytest.mark.parametrize("block", [block for block in STUDIES if not entry(block, UNPLANNED)], ids=str)
def test_a_study_is_planned(block, folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")  # planning calls no model
    plan(whole_study(block, folder))


def test_the_study_for_a_pod_passes_the_allow_list(folder):
    config = default_config().model_copy(update={"profiles": {"online": None}})
    assert not list(check_allowed(whole_study(having("  jumper:"), folder).study, config, "red"))


@pytest.mark.long
def test_the_script_with_curl_plays(tmp_path):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    lab, agents = Lab(tmp_path), yaml.safe_load(having("starting_files: walker").text)["agents"]
    (tmp_path / "walker").mkdir()
    (tmp_path / "walker/play.sh").write_text(having("#!/bin/sh").text)
    island = {"world": "everlearn/Island-v1", "params": {"episode_seconds": 30}, "score": "none"}
    run = lab.write(agents=agents, tasks={"a": island}, phases=[{"task": "a", "episodes": 1}]).run()
    assert run.finished
    assert run.episodes["steps"].tolist() == [3]


@pytest.mark.parametrize("block", [block for block in YAML if block not in STUDIES], ids=str)
def test_another_kind_of_file_loads(block, folder):
    (path := folder / "other.yaml").write_text(block.text, "utf-8")
    study = load_study(folder / "study.yaml").study
    match kind_of(block):
        case "branches":
            forked(study, folder, 1, *load_branches(path))
        case "injection":
            injected(study, folder, *load_changes(path))
        case "audit":
            load_audit(path, study)
        case "search":
            shutil.copytree(ROOT / "examples/search", folder / "search", dirs_exist_ok=True)
            load_search(path.rename(folder / "search/other.yaml"))
        case "settings":
            load_config(path)
        case "values":
            chart, given = ROOT / "charts/everlearn", yaml.safe_load(block.text)
            defaults = yaml.safe_load((chart / "values.yaml").read_text())
            values = defaults | {key: defaults[key] | value for key, value in given.items()}
            jsonschema.validate(values, json.loads((chart / "values.schema.json").read_text()))


@pytest.mark.parametrize("block", blocks(language="json"), ids=str)
def test_json_is_well_formed(block):
    for value in re.split(r"\n(?=[{\[])", block.text):
        json.loads(value)


@pytest.mark.parametrize("block", blocks(language="sql"), ids=str)
def test_sql_runs_on_a_store(block, database_url):
    Store(database_url).close()
    engine = sa.create_engine(database_url.replace("postgresql://", "postgresql+psycopg2://"), poolclass=sa.NullPool)
    with engine.connect() as connection:
        assert connection.exec_driver_sql(block.text).all() == []
