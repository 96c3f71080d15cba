"""The calls of the platform service, as methods."""

import io
import itertools
import json
import logging
import math
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import grpc

from everlearn_sdk.client import uploads
from everlearn_sdk.client.channel import DEFAULT_PORT, PlatformError, Route, invalid
from everlearn_sdk.client.values import Evaluation, Search, Settings, Submission
from everlearn_sdk.v1 import platform_pb2 as pb
from everlearn_sdk.v1 import platform_pb2_grpc

_CALL_SECONDS = 60
_LONG_SECONDS = 3600
_PAUSES = (0.3, 1.0)
_WATCH_PAUSE = 1.0
_STUDY_BYTES = 3 << 20
_RESULTS_FORMAT = 1
_OUTAGES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_T = TypeVar("_T")
_log = logging.getLogger("everlearn_sdk")


class Client:
    """A team's connection to a shared installation. Every method may raise `PlatformError`.

    What is left out comes from `EVERLEARN_SERVER`, `EVERLEARN_TOKEN`, `EVERLEARN_CA` and `EVERLEARN_SERVER_NAME`. `ca`
    is a PEM file, and `server_name` the name on the certificate, if that is not the address's.
    """

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        ca: Path | str | None = None,
        server_name: str | None = None,
    ) -> None:
        token = (os.environ.get("EVERLEARN_TOKEN", "") if token is None else token).strip("\ufeff \t\r\n")
        if not re.fullmatch("[!-~]{0,1000}", token):
            raise PlatformError(grpc.StatusCode.UNAUTHENTICATED, "the token is malformed; copy it again")
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._route = Route(
            address or os.environ.get("EVERLEARN_SERVER") or f"127.0.0.1:{DEFAULT_PORT}",
            os.environ.get("EVERLEARN_CA") if ca is None else ca,
            os.environ.get("EVERLEARN_SERVER_NAME") if server_name is None else server_name,
        )
        self._channel = self._route.open()
        self._stub = platform_pb2_grpc.PlatformServiceStub(self._channel)
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def settings(self) -> Settings:
        return Settings.from_message(self._call("GetSettings", pb.GetSettingsRequest))

    # Agents, worlds and data

    def submit(
        self,
        name: str,
        folder: Path | str | None = None,
        *,
        image: str | None = None,
        entry: str | None = None,
        base: str | None = None,
        world: bool = False,
    ) -> Submission:
        """Send a folder of source, or an image's reference, as an agent's next version, unless it is the latest.

        With `world` it is a world, which a task names as `world: {submitted: NAME}`.
        """
        if (folder is None) == (image is None):
            raise invalid("give either a folder or an image")
        message = pb.SubmitWorldRequest if world else pb.SubmitAgentRequest
        submit = self._stub.SubmitWorld if world else self._stub.SubmitAgent
        first = _request(message, name=name, image=image, entry=entry, base=base)
        chunks = [] if folder is None else uploads.of_folder(folder, self.settings().bundle_bytes)
        return self._upload(submit, first, chunks)

    def submit_data(self, name: str, file: Path | str) -> Submission:
        """Send one file as the next version of data, which a world's parameter names as `{submitted: NAME}`."""
        first = _request(pb.SubmitDataRequest, name=name, file_name=Path(file).name)
        return self._upload(self._stub.SubmitData, first, uploads.of_file(file, self.settings().bundle_bytes))

    def submissions(self) -> list[Submission]:
        """Every version, by name and version."""
        return list(map(Submission.from_message, self._call("ListSubmissions", pb.ListSubmissionsRequest).submissions))

    def set_secret(self, name: str, value: str) -> None:
        """Agents that list `name` under `secrets` get it as an environment variable. It can't be read back."""
        self._call("SetSecret", pb.SetSecretRequest, name=name, value=value)

    def delete_secret(self, name: str) -> None:
        self._call("DeleteSecret", pb.DeleteSecretRequest, name=name)

    def secrets(self) -> list[str]:
        """Their names."""
        return list(self._call("ListSecrets", pb.ListSecretsRequest).names)

    # Studies

    def start(
        self,
        study: Path | str | None = None,
        *,
        text: str | bytes | None = None,
        bundled: str | None = None,
        name: str | None = None,
        agents: Sequence[str] | None = (),
        repeats: int | None = None,
        seed: int | None = None,
        retry_failed: bool = False,
        request_id: str | None = None,
        team: str | None = None,
        dag_run: str | None = None,
    ) -> Evaluation:
        """Start a study, or what is left of it: a file, the `text` of one, or one that is `bundled` with Everlearn.

        `name`, `agents`, `repeats` and `seed` replace the study's own. A `request_id` that the team has used before
        gives that request's evaluation. `team` and `dag_run` are for Airflow's token.
        """
        if [study, text, bundled].count(None) != 2:
            raise invalid("give one of a study file, its text, or the name of a bundled study")
        source = _read(study) if study is not None else text.encode(errors="replace") if isinstance(text, str) else text
        if source and len(source) > _STUDY_BYTES:
            raise invalid(f"{study or 'the text'} is too large to be a study")
        fields = {"source": source, "bundled": bundled, "file_name": study and Path(study).name, "name": name}
        changes = {"agents": [agents] if isinstance(agents, str) else agents, "repeats": repeats, "seed": seed}
        caller = {"request_id": request_id or uuid.uuid4().hex, "team": team, "dag_run": dag_run}
        said = self._call("StartStudy", pb.StartStudyRequest, retry_failed=retry_failed, **fields, **changes, **caller)
        return Evaluation.from_message(said)

    def get(self, id: int) -> Evaluation:
        return Evaluation.from_message(self._call("GetEvaluation", pb.GetEvaluationRequest, id=id))

    def watch(
        self, id: int, timeout: float | None = None, on_wait: Callable[[str], None] = _log.warning
    ) -> Iterator[Evaluation]:
        """The evaluation now and after each change, until it has ended, or until `timeout` raises `TimeoutError`.

        While the service or its store is away, this tells `on_wait` why and keeps trying.
        """
        request = _request(pb.GetEvaluationRequest, id=id)
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        last, told = None, None
        while (left := deadline - time.monotonic()) > 0:
            call = self._stub.WatchEvaluation(request, min(left, _LONG_SECONDS), self._metadata)
            try:
                for said in call:
                    evaluation, told = Evaluation.from_message(said), None
                    if evaluation != last:
                        yield (last := evaluation)
                    if evaluation.ended:
                        return
            except grpc.RpcError as failure:
                error = self._route.explain(failure)
                if error.code in _OUTAGES and not self._closed:
                    if told != (told := str(error)):
                        on_wait(f"{error}; still trying")
                elif error.code not in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.DEADLINE_EXCEEDED):
                    raise error from None
            finally:
                call.cancel()
            time.sleep(max(0, min(_WATCH_PAUSE, deadline - time.monotonic())))
        raise TimeoutError(f"evaluation {id} has not ended after {timeout:g} s" + (f": {told}" if told else ""))

    def wait(self, id: int, timeout: float | None = None, on_wait: Callable[[str], None] = _log.warning) -> Evaluation:
        """The evaluation once it has ended, however that was. See `watch`."""
        return next(evaluation for evaluation in self.watch(id, timeout, on_wait) if evaluation.ended)

    def cancel(self, id: int) -> Evaluation:
        """What it has finished is kept. One that has ended stays as it is."""
        return Evaluation.from_message(self._call("CancelEvaluation", pb.CancelEvaluationRequest, id=id))

    def evaluations(self, study: str | None = None, limit: int = 100) -> list[Evaluation]:
        """The newest first, without their stages and lifetimes."""
        said = self._call("ListEvaluations", pb.ListEvaluationsRequest, study=study, limit=limit)
        return list(map(Evaluation.from_message, said.evaluations))

    # Results

    def results(self, name: str, revision: int | None = None) -> dict[str, Any]:
        """What `everlearn results --json` prints."""
        self.fetch(name, "results.json", file := io.BytesIO(), revision)
        results = dict(json.loads(file.getvalue()))
        if (found := results.get("format")) != _RESULTS_FORMAT:
            cause = f"the results have format {found!r:.20}, and this SDK reads only {_RESULTS_FORMAT}; upgrade it"
            raise PlatformError(grpc.StatusCode.FAILED_PRECONDITION, cause)
        return results

    def fetch(self, name: str, file: str, out: Path | str | IO[bytes], revision: int | None = None) -> None:
        """Write results.json, scorecard.txt, report.html or a table such as episodes.csv, once all of it has come."""
        request = _request(pb.FetchRequest, study=name, file=file, revision=revision)
        with tempfile.TemporaryFile() as whole:

            def receive() -> None:
                whole.truncate(whole.seek(0))
                for response in self._stub.Fetch(request, _LONG_SECONDS, self._metadata):
                    whole.write(response.chunk)

            self._patiently(receive)
            whole.seek(0)
            if isinstance(out, str | os.PathLike):
                with Path(out).open("wb") as copy:
                    shutil.copyfileobj(whole, copy)
            else:
                shutil.copyfileobj(whole, out)

    # Airflow's alone

    def start_stage(self, id: int, stage: str) -> Evaluation:
        return Evaluation.from_message(self._call("StartStage", pb.StartStageRequest, evaluation=id, stage=stage))

    def maintain(self) -> dict[str, int]:
        """What was ended or removed, by kind."""
        said = self._patiently(lambda: self._stub.Maintain(pb.MaintainRequest(), _LONG_SECONDS, self._metadata))
        return dict(sorted(said.counts.items()))

    def start_search(
        self, text: str, study: str | None = None, name: str | None = None, retry_failed: bool = False, team: str = ""
    ) -> Search:
        """From the text of a search file, and that of its `study` unless it is bundled."""
        source, sent = (each.encode(errors="replace") for each in (text, study or ""))
        if len(source) + len(sent) > _STUDY_BYTES:
            raise invalid("the texts are too large to be a search and its study")
        fields = {"source": source, "study": sent, "name": name, "retry_failed": retry_failed, "team": team}
        return Search.from_message(self._call("StartSearch", pb.StartSearchRequest, **fields))

    def advance_search(self, id: int, resume: bool = False) -> Search:
        return Search.from_message(self._call("AdvanceSearch", pb.AdvanceSearchRequest, id=id, resume=resume))

    def _upload(self, submit: Callable[..., Any], first: Any, chunks: Sequence[bytes]) -> Submission:
        def send() -> Any:
            requests = itertools.chain([first], (type(first)(chunk=chunk) for chunk in chunks))
            return submit(requests, _LONG_SECONDS, self._metadata)

        return Submission.from_message(self._patiently(send))

    def _call(self, method: str, kind: Callable[..., Any], /, **fields: Any) -> Any:
        request = _request(kind, **fields)
        return self._patiently(lambda: getattr(self._stub, method)(request, _CALL_SECONDS, self._metadata))

    def _patiently(self, call: Callable[[], _T]) -> _T:
        """Ride out a broken connection. Every call may be made twice without harm."""
        pauses = iter(_PAUSES)
        while True:
            try:
                return call()
            except grpc.RpcError as error:
                if error.code() is not grpc.StatusCode.UNAVAILABLE or (pause := next(pauses, None)) is None:
                    raise self._route.explain(error) from None
            time.sleep(pause)


def _request(kind: Callable[..., _T], /, **fields: Any) -> _T:
    for name, value in fields.items():
        try:
            kind(**{name: value})
        except (ValueError, TypeError):  # protobuf's message may quote the value, which may be a secret
            what = "out of range" if isinstance(value, int) else "of the wrong type, or not valid text"
            raise invalid(f"{name} is {what}") from None
    return kind(**fields)


def _read(study: Path | str) -> bytes:
    if "\n" in str(study):
        raise invalid("a study's text is passed as text=")
    try:
        with Path(study).expanduser().open("rb") as file:
            return file.read(_STUDY_BYTES + 1)
    except OSError as error:
        raise invalid(f"can't read {study}: {error.strerror}") from None
