"""Puts a revision's results in the store, where dashboards and the platform's service read them."""

import json
from collections.abc import Iterator
from typing import Any

from everlearn.metrics.catalogue import LONG_TERM, METRICS, SHORT_TERM
from everlearn.metrics.summaries import Interval
from everlearn.report.results import Results, as_json
from everlearn_db import Revision, Store, tables

FAMILIES = {"adaptation": SHORT_TERM, "lifelong": LONG_TERM}
_Row = dict[str, Any]


def store_metrics(store: Store, revision: Revision, results: Results, family: str | None = None) -> None:
    """The metrics of one family, or of both."""
    keys = {metric.key: name for name, metrics in FAMILIES.items() if family in (None, name) for metric in metrics}
    rows = {
        tables.metrics: [row | {"family": keys[key]} for key in keys for row in _summaries(results, key)],
        tables.metric_values: [row for key in keys for row in _values(results, key)],
        tables.comparisons: [row for key in keys for row in _comparisons(results, key)],
    }
    store.put_analysis(revision, rows, list(keys))


def store_report(store: Store, revision: Revision, results: Results) -> None:
    from everlearn.report.page import render

    store.put_report(revision, results.record.digest, json.dumps(as_json(results), allow_nan=False), render(results))


def _summaries(results: Results, key: str) -> Iterator[_Row]:
    for agent, summary in results.summaries(key).items():
        yield {
            "agent": agent,
            "metric": key,
            "better": METRICS[key].better,
            "rank": results.ranks[key][agent],
            "marks": ",".join(sorted(summary.marks)),
            **{name: getattr(summary, name) for name in ("n", "mean", "std", "reason", "provisional")},
            **_interval(summary.ci),
        }


def _values(results: Results, key: str) -> Iterator[_Row]:
    for agent, summary in results.summaries(key).items():
        for repeat, value in enumerate(summary.values):
            yield {"agent": agent, "metric": key, "repeat": repeat, "value": value.number, "reason": value.reason}


def _comparisons(results: Results, key: str) -> Iterator[_Row]:
    for pair in results.comparisons[key]:
        named = {name: getattr(pair, name) for name in ("a", "b", "n", "difference", "p_holm", "winner", "reason")}
        yield {"metric": key, **named, **_interval(pair.ci)}


def _interval(interval: Interval | None) -> _Row:
    return dict(zip(("ci_low", "ci_high"), interval or (None, None), strict=True))
