"""What programs may rely on, as lines of text. A later version must have every line, and may have more.

A line `THING needs NAME` is the other way round: a thing that was released may come to need less, and never more.
"""

import ast
import dataclasses
import enum
import hashlib
import importlib
import inspect
import json
import typing
from pathlib import Path

import pydantic
import typer.main

import everlearn_db
import everlearn_sdk
from everlearn.agents import BUILTINS
from everlearn.cli import app
from everlearn.installation.bundled import suites_by_name
from everlearn.installation.config import Config
from everlearn.installation.programs import Program
from everlearn.metrics.catalogue import METRICS
from everlearn.report.export import TABLES
from everlearn.report.leaderboard.entries import Showing
from everlearn.search.file import Settings as SearchFile
from everlearn.study.branches import Branch
from everlearn.study.file import load_study
from everlearn.study.identity import challenge_digest
from everlearn.study.model import Study
from everlearn.study.plan import Plan
from everlearn.worlds.describing import list_worlds
from everlearn_sdk import sources
from tests.harness import ROOT

NEEDS = " needs "
MODULES = [
    "everlearn",
    "everlearn.worlds.ops",
    "everlearn_sdk",
    *(f"everlearn_sdk.{name}" for name in ("llm", "workspace", "worlds", "zendo", "zendo.perception")),
]
AIRFLOW_MODULES = ["airflow", "airflow_search"]
PROTOS = ["agent", "loader", "platform", "spaces", "world"]
FILES = {"study": Study, "search": SearchFile, "branch": Branch, "installation": Config}
STORED = {"plan": Plan, "entry": Showing, "program": Program}
_MADE_BY_EVERLEARN = {"everlearn.Lifetime", "everlearn.Store", "everlearn.Study"}
_INTERNAL = {"OpsEnv", "traits_of", "from_message"}
_LONGEST_DEFAULT = 60  # longer ones are prose


def surface():
    parts = (_python, _airflow, _builtins, _commands, _protocol, _files, _worlds, _results, _chart, _migrations)
    return {line for part in parts for line in part()}


def broken(released, now):
    """The lines that are gone, and what a released thing has come to need."""
    gone = {line for line in released - now if NEEDS not in line}
    return sorted(gone | {line for line in now - released if NEEDS in line and line.partition(NEEDS)[0] in released})


def _python():
    for name in MODULES:
        module = importlib.import_module(name)
        for member in set(module.__all__) - _INTERNAL:
            yield from lines_of(f"{name}.{member}", getattr(module, member))


def lines_of(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        yield from _signature(f"python {name}", value)
    if not inspect.isclass(value):
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith("everlearn")]
    if issubclass(value, BaseException):
        yield from (f"python {name} is {base.__name__}" for base in value.__mro__[1:-1])
    elif name not in _MADE_BY_EVERLEARN and not issubclass(value, enum.Enum):
        yield from _signature(f"python {name}", value)
    members = {key for base in ours for key in (*vars(base), *inspect.get_annotations(base)) if key[0] != "_"}
    for member in members - _INTERNAL:
        found = getattr(value, member, None)
        yield f"python {name}.{member}"
        if inspect.isfunction(found) or inspect.ismethod(found):
            yield from _signature(f"python {name}.{member}", found)


def _signature(owner, function, by_position=True):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "self":
            continue
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{owner} takes any {each.kind.description}"
            continue
        if each.kind is not each.KEYWORD_ONLY and by_position:
            yield f"{owner} takes {each.name} at {position}"
        yield from _named(owner, each.name, each.default is each.empty, each.default)


def _named(owner, name, required, default):
    yield f"{owner} takes {name}"
    if required:
        yield f"{owner}{NEEDS}{name}"
    elif isinstance(default, str | int | float | tuple | list) and len(text := json.dumps(default)) <= _LONGEST_DEFAULT:
        yield f"{owner} takes {name} = {text}"


def _airflow():
    """From the source, since Airflow is an extra and takes seconds to import."""
    for name in AIRFLOW_MODULES:
        body = ast.parse(Path(everlearn_sdk.__file__).with_name(f"{name}.py").read_text()).body
        assigned = (node for node in body if isinstance(node, ast.Assign))
        public = next(ast.literal_eval(node.value) for node in assigned if ast.unparse(node.targets[0]) == "__all__")
        for cls in (node for node in body if isinstance(node, ast.ClassDef) and node.name in public):
            yield (owner := f"python everlearn_sdk.{name}.{cls.name}")
            for given in (node.args for node in cls.body if getattr(node, "name", "") == "__init__"):
                defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
                for argument, default in list(zip(given.args + given.kwonlyargs, defaults, strict=True))[1:]:
                    yield from _named(owner, argument.arg, default is None, getattr(default, "value", None))


