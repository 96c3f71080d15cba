"""A reader's folder, and the studies that the manual's YAML stands for in it."""

import contextlib
import shutil
import sys

import gymnasium
import pytest
import yaml

from everlearn.executors.capacity import Capacity
from everlearn.executors.pool import InProcessPool
from everlearn.executors.prepare import prepare
from everlearn.study.file import load_study
from tests.docs.pages import blocks
from tests.harness import ROOT

STARTER = ROOT / "examples/starter"
SCENES = next(block for block in blocks(ROOT / "docs/zendo.md", language="json") if block.text.startswith("["))


def furnish(folder):
    """With the files that the pages give, and those that they leave to the reader."""
    for block in (block for block in blocks() if block.file):
        (folder / block.file).write_text(block.text, "utf-8")
    (folder / "scenes.json").write_text(SCENES.text)
    shutil.copytree(ROOT / "examples/workspace/walker", folder / "walker")
    rows = (f"ticket {n},billing,ticket {n},billing,{'old' if n < 120 else 'new'}\n" for n in range(220))
    (folder / "tickets.csv").write_text("text,team,input,answer,policy\n" + "".join(rows))
    (folder / "probes.csv").write_text("input,answer\n" + "".join(f"probe {n},billing\n" for n in range(10)))


def whole_study(block, folder):
    """Loads the block, with what it leaves out of a study added after it, so that errors have the block's lines."""
    given, starter = yaml.safe_load(block.text), yaml.safe_load((STARTER / "study.yaml").read_text())
    tasks = given.get("tasks", starter["tasks"])
    base = {"agents": {"floor": {"builtin": "random"}}, "tasks": tasks}
    base["phases"] = [{"task": task, "episodes": 1} for task in tasks]
    missing = {key: value for key, value in base.items() if key not in given}
    (path := folder / "block.yaml").write_text(block.text + (yaml.safe_dump(missing) if missing else ""), "utf-8")
    return load_study(path)


@contextlib.contextmanager
def working_in(folder):
    """What is imported from the folder meanwhile, or registered with Gymnasium by that, is forgotten afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        own = [path.stem for path in folder.glob("*.py")]
        for name in own:
            patch.delitem(sys.modules, name, raising=False)
        try:
            yield
        finally:
            gymnasium.registry.pop("Doors-v0", None)
            for name in own:
                sys.modules.pop(name, None)


def plan(file):
    """As a run begins: every agent is born, and every world is made and played, under each of its changes."""
    with working_in(file.folder), contextlib.closing(InProcessPool(file)) as pool:
        return prepare(file, pool, Capacity.of_this_machine(1, False), in_process=True)
