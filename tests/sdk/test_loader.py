"""The loader and the runner's secret, as real processes over real gRPC."""

import base64
import functools
import http.server
import io
import os
import subprocess
import sys
import threading

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from everlearn_sdk import bundles, loader
from everlearn_sdk.connection import CallError, GrpcConnection
from everlearn_sdk.plain_calls import PlainConnection
from everlearn_sdk.v1 import agent_pb2 as pb
from tests.sdk.wheels import build_wheel

SECRET = "the-batch's-secret"
AGENT = """
import os
from everlearn_sdk import Agent
from parts import rule

class Mine(Agent):
    version = " ".join([rule.NAME, open("data.txt").read(), *(name for name in os.environ if name in HIDDEN)])
""".replace("HIDDEN", '("EVERLEARN_RUNNER_SECRET", "EVERLEARN_INDEX_URL")')


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my agent"
    (folder / "parts").mkdir(parents=True)
    (folder / "mine.py").write_text(AGENT)
    (folder / "data.txt").write_text("data")
    (folder / "parts" / "rule.py").write_text("NAME = 'plain'\n")
    return folder


@pytest.fixture
def start(tmp_path):
    """Starts a module of the SDK that listens on ports of its own choice."""
    started = []

    def start(*arguments, cwd=None, **variables):
        variables |= {"EVERLEARN_LOADER_ADDRESS": "127.0.0.1:0", "EVERLEARN_AGENT_ADDRESS": "127.0.0.1:0"}
        variables |= {"EVERLEARN_RUNNER_SECRET": SECRET, "TMPDIR": str(tmp_path)}
        command = [sys.executable, "-m", *arguments]
        started.append(subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stderr=-1, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def address_of(process, said=None):
    said = [] if said is None else said
    for line in process.stderr:
        if line.startswith("listening on "):
            return line.split()[-1]
        said.append(line)
    raise AssertionError("".join(said))


def packed(folder):
    bundles.pack(folder, file := io.BytesIO(), 1 << 20)
    return file.getvalue()


def describe(address, secret=SECRET):
    connection = GrpcConnection(address, 30, secret)
    try:
        return connection.describe()
    finally:
        connection.close()


def code_of(call, *arguments):
    with pytest.raises(CallError) as caught:
        call(*arguments)
    return caught.value.code


def test_a_loaded_agent_is_the_one_in_its_folder_and_answers_only_its_runner(folder, start):
    process, original = start("everlearn_sdk.loader"), start("everlearn_sdk", "mine.py:Mine", cwd=folder)
    address, data = address_of(process), packed(folder)

    def failing():
        yield data[:50]
        raise OSError("the store is down")

    for secret in (None, "another"):
        assert code_of(loader.send, address, secret, "mine.py:Mine", [data], 30) is grpc.StatusCode.UNAUTHENTICATED
    # Neither of these uses up the loader.
    assert code_of(loader.send, address, SECRET, "mine.py:Mine", [data[:-20]], 30) is grpc.StatusCode.DATA_LOSS
    with pytest.raises(OSError, match="the store is down"):
        loader.send(address, SECRET, "mine.py:Mine", failing(), 30)
    loader.send(address, SECRET, "mine.py:Mine", [data[:99], data[99:]], 30)

    agent = address_of(process)
    assert describe(agent) == describe(address_of(original))
    assert describe(agent).version == "plain data"
    assert code_of(loader.send, address, SECRET, "mine.py:Mine", [data], 30) is grpc.StatusCode.UNAVAILABLE

    for secret, wanted in [(None, "UNAUTHENTICATED"), (SECRET[:-1], "UNAUTHENTICATED"), (SECRET, "NOT_FOUND")]:
        connection = PlainConnection(agent, 30, secret)
        assert code_of(connection.call, "Consolidate", pb.ConsolidateRequest(instance="none")).name == wanted
        assert code_of(list, connection.snapshot("none")).name == wanted
        assert code_of(connection.restore, "none", [b"state"]).name == wanted
        connection.close()
    stranger, runner = GrpcConnection(agent, 30), GrpcConnection(agent, 30, SECRET)
    assert code_of(stranger.step, pb.StepRequest()) is grpc.StatusCode.UNAUTHENTICATED
    assert runner.step(pb.StepRequest()) == pb.StepResponse()
    stranger.close()
    runner.close()
    with grpc.insecure_channel(agent) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
    assert health.status == health.SERVING


def test_requirements_come_from_the_folder_and_the_operators_index_whose_password_is_never_shown(
    folder, start, tmp_path
):
    class Index(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"robot:pass/word").decode():
                return super().do_GET()
            return self.send_error(401)

    build_wheel(tmp_path / "index" / "farther", "farther", "NAME = 'from the index'")
    build_wheel(folder / "wheels", "nearer", "from farther import NAME", requires=("farther", "numpy"))
    (folder / "parts" / "rule.py").write_text("from nearer import NAME\n")
    (folder / "pip.py").write_text("raise SystemExit('not the real pip')\n")
    (folder / "requirements.txt").write_bytes("nearer==1.0\r\n".encode("utf-16"))
    (tmp_path / "pip.conf").write_text("[global]\nno-index = true\n")
    handler = functools.partial(Index, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as index:
        threading.Thread(target=index.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://robot:pass%2Fword@127.0.0.1:{index.server_port}/"
        users = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_NO_DEPS": "1"}
        process = start("everlearn_sdk.loader", EVERLEARN_INDEX_URL=url, no_proxy="127.0.0.1", **users)
        loader.send(address_of(process), SECRET, "mine.py:Mine", [packed(folder)], 30)
        said = []
        assert describe(address_of(process, said)).version == "from the index data"
        index.shutdown()
    log = "".join(said)
    assert "Successfully installed farther-1.0 nearer-1.0" in log
    assert not any(word in log for word in ("robot", "pass%2Fword", "pass/word"))


def test_a_loader_that_fails_says_why_last_and_exits_with_2(folder, start):
    (folder / "requirements.txt").write_text("absent-package\n")
    lacking, small = start("everlearn_sdk.loader"), start("everlearn_sdk.loader", EVERLEARN_BUNDLE_MB="0.0001")
    loader.send(address_of(lacking), SECRET, "mine.py:Mine", [packed(folder)], 30)
    with pytest.raises(CallError, match=r"over the limit of 0\.0001 MB"):
        loader.send(address_of(small), SECRET, "mine.py:Mine", [packed(folder)], 30)
    for process, cause in [(lacking, "absent-package; it needs a wheel for Python 3."), (small, "over the limit")]:
        assert cause in process.stderr.read().splitlines()[-1]
        assert process.wait() == 2


@pytest.mark.parametrize(("answer", "status"), [(404, 2), (503, loader.INDEX_DOWN_STATUS)])
def test_an_index_that_is_down_is_told_from_one_that_lacks_the_package(folder, start, answer, status):
    class Index(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(answer)

    (folder / "requirements.txt").write_text("absent-package\n")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Index) as index:
        threading.Thread(target=index.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{index.server_port}/"
        process = start("everlearn_sdk.loader", EVERLEARN_INDEX_URL=url, no_proxy="127.0.0.1")
        loader.send(address_of(process), SECRET, "mine.py:Mine", [packed(folder)], 30)
        assert process.wait() == status
        index.shutdown()
