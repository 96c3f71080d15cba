"""The commands that start from a study file or a suite."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from everlearn.cli import reading
from everlearn.cli.terminal import (
    DEFAULT_STORE,
    DEFAULT_TEAM,
    UNFINISHED,
    JsonOption,
    Site,
    StoreOption,
    TeamOption,
    WorkersOption,
    fail,
    print_json,
    say,
    stoppable,
)

if TYPE_CHECKING:
    from everlearn.executors.run import Options
    from everlearn.report.results import Results
    from everlearn.study.file import StudyFile

_STAND_IN, _SEARCH = "stand_in.py", "search.yaml"

StudyArgument = Annotated[
    str,
    typer.Argument(
        metavar="STUDY.yaml|SUITE", help="A study file, or one of `everlearn suites`, as `ops`.", show_default=False
    ),
]
AgentsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="[NAME=]AGENT",
        help="In place of the study's agents: my_agent.py:MyAgent, a builtin, or one of its own. Repeat it.",
    ),
]
ParamsOption = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="[AGENT.]KEY=VALUE", help="A parameter of an agent. Repeat it."),
]
RepeatsOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="In place of the study's.")]
SeedOption = Annotated[int | None, typer.Option(min=0, metavar="N", help="In place of the study's.")]
NameOption = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="In place of the study's. Results are kept under it.")
]
LanesOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="The most environments that share one agent's process. [default: 64]"),
]


@stoppable()
def demo(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write the report.")] = Path(
        "demo-report.html"
    ),
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Another master seed.")] = None,
    workers: WorkersOption = None,
    store: StoreOption = DEFAULT_STORE,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Run a bundled study, show its scorecard and write its report."""
    from everlearn.executors.run import Options
    from everlearn.installation.bundled import bundled_path
    from everlearn.study.file import load_study

    file = _warned(load_study(bundled_path("demo")))
    if seed is not None:
        file = file.with_seed(seed)
    _play(file, store, Options(workers, team=team))
    results = _published(store, file.study.name, team)
    reading.print_results(results, as_json)
    reading.write_report(results, out)
    reading.exit_unless_finished(results)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
    example: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="starter, search, analysis, javascript, or own-tasks for a language model with memory."
        ),
    ] = "starter",
) -> None:
    """Write a working agent and study to edit."""
    from everlearn.installation.bundled import examples_folder
    from everlearn_sdk.wording import unknown

    examples = {study.parent.name: study.parent for study in sorted(examples_folder().glob("*/study.yaml"))}
    if example not in examples:
        fail(unknown("example", example, examples, list_all=True))
    source = examples[example]
    # Of its folders only proto/ is copied, since running an example in place leaves others there.
    files = sorted(
        path.relative_to(source) for path in (*source.iterdir(), *source.glob("proto/**/*")) if path.is_file()
    )
    if taken := [str(folder / file) for file in files if (folder / file).exists()]:
        fail(f"{' and '.join(taken)} would be overwritten; choose another folder")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file).open("xb") as copy:
            copy.write((source / file).read_bytes())
        print(f"wrote {folder / file}")
    study = shlex.quote(str(folder / "study.yaml"))
    first = ""
    if (examples[example] / _STAND_IN).exists():
        first = f"  python {shlex.quote(str(folder / _STAND_IN))} &    # or name a real model in the study\n"
    if (source / "package.json").exists():
        first = f"  (cd {shlex.quote(str(folder))} && npm ci)\n"
    last = f"search {shlex.quote(str(folder / _SEARCH))}" if (examples[example] / _SEARCH).exists() else f"run {study}"
    print(f"\nNext:\n{first}  everlearn check {study}\n  everlearn {last}")


