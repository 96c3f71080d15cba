"""Checks a whole study: its worlds, then its agents on the worlds that passed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from everlearn.checks.agents import Tried, check_agent
from everlearn.checks.bill import Tariff
from everlearn.checks.costs import Costs
from everlearn.checks.estimate import RoleEstimate, estimate, window_warnings
from everlearn.checks.finding import Finding
from everlearn.checks.gauge import MOST_EPISODE_STEPS, Spent
from everlearn.checks.tokens import Forecast, forecast
from everlearn.checks.worlds import check_world
from everlearn.executors.pool import Died, ProcessPool, call_all
from everlearn.executors.prepare import capacity_for, prepare, starting_groups
from everlearn.executors.worker import Call
from everlearn.study.errors import quote
from everlearn.study.file import StudyFile
from everlearn.study.plan import Plan, variants
from everlearn_db import DEFAULT_TEAM, StoreError
from everlearn_db.backend import is_shared

_SURVIVES = "its process survives"


@dataclass(frozen=True)
class Checked:
    plan: Plan
    findings: list[Finding]
    warnings: list[str]
    roles: dict[str, RoleEstimate]
    workers: int
    tokens: Forecast | None
    """None if no agent was seen to spend any."""
    spent: dict[str, Spent]
    """By the check itself, for each agent."""

    @property
    def passed(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)


def check_study(
    file: StudyFile, workers: int | None = None, store: str | None = None, team: str = DEFAULT_TEAM
) -> Checked:
    """Raises `StudyError` if the study can't be run at all. The `store` is only read, and only if tokens are spent."""
    study, capacity = file.study, capacity_for(file, workers)
    findings: list[Finding] = []
    tried: dict[str, Tried] = {}
    with contextlib.closing(ProcessPool(capacity.cores, file)) as pool:
        plan = prepare(file, pool, capacity)
        every, sound = list(variants(study)), set()
        for variant, found in zip(every, call_all(pool, [Call(check_world, (plan, v)) for v in every]), strict=True):
            found = (
                [Finding("task", variant.task, _SURVIVES, "failed", found.cause)] if isinstance(found, Died) else found
            )
            findings += found
            if not variant.events and all(finding.status == "passed" for finding in found):
                sound.add(variant.task)
        groups = starting_groups(study, capacity)
        for seats in [[seat] for group in groups for seat in group] if study.limits.concurrency else groups:
            calls = [Call(check_agent, (plan, seat.agent, file.folder, seat.gpus, sound)) for seat in seats]
            for seat, result in zip(seats, call_all(pool, calls), strict=True):
                if isinstance(result, Died):
                    findings.append(Finding("agent", seat.agent, _SURVIVES, "failed", result.cause))
                else:
                    tried[seat.agent] = result
                    findings += result.findings
    costs = {name: each.costs for name, each in tried.items() if each.costs}
    warnings = [*plan.warnings(), *window_warnings(plan, costs), *_trial_warnings(plan, tried)]
    tokens = _tokens(plan, costs, store, team, warnings)
    spent = {name: each.spent for name, each in tried.items()}
    roles = estimate(plan, costs, capacity, on_server=is_shared(store or ""))
    return Checked(plan, findings, warnings, roles, capacity.cores, tokens, spent)


def _tokens(plan: Plan, costs: dict[str, Costs], store: str | None, team: str, warnings: list[str]) -> Forecast | None:
    tariffs = {name: Tariff(cost.prices, cost.lengths(plan)) for name, cost in costs.items() if cost.prices}
    is_whole = costs.keys() == plan.study.agents.keys()
    if not tariffs:
        if plan.study.limits.tokens and is_whole:
            warnings.append(
                "limits.tokens is set, but no agent reported tokens; it bounds only those that are reported"
            )
        return None
    try:
        found = forecast(plan, tariffs, store, team)
    except StoreError as error:
        warnings.append(f"the estimate is for an empty store, since this one can't be read: {error}")
        found = forecast(plan, tariffs, None, team)
    return replace(found, fits="maybe") if found.fits == "yes" and not is_whole else found


def _trial_warnings(plan: Plan, tried: dict[str, Tried]) -> Iterator[str]:
    if plan.study.repeats < 5:
        yield "with fewer than five repeats, results are provisional"
    if not all(name in tried and tried[name].costs for name in plan.study.agents):
        yield "the estimate leaves out the agents that could not be played"
    if frugal := [quote(name) for name, each in tried.items() if each.frugal]:
        yield f"only a few episodes tested the promises of slow agents and those that spend tokens: {', '.join(frugal)}"
    for name, each in tried.items():
        if each.costs and each.costs.is_cut:
            yield (
                f"the episodes of {quote(name)} were stopped after {MOST_EPISODE_STEPS} steps; the estimate takes them "
                "to be as long as a random policy's, or else their limit, and misses what prompts gain later in one"
            )
