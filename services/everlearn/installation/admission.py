"""Turns a request to run a study into the study that will run, or says why it can't."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from everlearn.agents import BUILTINS
from everlearn.installation.allow import check_allowed
from everlearn.installation.bundled import bundled_path
from everlearn.installation.changes import check_changes
from everlearn.installation.config import Config
from everlearn.installation.submissions import (
    Admitted,
    Submissions,
    check_data_size,
    check_submitted,
    check_teams_own,
    no_such_version,
    pinned,
    submissions_of,
)
from everlearn.study.document import Document
from everlearn.study.errors import Problem, StudyError, quote, unknown
from everlearn.study.file import StudyFile, parse_values, validate_study
from everlearn.study.overrides import read_back, written_out
from everlearn.study.writing import to_yaml
from everlearn_db import Store

_MAX_PATH_CHARACTERS = 1000


def admit(
    store: Store,
    config: Config,
    team: str,
    secret_names: Collection[str],
    *,
    source: bytes | None = None,
    bundled: str | None = None,
    file_name: str | None = None,
    name: str | None = None,
    agents: Sequence[str] | None = None,
    repeats: int | None = None,
    seed: int | None = None,
) -> Admitted:
    """The last four replace the study's own. Raises `StudyError`, with the lines of the text that was sent."""
    document, submissions = _read(source, bundled, file_name), submissions_of(store, team)
    overrides: dict[str, Any] = {"name": name or None, "seed": seed, "repeats": repeats}
    overrides = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(document.value, dict):
        if agents:
            overrides["agents"] = _choose_agents(document.value.get("agents"), agents, submissions)
        # A value that was replaced is on no line, though the agents that were kept are still on theirs.
        lines = {at: line for at, line in document.lines.items() if at == ("agents",) or not _is_top(at, overrides)}
        document = replace(document, value=document.value | overrides, lines=lines)
    file = validate_study(document)
    _check(store, config, team, secret_names, file, submissions)
    return pinned(_self_contained(file, rewrite=bool(overrides)), submissions)


def admit_file(store: Store, config: Config, team: str, secret_names: Collection[str], file: StudyFile) -> Admitted:
    """As `admit`, for a study that has been read, and whose text alone gives it again."""
    submissions = submissions_of(store, team)
    _check(store, config, team, secret_names, file, submissions)
    return pinned(file, submissions)


def resolve(store: Store, config: Config, team: str, file: StudyFile) -> Admitted:
    """What the builtins, submissions and images stand for now. The allow-list has no say in it."""
    submissions = submissions_of(store, team)
    builtins = [
        Problem(("agents", name, "builtin"), unknown("builtin", spec.builtin, BUILTINS))
        for name, spec in file.study.agents.items()
        if spec.kind == "builtin" and spec.builtin not in BUILTINS
    ]
    file.refuse([*builtins, *check_submitted(file.study, submissions, config)])
    return pinned(file, submissions)


def _check(
    store: Store, config: Config, team: str, secret_names: Collection[str], file: StudyFile, submissions: Submissions
) -> None:
    file.refuse(
        [
            *check_allowed(file.study, config, team),
            *check_submitted(file.study, submissions, config),
            *check_teams_own(file.study, submissions, secret_names, config, team),
        ]
    )
    file.refuse([*check_changes(file.study), *check_data_size(store, config, team, file.study, submissions)])


def _read(source: bytes | None, bundled: str | None, file_name: str | None) -> Document:
    if bundled and not source:
        path = bundled_path(bundled)
        return parse_values(path.read_bytes(), Path(path.name))
    if bundled or source is None:
        raise StudyError("give either a study's text or the name of a bundled study")
    if file_name and (len(file_name) > _MAX_PATH_CHARACTERS or any(map(_is_control, file_name))):
        raise StudyError(f"{quote(file_name)} can't be the name of a study's file")
    return parse_values(source, Path(file_name or "study.yaml"))


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cs")


def _is_top(location: tuple[str | int, ...], keys: Collection[str]) -> bool:
    return len(location) == 1 and location[0] in keys


def _choose_agents(own: object, wanted: Sequence[str], submissions: Submissions) -> dict[str, Any]:
    known: dict[str, Any] = {name: {"builtin": name} for name in BUILTINS}
    known |= {name: {"submitted": name} for name, each in submissions.items() if each.kind == "agent"}
    for name, spec in own.items() if isinstance(own, dict) else ():
        # A study that was written for one machine keeps its params, and runs the code that was submitted for it.
        local = "submitted" in known.get(name, ()) and isinstance(spec, dict) and "class" in spec
        kept = {key: value for key, value in spec.items() if key not in ("class", "sources")} if local else None
        known[name] = spec if kept is None else kept | {"submitted": name}
    names = [unicodedata.normalize("NFC", name) for name in wanted]
    for name in (name for name in names if name not in known):
        cause = no_such_version(name, submissions) or unknown("agent", name, known)
        raise StudyError(f"{cause} (an agent is one of the study's, a submission of the team or a builtin)")
    return {name: known[name] for name in names}


def _self_contained(file: StudyFile, rewrite: bool) -> StudyFile:
    """Runners get only the text. The user's own is kept where it can be, for its comments and its lines."""
    document, name = file.document, file.study.name
    named = bool(document.value.get("name"))
    value = document.value if named else {"name": name} | document.value | {"name": name}
    if not rewrite:
        # A last line moves no other. It may not fit, as in JSON, and then the text is written anew.
        line = "" if named else to_yaml({"name": name}).strip("{}\n") + "\n"
        text = document.text + ("" if named or document.text.endswith("\n") else "\n") + line
        if kept := read_back(text, file):
            return kept
    return written_out(value, file)
