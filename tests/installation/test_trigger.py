"""Triggering, against a stand-in that fails as Airflow can. tests/cluster has the real one."""

import http.server
import json
import threading

import pytest

from everlearn.api.airflow import PASSWORD_VARIABLE, AirflowTrigger
from everlearn.installation.config import Airflow
from everlearn_db import Store
from everlearn_db.evaluations import Request
from tests.harness import wait_for


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        airflow = self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path == "/auth/token":
            right = body == {"username": "everlearn", "password": "sesame"}
            status, answer = (201, {"access_token": airflow.token}) if right else (401, {"detail": body})
        elif self.headers["Authorization"] != f"Bearer {airflow.token}":
            status, answer = 403, {}
        elif self.path == "/api/v2/dags/evaluate":
            status, answer = airflow.dag
        else:
            status, answer = 409 if body["dag_run_id"] in airflow.runs else 200, {}
            airflow.runs.setdefault(body["dag_run_id"], body["conf"])
            if airflow.hangs_up:
                return
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def airflow(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "sesame")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(token="first", dag=(200, {}), runs={}, hangs_up=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def store(tmp_path):
    yield (store := Store(tmp_path))
    store.close()


@pytest.fixture
def trigger(airflow, store):
    return AirflowTrigger(Airflow(url=f"http://127.0.0.1:{airflow.server_port}/"), store, print)


def add(store, name, driver="airflow", **more):
    return store.evaluations.add(Request("red", name, "", {"a": {}}, "local", driver, **more)).id


def test_only_what_waits_for_a_run_is_triggered_and_only_once(airflow, store, trigger):
    add(store, "drives itself", "scheduler")
    add(store, "from the form", dag_run="manual")
    store.evaluations.stop(add(store, "cancelled"), "cancelled", "by its team")
    waiting = add(store, "waits")
    thread = threading.Thread(target=trigger.run, args=(stop := threading.Event(),))
    thread.start()
    run = wait_for(lambda: store.evaluations.get(waiting).dag_run)
    stop.set()
    thread.join()
    assert airflow.runs == {run: {"evaluation": waiting}}
    airflow.runs.clear()
    assert (trigger.trigger_waiting(), airflow.runs) == (None, {})


def test_a_lost_answer_and_an_expired_token_make_no_second_run(airflow, store, trigger):
    waiting, airflow.hangs_up = add(store, "waits"), True
    assert "can't be reached" in trigger.trigger_waiting()
    airflow.hangs_up, airflow.token = False, "second"
    assert trigger.trigger_waiting() is None
    evaluation = store.evaluations.get(waiting)
    assert ([evaluation.dag_run], evaluation.detail) == (list(airflow.runs), None)


@pytest.mark.parametrize(
    ("password", "dag", "cause"),
    [
        ("", (200, {}), f"the service has no password for it in {PASSWORD_VARIABLE}"),
        ("wrong", (200, {}), 'it did not let "everlearn" log in (HTTP 401)'),
        ("sesame", (404, {}), 'it has no DAG "evaluate" yet'),
        ("sesame", (200, {"is_paused": True}), 'the DAG "evaluate" is paused'),
        ("sesame", (502, "Bad gateway"), 'it did not show the DAG "evaluate" (HTTP 502)'),
    ],
)
def test_each_evaluation_says_why_it_waits(airflow, store, trigger, monkeypatch, password, dag, cause):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    waiting, airflow.dag = [add(store, "one"), add(store, "two")], dag
    trigger.trigger_waiting()
    assert {store.evaluations.get(each).detail for each in waiting} == {f"waiting for Airflow: {cause}"}
    assert airflow.runs == {}