@stoppable()
def check(
    study: StudyArgument,
    agents: AgentsOption = None,
    params: ParamsOption = None,
    repeats: RepeatsOption = None,
    seed: SeedOption = None,
    name: NameOption = None,
    workers: WorkersOption = None,
    store: StoreOption = DEFAULT_STORE,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Validate a study, test its agents and worlds, and estimate its cost."""
    from everlearn.cli.choosing import choose_study

    file = _warned(choose_study(study, agents or (), params or (), name=name, seed=seed, repeats=repeats))

    from everlearn.checks.study import check_study
    from everlearn.cli.findings import findings_as_json, print_findings

    say("testing worlds and agents…")
    checked = check_study(file, workers, store, team)
    if as_json:
        print_json(findings_as_json(checked))
    else:
        print_findings(checked)
    raise typer.Exit(0 if checked.passed else UNFINISHED)


@stoppable()
def run(
    study: StudyArgument,
    agents: AgentsOption = None,
    params: ParamsOption = None,
    repeats: RepeatsOption = None,
    seed: SeedOption = None,
    name: NameOption = None,
    workers: WorkersOption = None,
    lanes: LanesOption = None,
    on: Annotated[Site, typer.Option(help="Where segments run.")] = Site.local,
    config: Annotated[
        Path | None,
        typer.Option(
            envvar="EVERLEARN_CONFIG",
            metavar="FILE",
            help="The operator's settings, for Kubernetes. [default: the chart's]",
        ),
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Run Python agents in this process, for a debugger.")
    ] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Play failed lifetimes again.")] = False,
    store: StoreOption = DEFAULT_STORE,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Run a study or a suite, or what is left of it, and show its scorecard."""
    from everlearn.executors.processes import end_fork_servers, workers_server

    if on is Site.local and not in_process:
        workers_server()

    from everlearn.cli.choosing import choose_study

    file = _warned(choose_study(study, agents or (), params or (), name=name, seed=seed, repeats=repeats))

    from everlearn.executors.run import Options
    from everlearn_db.backend import is_shared

    options = Options(workers, lanes, in_process, retry_failed, team)
    if on is Site.local:
        _play(file, store, options)
    else:
        _play_on_kubernetes(file, store, config, options)
    end_fork_servers()
    results = _published(store, file.study.name, team)
    reading.print_results(results, as_json)
    statuses = {lifetime.status for lifetime in results.record.lifetimes}
    if "failed" in statuses:
        say("failed lifetimes stay failed until their code changes, or until a run with --retry-failed")
    if (spending := results.record.spending) and spending.is_paused:
        say(f"paused, with {spending.headline}")
        say(f"{spending.advice}; the same command then resumes")
    elif "interrupted" in statuses:
        say("the same command resumes the interrupted lifetimes")
    if "finished" in statuses and not as_json:
        # A URL may hold a password.
        where = [] if store == DEFAULT_STORE else ["--store", "URL" if is_shared(store) else store]
        where += [] if team == DEFAULT_TEAM else ["--team", team]
        say("for the curves: " + shlex.join(["everlearn", "report", file.study.name, "--out", "report.html", *where]))
    reading.exit_unless_finished(results)


def _warned(file: "StudyFile") -> "StudyFile":
    for warning in file.warnings():
        say(warning)
    return file


def _play(file: "StudyFile", store: str, options: "Options") -> None:
    from everlearn.cli.bars import Bars
    from everlearn.executors.run import run_study

    with Bars(file.study.repeats, live=not options.in_process) as bars:
        run_study(file, store, options, bars)


def _play_on_kubernetes(file: "StudyFile", store: str, config: Path | None, options: "Options") -> None:
    if options.workers or options.in_process:
        fail("--workers and --in-process are for --on local; on Kubernetes the operator's `parallelism` decides")

    from everlearn.executors.stages.sites import check_shared

    check_shared(store)

    from everlearn.cli.bars import Bars
    from everlearn.executors.kubernetes.api import installed_config
    from everlearn.executors.kubernetes.run import run_on_kubernetes
    from everlearn.installation.config import load_config

    settings = load_config(config) if config else installed_config()
    with Bars(file.study.repeats) as bars:
        run_on_kubernetes(file, store, settings, options, bars)


def _published(store: str, name: str, team: str) -> "Results":
    """The study's results. Its metrics are also left in the store, for dashboards."""
    from everlearn.report.load import find_revision, load_record
    from everlearn.report.publish import store_metrics
    from everlearn.report.results import analyse
    from everlearn_db import Store, StoreUnavailableError

    with closing(Store(store, create=False, team=team)) as opened:
        revision = find_revision(opened, name)
        results = analyse(load_record(opened, revision))
        try:
            store_metrics(opened, revision, results)
        except StoreUnavailableError as error:
            say(f"the metrics were not stored: {error}")
    return results
