"""`everlearn check` says what a study will spend, for a few episodes, and what would make it cheaper."""

import contextlib
import shutil
from collections import Counter
from pathlib import Path

import pytest

from everlearn.checks.costs import Costs
from everlearn.checks.estimate import estimate
from everlearn.checks.savings import cuts, possible_metrics
from everlearn.checks.study import check_study
from everlearn.checks.tokens import Tokens
from everlearn.cli.findings import findings_as_json, print_findings
from everlearn.executors.capacity import Capacity
from everlearn.metrics.catalogue import METRICS
from everlearn.study.file import load_study
from everlearn_db import Store, ledger
from tests.harness import Lab, agent, change, task
from tests.study.test_planner import WORLD, plan_of


def spender(name="Spender", **params):
    return {"class": f"callers.py:{name}", "params": params}


STUDY = {
    "repeats": 1,
    "agents": {
        "flat": spender(remembers=0),
        "recent": spender(remembers=3, writes=True),
        "all": spender(),
        "writer": spender(in_act=False, writes=True),
    },
    "tasks": {"a": task(), "b": task(target=2)},
    "phases": [{"task": "a", "steps": 30}, {"task": "b", "steps": 20, "schedule": {"late": change(10, target=3)}}],
    "probe": {"episodes": 2},
    "controls": ["frozen", "fresh", "baseline"],
    "consolidate_every": 10,
    "limits": {"tokens": 10**6},
}


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    """The study's lab, its check, and by agent and role what a run of it then spent."""
    lab = Lab(tmp_path_factory.mktemp("paid")).write(**STUDY)
    shutil.copy(Path(__file__).with_name("callers.py"), lab.folder)
    checked, run, spent = lab.check(), lab.run(), Counter()
    assert run.finished
    with contextlib.closing(Store(lab.store)) as store:
        for row in ledger.entries(store, store.revisions("study")[-1]):
            spent[row.agent, "baseline" if row.branch == "baseline" else row.role] += row.tokens
    return lab, checked, spent, run


@pytest.mark.long
def test_the_ledger_of_each_role_is_within_the_estimate(paid):
    _, checked, spent, run = paid
    assert checked.passed
    assert len(spent) == 3 * 5 + 2
    for (name, role), tokens in spent.items():
        estimate = checked.tokens.agents[name][role]
        assert estimate.low <= tokens <= estimate.high, (name, role)
        if name == "flat":
            assert estimate == Tokens(tokens, tokens)
        elif name == "all":  # the high end is for prompts that keep growing, as these do
            assert (estimate.high, estimate.low < tokens) == (pytest.approx(tokens, rel=0.01), True)
        else:
            assert estimate.high < 1.4 * tokens, (name, role)
    roles = run.episodes["role"].where(run.episodes["branch"] != "baseline", "baseline")
    assert {role: amount.episodes for role, amount in checked.roles.items()} == roles.value_counts().to_dict()


@pytest.mark.long
def test_the_check_plays_a_few_episodes_and_says_what_they_cost(paid, capsys):
    _, checked, _, _ = paid
    assert all(0 < spent.episodes <= 50 for name, spent in checked.spent.items() if name != "writer")
    assert checked.spent["writer"].tokens < 5 * 250  # it is tried at length only where that is free
    assert checked.spent["flat"].tokens == 100 * checked.spent["flat"].steps
    print_findings(checked)
    text, found = capsys.readouterr().out, findings_as_json(checked)
    assert f"This check spent {sum(each['tokens'] for each in found['spent_by_check'].values()):,} tokens" in text
    assert "limits.tokens is 1,000,000: the study fits." in text
    assert "controls: [frozen, baseline]" in text
    assert found["estimate"]["total"]["tokens"] == found["estimate"]["spending"]["left"]


@pytest.mark.long
def test_each_cheaper_setting_comes_with_what_it_saves_and_loses(paid):
    _, checked, spent, _ = paid
    savings = {saving.setting: saving for saving in checked.tokens.savings}
    twins = savings["controls: [fresh, baseline]"]
    assert twins.saves.low <= sum(tokens for (_, role), tokens in spent.items() if role == "frozen") <= twins.saves.high
    assert twins.loses == ["adaptation_gain", "drift_loss"]
    rarer = savings["consolidate_every: 20"].saves  # of two agents, three fewer each
    assert rarer.low <= 2 * 3 * 200 <= rarer.high
    assert "recovered" in savings["each phase's budget and starts halved"].loses
    assert {"probe.episodes: 1", "probe.episodes: 0", "probe.at: [birth, end]"} < savings.keys()


