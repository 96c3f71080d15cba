"""The commands as a user meets them."""

import csv
import json
import os
import pty
import sys

import pandas as pd
import pytest

from tests.harness import Lab, agent, task

NAMES = ["=1+1", "<script>x</script>", "'; DROP TABLE episodes; --", "../../up", "[bold]名前", "no"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A finished study whose names could be taken for code."""
    lab = Lab(tmp_path_factory.mktemp("done")).write(
        name=NAMES[3],
        repeats=2,
        agents=dict.fromkeys(NAMES, agent("Perfect")),
        tasks={"@cell": task(length=3), "-1": task("Continuous") | {"on_invalid_action": "clip"}},
        phases=[{"task": "@cell", "steps": 150}],
        probe={"episodes": 1},
    )
    lab.printed = lab.json("run", "study.yaml")
    return lab


def test_run_and_results_print_the_same_json(done):
    assert done.json("results", NAMES[3]) == done.printed
    assert (done.printed["format"], done.printed["study"], list(done.printed["agents"])) == (1, NAMES[3], NAMES)
    assert done.printed["digest"].startswith("v1:")
    null = done.printed["agents"]["no"]["metrics"]["forgetting"]
    assert [null[key] for key in ("mean", "std", "ci", "n", "values")] == [None, None, None, 0, [None, None]]
    assert null["reason"]


def test_names_stay_text_in_the_terminal_the_report_and_the_store(done):
    assert "[bold]名前" in done.cli("results", NAMES[3], env={"COLUMNS": "200"}).stdout
    assert NAMES[3] in done.cli("list").stdout
    done.cli("report", NAMES[3], "--out", "new/report.html")
    assert "<script>x</script>" not in (done.folder / "new/report.html").read_text()
    assert not (done.folder.parent / "up").exists()
    assert {name for (name,) in done.sql("SELECT agent FROM lifetimes")} == set(NAMES)


def test_episodes_export_alike_as_csv_and_parquet_with_no_cell_a_formula(done):
    for suffix in ("csv", "parquet"):
        done.cli("export", NAMES[3], "episodes", "--out", f"episodes.{suffix}")
    text, table = pd.read_csv(done.folder / "episodes.csv"), pd.read_parquet(done.folder / "episodes.parquet")
    columns = list(table.columns[:11])
    assert " ".join(columns) == "agent repeat branch role phase task episode start_step steps return score"
    assert list(table["agent"].unique()) == sorted(NAMES)
    assert set(text["task"]) == {"'@cell", "'-1"}
    assert "'=1+1" in set(text["agent"])
    pd.testing.assert_frame_equal(text[columns[6:]], table[columns[6:]])


def test_transitions_and_summaries_add_up_to_the_episodes(done):
    frames = {}
    for name in ("episodes", "transitions", "summaries"):
        done.cli("export", NAMES[3], name, "--out", f"{name}.parquet")
        frames[name] = pd.read_parquet(done.folder / f"{name}.parquet").query("agent == 'no' and role == 'learn'")
    steps, summaries = frames["transitions"], frames["summaries"].query("repeat == 0")
    returns = steps.groupby(["repeat", "episode"])["reward"].sum()
    assert returns.tolist() == pytest.approx(frames["episodes"]["return"].tolist())
    assert steps["terminated"].tolist() == [False, False, True] * 100
    inner = ~steps["terminated"]
    assert steps["next_observation"][inner].tolist() == steps["observation"].shift(-1)[inner].tolist()
    assert [json.loads(action) for action in steps["action"][:3]] == [0, 1, 1]
    assert summaries[["start_step", "steps"]].to_numpy().tolist() == [[0, 100], [100, 50]]
    assert summaries["mean_reward"].tolist() == pytest.approx([0.33, 1 / 3])
    assert summaries["action_entropy"].tolist() == pytest.approx([0.0404, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["results", "../../upp"], 'did you mean "../../up"?'),
        (["results", NAMES[3], "--revision", "2"], "has no revision 2"),
        (["results", "x", "--store", "nowhere"], "there is no store at nowhere"),
        (["list", "--store", "study.yaml"], "is a file"),
        (["list", "--store", "mysql://user:password@host/db"], "mysql:// is not supported"),
        (["export", NAMES[3], "episodes", "--out", "x.xlsx"], "must end in .csv or .parquet"),
        (["report", NAMES[3], "--out", "study.yaml/x.html"], "can't write study.yaml/x.html"),
        (["run", "stduy.yaml"], 'did you mean "study.yaml"?'),
        (["run", "study.yaml", "--workers", "0"], "--workers"),
        (["run", "study.yaml", "--on", "kubernetes"], "pods can't reach a store on this machine"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(done, arguments, message):
    refused = done.cli(*arguments, status=2)
    assert message in refused.stderr
    assert refused.stdout == ""


def test_a_failed_lifetime_gives_exit_1_and_its_cause_and_log(lab):
    lab.write(agents={"bad": agent("Faulty", how="raise", times=1), "good": agent("Perfect")})
    assert "no idea" in lab.cli("run", "study.yaml", status=1).stdout
    assert lab.json("list")["studies"][0]["lifetimes"] == {"planned": 2, "finished": 1, "failed": 1, "interrupted": 0}
    lab.cli("export", "study", "logs", "--out", "logs.csv")
    with (lab.folder / "logs.csv").open(newline="") as file:
        assert "ValueError: no idea" in "".join(row["text"] for row in csv.DictReader(file))
    assert "retr" in lab.cli("run", "study.yaml", "--retry-failed").stdout


def test_in_process_opens_no_process_and_keeps_standard_output_for_json(lab):
    (lab.folder / "here.py").write_text("import os, agents\nprint('PID', os.getpid())\nHere = agents.Perfect\n")
    process = lab.write(agents={"one": {"class": "here.py:Here"}}, probe={"episodes": 1}).launch(
        "run", "study.yaml", "--in-process", "--json", env={"EVERLEARN_STORE": "elsewhere"}
    )
    stdout, stderr = process.communicate(timeout=60)
    assert json.loads(stdout)["agents"]["one"]["metrics"]["final_score"]["mean"] == 1
    assert f"PID {process.pid}" in stderr
    assert "reused 0" in lab.run(store="elsewhere").notes


def test_a_terminal_gets_bars_and_the_time_left(lab):
    ours, theirs = pty.openpty()
    lab.write(agents={"slow": agent("Sitting")}, phases=[{"task": "a", "steps": 300}])
    process = lab.launch("run", "study.yaml", stderr=theirs, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        shown = b""
        while b" left" not in shown or b"played" not in shown:
            shown += screen.read(4096)
        process.communicate(timeout=60)
    assert "━" in shown.decode(errors="replace")
    assert b"steps/s" in shown


def test_init_overwrites_nothing(lab):
    lab.cli("init", "first")
    (lab.folder / "first/my_agent.py").write_text("edited")
    assert "would be overwritten" in lab.cli("init", "first", status=2).stderr
    assert (lab.folder / "first/my_agent.py").read_text() == "edited"


def test_help_gives_each_command_its_whole_summary(lab):
    listing = " ".join(lab.cli("--help").stdout.split())
    assert "check Validate a study, test its agents and worlds, and estimate its cost." in listing
    assert listing.count("...") == 1  # that of [ARGS]...


def test_help_imports_nothing_heavy(lab):
    listing = lab.start(sys.executable, "-X", "importtime", "-m", "everlearn", "--help").communicate()[1]
    imported = {line.split()[-1] for line in listing.splitlines()}
    assert "typer" in imported
    assert not imported & {"pandas", "scipy", "sqlalchemy", "pydantic", "plotly"}
