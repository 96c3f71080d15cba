import os

import pytest

from tests.harness import Lab
from tests.store.databases import new_database


@pytest.fixture
def lab(tmp_path):
    """A folder with the scripted agents and worlds. No process that was started from it may outlive the test."""
    lab = Lab(tmp_path)
    yield lab
    lab.end_processes()


@pytest.fixture
def database_url():
    """A new, empty database on the server of EVERLEARN_TEST_DATABASE."""
    with new_database() as url:
        yield url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"in CI every test must run, but this one skipped: {report.longrepr}",
        )
    return report
