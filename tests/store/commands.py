"""The command line in the test's own process, which saves starting one."""

import signal

import pytest

from everlearn.cli import app
from everlearn.cli.terminal import exit_statuses


def everlearn(capsys, *arguments, status=0):
    capsys.readouterr()
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as ended, exit_statuses():
        app([str(argument) for argument in arguments], prog_name="everlearn")
    signal.signal(signal.SIGTERM, handler)
    said = capsys.readouterr()
    assert ended.value.code == status, said
    return said
