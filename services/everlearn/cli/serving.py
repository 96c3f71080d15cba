"""The operator's commands: running the service, and giving teams their tokens."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from everlearn.cli.listing import plain, print_table, when
from everlearn.cli.terminal import DEFAULT_STORE, UNFINISHED, JsonOption, Site, StoreOption, fail, print_json, say

if TYPE_CHECKING:
    from everlearn.installation.config import Config

_TOKEN_VARIABLE = "EVERLEARN_AIRFLOW_TOKEN"
_LABEL_CHARACTERS = 200


def register(app: typer.Typer) -> None:
    app.command()(serve)
    team = typer.Typer(help="Manage the tokens with which teams call the service.", no_args_is_help=True)
    team.command("token")(add_token)
    team.command("list")(list_tokens)
    team.command()(revoke)
    app.add_typer(team, name="team")


def serve(
    on: Annotated[Site, typer.Option(help="Where agents and worlds run.")] = Site.local,
    config: Annotated[
        Path | None,
        typer.Option(envvar="EVERLEARN_CONFIG", metavar="FILE", help="The allow-list and the other settings."),
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Beyond loopback it needs TLS.")] = "127.0.0.1:7550",
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, in PEM.")] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Listen beyond loopback without TLS.")] = False,
    metrics: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where Prometheus can scrape it.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Run the service that teams submit agents and studies to."""
    from everlearn.api.server import SetupError, listener
    from everlearn.api.service import Options
    from everlearn.api.service import serve as run
    from everlearn.installation.bundled import default_config
    from everlearn.installation.config import load_config

    if config is None and on is Site.kubernetes:
        fail("--on kubernetes needs the operator's settings; name their file with --config")
    settings = load_config(config) if config else default_config()
    airflow_token = os.environ.pop(_TOKEN_VARIABLE, "").strip() or None  # or local Jobs would inherit it
    if settings.airflow and not airflow_token:
        fail(f"the settings name an Airflow, so {_TOKEN_VARIABLE} must hold the token that its tasks call with")
    logging.basicConfig(format="%(message)s")
    try:
        options = Options(store, on.value, listener(listen, tls_cert, tls_key, insecure), metrics, airflow_token)
        for line in _terms(settings, on):
            say(line)
        run(settings, options, say)
    except SetupError as error:
        fail(str(error))
    except KeyboardInterrupt:
        say("stopped; evaluations that were running go on when the service is started again")
    else:
        raise typer.Exit(UNFINISHED)


def _terms(config: "Config", on: Site) -> Iterator[str]:
    allow, kept = config.allow, config.retention
    yield f"worlds allowed: {', '.join(allow.worlds) or 'none'}"
    yield f"wrappers allowed: {', '.join(allow.wrappers) or 'none'}"
    if on is Site.kubernetes:
        yield f"images allowed: {', '.join(allow.images) or 'none'}"
    index = "their own wheels and the operator's index" if allow.index_url else "their own wheels"
    yield f"folders allowed: up to {allow.bundle_mb:g} MB, with requirements from {index}"
    days = f"transitions expire after {kept.transition_days:g} days and unneeded snapshots after {kept.snapshot_days:g}"
    yield f"{days}, in every study of the store that is not pinned"
    if on is Site.local:
        yield "agents are not sandboxed here: whoever has a token can run any code on this machine as you"


def add_token(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The team, which this makes if it is new.")],
    label: Annotated[str, typer.Option(metavar="TEXT", help="Who or what the token is for.")] = "",
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Print a new token for a team. Only its hash is kept, so it can't be shown again."""
    from everlearn.installation.config import check_team
    from everlearn_db import Store

    try:
        check_team(name)
    except ValueError as error:
        fail(str(error))
    if len(label) > _LABEL_CHARACTERS or not label.isprintable():
        fail(f"--label takes one line of up to {_LABEL_CHARACTERS} characters")
    with closing(Store(store)) as opened:
        print(opened.teams.add_token(name, label))


def list_tokens(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the teams' tokens."""
    from everlearn_db import Store

    with closing(Store(store, create=False)) as opened:
        tokens = opened.teams.tokens()
    if as_json:
        print_json({"format": 1, "tokens": [plain(token) for token in tokens]})
        return
    rows = [(each.id, each.team, each.label, when(each.created_at), when(each.revoked_at)) for each in tokens]
    print_table(("id", "team", "label", "created", "revoked"), rows, "no team has a token; try `everlearn team token`")


def revoke(
    number: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31, help="As `everlearn team list` gives it.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """End a token. The team's evaluations go on."""
    from everlearn_db import Store

    with closing(Store(store, create=False)) as opened:
        if not opened.teams.revoke(number):
            fail(f"there is no token {number} in force; `everlearn team list` shows them")
    say(f"revoked token {number}")
