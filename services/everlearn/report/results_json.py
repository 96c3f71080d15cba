"""Results as JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from everlearn.metrics.catalogue import trained_tasks
from everlearn.metrics.comparisons import Comparison
from everlearn.metrics.summaries import Interval, Summary
from everlearn.report.diagnosis import diagnosis_json
from everlearn.report.edits import Edited
from everlearn.report.games.text import games_json
from everlearn.report.results import Matrix, Results
from everlearn.report.spending import spending_json

FORMAT = 1


def as_json(results: Results) -> dict[str, Any]:
    """The results as `docs/metrics.md` describes them. A field that has been released keeps its name and meaning."""
    record, settings = results.record, results.record.design.settings
    return {
        "format": FORMAT,
        "study": record.name,
        "revision": record.revision,
        "digest": record.digest,
        "seed": record.seed,
        "repeats": record.repeats,
        "settings": {name: getattr(settings, name) for name in ("window", "tolerance", "threshold", "learned")},
        **diagnosis_json(results),
        "agents": {name: _agent_json(results, name) for name in results.agents},
        "comparisons": {key: [comparison_json(pair) for pair in pairs] for key, pairs in results.comparisons.items()},
        "spending": record.spending and spending_json(record.spending),
        **games_json(results, summary_json),
    }


def _agent_json(results: Results, name: str) -> dict[str, Any]:
    agent = results.agents[name]
    return {
        "lifetimes": agent.counts,
        "unfinished": [_fields(each, "repeat", "status", "fault", "cause", "log") for each in agent.unfinished],
        "retried_failures": agent.retried_failures,
        "cautions": list(agent.cautions),
        "metrics": {
            key: {**summary_json(summary), "better": results.catalogue[key].better, "rank": results.ranks[key][name]}
            for key, summary in agent.metrics.items()
        },
        "by_kind": {kind: summaries_json(metrics) for kind, metrics in agent.by_kind.items()},
        "changes": [
            {**_fields(change, "phase", "name", "kind"), "metrics": summaries_json(change.metrics)}
            for change in agent.changes
        ],
        "probe_matrix": _matrix_json(agent.probe_matrix, first_phase=0),
        "transfer_matrix": _matrix_json(agent.transfer_matrix, first_phase=1),
        "transfer_by_task": [
            {"trained": trained, "task": task, **summary_json(summaries[index])}
            for index, trained in enumerate(trained_tasks(results.record.design))
            for task, summaries in agent.transfer_by_task.items()
        ],
        "held_out": {task: summaries_json(figures._asdict()) for task, figures in agent.held_out.items()},
        "edits": list(map(edit_json, agent.edits)),
        "locked": agent.locked,
        "curriculum": {task: summaries_json(figures) for task, figures in agent.curriculum.items()},
        "phases": [{"repeat": repeat, **asdict(turn)} for repeat, turns in agent.courses.items() for turn in turns],
    }


def edit_json(edit: Edited) -> dict[str, Any]:
    return {"after_phase": edit.after_phase, "request": edit.request, "changed": list(edit.changed)}


def summary_json(summary: Summary) -> dict[str, Any]:
    return {
        "mean": summary.mean,
        "std": summary.std,
        "ci": _listed(summary.ci),
        "n": summary.n,
        "values": [value.number for value in summary.values],
        "reason": summary.reason,
        "marks": sorted(summary.marks),
        "provisional": summary.provisional,
        "value_reasons": [value.reason for value in summary.values],
        "value_marks": [sorted(value.marks) for value in summary.values],
    }


def summaries_json(summaries: Mapping[str, Summary]) -> dict[str, Any]:
    return {key: summary_json(summary) for key, summary in summaries.items()}


def interval_columns(interval: Interval | None) -> dict[str, Any]:
    """As tables have it, in the store and in analysis."""
    return dict(zip(("ci_low", "ci_high"), interval or (None, None), strict=True))


def _matrix_json(matrix: Matrix, first_phase: int) -> list[dict[str, Any]]:
    return [
        {"phase": phase, "task": task, **summary_json(summary)}
        for phase, row in enumerate(zip(*matrix.values(), strict=True), first_phase)
        for task, summary in zip(matrix, row, strict=True)
    ]


def comparison_json(pair: Comparison) -> dict[str, Any]:
    return {
        **_fields(pair, "a", "b", "n", "difference"),
        "ci": _listed(pair.ci),
        **_fields(pair, "p", "p_holm", "probability_of_improvement", "winner", "reason", "provisional"),
        "marks": sorted(pair.marks),
    }


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _listed(interval: Iterable[float] | None) -> list[float] | None:
    return None if interval is None else list(interval)
