"""Checks a whole study: its worlds, then its agents on the worlds that passed."""

import contextlib
from dataclasses import dataclass

from everlearn.checks.agents import Costs, check_agent
from everlearn.checks.estimate import RoleEstimate, estimate, window_warnings
from everlearn.checks.finding import Finding
from everlearn.checks.worlds import check_world
from everlearn.executors.pool import Died, ProcessPool, call_all
from everlearn.executors.prepare import capacity_for, prepare, starting_groups
from everlearn.executors.worker import Call
from everlearn.study.file import StudyFile
from everlearn.study.plan import Plan, variants

_SURVIVES = "its process survives"


@dataclass(frozen=True)
class Checked:
    plan: Plan
    findings: list[Finding]
    warnings: list[str]
    roles: dict[str, RoleEstimate]
    workers: int

    @property
    def passed(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)


def check_study(file: StudyFile, workers: int | None = None) -> Checked:
    """Raises `StudyError` if the study can't be run at all."""
    study, capacity = file.study, capacity_for(file, workers)
    findings: list[Finding] = []
    costs: dict[str, Costs] = {}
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
        for seats in starting_groups(study, capacity):
            calls = [Call(check_agent, (plan, seat.agent, file.folder, seat.gpus, sound)) for seat in seats]
            for seat, result in zip(seats, call_all(pool, calls), strict=True):
                died = isinstance(result, Died)
                found, cost = (
                    ([Finding("agent", seat.agent, _SURVIVES, "failed", result.cause)], None) if died else result
                )
                findings += found
                costs |= {seat.agent: cost} if cost else {}
    warnings = [*plan.warnings(), *window_warnings(plan, costs)]
    if study.repeats < 5:
        warnings.append("with fewer than five repeats, results are provisional")
    if costs.keys() != study.agents.keys():
        warnings.append("the estimate leaves out the agents that could not be played")
    return Checked(plan, findings, warnings, estimate(plan, costs, capacity.cores), capacity.cores)
