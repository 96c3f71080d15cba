"""Results as tidy data frames. Each has the same columns and types when it has no rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from everlearn.metrics.summaries import Summary
from everlearn.metrics.values import Mark
from everlearn.report.diagnosis import diagnosis_json
from everlearn.report.episodes import as_text, numbers_in
from everlearn.report.results import Results
from everlearn.report.results_json import interval_columns

_Row = Mapping[str, Any]
_TYPES = {"text": "string", "int": "int64", "int?": "Int64", "float": "float64", "bool": "bool"}
_SUMMARY = "mean:float std:float ci_low:float ci_high:float n:int marks:text provisional:bool reason:text"
_EPISODE = (
    *("agent", "repeat", "branch", "role", "phase", "task", "episode", "start_step", "steps", "return", "score"),
    *("ending", "counted", "end_step", "stretch", "midway", "lifetime_step", "lane", "seed", "cpu_seconds"),
)


def episode_frame(episodes: pd.DataFrame) -> pd.DataFrame:
    """A new frame, in which each number of `info` and `figures` has a column."""
    numbers = [numbers_in(episodes[name]).add_prefix(f"{name}.") for name in ("info", "figures")]
    return pd.concat([as_text(episodes[list(_EPISODE)]), *numbers], axis="columns").reset_index(drop=True)


def metrics(results: Results) -> pd.DataFrame:
    rows = (
        {"agent": name, "metric": key, "better": metric.better, "rank": results.ranks[key][name], **_summary(summary)}
        for key, metric in results.catalogue.items()
        for name, summary in results.summaries(key).items()
    )
    return _frame(rows, f"agent:text metric:text {_SUMMARY} better:text rank:int?")


def values(results: Results) -> pd.DataFrame:
    rows = (
        {"agent": name, "repeat": repeat, "metric": key}
        | {"value": value.number, "marks": _marks(value.marks), "reason": value.reason}
        for key in results.catalogue
        for name, summary in results.summaries(key).items()
        for repeat, value in enumerate(summary.values)
    )
    return _frame(rows, "agent:text repeat:int metric:text value:float marks:text reason:text")


def comparisons(results: Results) -> pd.DataFrame:
    rows = (
        vars(pair)
        | {"metric": key, "marks": _marks(pair.marks), "provisional": pair.provisional}
        | interval_columns(pair.ci)
        for key, pairs in results.comparisons.items()
        for pair in pairs
    )
    return _frame(
        rows,
        "metric:text a:text b:text difference:float ci_low:float ci_high:float n:int p:float p_holm:float "
        "probability_of_improvement:float winner:text marks:text provisional:bool reason:text",
    )


def changes(results: Results) -> pd.DataFrame:
    rows = (
        {"agent": name, "phase": each.phase, "change": each.name, "kind": each.kind, "metric": key, **_summary(summary)}
        for name, agent in results.agents.items()
        for each in agent.changes
        for key, summary in each.metrics.items()
    )
    return _frame(rows, f"agent:text phase:int change:text kind:text metric:text {_SUMMARY}")


def matrix(results: Results, name: str, first_phase: int) -> pd.DataFrame:
    """One of the matrices of `AgentResults`."""
    rows = (
        {"agent": agent, "phase": phase, "task": task, **_summary(summary)}
        for agent, own in results.agents.items()
        for task, summaries in getattr(own, name).items()
        for phase, summary in enumerate(summaries, first_phase)
    )
    return _frame(rows, f"agent:text phase:int task:text {_SUMMARY}")


def lifetimes(results: Results) -> pd.DataFrame:
    rows = map(vars, results.record.lifetimes)
    return _frame(rows, "agent:text repeat:int status:text fault:text cause:text retries:int")


def phases(results: Results) -> pd.DataFrame:
    rows = (
        {"agent": name, "repeat": repeat, **vars(turn)}
        for name, agent in results.agents.items()
        for repeat, turns in agent.courses.items()
        for turn in turns
    )
    return _frame(rows, "agent:text repeat:int phase:int written:int task:text outcome:text steps:int")


def findings(results: Results) -> pd.DataFrame:
    rows = diagnosis_json(results)["findings"]
    return _frame(rows, "agent:text kind:text title:text text:text remedy:text is_defect:bool provisional:bool")


def _frame(rows: Iterable[_Row], columns: str) -> pd.DataFrame:
    types = {name: _TYPES[kind] for name, kind in (column.split(":") for column in columns.split())}
    table = [[row[name] for name in types] for row in rows]
    return pd.DataFrame(table, columns=list(types), dtype=object).astype(types)


def _summary(summary: Summary) -> _Row:
    named = {name: getattr(summary, name) for name in ("mean", "std", "n", "provisional", "reason")}
    return {**named, "marks": _marks(summary.marks), **interval_columns(summary.ci)}


def _marks(marks: Iterable[Mark]) -> str:
    return ",".join(sorted(marks))
