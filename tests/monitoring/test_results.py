"""The views and the dashboards give the numbers of the results, to a role that can read nothing else.

They are in one file, since they share one run of a study.
"""

import contextlib
import html
from collections import Counter, defaultdict
from datetime import timedelta

import numpy as np
import pandas as pd
import psycopg2
import pytest

from everlearn.report.publish import FAMILIES
from everlearn_db import Store, metadata, tables
from tests.monitoring.grafana import Page
from tests.monitoring.names import CHANGE, LEARNER, NAME, TASK
from tests.store.databases import execute

CURVES = {"main": "Learner", "frozen": "Frozen twin", "baseline": "Baseline"}


def live(shared, **chosen):
    return Page(shared.reader, "live", **{"team": "red", "agent": LEARNER} | chosen)


def test_episodes_have_the_scores_of_the_report(shared):
    order = ["agent", "repeat", "branch", "role", "phase", "task", "lifetime_step", "episode"]
    columns = [*order, "stretch", "midway", "start_step", "end_step", "steps", "return", "ending", "counted", "score"]
    expected = shared.red.record.episodes[columns].sort_values(order, ignore_index=True)
    of_info = expected[expected["task"] == TASK]
    assert {"cut", "stopped", "terminated"} <= set(of_info["ending"])
    assert set(of_info["score"].dropna()) == {0, 0.5, 1}
    assert (~expected["counted"] & expected["score"].notna()).any()
    for view in ("episodes", "live_episodes"):
        rows = execute(
            shared.reader, f"SELECT {', '.join(columns)} FROM results.{view} WHERE study_id = {shared.red.id}"
        )
        found = pd.DataFrame(rows, columns=columns).astype(expected.dtypes).sort_values(order, ignore_index=True)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_the_role_can_read_the_views_and_nothing_else(shared):
    views = [name for (name,) in execute(shared.url, "SELECT viewname FROM pg_views WHERE schemaname = 'results'")]
    chunks = [name for (name,) in execute(shared.url, "SELECT show_chunks('summaries')::text")]
    assert chunks
    refused = [f"SELECT FROM {table}" for table in (*metadata.tables, *chunks)]
    refused += [f"DELETE FROM {table}" for table in (*metadata.tables, "results.metrics", "results.stages")]
    refused += ["UPDATE results.metrics SET mean = 1", "CREATE TABLE results.mine ()", "DROP VIEW results.episodes"]
    with contextlib.closing(psycopg2.connect(shared.reader)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        for statement in refused:
            with pytest.raises(psycopg2.errors.InsufficientPrivilege):
                cursor.execute(statement)
        everything = ""
        for view in views:
            cursor.execute(f"SELECT coalesce(string_agg(v::text, ' '), '') FROM results.{view} v")
            everything += cursor.fetchone()[0]
    assert "no idea" in everything
    assert "last words" in next(each.log for each in shared.red.record.lifetimes if each.log)
    assert not [secret for secret in ("last words", "agents.py:Slow", "misses") if secret in everything]


def test_variables_offer_each_teams_own(shared):
    with live(shared) as page:
        assert {"blue", "red"} <= set(page.options["team"])
        assert page.options["study"] == [f"{NAME} (revision 1)"]
        assert set(page.options["agent"]) == set(shared.red.json["agents"])
        assert page.options["repeat"] == ["0", "1", "2"]
    with live(shared, team="blue") as page:
        assert (page.options["agent"], page.options["repeat"]) == ([LEARNER], ["0"])
        assert page.table("Score", "Step", "Learner") == [(step, 0.5) for step in range(20)]


def test_lifetimes_show_how_far_they_came_and_why_they_failed(shared):
    episodes, record = shared.red.record.episodes, shared.red.record
    with live(shared) as page:
        rows = page["Lifetimes"]
    assert (rows[0]["Agent"], rows[0]["Repeat"], rows[0]["Status"], rows[0]["Fault"]) == (
        "faulty",
        1,
        "failed",
        "agent",
    )
    assert len(rows) == len(record.lifetimes)
    for lifetime in record.lifetimes:
        (row,) = (row for row in rows if (row["Agent"], row["Repeat"]) == (lifetime.agent, lifetime.repeat))
        assert (row["Status"], row["Cause"]) == (lifetime.status, lifetime.cause)
        if lifetime.status == "finished" and lifetime.agent != "lanes":
            own = episodes[(episodes["agent"] == lifetime.agent) & (episodes["repeat"] == lifetime.repeat)]
            steps = (own.loc[own["role"] == "learn", "steps"].sum(), own["steps"].sum())
            assert (row["Phase"], row["Task"], row["Steps learned"], row["Steps in all"]) == (3, "unscored", *steps)


def by_step(rows, width):
    """The curves, worked out one step at a time from (branch, repeat, first step, span, steps, value)."""
    bins = defaultdict(lambda: defaultdict(list))
    for branch, repeat, first, span, steps, value in rows:
        for step in range(first, first + span):
            bins[step // width * width, CURVES[branch]][repeat].append((value, steps / span))
    return {
        key: np.mean(
            [np.average([value for value, _ in own], weights=[each for _, each in own]) for own in of.values()]
        )
        for key, of in bins.items()
    }


def drawn(rows):
    assert [row["Step"] for row in rows] == sorted({row["Step"] for row in rows})
    return {(row["Step"], name): row[name] for row in rows for name in CURVES.values() if row[name] is not None}


@pytest.mark.parametrize(("name", "repeats"), [(LEARNER, "012"), (LEARNER, "1"), ("lanes", "02"), ("faulty", "012")])
def test_the_score_is_drawn_from_the_counted_episodes(shared, name, repeats):
    own = shared.red.record.episodes.query("agent == @name and role in ('learn', 'frozen') and counted").dropna(
        subset="score"
    )
    own = own[own["repeat"].isin(map(int, repeats))].assign(span=own["end_step"] - own["start_step"])
    with live(shared, agent=name, repeat=list(repeats)) as page:
        rows, arrivals = page["Score"], page["Score by the clock"]
    expected = by_step(own[["branch", "repeat", "lifetime_step", "span", "steps", "score"]].itertuples(index=False), 4)
    assert {curve for _, curve in expected} == set(CURVES.values())
    assert drawn(rows) == pytest.approx(expected)
    assert rows[0]["Repeats in the mean"] == len(repeats) - (name == "faulty")
    assert [row["time"] for row in arrivals] == sorted(row["time"] for row in arrivals)
    suffixes = {"main": "", "frozen": ", frozen twin", "baseline": ", baseline"}
    assert len({row["metric"] for row in arrivals}) == own.groupby(["repeat", "branch"]).ngroups
    for (repeat, branch), group in own.groupby(["repeat", "branch"]):
        # How they fall into times is up to the machine, but their mean lies among the means of the parts.
        parts = [row["score"] for row in arrivals if row["metric"] == f"repeat {repeat}{suffixes[branch]}"]
        assert min(parts) - 1e-9 <= np.average(group["score"], weights=group["steps"]) <= max(parts) + 1e-9


@pytest.mark.parametrize(("title", "column"), [("Mean reward", "mean_reward"), ("Action entropy", "action_entropy")])
def test_reward_and_entropy_are_drawn_from_the_summaries(shared, title, column):
    with contextlib.closing(Store(shared.url, team="red")) as store:
        blocks = [
            (
                place.branch,
                place.repeat,
                place.lifetime_offset + row.start_step,
                row.steps,
                row.steps,
                row._mapping[column],
            )
            for place in store.placements(store.revision(shared.red.id))
            if place.agent == LEARNER and place.role in ("learn", "frozen")
            for row in store.rows(tables.summaries, [place.attempt_id])
        ]
    with live(shared) as page:
        assert drawn(page[title]) == pytest.approx(by_step(blocks, 100))


def test_changes_and_phases_are_marked_where_each_repeat_met_them(shared):
    learned = shared.red.record.episodes.query("agent == @LEARNER and role == 'learn'")
    starts = learned.groupby(["phase", "stretch", "repeat"])["lifetime_step"].min()
    changes, phases = list(starts[1, 1]), [*starts[2, 0], *starts[3, 0]]
    assert len(set(changes)) > 1
    with live(shared) as page:
        for column, steps in (("A change begins", changes), ("A phase begins", phases)):
            marked = {row["Step"]: row[column] for row in page["Score"] if row[column]}
            assert marked == pd.Series(steps).floordiv(4).mul(4).value_counts().to_dict()
        assert [tuple(row.values()) for row in page["Phases and changes"]] == [
            (1, "phase", "ragged", 3, 0, 0),
            (1, "change", CHANGE, 3, min(changes), max(changes)),
            (2, "phase", TASK, 3, min(starts[2, 0]), max(starts[2, 0])),
            (3, "phase", "unscored", 3, min(starts[3, 0]), max(starts[3, 0])),
        ]
        (change,), noted = page["Changes"], page["Phases"]
    assert "<" not in change["text"]
    assert html.unescape(change["text"]) == f"{CHANGE}, in phase 1 (repeats: 3)"
    names = ("ragged", TASK, "unscored")
    assert [row["text"] for row in noted] == [f"Phase {n}: {name} (repeats: 3)" for n, name in enumerate(names, 1)]
    assert noted[0]["time"] < change["time"] <= (change["timeend"] or change["time"]) < noted[2]["time"]
    with live(shared, since=timedelta(days=2), until=timedelta(days=1)) as page:
        assert (page["Changes"], page["Phases"], page["Score by the clock"]) == ([], [], [])


def marks(summary):
    return ", ".join(summary["marks"] + ["provisional"] * summary["provisional"]) or None


def test_the_scorecard_is_that_of_the_results(shared):
    agents = shared.red.json["agents"]
    with Page(shared.reader, "scorecard", team="blue") as page:
        assert page.table("Study", "Study", "Digest") == [(NAME, shared.blue.json["digest"])]
    with Page(shared.reader, "scorecard", team="red") as page:
        assert page.table("Study", "Results", "Digest") == [("metrics, but no report", None)]
        counts = page.table("Lifetimes", "Agent", "Planned", "Finished", "Failed", "Interrupted")
        cards = {"adaptation": page["Adaptation"], "lifelong": page["Lifelong learning"]}
    assert set(counts) == {(name, *own["lifetimes"].values()) for name, own in agents.items()}
    headings = {f"{name} (3 of 3 finished)": name for name in agents} | {"faulty (2 of 3 finished, 1 failed)": "faulty"}
    del headings["faulty (3 of 3 finished)"]
    for family, rows in cards.items():
        keys = [f"{metric.key} ({metric.better} is better)" for metric in FAMILIES[family]]
        assert [row["Metric"] for row in rows] == [key for key in keys for _ in agents]
        for row in rows:
            summary = agents[headings[row["Agent"]]]["metrics"][row["Metric"].split()[0]]
            if summary["mean"] is None:
                assert row["Value"] == f"no value: {summary['reason']}"
                continue
            figures, _, rest = row["Value"].partition(" n=")
            assert rest == f"{summary['n']} {marks(summary)}"
            for text, number in zip(figures.split(), [summary["mean"], *(summary["ci"] or ())], strict=True):
                assert float(text.strip("[],")) == pytest.approx(number, abs=0.00051 if abs(number) < 100 else 0.51)


def figures(source, *names):
    """Fields of the results JSON, with the interval as its two ends."""
    return [each for name in names for each in (source[name] or (None, None) if name == "ci" else [source[name]])]


def test_each_metric_is_compared_as_in_the_results(shared):
    agents, seen = shared.red.json["agents"], set()
    with Page(shared.reader, "scorecard", team="red") as page:
        assert page.options["metric"] == list(shared.red.json["comparisons"])
        for key, pairs in shared.red.json["comparisons"].items():
            page.values["metric"] = key
            own = {name: each["metrics"][key] for name, each in agents.items()}
            expected = defaultdict(Counter)
            for name, summary in own.items():
                rank, mean, low, high, *spread = figures(summary, "rank", "mean", "ci", "std", "n")
                notes = (3, name == "faulty", summary["better"], marks(summary), summary["reason"])
                expected["Agents"][name, rank, mean, low, high, *spread, *notes] += 1
                label = f"{name} (n = {summary['n']} of 3)" if summary["n"] else f"{name} (no value)"
                expected["Means"][label, low, mean, high] += 1
                failed = {each["repeat"]: each["cause"] for each in agents[name]["unfinished"]}
                for repeat, (value, reason) in enumerate(zip(summary["values"], summary["value_reasons"], strict=True)):
                    status = "failed" if repeat in failed else "finished"
                    expected["Every lifetime"][name, repeat, value, status, reason, failed.get(repeat)] += 1
            for pair in pairs:
                stored = figures(pair, "a", "b", "difference", "ci", "n", "p_holm", "winner", "reason")
                expected["Pairs"][*stored, marks(own[pair["a"]]), marks(own[pair["b"]])] += 1
            assert {title: Counter(tuple(row.values()) for row in page[title]) for title in expected} == expected
            seen |= {field for each in (*own.values(), *pairs) for field, value in each.items() if value}
    assert {"ci", "marks", "reason", "winner", "p_holm"} <= seen


@pytest.mark.parametrize("name", ["live", "scorecard"])
def test_panels_name_only_columns_that_their_queries_give(shared, name):
    with Page(shared.reader, name, team="red") as page:
        for title, panel in page.panels.items():
            overrides = panel["fieldConfig"]["overrides"]
            named = {each["matcher"]["options"] for each in overrides if each["matcher"]["id"] == "byName"}
            named |= {value for each in panel.get("transformations", ()) for value in each["options"].values()}
            assert named | {panel["options"].get("xField")} <= {*page.columns(title), None}, title
