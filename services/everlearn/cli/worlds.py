"""`everlearn worlds`: which worlds there are, with their parameters and changes."""

import json
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from everlearn.cli.terminal import JsonOption, fail, print_json, printable

_WIDEST = 120
_Rows = list[tuple[str, str]]


def worlds(
    world: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A Gymnasium id, or module:id.", show_default=False)
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the worlds, or the parameters and changes of one."""
    from everlearn.worlds.describing import describe_world, list_worlds
    from everlearn.worlds.errors import SettingError
    from everlearn_sdk.sources import use_folder

    use_folder(Path.cwd())
    try:
        found = list_worlds() if world is None else describe_world(world)
    except SettingError as error:
        fail(str(error))
    if as_json:
        # A world's defaults may be infinite, or of any type.
        print_json({"format": 1} | json.loads(json.dumps(found, default=str), parse_constant=str))
    else:
        print(printable("\n".join(_overview(found) if world is None else _details(found))))


def _overview(found: Mapping[str, Any]) -> Iterator[str]:
    yield "Built in"
    for world in found["worlds"]:
        changes = ", ".join(dict.fromkeys(each["name"] for each in world["changes"]))
        yield f"  {world['id']}"
        for text in (
            world["summary"],
            f"Parameters: {', '.join(world['parameters']['properties'])}",
            f"Changes: {changes}",
        ):
            yield _filled(text, "    ")
    yield "\nRegistered with Gymnasium (some need its extras)"
    yield _filled(", ".join(found["others"]), "  ")
    yield "\nChanges for any world"
    yield from _columns([(_title(each), each["summary"]) for each in found["generic_changes"]], "  ")
    yield "\nFor the parameters of a world and of its changes: everlearn worlds ID"


def _details(world: Mapping[str, Any]) -> Iterator[str]:
    yield world["id"]
    if world["summary"]:
        yield _filled(world["summary"], "  ")
    if world["trouble"]:
        yield _filled(f"It can't be made with its defaults: {world['trouble']}", "  ")
    else:
        state = "carries over from one episode to the next" if world["carries_state"] else "starts anew in each episode"
        yield ""
        yield from _columns(
            [("observations", world["observation_space"]), ("actions", world["action_space"]), ("state", state)], "  "
        )
    yield "\nParameters"
    limit = ("max_episode_steps", f"a whole number from 1; default {world['max_episode_steps']}")
    yield from _columns([*_parameters(world["parameters"]), limit], "  ")
    if world["attributes"]:
        yield "\nAttributes"
        yield from _columns([(name, json.dumps(value)) for name, value in world["attributes"].items()], "  ")
    yield from _changes("Its own changes", world["changes"], set())
    shared = {"over_steps", "over_episodes", "period_steps", "period_episodes", "shape", "keys"}
    yield from _changes("Changes for any world that suit this one", world["generic_changes"], shared)


def _changes(heading: str, changes: Sequence[Mapping[str, Any]], shared: set[str]) -> Iterator[str]:
    """The `shared` parameters are explained only where they first appear."""
    explained: set[str] = set()
    if changes:
        yield f"\n{heading}"
    for each in changes:
        rows = list(_parameters(each["parameters"]))
        again = [name for name, _ in rows if name in explained]
        explained |= shared & {name for name, _ in rows}
        timed = shared and "period_steps" in each["parameters"]["properties"]
        kinds = dict.fromkeys([each["kind"], *(["gradual", "periodic"] if timed else [])])
        yield f"  {_title(each)} ({' or '.join(kinds)})"
        if each["summary"]:
            yield _filled(each["summary"], "    ")
        yield from _columns([row for row in rows if row[0] not in again], "      ")
        if again:
            yield _filled(f"and as above: {', '.join(again)}", "      ")


def _title(change: Mapping[str, Any]) -> str:
    return ", ".join([change["name"], *(f"{key}: {value}" for key, value in change["when"].items())])


def _parameters(schema: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    from everlearn_sdk.worlds.values import in_words, shown

    for name, each in schema["properties"].items():
        if "properties" in each:
            yield from _parameters(each, f"{prefix}{name}.")
            continue
        text = in_words(each) + ("; required" if name in schema["required"] else "")
        text += f"; default {shown(each, each['default'])}" if each.get("default", ()) != () else ""
        yield prefix + name, f"{each['description']} ({text})" if "description" in each else text


def _columns(rows: _Rows, indent: str) -> Iterator[str]:
    width = min(max((len(name) for name, _ in rows), default=0), 28) + 2
    for name, text in rows:
        if len(name) + 2 > width:
            yield indent + name
            name = ""
        yield indent + name.ljust(width) + _filled(text, indent + " " * width).lstrip()


def _filled(text: str, indent: str) -> str:
    width = max(min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST), len(indent) + 20)
    return textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
