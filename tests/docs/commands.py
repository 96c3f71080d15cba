"""The commands of a shell block."""

import re
import shlex

from tests.docs.exceptions import COMMANDS


def commands(block):
    """Without their comments."""
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in block.text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]


def reason_not_to_run(command):
    return next((reason for pattern, reason in COMMANDS.items() if re.search(pattern, command)), None)


def everlearn_arguments(command):
    """Those that it gives `everlearn`, also in a pod or a substitution; None if it doesn't call that."""
    called = re.search(r"(?:^|\$\(|-- )everlearn (.*?)(?:\)| [>&].*)?$", command)
    return called and shlex.split(called[1])
