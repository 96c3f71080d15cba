"""What is stored as JSON or as a pickle may be older or newer than the tables around it."""

import contextlib
import json

import pytest

from everlearn.executors.opening import revise
from everlearn.study.plan import Plan
from everlearn_db import Store
from everlearn_sdk import Agent, Json, Spec
from tests.store.commands import everlearn


def edit_plan(lab, name, edit):
    ((text,),) = lab.sql(f"SELECT plan FROM studies WHERE name = '{name}'")
    edit(plan := json.loads(text))
    text = json.dumps(plan).replace("'", "''")
    lab.sql(f"UPDATE studies SET plan = '{text}' WHERE name = '{name}'")


def test_a_key_that_is_added_to_study_files_makes_no_new_revision(lab):
    edit_plan(lab, "stopped", lambda plan: plan["study"]["limits"].pop("transcript_mb"))
    with contextlib.closing(Store(lab.store)) as store:
        (stored,) = store.revisions("stopped")
        plan = Plan.from_json(stored.plan)
        assert plan.to_json() != stored.plan
        assert revise(store, plan, stored.source, print, stored.lineage) == stored


@pytest.mark.parametrize(
    ("edit", "cause"),
    [(lambda plan: plan.update(format=2), "format"), (lambda plan: plan["study"].update(later=1), '"later"')],
)
def test_a_study_that_a_later_version_stored_is_refused(lab, capsys, edit, cause):
    edit_plan(lab, "stopped", edit)
    for command in ("results stopped", "export stopped episodes --out table.csv"):
        said = everlearn(capsys, *command.split(), status=2).err
        assert "stored by a newer Everlearn" in said
        assert cause in said


def test_a_snapshot_that_a_later_sdk_wrote_is_refused():
    agent = Agent(Spec(0, Json(), Json()))
    with pytest.raises(ValueError, match="written by a newer Everlearn SDK"):
        agent.restore(agent.snapshot().replace(b"EVERSNP1", b"EVERSNP2", 1))
