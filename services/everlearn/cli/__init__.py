"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import gc
from typing import Annotated

import typer

from everlearn import __version__
from everlearn.cli import (
    audit,
    database,
    forking,
    island,
    l2,
    leaderboard,
    reading,
    remote,
    running,
    searching,
    serving,
    snapshot,
    stage,
    suites,
    world_server,
    worlds,
    zendo,
)
from everlearn.cli.terminal import exit_statuses

app = typer.Typer(
    help="Measure how an agent adapts, what it forgets and what it carries to new tasks.\n\n"
    "To begin, try `everlearn demo`, or `everlearn init first` for an agent of your own.",
    epilog="Exit status: 0 done, 1 a lifetime or a check failed or is unfinished, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (running.demo, running.init, running.check, running.run):
    app.command()(command)
app.command("list")(reading.list_studies)
for reader in (reading.results, reading.report, reading.export):
    app.command()(reader)
forking.register(app)
app.command()(audit.audit)
app.command()(leaderboard.leaderboard)
app.command()(searching.search)
app.command()(searching.searches)
app.command()(l2.l2)
app.command()(suites.suites)
app.command()(worlds.worlds)
app.command(hidden=True)(stage.stage)
for group in (snapshot, world_server, zendo, island, remote, serving, database):
    group.register(app)


def _summarise_in_full(group: typer.Typer) -> None:
    """By default, a list of commands cuts each one's summary off at the end of its line."""
    for each in group.registered_commands:
        each.short_help = (each.callback.__doc__ or "").partition("\n")[0]
    for inner in group.registered_groups:
        if inner.typer_instance:
            inner.short_help = inner.typer_instance.info.help
            _summarise_in_full(inner.typer_instance)


_summarise_in_full(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"everlearn {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(20_000)  # by default, a sixth of a start goes to looking for garbage among new modules
    with exit_statuses():
        app(prog_name="everlearn")
