import os

import pytest

from tests.harness import Lab


@pytest.fixture
def lab(tmp_path):
    """A folder with the scripted agents and worlds. No process that was started from it may outlive the test."""
    lab = Lab(tmp_path)
    yield lab
    lab.end_processes()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"in CI every test must run, but this one skipped: {report.longrepr}",
        )
    return report
