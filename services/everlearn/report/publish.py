"""Puts a revision's results in the store, where dashboards and the platform's service read them."""

import io
import json
from collections.abc import Iterator
from typing import Any

from rich.console import Console

from everlearn.metrics.catalogue import COSTS, EVOLUTION, LONG_TERM, SHORT_TERM
from everlearn.report.curriculum import gate_scores
from everlearn.report.leaderboard.stored import enter
from everlearn.report.results import Results
from everlearn.report.results_json import as_json, interval_columns
from everlearn.report.scorecard import scorecard
from everlearn_db import Report, Revision, Store, tables
from everlearn_db.evaluations import Stage

FAMILIES = {"adaptation": SHORT_TERM, "lifelong": (*LONG_TERM, *EVOLUTION, *COSTS)}
_SCORECARD_COLUMNS = 120
_Row = dict[str, Any]


def store_metrics(
    store: Store, revision: Revision, results: Results, family: str | None = None, stage: Stage | None = None
) -> None:
    """The metrics of one family, or of both. With the lifelong ones, a suite's agents enter its leaderboard."""
    keys = {metric.key: name for name, metrics in FAMILIES.items() if family in (None, name) for metric in metrics}
    rows = {
        tables.metrics: [row | {"family": keys[key]} for key in keys for row in _summaries(results, key)],
        tables.metric_values: [row for key in keys for row in _values(results, key)],
        tables.comparisons: [row for key in keys for row in _comparisons(results, key)],
    }
    if family in (None, "lifelong"):
        rows[tables.phases] = list(_phases(results))
    store.put_analysis(revision, rows, list(keys), stage)
    if family in (None, "lifelong"):
        enter(store, revision, results, stage)


def store_report(store: Store, revision: Revision, results: Results, stage: Stage | None = None) -> None:
    report = Report(*(as_text(results, part) for part in Report._fields))
    store.put_report(revision, results.record.digest, report, stage)


def as_text(results: Results, part: str) -> str:
    """One of the parts of a `Report`."""
    if part == "results":
        return json.dumps(as_json(results), allow_nan=False)
    if part == "page":
        from everlearn.report.page import render

        return render(results)
    text = io.StringIO()
    Console(file=text, width=_SCORECARD_COLUMNS, color_system=None, highlight=False).print(scorecard(results))
    return text.getvalue()


def _summaries(results: Results, key: str) -> Iterator[_Row]:
    for agent, summary in results.summaries(key).items():
        yield {
            "agent": agent,
            "metric": key,
            "better": results.catalogue[key].better,
            "rank": results.ranks[key][agent],
            "marks": ",".join(sorted(summary.marks)),
            **{name: getattr(summary, name) for name in ("n", "mean", "std", "reason", "provisional")},
            **interval_columns(summary.ci),
        }


def _values(results: Results, key: str) -> Iterator[_Row]:
    for agent, summary in results.summaries(key).items():
        for repeat, value in enumerate(summary.values):
            yield {"agent": agent, "metric": key, "repeat": repeat, "value": value.number, "reason": value.reason}


def _comparisons(results: Results, key: str) -> Iterator[_Row]:
    for pair in results.comparisons[key]:
        named = {name: getattr(pair, name) for name in ("a", "b", "n", "difference", "p_holm", "winner", "reason")}
        yield {"metric": key, **named, **interval_columns(pair.ci)}


def _phases(results: Results) -> Iterator[_Row]:
    for name, agent in results.agents.items():
        locked = agent.locked
        for repeat, turn in ((repeat, turn) for repeat, turns in agent.courses.items() for turn in turns):
            yield {
                "agent": name,
                "repeat": repeat,
                **{column: getattr(turn, column) for column in ("phase", "task", "outcome", "steps")},
                "stayed_locked": repeat in locked.get(turn.task, ()),
                "prerequisites": gate_scores(results, turn) or None,
            }
