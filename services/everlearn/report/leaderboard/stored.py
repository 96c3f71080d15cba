"""Gathers the leaderboards from a store, and keeps there what Grafana shows of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from everlearn import __version__
from everlearn.installation.bundled import suite_of, suites_by_name
from everlearn.report.leaderboard.board import Board, build_board
from everlearn.report.leaderboard.entries import RANKED, Entry, Showing, Source, showings
from everlearn.report.load import load_record
from everlearn.report.results import Results, analyse
from everlearn.report.results_json import interval_columns
from everlearn.study.errors import quote
from everlearn.study.plan import Plan
from everlearn_db import Revision, Store, leaderboards
from everlearn_db.evaluations import Stage


def load_boards(
    store: Store, suite: str | None = None, team: str | None = None, note: Callable[[str], None] = lambda _: None
) -> list[Board]:
    """Of every suite that has a study, and of all teams, unless one is named. It writes nothing.

    `note` hears of studies that go by a suite's name and are something else.
    """
    kept = defaultdict[int, list[Entry]](list)
    for row in leaderboards.stored_entries(store, suite):
        if row.version == __version__:
            kept[row.study_id].append(_entry(row))
    by_suite = defaultdict[str, list[Entry]](list)
    for own in map(store.of_team, [team] if team else leaderboards.teams(store)):
        for latest in (each for each in own.revisions() if each.kind == "study"):
            for name, entries in _entered(own, latest, suite, kept, note):
                by_suite[name] += entries
    return [build_board(name, by_suite[name]) for name in sorted(by_suite)]


def _entered(
    store: Store, latest: Revision, wanted: str | None, kept: dict[int, list[Entry]], note: Callable[[str], None]
) -> Iterator[tuple[str, list[Entry]]]:
    """The suite and the entries of each revision of a study that has an agent which no later one has."""
    seen = set[tuple[str, str]]()
    for revision in reversed(store.revisions(latest.name)):
        plan = Plan.from_json(revision.plan)
        if not (suite := suite_of(plan.study)):
            if revision == latest and (meant := suites_by_name().get(latest.name)) and wanted in (None, meant.id):
                note(f"revision {latest.number} of {quote(latest.name)} is no entry, since it differs from {meant.id}")
            continue
        agents = {(suite.id, agent) for agent in plan.study.agents}
        if wanted in (None, suite.id) and not agents <= seen:
            seen |= agents
            yield suite.id, kept.get(revision.id) or _measured(store, revision, plan)


def _measured(store: Store, revision: Revision, plan: Plan) -> list[Entry]:
    source = Source(revision.id, store.team, revision.name, revision.number)
    return [Entry(source, *each) for each in showings(plan, analyse(load_record(store, revision))).items()]


def _entry(row: Any) -> Entry:
    source = Source(row.study_id, row.team, row.name, row.revision)
    return Entry(source, row.agent, Showing.model_validate_json(row.showing))


def enter(store: Store, revision: Revision, results: Results, stage: Stage | None = None) -> None:
    """If the revision is a suite, store its agents as entries, and the suite's standings with them."""
    plan = Plan.from_json(revision.plan)
    if revision.kind != "study" or not (suite := suite_of(plan.study)):
        return
    rows = [
        {"agent": agent, "suite": suite.id, "version": __version__, "showing": showing.model_dump_json()}
        for agent, showing in showings(plan, results).items()
    ]
    leaderboards.put_entries(store, revision.id, rows, stage)

    def rank(stored: Sequence[Any]) -> list[dict[str, Any]]:
        return list(_standing_rows(build_board(suite.id, map(_entry, stored))))

    leaderboards.put_standings(store, suite.id, rank)


def _standing_rows(board: Board) -> Iterator[dict[str, Any]]:
    """Grafana has no place for what holds of the whole board, so each ranked entry carries that."""
    of_all = board.cautions

    def about(entry: Entry, key: str) -> dict[str, Any]:
        showing, nothing = entry.showing, dict.fromkeys(["rank", "n", "mean", "ci_low", "ci_high", "iqm", "marks"])
        place = {"study_id": entry.source.id, "agent": entry.agent, "metric": key}
        verdict = {"eligible": not entry.unranked, "reason": entry.unranked}
        cautions = [*showing.cautions, *(() if entry.unranked else of_all)]
        return nothing | place | verdict | {"cautions": "; ".join(cautions) or None}

    yield from (about(entry, key) for entry in board.unranked for key in RANKED)
    for row in board.rows:
        for key, standing in row.standings.items():
            summary = standing.summary
            figures = {"n": summary.n, "mean": summary.mean, "iqm": standing.iqm} | interval_columns(summary.ci)
            verdict = {"rank": standing.rank, "reason": standing.no_rank, "marks": ",".join(sorted(summary.marks))}
            yield about(row.entry, key) | figures | verdict
