"""What the runner of a stage knows: the stage, its evaluation and its study."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from everlearn.executors.stages.job_agent import JobAgent
from everlearn.installation.allow import check_allowed, check_image
from everlearn.installation.config import Config
from everlearn.installation.programs import Program
from everlearn.study.errors import Problem
from everlearn.study.file import StudyFile, parse_study
from everlearn_db import Store
from everlearn_db.evaluations import Evaluation, Stage


@dataclass(frozen=True)
class Context:
    store: Store
    """As the evaluation's team sees it."""
    config: Config
    evaluation: Evaluation
    stage: Stage
    file: StudyFile
    note: Callable[[str], None]

    def start_agent(self) -> JobAgent:
        name = str(self.stage.agent)
        program = Program(**self.evaluation.agents[name])
        return JobAgent(self.file.study, name, program, self.store, str(self.stage.launch), self.config.start_seconds)


def open_context(store: Store, config: Config, stage: Stage, note: Callable[[str], None]) -> Context:
    """Raises `StudyError` if the study doesn't pass the allow-list as it is now."""
    evaluation = store.evaluations.get(stage.evaluation_id)
    assert evaluation is not None
    file = parse_study(evaluation.source.encode(), Path("study.yaml"))
    file = replace(file, study=file.study.model_copy(update={"name": evaluation.name}))
    if not evaluation.trusted and stage.kind in ("describe", "plan", "batch"):
        file.refuse([*check_allowed(file.study, config, evaluation.team), *_check_images(evaluation, config)])
    store.wait_up_to(file.study.limits.wait_seconds, note)
    return Context(store.of_team(evaluation.team), config, evaluation, stage, file, note)


def _check_images(evaluation: Evaluation, config: Config) -> Iterator[Problem]:
    for name, program in evaluation.agents.items():
        try:
            if image := Program(**program).image:
                check_image(image, config, evaluation.team)
        except ValueError as error:
            yield Problem(("agents", name), str(error))
