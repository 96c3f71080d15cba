"""Replaces values of a study with those of a command's options."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from everlearn.study.document import MAX_BYTES, Document
from everlearn.study.errors import Location, StudyError
from everlearn.study.file import StudyFile, parse_study, validate_study
from everlearn.study.writing import to_yaml


class Override(NamedTuple):
    location: Location
    value: Any
    option: str | None
    """As the user wrote it. None if the value is made of the file's own parts, which keep their lines."""


def with_overrides(document: Document, overrides: Sequence[Override]) -> StudyFile:
    """The valid study. Its text alone gives it again, and its errors name the option or line that the user wrote."""
    value = document.value
    for override in overrides:
        value = _put(value, override.location, override.value)
    origins = {override.location: override.option for override in overrides if override.option}
    given = validate_study(replace(document, value=value, origins=origins))
    if not overrides:
        return given

    name = {"name": given.study.name}  # it may have been the file's
    written = written_out(name | value | name, given)
    origins = {location: given.document.where(location) for location in written.document.lines}
    return replace(written, document=replace(written.document, origins=origins))


def written_out(value: dict[str, Any], file: StudyFile) -> StudyFile:
    """`file` with a text that is written anew from its values. Raises `StudyError` if that is not the same study."""
    path = file.document.path
    with contextlib.suppress(UnicodeError):
        if len((text := to_yaml(value)).encode()) > MAX_BYTES:
            raise StudyError(f"{path}:1: written out with its aliases expanded, the study is larger than 1 MB")
        if written := read_back(text, file):
            return written
    raise StudyError(f"{path}:1: the study can't be written out with these options; put them in its text")


def read_back(text: str, file: StudyFile) -> StudyFile | None:
    """`file` with another text, if that alone gives the same study, its name included."""
    try:
        again = parse_study(text.encode(), file.document.path)
    except StudyError:
        return None
    # Equality would overlook the order of keys and the types of numbers, and both can change results.
    if not again.document.value.get("name") or repr(again.study) != repr(file.study):
        return None
    return replace(again, document=replace(again.document, warnings=file.document.warnings))


def _put(whole: Any, location: Location, value: Any) -> Any:
    if not location:
        return value
    whole = {} if whole is None else whole
    if not isinstance(whole, dict):
        return whole  # it is refused at its line
    return whole | {location[0]: _put(whole.get(location[0]), location[1:], value)}
