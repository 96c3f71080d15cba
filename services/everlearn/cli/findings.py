"""Shows what `everlearn check` found."""

from dataclasses import asdict
from datetime import timedelta
from itertools import groupby
from typing import Any

from rich import filesize
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from everlearn.checks.estimate import RoleEstimate
from everlearn.checks.study import Checked
from everlearn.cli.terminal import printable

_MARKS = {"passed": ("ok", "green"), "failed": ("FAILED", "bold red"), "skipped": ("skipped", "yellow")}


def findings_as_json(checked: Checked) -> dict[str, Any]:
    return {
        "format": 1,
        "study": checked.plan.study.name,
        "passed": checked.passed,
        "checks": [asdict(finding) for finding in checked.findings],
        "warnings": checked.warnings,
        "estimate": {
            "workers": checked.workers,
            "record": checked.plan.recording.level,
            "roles": {role: asdict(amount) for role, amount in checked.roles.items()},
            "total": asdict(_total(checked)),
        },
    }


def print_findings(checked: Checked) -> None:
    console = Console(highlight=False)
    for (kind, name), findings in groupby(checked.findings, lambda finding: (finding.kind, finding.name)):
        console.print(Text(f"{kind} {name}", style="bold"))
        for finding in findings:
            mark, style = _MARKS[finding.status]
            console.print(Text.assemble((f"  {mark:8}", style), finding.check), soft_wrap=True)
            if finding.detail:
                console.print(Padding(Text(printable(finding.detail)), (0, 0, 0, 10), expand=False))
    table = Table("role", box=None, pad_edge=False)
    for heading in ("steps", "time", "disk"):
        table.add_column(heading, justify="right")
    for role, amount in [*checked.roles.items(), ("total", _total(checked))]:
        cells = (
            f"{amount.steps:,}",
            str(timedelta(seconds=round(amount.seconds))),
            filesize.decimal(amount.disk_bytes),
        )
        table.add_row(role, *cells, style="bold" if role == "total" else None)
    console.print(
        f"\nA rough estimate, on {checked.workers} workers and with record: {checked.plan.recording.level}", table
    )
    for warning in checked.warnings:
        console.print(Text.assemble(("warning: ", "yellow"), warning), soft_wrap=True)
    failed = sum(finding.status == "failed" for finding in checked.findings)
    console.print(
        Text(f"\n{failed} of the checks failed." if failed else "\nReady to run.", "bold red" if failed else "green")
    )


def _total(checked: Checked) -> RoleEstimate:
    return RoleEstimate(*map(sum, zip(*(vars(amount).values() for amount in checked.roles.values()), strict=True)))
