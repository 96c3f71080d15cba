"""What the commands that call a shared installation share: the client, and following an evaluation."""

import contextlib
import math
import shlex
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from everlearn.cli.listing import plain
from everlearn.cli.terminal import BAD_INPUT, UNFINISHED, fail, print_json, printable, say

if TYPE_CHECKING:
    from everlearn_sdk import Client, Evaluation, Stage

ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="HOST:PORT",
        help="The service. The token is in EVERLEARN_TOKEN. [default: EVERLEARN_SERVER, or 127.0.0.1:7550]",
    ),
]

_CALLERS_FAULTS = ("INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED")
_PROGRESS_SECONDS = 5


@contextlib.contextmanager
def connected(server: str | None) -> Iterator["Client"]:
    from everlearn_sdk import Client, PlatformError

    try:
        with Client(server) as client:
            yield client
    except PlatformError as error:
        fail(str(error), BAD_INPUT if error.code.name in _CALLERS_FAULTS else UNFINISHED)
    except KeyboardInterrupt:
        fail("stopped", UNFINISHED)


def command(server: str | None, *words: object) -> str:
    """One to suggest."""
    return shlex.join(["everlearn", *map(str, words), *(["--server", server] if server else [])])


def print_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    if as_json:
        print_json({"format": 1} | plain(evaluation))
        return
    counts = ", ".join(f"{count} {status}" for status, count in evaluation.lifetimes.items())
    line = f'evaluation {evaluation.id} of "{evaluation.study}": {evaluation.status}'
    print(printable(line + (f"; lifetimes: {counts}" if counts else "")))


def follow(client: "Client", number: int, server: str | None, as_json: bool) -> NoReturn:
    """Say what happens until the evaluation ends, and exit with the status that a local run would."""
    news = _News()
    try:
        for evaluation in client.watch(number, on_wait=say):
            for line in news.of(evaluation):
                say(line)
    except KeyboardInterrupt:
        fail(f"evaluation {number} goes on; `{command(server, 'cancel', number)}` ends it", UNFINISHED)
    print_evaluation(evaluation, as_json)
    if evaluation.lifetimes.get("failed"):
        say("failed lifetimes stay failed until their code changes, or until a start with --retry-failed")
    if evaluation.revision and evaluation.status != "refused" and not as_json:
        say("for the scorecard: " + command(server, "fetch", evaluation.study, "scorecard.txt"))
    raise typer.Exit(0 if evaluation.succeeded else BAD_INPUT if evaluation.status == "refused" else UNFINISHED)


class _News:
    """Lines for what has changed, which read the same on a terminal and in a log."""

    def __init__(self) -> None:
        self._said: dict[str | None, str] = {}
        self._steps, self._counted_at = 0, -math.inf

    def of(self, evaluation: "Evaluation") -> Iterator[str]:
        lines: dict[str | None, str] = {stage.name: _about(stage, evaluation) for stage in evaluation.stages}
        if evaluation.ended or evaluation.detail not in (stage.detail for stage in evaluation.stages):
            lines[None] = evaluation.detail
        yield from (line for name, line in lines.items() if line and line != self._said.get(name))
        self._said = lines
        batches = [stage for stage in evaluation.stages if stage.kind == "batch"]
        steps, now = sum(stage.steps_done for stage in batches), time.monotonic()
        if not evaluation.ended and steps != self._steps and now - self._counted_at >= _PROGRESS_SECONDS:
            self._steps, self._counted_at = steps, now
            ended = sum(stage.ended for stage in batches)
            yield f"{steps:,} steps played; {ended} of {len(batches)} batches have ended"


def _about(stage: "Stage", evaluation: "Evaluation") -> str:
    """Nothing for a stage that only waits its turn, or that only shares the fate of its evaluation."""
    shares_fate = evaluation.ended and evaluation.detail and stage.detail == evaluation.detail
    if shares_fate or (stage.status in ("held", "queued") and not stage.detail):
        return ""
    return f"{stage.name}: {stage.status}" + (f": {stage.detail}" if stage.detail else "")
