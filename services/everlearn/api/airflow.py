"""Triggers a run of the DAG for each evaluation that Airflow is to drive, through Airflow's REST API."""

import http.client
import json
import os
import threading
import urllib.parse
import urllib.request
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from everlearn.installation.config import Airflow
from everlearn.study.errors import quote
from everlearn_db import Store, StoreError
from everlearn_db.evaluations import Evaluation

PASSWORD_VARIABLE = "EVERLEARN_AIRFLOW_PASSWORD"

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 3.0
_CALL_SECONDS = 30.0
_MOST_BYTES = 1 << 20


class _NotTriggeredError(Exception):
    """Its message goes to the team whose evaluation waits, so it has no credential."""


class AirflowTrigger:
    def __init__(self, settings: Airflow, store: Store, note: Callable[[str], None]) -> None:
        self._settings, self._store, self._note = settings, store, note
        self._dag = f"/api/v2/dags/{urllib.parse.quote(settings.dag, safe='')}"
        self._token: str | None = None
        # With no other handlers, neither a proxy nor a redirect can take the password elsewhere.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.HTTPHandler, urllib.request.HTTPSHandler, urllib.request.UnknownHandler):
            self._opener.add_handler(handler())

    def run(self, stop: threading.Event) -> None:
        """Until `stop`, through outages of Airflow and of the store."""
        trouble = None
        while not stop.is_set():
            before = trouble
            try:
                trouble = self.trigger_waiting()
            except StoreError as error:
                trouble = f"can't look for evaluations to trigger: {error}"
            if trouble and trouble != before:
                self._note(trouble)
            stop.wait(_RETRY_SECONDS if trouble else _POLL_SECONDS)

    def trigger_waiting(self) -> str | None:
        """Trigger those that have no run yet, the oldest first. Returns why some still wait, if any do."""
        evaluations, trouble = self._store.evaluations, None
        for evaluation in evaluations.running():
            if evaluation.driver != "airflow" or evaluation.dag_run:
                continue
            try:
                # What stops one stops all, so Airflow is not made to time out once for each.
                if not trouble:
                    evaluations.note(evaluation.id, None, self._trigger(evaluation))
            except _NotTriggeredError as error:
                trouble = f"waiting for Airflow: {error}"
            if trouble and evaluation.detail != trouble:
                evaluations.note(evaluation.id, trouble)
        return trouble

    def _trigger(self, evaluation: Evaluation) -> str:
        dag = quote(self._settings.dag)
        status, answer = self._call(self._dag)
        if status == HTTPStatus.NOT_FOUND:
            raise _NotTriggeredError(f"it has no DAG {dag} yet")
        if status != HTTPStatus.OK:
            raise _refusal(f"show the DAG {dag}", status, answer)
        if answer.get("is_paused"):  # it would take the run, and hold it without a word
            raise _NotTriggeredError(f"the DAG {dag} is paused")
        # The same id again is a conflict, so a lost answer or a second service makes no second run. The store's own id
        # is in it since Airflow may outlive a store, and the next one counts from 1 again.
        run = f"evaluation-{evaluation.id}-{evaluation.team}-{self._store.evaluations.store_id()[:8]}"
        body = {"dag_run_id": run, "logical_date": None, "conf": {"evaluation": evaluation.id}}
        status, answer = self._call(f"{self._dag}/dagRuns", body)
        if status not in (HTTPStatus.OK, HTTPStatus.CONFLICT):
            raise _refusal(f"trigger the DAG {dag}", status, answer)
        return run

    def _call(self, path: str, body: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        if self._token:
            status, answer = self._send(path, body, self._token)
            if status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # else the token may have expired
                return status, answer
        self._token = None
        self._token = self._log_in()
        return self._send(path, body, self._token)

    def _log_in(self) -> str:
        user, password = self._settings.user, os.environ.get(PASSWORD_VARIABLE)
        if not password:
            raise _NotTriggeredError(f"the service has no password for it in {PASSWORD_VARIABLE}")
        status, answer = self._send("/auth/token", {"username": user, "password": password})
        token = answer.get("access_token")
        if not isinstance(token, str) or not token.isprintable():
            # The answer is left out, as a complaint about the request may repeat it.
            raise _refusal(f"let {quote(user)} log in", status, {})
        return token

    def _send(self, path: str, body: dict[str, Any] | None, token: str | None = None) -> tuple[int, dict[str, Any]]:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            data = None if body is None else json.dumps(body).encode()
            request = urllib.request.Request(self._settings.url.rstrip("/") + path, data, headers)
            with self._opener.open(request, timeout=_CALL_SECONDS) as response:
                status, text = response.status, response.read(_MOST_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _NotTriggeredError(f"it can't be reached at airflow.url: {getattr(error, 'reason', error)}") from None
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        return status, answer if isinstance(answer, dict) else {}


def _refusal(action: str, status: int, answer: dict[str, Any]) -> _NotTriggeredError:
    detail = f": {quote(answer['detail'])}" if answer.get("detail") else ""
    return _NotTriggeredError(f"it did not {action} (HTTP {status}{detail})")
