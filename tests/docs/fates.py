"""What the tests do with each block."""

import re

import yaml

from tests.docs import exceptions
from tests.docs.commands import commands, everlearn_arguments, reason_not_to_run
from tests.docs.exceptions import entry
from tests.docs.pages import GUIDE, name_of

RUN, PARTLY_RUN, PLANNED, VALIDATED, LEFT_OUT = "run", "partly run", "planned", "validated", "left out"
_KINDS = {
    "branches": "branches",
    "phase": "injection",
    "space": "search",
    "success": "audit",
    "images": "values",
    "allow": "settings",
    "profiles": "settings",
}


def kind_of(block):
    """Of a YAML file, by its keys."""
    return next((_KINDS[key] for key in yaml.safe_load(block.text) if key in _KINDS), "study")


def fate(block):
    """One of the five, and a remark; None if no test knows what to do with it."""
    if key := entry(block, exceptions.ELSEWHERE):
        return RUN, f"by {exceptions.ELSEWHERE[key]}"
    for listed, outcome in (
        (exceptions.UNPLANNED, VALIDATED),
        (exceptions.UNEXECUTED, VALIDATED),
        (exceptions.LEFT_OUT, LEFT_OUT),
    ):
        if key := entry(block, listed):
            return outcome, listed[key]
    match block.language:
        case "sh":
            return _fate_of_commands(commands(block))
        case "python" | "sql":
            return RUN, ""
        case "yaml":
            return (PLANNED, "") if kind_of(block) == "study" else (VALIDATED, f"by the loader of {kind_of(block)}")
        case "json":
            return VALIDATED, "as JSON"
        case "text" if block.page == name_of(GUIDE):
            return RUN, "compared with the real output"
    return None


def _fate_of_commands(lines):
    reasons = [reason_not_to_run(line) for line in lines]
    if not all(reason_not_to_run(line) or line.startswith(("everlearn ", "cd ")) for line in lines):
        return None
    remark = "; ".join(f"a command {reason}" for reason in dict.fromkeys(filter(None, reasons)))
    if not all(reasons):
        return PARTLY_RUN if any(reasons) else RUN, remark
    has_names = any(everlearn_arguments(line) or re.match(r"make |\S*python ", line) for line in lines)
    return VALIDATED if has_names else LEFT_OUT, remark