def _builtins():
    for name, target in BUILTINS.items():
        yield f"builtin {name}"
        yield f"builtin {name} is {target}"  # as snapshot files have it
        yield from _signature(f"builtin {name}", sources.load(target)[0], by_position=False)


def _commands(owner="everlearn", command=None):
    command = command or typer.main.get_command(app)
    yield owner
    hints = typing.get_type_hints(inspect.unwrap(command.callback)) if command.callback else {}
    positions = (f"argument {number}" for number in range(1, 100))
    for each in command.params:
        for name in [next(positions)] if each.param_type_name == "argument" else each.opts + each.secondary_opts:
            yield from _named(owner, name, each.required, each.default)
            yield from (f"{owner} takes {name} as {choice}" for choice in _choices(hints.get(each.name)))
            traits = {
                "alone": getattr(each, "is_flag", False),
                "often": each.multiple,
                f"from {each.envvar}": each.envvar,
            }
            yield from (f"{owner} takes {name} {trait}" for trait, has in traits.items() if has)
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _commands(f"{owner} {name}", inner)


def _choices(kind):
    if isinstance(kind, enum.EnumType):
        return [each.value for each in kind]
    return [choice for inner in typing.get_args(kind) for choice in _choices(inner)]


def _protocol():
    for name in PROTOS:
        file = importlib.import_module(f"everlearn_sdk.v1.{name}_pb2").DESCRIPTOR
        yield from _messages(file.message_types_by_name.values(), file.enum_types_by_name.values())
        for method in (method for service in file.services_by_name.values() for method in service.methods):
            sent, answer = ("stream " * streams for streams in (method.client_streaming, method.server_streaming))
            yield f"proto {method.full_name}({sent}{method.input_type.name}) {answer}{method.output_type.name}"


def _messages(messages, enums):
    yield from (f"proto {each.full_name}.{value.name} = {value.number}" for each in enums for value in each.values)
    for message in messages:
        for field in message.fields:
            kind = getattr(field.message_type or field.enum_type, "name", f"type {field.type}")
            label = "repeated " if field.is_repeated else "optional " if field.has_presence else ""
            yield f"proto {field.full_name} = {field.number}, {label}{kind}"
        yield from _messages(message.nested_types, message.enum_types)


def _files():
    for name, model in FILES.items():
        yield from _keys(f"key {name}", model, ())
    for name, model in STORED.items():
        yield from _keys(f"stored {name}", model, (Study,))


def _keys(owner, kind, within):
    if kind in within:
        return
    if typing.get_origin(kind) is typing.Literal:
        yield from (f"{owner} as {choice}" for choice in typing.get_args(kind))
    elif fields := _fields(kind):
        yield owner
        for name, inner, required, default in fields:
            yield from _named(owner, name, required, default)
            yield from _keys(f"{owner}.{name}", inner, (*within, kind))
    else:
        for inner in typing.get_args(kind)[: 1 if typing.get_origin(kind) is typing.Annotated else None]:
            yield from _keys(owner, inner, within)


def _fields(kind):
    if inspect.isclass(kind) and issubclass(kind, pydantic.BaseModel):
        declared = kind.model_fields.items()
        return [(each.alias or name, each.annotation, each.is_required(), each.default) for name, each in declared]
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        declared = inspect.signature(kind).parameters.values()
        return [(each.name, each.annotation, each.default is each.empty, each.default) for each in declared]
    return []


def _worlds():
    listed = list_worlds()
    changes = [("any world", change) for change in listed["generic_changes"]]
    for world in listed["worlds"]:
        yield from _schema(f"world {world['id']}", world["parameters"])
        changes += [(world["id"], change) for change in world["changes"]]
    for world, change in changes:
        yield from _schema(
            " ".join(["change of", world, change["name"], *change["when"].values()]), change["parameters"]
        )
    for suite in suites_by_name().values():
        yield f"suite {suite.id} is {challenge_digest(load_study(suite.path).study)}"


def _schema(owner, schema):
    yield owner
    yield from (f"{owner} as {choice}" for choice in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield from _named(owner, name, name in schema.get("required", ()), inner.get("default"))
        if inner.keys() & {"properties", "enum"}:
            yield from _schema(f"{owner}.{name}", inner)


def _results():
    yield from (f"metric {key}, better {metric.better}" for key, metric in METRICS.items())
    for name, table in TABLES.items():
        yield from (
            f"export {name}.{column} at {at}, {kind}" for at, (column, kind) in enumerate(table.columns.items())
        )


def _chart():
    yield from _schema("chart values", json.loads((ROOT / "charts/everlearn/values.schema.json").read_text()))


def _migrations():
    """Stores have run them as they were, so one that is released is never edited."""
    for path in Path(everlearn_db.__file__).with_name("migrations").glob("versions/*.py"):
        yield f"migration {path.name} is {hashlib.sha256(path.read_text().encode()).hexdigest()}"