@pytest.mark.long
def test_what_the_store_has_is_not_counted_again_but_what_it_cost_counts_against_the_cap(paid):
    lab, _, spent, _ = paid
    one_more = sum(tokens for (name, _), tokens in spent.items() if name == "flat")
    limits = {"tokens": spent.total() + one_more - 1}
    lab.write(**STUDY | {"repeats": 2, "agents": {"flat": spender(remembers=0)}, "limits": limits})
    forecast = check_study(load_study(lab.path), 1, str(lab.store)).tokens
    assert (forecast.left, forecast.spent, forecast.fits) == (Tokens(one_more, one_more), spent.total(), "no")


@pytest.mark.long
def test_the_metrics_that_a_setting_is_said_to_lose_are_those_that_a_run_then_lacks(lab):
    tasks, lengths = STUDY["tasks"] | {"held": task()}, {"a": 1, "b": 1, "held": 1}
    phases = [{"task": "a", "steps": 8}, {"task": "b", "steps": 8, "schedule": {"idle": change(4, idle=1)}}]
    settings = {"agents": {"one": agent("Perfect")}, "metrics": {"window": 4, "learned": 0}, "consolidate_every": None}
    study = load_study(lab.write(**STUDY | settings | {"tasks": tasks, "phases": phases}).path).study
    cheaper = [cut.study for cut in cuts(study)]
    assert len(cheaper) == 7
    always = {"cost_steps", "cost_cpu_seconds", "peak_memory_bytes", "snapshot_bytes"}
    for each in cheaper:
        lab.write(**each.model_dump(mode="json", by_alias=True, exclude_none=True))
        metrics = lab.run(in_process=True).json["agents"]["one"]["metrics"]
        had = {key for key in METRICS if metrics[key]["mean"] is not None} - {"switch_steps"}
        assert had == always | set(possible_metrics(each, lengths))


def test_long_episodes_are_cut_short_and_a_broken_promise_is_still_caught(lab):
    phases = [{"task": "a", "episodes": 1}]
    checked = lab.write(agents={"one": spender("Hoarder")}, tasks={"a": task(length=1000)}, phases=phases).check()
    assert "teaching one copy leaves another unchanged" in [f.check for f in checked.findings if f.status == "failed"]
    assert checked.spent["one"].steps < 150
    assert checked.roles["learn"].steps == 1000
    assert any('"one" were stopped after 6 steps' in warning for warning in checked.warnings)


@pytest.mark.long
def test_trials_keep_to_the_items_of_a_stream_and_to_the_cap_and_are_few_for_a_slow_agent(lab):
    (lab.folder / "items.csv").write_text("input,answer\n" + "".join(f"q{n},a{n}\n" for n in range(5)))
    agents = {
        "cheap": spender("Echo", price=1) | {"envs": 2},
        "dear": spender("Echo", price=400),
        "slow": spender("Echo", price=0, seconds=0.11),
    }
    tasks = {"a": {"world": "everlearn/Stream-v1", "params": {"file": "items.csv"}}}
    checked = lab.write(agents=agents, tasks=tasks, phases=[{"task": "a", "steps": 4}], limits={"tokens": 1000}).check()
    assert checked.passed
    assert checked.tokens.agents == {"cheap": {"learn": Tokens(4, 4)}}
    assert [each.name for each in checked.findings if "limits.tokens" in (each.detail or "")] == ["dear"]
    assert checked.spent["dear"].tokens < 1000 + 400
    assert checked.tokens.fits == "maybe"
    assert 'those that spend tokens: "cheap", "dear", "slow"' in " ".join(checked.warnings)


def test_a_task_that_nobody_has_played_is_taken_to_be_like_the_others_in_its_world():
    plan = plan_of(tasks={"a": {"world": "W"}, "b": {"world": "W"}, "c": {"world": "W"}, "d": {"world": "X"}})
    unplayed = WORLD.model_copy(update={"random": None, "episode_limit": 200})
    plan = plan.model_copy(
        update={"worlds": dict(zip(plan.worlds, [unplayed, unplayed, WORLD, unplayed], strict=True))}
    )
    assert Costs(0, 0, 0, 0, {"a": 12}).lengths(plan) == {"a": 12, "b": 12, "c": 7, "d": 200}


def test_a_transition_takes_more_disk_on_a_server():
    plan = plan_of(repeats=1, phases=[{"task": "a", "steps": 70_000}], probe={"episodes": 0}, record="all")
    costs, capacity = {"one": Costs(0, 0, 0, 0, {"a": 70_000})}, Capacity.of_this_machine(1, False)
    sizes = [estimate(plan, costs, capacity, on_server)["learn"].disk_bytes / 70_000 for on_server in (False, True)]
    assert sizes == pytest.approx([77, 167], abs=1)
