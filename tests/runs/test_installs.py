"""What is installed, not the checkout, runs. The libraries are lent by this environment, which saves fetching them."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from packaging.requirements import Requirement

from tests.harness import ROOT, agent

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def requirements(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]


def needed(texts):
    """The distributions that some requirements bring."""
    for requirement in map(Requirement, texts):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield (distribution := metadata.distribution(requirement.name))
            yield from needed(distribution.requires or ())


def install(folder, source, libraries):
    """A new environment with `source`, and links to nothing but what `libraries` bring."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    tops = {
        file.parts[0]: each
        for each in needed(libraries)
        for file in each.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for name, distribution in tops.items():
        (site / name).symlink_to(distribution.locate_file(name))
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-deps", source], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that what is not committed yet is tested too."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t"],
    ):
        subprocess.run(["git", "-c", "commit.gpgsign=false", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.long
def test_an_install_from_git_runs_the_demo_which_shows_forgetting_and_recovery(lab, repository, tmp_path_factory):
    programs = install(tmp_path_factory.mktemp("git"), f"git+file://{repository}", requirements(ROOT))
    process = lab.start(programs / "everlearn", "demo", "--json")
    stdout, stderr = process.communicate(timeout=1200)
    assert process.returncode == 0, stderr
    agents = json.loads(stdout)["agents"]
    plain, replay = (agents[name]["metrics"] for name in ("plain", "replay"))
    assert plain["forgetting"]["ci"][0] > 0
    assert plain["final_score"]["ci"][1] < replay["final_score"]["ci"][0]
    assert plain["recovered"]["mean"] >= 0.8
    assert plain["adaptation_gain"]["ci"][0] > 0
    assert re.search("<title>.*demo", (lab.folder / "demo-report.html").read_text())

    # `everlearn serve` needs no extra, and nor may the runners that it starts.
    assert lab.start(programs / "python", "-c", "import everlearn.executors.stages.batch").communicate() == ("", "")


def test_the_sdk_installs_alone_and_serves_an_agent(lab, repository, tmp_path_factory):
    programs = install(tmp_path_factory.mktemp("sdk"), repository / "agent_sdk", requirements(ROOT / "agent_sdk"))
    assert "No module named 'everlearn'" in lab.start(programs / "python", "-c", "import everlearn").communicate()[1]

    server = lab.start(programs / "python", "-m", "everlearn_sdk", "agents.py:Perfect", "--address", "127.0.0.1:0")
    address = server.stderr.readline().split()[-1]
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=10)
    assert health.status == health.SERVING
    run = lab.write(agents={"served": {"address": address}, "local": agent("Perfect")}).run()
    assert run.rows(agent="served")["hash"].tolist() == run.rows(agent="local")["hash"].tolist()
