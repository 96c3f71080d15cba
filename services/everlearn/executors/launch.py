"""Starts a study's agents on this machine, or connects to those that are running."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from everlearn.agents import BUILTINS
from everlearn.executors.agent import RunningAgent
from everlearn.executors.processes import Child, Output, describe_exit, steady_variables
from everlearn.runner.faults import FaultError, Kind
from everlearn.study.model import AgentSpec, Study
from everlearn.study.plan import AgentFacts
from everlearn.study.sources import files_digest
from everlearn.worlds.watchdog import LEAST_START_SECONDS
from everlearn_sdk import sources
from everlearn_sdk.connection import DirectConnection
from everlearn_sdk.host import Host, explain
from everlearn_sdk.server import ADDRESS_VARIABLE

_CONNECT_SECONDS = 3
_EXIT_SECONDS = 2


class LocalAgent(RunningAgent):
    def __init__(
        self, study: Study, name: str, folder: Path, gpus: Sequence[str] = (), in_process: bool = False
    ) -> None:
        secrets = [os.environ.get(variable, "") for variable in study.agents[name].secrets]
        self._output = Output(study.limits.log_kb * 1024, secrets)
        self._folder, self._gpus, self._in_process = folder, gpus, in_process
        self._child: Child | None = None
        super().__init__(study, name, self._output)

    def facts(self) -> AgentFacts:
        try:
            return self._facts_as_described(files_digest(self._folder, self._spec.sources))
        except ValueError as error:
            raise FaultError(Kind.PLATFORM, str(error)) from None

    def _open(self) -> None:
        if self._in_process and (target := _python_target(self._spec)):
            self._load(target)
        elif address := self._spec.address:
            self._connect(address, address, _CONNECT_SECONDS)
        else:
            patience = max(self._study.limits.call_seconds, LEAST_START_SECONDS)
            self._connect(self._start(), f"the address in {ADDRESS_VARIABLE}", patience)

    def _ending(self, expected: bool) -> FaultError | None:
        status = self._child.status(_EXIT_SECONDS if expected else 0) if self._child else None
        if status is None:
            return None
        return FaultError(Kind.KILLED if status < 0 else Kind.AGENT, f"the agent's process {describe_exit(status)}")

    def _load(self, target: str) -> None:
        try:
            self.connection = DirectConnection(Host(*sources.load(target)))
        except Exception as error:
            raise FaultError(Kind.AGENT, f"can't load {target}: {explain(error)[1]}") from None
        self._cleanup.callback(self.connection.close)
        self.description = self.connection.describe()

    def _start(self) -> str:
        child = self._child = Child()
        self._cleanup.callback(child.stop)
        target = _python_target(self._spec)
        # Not every language can listen on a socket in a folder.
        address = child.address("agent") if target else child.port()
        others = {secret for spec in self._study.agents.values() for secret in spec.secrets} - set(self._spec.secrets)
        others.add("EVERLEARN_STORE")  # it may hold a password
        variables = {k: v for k, v in os.environ.items() if k not in others}
        variables |= steady_variables(self._spec.resources.threads)
        variables |= {ADDRESS_VARIABLE: address, "CUDA_VISIBLE_DEVICES": ",".join(self._gpus)}
        # So that `python` in a command is the one that has the SDK, even if its environment was never activated.
        variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables.get("PATH", os.defpath)])
        command = [sys.executable, "-P", "-m", "everlearn_sdk", target] if target else list(self._spec.command or ())
        try:
            child.start(command, self._folder, variables, self._output)
        except (FileNotFoundError, PermissionError) as error:
            raise FaultError(Kind.AGENT, f"can't run {command[0]}: {error.strerror}") from None
        return address


def _python_target(spec: AgentSpec) -> str | None:
    return BUILTINS[spec.builtin] if spec.builtin else spec.class_
