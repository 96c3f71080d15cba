"""An agent in a Job of its own, which its runner knows of only through the relay and the agent's own port."""

import contextlib
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from everlearn.executors.agent import RunningAgent
from everlearn.executors.processes import describe_exit, last_lines, redact
from everlearn.executors.stages.environment import HIDDEN_PREFIX
from everlearn.installation.programs import Program
from everlearn.runner.faults import FaultError, Kind
from everlearn.study.model import Study
from everlearn.study.plan import AgentFacts
from everlearn.study.sources import files_digest
from everlearn_db import Store, StoreError, StoreUnavailableError
from everlearn_db.relay import AgentLink, Relay
from everlearn_sdk import loader

_POLL_SECONDS = 0.1
_NEWS_SECONDS = 5
_VERDICT_SECONDS = 15
_KINDS = {"exited": Kind.AGENT, "killed": Kind.KILLED, "lost": Kind.VANISHED, "absent": Kind.ABSENT}


class _RelayedLog:
    def __init__(self, relay: Relay, link: AgentLink) -> None:
        self._relay, self._link = relay, link
        self._secrets = [value for name, value in os.environ.items() if name.startswith(HIDDEN_PREFIX)]

    def take(self, whole: bool) -> str:
        return self._relay.take_log(self._link)

    def tail(self) -> str:
        return last_lines(self.catch_up().tail)

    def redact(self, text: str) -> str:
        return redact(text, self._secrets)

    def catch_up(self) -> AgentLink:
        """Have the scheduler look at the Job now, unless it is away."""
        asked = self.now().asked + 1
        self._relay.update(self._link, asked=asked)
        return self.wait_for(lambda link: link.answered >= asked, _NEWS_SECONDS)

    def wait_for(self, wanted: Callable[[AgentLink], object], seconds: float) -> AgentLink:
        """The link once it is as `wanted`, or as it is after `seconds`."""
        started = time.monotonic()
        while not wanted(link := self.now()) and (waited := time.monotonic() - started) < seconds:
            time.sleep(min(_POLL_SECONDS + waited / 50, 2))
        return link

    def now(self) -> AgentLink:
        link = self._relay.refresh(self._link)
        if link is None:
            raise StoreUnavailableError("the stage has been given up, or handed to another runner")
        return link


class JobAgent(RunningAgent):
    def __init__(self, study: Study, name: str, program: Program, store: Store, launch: str, patience: float) -> None:
        """`patience` is for the agent to listen once its Job runs. How long that may take is up to the scheduler."""
        self._program, self._store, self._patience = program, store, patience
        self._relay, self._has_listened = Relay(store.database), False
        self._link = self._relay.claim(launch)
        self._log = _RelayedLog(self._relay, self._link)
        super().__init__(study, name, self._log)

    def facts(self) -> AgentFacts:
        program, said = self._program, self.description
        if program.builtin or program.sources is not None:
            return self._facts_as_described(program.sources or files_digest(Path(), ()))
        which = "{}@{}, ".format(*program.submission) if program.submission else ""
        if program.bundle:
            return self._facts(
                f"{which}bundle {program.bundle[:12]}", "bundle", program.bundle, program.entry, program.base
            )
        digest = str(self._link.image_digest)
        return self._facts(f"{which}image {digest[:19]}", "image", digest, said.name, said.version)

    def last_words(self) -> str:
        self._log.catch_up()
        return self._log.take(whole=True)

    def _open(self) -> None:
        self._cleanup.callback(self._release)
        link = self._link = self._log.wait_for(lambda link: link.address or link.ending, math.inf)
        if fault := self._ending(expected=False):
            raise self.with_log(fault)
        self._check_image()
        if bundle := self._program.bundle:

            def send() -> None:
                chunks = self._store.teams.read_bundle(self._store.team, bundle)
                loader.send(str(link.loader), link.secret, str(self._program.entry), chunks, self._patience)

            self._when_listening(send, "the loader's port", self._patience)
        self._connect(str(link.address), "the address in EVERLEARN_AGENT_ADDRESS", self._patience, link.secret)
        self._has_listened = True

    def _check_image(self) -> None:
        image, digest = self._program.image, str(self._link.image_digest)
        if image and self._program.submission:
            name, version = self._program.submission
            if (first := self._store.teams.settle_image(self._store.team, name, version, digest)) != digest:
                cause = f"{image} is now {digest[:19]}, but it was {first[:19]} when {name}@{version} first ran"
                raise FaultError(Kind.ABSENT, f"{cause}; submit it again")

    def _ending(self, expected: bool) -> FaultError | None:
        link = self._log.wait_for(lambda link: link.ending, _VERDICT_SECONDS if expected else 0)
        if self._program.bundle and link.cause == describe_exit(loader.INDEX_DOWN_STATUS) and not self._has_listened:
            return FaultError(Kind.ABSENT, "the operator's package index doesn't answer")
        return FaultError(_KINDS[link.ending], f"the agent's Job {link.cause}") if link.ending else None

    def _release(self) -> None:
        with contextlib.suppress(StoreError):  # it goes with the launch in any case
            self._relay.update(self._link, released=True)
