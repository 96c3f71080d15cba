"""The call that fetches a study's results."""

import io
import json
import os
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from everlearn.api.errors import invalid, not_found
from everlearn.api.gate import Call
from everlearn.api.seats import Seats, Turns
from everlearn.api.studies import check_label
from everlearn.report import export
from everlearn.report.load import load_record
from everlearn.report.page import render
from everlearn.report.results import analyse, as_json
from everlearn.report.scorecard import scorecard
from everlearn.study.errors import quote, unknown
from everlearn_db import Revision, Store
from everlearn_sdk.server import CHUNK_BYTES
from everlearn_sdk.v1 import platform_pb2 as pb

FETCHES = 16
_STORED = ("results.json", "report.html")
_ANALYSED = (*_STORED, "scorecard.txt")
_TABLES = {f"{table}{suffix}": (table, suffix) for table in export.TABLES for suffix in export.FORMATS}
_SCORECARD_COLUMNS = 120


class FileCalls:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Apart, since an export lasts for as long as its caller takes to read it.
        self._fetches, self._analyses, self._exports = Seats("downloads", FETCHES), Turns(2), Turns(2)

    def fetch(self, request: pb.FetchRequest, call: Call) -> Iterator[pb.FetchResponse]:
        if request.file not in (files := [*_ANALYSED, *_TABLES]):
            raise invalid(f"there is no file {quote(request.file)}; choose from {', '.join(files)}")
        store = self._store.of_team(call.own_team)
        revision = _revision(store, check_label("the study's name", request.study), request.revision)
        with self._fetches.taken(call):
            if request.file in _TABLES:
                with self._exports.taken(call):
                    yield from _exported(store, revision, *_TABLES[request.file])
                return
            if request.file in _STORED and (stored := store.report(revision)):
                text = stored[_STORED.index(request.file)]
            else:
                with self._analyses.taken(call):
                    text = _computed(store, revision, request.file)
            data = text.encode()
            for at in range(0, len(data), CHUNK_BYTES):
                yield pb.FetchResponse(chunk=data[at : at + CHUNK_BYTES])


def _revision(store: Store, name: str, number: int) -> Revision:
    name = unicodedata.normalize("NFC", name)
    if revisions := store.revisions(name):
        if number > len(revisions):
            raise not_found(f"the study {quote(name)} has no revision {number}; its latest is {len(revisions)}")
        return revisions[number - 1]
    if name and store.evaluations.latest(store.team, name, 1):
        raise not_found(f"the study {quote(name)} has no results, since no evaluation of it has been planned")
    raise not_found(unknown("study", name, [revision.name for revision in store.revisions()]))


def _computed(store: Store, revision: Revision, file: str) -> str:
    results = analyse(load_record(store, revision))
    if file == "results.json":
        return json.dumps(as_json(results), allow_nan=False)
    if file == "report.html":
        return render(results)
    text = io.StringIO()
    Console(file=text, width=_SCORECARD_COLUMNS, color_system=None, highlight=False).print(scorecard(results))
    return text.getvalue()


def _exported(store: Store, revision: Revision, table: str, suffix: str) -> Iterator[pb.FetchResponse]:
    """Through a pipe: a table may be larger than the service's disk, and the export ends if its reader does."""
    source, sink = os.pipe()

    def write() -> None:
        try:
            export.export(store, revision, table, Path(f"/dev/fd/{sink}"), suffix)
        finally:
            os.close(sink)

    with ThreadPoolExecutor(1) as thread, os.fdopen(source, "rb") as pipe:
        written = thread.submit(write)
        while chunk := pipe.read(CHUNK_BYTES):
            yield pb.FetchResponse(chunk=chunk)
        written.result()
