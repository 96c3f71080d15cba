import os
from contextlib import closing

import pytest

from tests.cluster.installation import Installation, why_absent

STATE = pytest.StashKey[str]()


@pytest.fixture(scope="session")
def installation(request):
    """A new install, removed afterwards. With EVERLEARN_TEST_KEEP set, one that is there is used, and it stays."""
    if reason := why_absent():
        pytest.skip(reason)
    keep = os.environ.get("EVERLEARN_TEST_KEEP")
    with closing(Installation()) as installation:
        if not keep:
            installation.remove()
        try:
            if not installation.is_installed():
                installation.install()
        except RuntimeError as error:
            pytest.fail(f"{error}\n{installation.describe()}", pytrace=False)
        yield installation
        if request.session.testsfailed:
            request.config.stash[STATE] = installation.describe()
        if not keep:
            installation.remove(wait=False)


def pytest_terminal_summary(terminalreporter, config):
    if STATE in config.stash:
        terminalreporter.section("the installation after the tests")
        terminalreporter.write_line(config.stash[STATE])
