"""Starts a study's agents on this machine, or connects to those that are running."""

import contextlib
import os
import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import grpc

from everlearn.agents import BUILTINS
from everlearn.executors.processes import Child, Output, describe_exit
from everlearn.runner.faults import FaultError, Kind, ends_connection, fault_of
from everlearn.study.model import AgentSpec, Study
from everlearn.study.plan import AgentFacts
from everlearn.study.seeds import key_of
from everlearn.study.sources import files_digest
from everlearn.worlds.watchdog import LEAST_START_SECONDS
from everlearn_sdk import sources
from everlearn_sdk.connection import CallError, Connection, DirectConnection, GrpcConnection
from everlearn_sdk.host import Host, explain
from everlearn_sdk.plain_calls import PlainConnection
from everlearn_sdk.server import ADDRESS_VARIABLE
from everlearn_sdk.v1 import agent_pb2 as pb

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_CONNECT_SECONDS = 3
_EXIT_SECONDS = 2
_SOCKET_PATH_BYTES = 100


def steady_variables(threads: int = 1) -> dict[str, str]:
    """This process's environment, with what would make results vary from run to run fixed."""
    fixed = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return {"GRPC_VERBOSITY": "ERROR", **os.environ, **fixed, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}


class RunningAgent:
    """One process of an agent, and the connection to it. Making it raises `FaultError` if the agent doesn't answer."""

    def __init__(
        self, study: Study, name: str, folder: Path, gpus: Sequence[str] = (), in_process: bool = False
    ) -> None:
        self.name, self._spec, self._study, self._folder = name, study.agents[name], study, folder
        secrets = [os.environ.get(variable, "") for variable in self._spec.secrets]
        self.output = Output(study.limits.log_kb * 1024, secrets)
        self._child: Child | None = None
        self._cleanup = contextlib.ExitStack()
        self.connection: Connection
        try:
            if in_process and (target := _python_target(self._spec)):
                self._load(target)
            else:
                self._connect(self._spec.address or self._start(gpus))
        except BaseException:
            self.stop()
            raise

    def facts(self) -> AgentFacts:
        spec, said = self._spec, self.description
        try:
            files = files_digest(self._folder, spec.sources)
        except ValueError as error:
            raise FaultError(Kind.PLATFORM, str(error)) from None
        # A builtin's source changes with every comment in a release, and an address with every restart.
        source = "" if spec.builtin else said.source_digest
        version = " ".join(filter(None, [said.version, source and f"source {source[:12]}"]))
        return AgentFacts(
            version=version,
            code=key_of(spec.kind, None if spec.address else spec.target, said.name, said.version, source, files),
            shares_process=said.shares_process,
            learns_in_act=said.learns_in_act,
            deterministic=not said.nondeterministic,
        )

    def blame(self, error: CallError) -> FaultError:
        """What a failed call means, in the light of what became of the process."""
        late = error.code is grpc.StatusCode.DEADLINE_EXCEEDED
        status = (
            self._child.status(_EXIT_SECONDS if ends_connection(error) and not late else 0) if self._child else None
        )
        if status is not None:
            fault = FaultError(
                Kind.KILLED if status < 0 else Kind.AGENT, f"the agent's process {describe_exit(status)}"
            )
        elif late:
            seconds = self._study.limits.call_seconds
            fault = FaultError(Kind.AGENT, f"the agent timed out: no answer within {seconds:g} s (limits.call_seconds)")
        else:
            fault = fault_of(error)
        return self.with_log(fault)

    def with_log(self, fault: FaultError) -> FaultError:
        return FaultError(fault.kind, self.output.redact(fault.cause), self.output.tail() or None)

    def stop(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()

    def _load(self, target: str) -> None:
        try:
            self.connection = DirectConnection(Host(*sources.load(target)))
        except Exception as error:
            raise FaultError(Kind.AGENT, f"can't load {target}: {explain(error)[1]}") from None
        self._cleanup.callback(self.connection.close)
        self.description = self.connection.describe()

    def _start(self, gpus: Sequence[str]) -> str:
        child = self._child = Child()
        self._cleanup.callback(child.stop)
        target, path = _python_target(self._spec), child.folder / "socket"
        # Other users of the machine can't reach a socket in a private folder, but not every language can listen on one.
        address = f"unix:{path}" if target and len(bytes(path)) < _SOCKET_PATH_BYTES else self._reserve_port()
        others = {secret for spec in self._study.agents.values() for secret in spec.secrets} - set(self._spec.secrets)
        variables = {k: v for k, v in steady_variables(self._spec.resources.threads).items() if k not in others}
        variables |= {ADDRESS_VARIABLE: address, "CUDA_VISIBLE_DEVICES": ",".join(gpus)}
        # So that `python` in a command is the one that has the SDK, even if its environment was never activated.
        variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables.get("PATH", os.defpath)])
        command = [sys.executable, "-P", "-m", "everlearn_sdk", target] if target else list(self._spec.command or ())
        try:
            child.start(command, self._folder, variables, self.output)
        except (FileNotFoundError, PermissionError) as error:
            raise FaultError(Kind.AGENT, f"can't run {command[0]}: {error.strerror}") from None
        return address

    def _reserve_port(self) -> str:
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        # Linux lets the agent listen on a port that is held like this, and meanwhile gives it to nobody else.
        if sys.platform != "linux":
            holder.close()
        return f"127.0.0.1:{port}"

    def _connect(self, address: str) -> None:
        call_seconds = self._study.limits.call_seconds
        patience = max(call_seconds, LEAST_START_SECONDS) if self._child else _CONNECT_SECONDS
        deadline = time.monotonic() + patience
        self.connection = first = GrpcConnection(address, call_seconds)
        self._cleanup.callback(first.close)
        while True:
            try:
                self.description = first.call("Describe", pb.DescribeRequest(), max(patience, call_seconds))
                break
            except CallError as error:
                exited = self._child is not None and self._child.status() is not None
                if exited or not ends_connection(error):
                    raise self.blame(error) from None
                if time.monotonic() > deadline:
                    where = f"the address in {ADDRESS_VARIABLE}" if self._child else address
                    raise self.with_log(
                        FaultError(Kind.LOST, f"nothing answered at {where} within {patience:g} s")
                    ) from None
            time.sleep(0.02)
        if not self.description.offers_step:
            first.close()
            self.connection = PlainConnection(address, call_seconds)
            self._cleanup.callback(self.connection.close)


def _python_target(spec: AgentSpec) -> str | None:
    return BUILTINS[spec.builtin] if spec.builtin else spec.class_
