"""The scheduler's care of one launch of a stage: its world Job, and the agent Jobs that the runner asks for."""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from everlearn.executors.processes import TAIL_CHARACTERS, redact
from everlearn.executors.stages.room import NO_ROOM, Standing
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
    begun: bool = False
    """Whether its runner was at work before the Jobs were listed."""

    @property
    def spec(self) -> AgentSpec | None:
        return _agents(self.evaluation.source)[self.stage.agent] if self.stage.agent else None


class Launches:
    def __init__(self, store: Store, relay: Relay, config: Config, site: Site, note: Callable[[str], None]) -> None:
        self._stages, self._relay, self._config, self._site, self._note = store.evaluations, relay, config, site, note
        self._placed_at: dict[JobId, float] = {}
        self._read_at: dict[JobId, float] = {}
        self._secrets: dict[JobId, list[str]] = {}

    def tend(self, launch: Launch, jobs: Mapping[JobId, JobState]) -> Standing:
        stage, job = launch.stage, JobId(launch.name)
        links = launch.links or ([self._relay.claim(launch.name)] if stage.agent else [])
        agent = self._tend_agent(launch, links[-1], jobs) if links and not links[-1].released else None
        if job in jobs:
            world = self._with_patience(job, jobs[job])
        elif launch.begun:
            world = _GONE
        elif agent and agent.phase == "queued":
            self._note_wait(stage, agent)
            return Standing.AGENT_STUCK if agent.stuck else Standing.STARTING
        else:
            secrets = launch.spec.secrets if launch.spec else ()
            world = self._start(WorldJob(job, launch.evaluation.team, launch.evaluation.id, stage.id, secrets))
        if world.ending:
            self._lose(launch, world, has_log=job in jobs)
        else:
            self._note_wait(stage, agent if agent and agent.phase == "queued" and not world.stuck else world)
        if world.stuck:
            return Standing.WORLD_STUCK
        return Standing.STARTING if world.phase == "queued" else Standing.PLACED

    def forget_all_but(self, jobs: Collection[JobId]) -> None:
        for known in (self._placed_at, self._read_at, self._secrets):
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
        if not link.created and not state.stuck:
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
        except SiteError as error:  # as when a quota of Jobs is used up
            return JobState("queued", f"{NO_ROOM}: {error}", stuck=True)
        return JobState("queued")

    def _with_patience(self, job: JobId, state: JobState) -> JobState:
        """The state, or an end if the Job has been placed for too long without starting."""
        limit = self._config.start_seconds
        if state.phase == "starting" and time.monotonic() - self._placed_at.setdefault(job, time.monotonic()) > limit:
            return JobState("ended", f"did not start within {limit:g} s (start_seconds): {state.detail}", "absent")
        return state

    def _note_wait(self, stage: Stage, state: JobState) -> None:
        """The time without room is kept with the stage, since it goes on over launches and schedulers."""
        now, limit = datetime.now(UTC), self._config.queue_seconds
        since: datetime | None
        detail: str | None
        if state.stuck:
            since, detail = stage.stuck_since or now, state.detail
            if (now - since).total_seconds() > limit:
                self._stages.end(stage, "failed", f"gave up after {limit:g} s (queue_seconds) of {detail}")
                return
        else:
            since = stage.stuck_since if state.phase == "queued" else None
            detail = stage.detail if stage.status == "running" else None  # a runner at work speaks for itself
        if (detail, since) != (stage.detail, stage.stuck_since):
            self._stages.update(stage, detail=detail, stuck_since=since)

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


def restart_users_of(store: Store, team: str, secret: str) -> None:
    """Give new Jobs to the stages whose agents have a secret that has changed. Its old value is no longer masked."""
    queue = store.evaluations
    own = {evaluation.id: evaluation for evaluation in queue.running() if evaluation.team == team}
    for stage in (stage for stage in queue.active_stages() if stage.launch and stage.evaluation_id in own):
        if stage.agent and secret in _agents(own[stage.evaluation_id].source)[stage.agent].secrets:
            queue.requeue(stage, f"the secret {secret} has changed")


@lru_cache(maxsize=64)
def _agents(source: str) -> Mapping[str, AgentSpec]:
    return parse_study(source.encode(), Path("study.yaml")).study.agents
