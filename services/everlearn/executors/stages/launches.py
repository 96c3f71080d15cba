"""The scheduler's care of one launch of a stage: its world Job, and the agent Jobs that the runner asks for."""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from everlearn.executors.processes import TAIL_CHARACTERS, redact
from everlearn.executors.stages.site import AgentJob, JobId, JobState, Site, SiteError, UnfitError, WorldJob
from everlearn.installation.config import Config
from everlearn.installation.programs import Program
from everlearn.runner.faults import TRIES
from everlearn.study.file import parse_study
from everlearn.study.model import AgentSpec
from everlearn_db import Store
from everlearn_db.evaluations import Evaluation, Stage
from everlearn_db.relay import AgentLink, Relay

_LOG_SECONDS = 3
_SHOWN_LINES = 8
_GONE = JobState("ended", "was deleted", "lost")


@dataclass(frozen=True, eq=False)
class Launch:
    evaluation: Evaluation
    stage: Stage
    name: str
    links: list[AgentLink]
    """The oldest first."""

    @property
    def spec(self) -> AgentSpec | None:
        return _agents(self.evaluation.source)[self.stage.agent] if self.stage.agent else None


class Launches:
    def __init__(self, store: Store, relay: Relay, config: Config, site: Site, note: Callable[[str], None]) -> None:
        self._stages, self._relay, self._config, self._site, self._note = store.evaluations, relay, config, site, note
        self._since: dict[JobId, tuple[str, float]] = {}
        """Each Job's phase, and when it was first seen in it."""
        self._read_at: dict[JobId, float] = {}
        self._secrets: dict[JobId, list[str]] = {}

    def tend(self, launch: Launch, jobs: Mapping[JobId, JobState]) -> None:
        stage, world = launch.stage, JobId(launch.name)
        links = launch.links or ([self._relay.claim(launch.name)] if stage.agent else [])
        agent = self._tend_agent(launch, links[-1], jobs) if links and not links[-1].released else None
        if world in jobs:
            state = self._with_patience(world, jobs[world], holds_room=bool(links))
        elif stage.status == "running":
            state = _GONE
        elif agent and agent.phase == "queued":
            state = agent
        else:
            secrets = launch.spec.secrets if launch.spec else ()
            state = self._start(WorldJob(world, launch.evaluation.team, launch.evaluation.id, stage.id, secrets))
        if state.ending:
            self._lose(launch, state, has_log=world in jobs)
            return
        waiting = next((each.detail for each in (state, agent) if each and each.phase == "queued"), None)
        if (waiting or stage.status == "queued") and (waiting or None) != stage.detail:
            self._stages.update(stage, detail=waiting or None)

    def forget_all_but(self, jobs: Collection[JobId]) -> None:
        for known in (self._since, self._read_at, self._secrets):
            for job in known.keys() - jobs:
                del known[job]

    def _tend_agent(self, launch: Launch, link: AgentLink, jobs: Mapping[JobId, JobState]) -> JobState:
        job, spec, news = JobId(link.launch, link.number), launch.spec, dict[str, Any]()
        assert spec is not None
        if link.ending:
            state = JobState("ended")
        elif link.created:
            state = self._with_patience(job, jobs.get(job, _GONE))
        else:
            evaluation, stage = launch.evaluation, launch.stage
            program = Program(**evaluation.agents[str(stage.agent)])
            state = self._start(AgentJob(job, evaluation.team, evaluation.id, stage.id, program, spec, link.secret))
        if not link.created:
            news["created"] = True
        if state.address and not link.address:
            news |= {"address": state.address, "loader": state.loader, "image_digest": state.image_digest}
        if state.ending:
            news |= {"ending": state.ending, "cause": state.detail}
        if link.asked > link.answered:
            news["answered"] = link.asked
        due = news or time.monotonic() - self._read_at.get(job, 0) > _LOG_SECONDS
        if due and job in jobs and not link.ending and state.phase in ("running", "ended"):
            news |= self._read_log(launch, link)
        if news:
            self._relay.update(link, **news)
        return state

    def _read_log(self, launch: Launch, link: AgentLink) -> dict[str, Any]:
        job = JobId(link.launch, link.number)
        self._read_at[job] = time.monotonic()
        try:
            text, mark = self._site.log(job, link.log_mark)
            text = redact(text, self._hidden(launch, job))
        except SiteError:  # a node that doesn't answer must not hold up the others
            return {}
        return {"log": text, "log_mark": mark, "tail": (link.tail + text)[-TAIL_CHARACTERS:]} if text else {}

    def _hidden(self, launch: Launch, job: JobId) -> list[str]:
        """Remembered, since the team may change a secret while the agent runs with the old one."""
        if job not in self._secrets:
            names = launch.spec.secrets if launch.spec else ()
            own = self._site.secrets.read(launch.evaluation.team) if names else {}
            self._secrets[job] = [own[name] for name in names if name in own]
        return self._secrets[job]

    def _start(self, job: WorldJob | AgentJob) -> JobState:
        try:
            self._site.start(job)
        except UnfitError as error:
            return JobState("ended", str(error), "absent")
        return JobState("queued")

    def _with_patience(self, job: JobId, state: JobState, holds_room: bool = False) -> JobState:
        """The state, or an end if the Job has been too long in it. A world `holds_room` through its agent."""
        if self._since.get(job, ("", 0))[0] != state.phase:
            self._since[job] = state.phase, time.monotonic()
        setting = "queue_seconds" if state.phase == "queued" and not holds_room else "start_seconds"
        limit = getattr(self._config, setting)
        if state.phase in ("queued", "starting") and time.monotonic() - self._since[job][1] > limit:
            return JobState("ended", f"did not start within {limit:g} s ({setting}): {state.detail}", "absent")
        return state

    def _lose(self, launch: Launch, state: JobState, has_log: bool) -> None:
        """The world's Job has ended. If its runner had ended the stage first, this changes nothing."""
        stage, job = launch.stage, JobId(launch.name)
        if (now := self._stages.stage(stage.id)) is None or now.launch != launch.name:
            return
        cause = f"the world's Job {state.detail}"
        if has_log and state.ending == "exited":
            with contextlib.suppress(SiteError):
                lines = redact(self._site.log(job, None)[0], self._hidden(launch, job)).splitlines()
                cause = "\n    ".join([cause, *lines[-_SHOWN_LINES:]])
        self._note(f"evaluation {stage.evaluation_id}, {stage.name}: {cause}")
        if state.ending == "absent":
            self._stages.end(stage, "failed", cause)
        else:
            self._stages.requeue(stage, cause, TRIES)


@lru_cache(maxsize=64)
def _agents(source: str) -> Mapping[str, AgentSpec]:
    return parse_study(source.encode(), Path("study.yaml")).study.agents
