"""What a Job is told, at any site."""

from everlearn.agents import BUILTINS
from everlearn.executors.processes import steady_variables
from everlearn.executors.stages.site import AgentJob, UnfitError, WorldJob
from everlearn.installation.config import Config
from everlearn.study.errors import quote
from everlearn_sdk import loader, runner_secret, server

SETTINGS_VARIABLE = "EVERLEARN_SETTINGS"
STORE_VARIABLE = "EVERLEARN_STORE"
METRICS_VARIABLE = "EVERLEARN_METRICS_ADDRESS"
HIDDEN_PREFIX = "EVERLEARN_HIDDEN_"
"""Before the name of each of the agent's secrets, in its runner's environment."""


def world_arguments(job: WorldJob) -> list[str]:
    """Of Python."""
    return ["-P", "-m", "everlearn", "stage", str(job.stage), job.id.launch]


def world_variables(config: Config) -> dict[str, str]:
    return steady_variables() | {
        SETTINGS_VARIABLE: config.model_dump_json(exclude={"airflow": True, "allow": {"index_url"}})
    }


def agent_arguments(job: AgentJob) -> list[str] | None:
    """Of Python, or None for an image, which has an entry point of its own."""
    if job.program.builtin:
        return ["-P", "-m", "everlearn_sdk", BUILTINS[job.program.builtin]]
    return ["-P", "-m", "everlearn_sdk.loader"] if job.program.bundle else None


def agent_variables(job: AgentJob, config: Config, address: str, loader_address: str) -> dict[str, str]:
    """All but its secrets, and the runner's."""
    variables = config.profile(job.spec.profile).env | steady_variables(job.spec.resources.threads)
    variables[server.ADDRESS_VARIABLE] = address
    if not job.spec.resources.gpu:
        variables["CUDA_VISIBLE_DEVICES"] = ""
    if job.program.bundle:
        variables |= {loader.ADDRESS_VARIABLE: loader_address, loader.LIMIT_VARIABLE: str(config.allow.bundle_mb)}
    return variables


def agent_secrets(job: AgentJob, config: Config, of_team: dict[str, str]) -> dict[str, str]:
    """The variables that must not stand in a Job's own description."""
    if missing := [name for name in job.spec.secrets if name not in of_team]:
        raise UnfitError(f"can't start: the team has no secret {quote(missing[0])}")
    hidden = {name: of_team[name] for name in job.spec.secrets} | {runner_secret.VARIABLE: job.runner_secret}
    if job.program.bundle and config.allow.index_url:
        hidden[loader.INDEX_VARIABLE] = config.allow.index_url
    return hidden
