"""Starting, following and ending evaluations."""

import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from everlearn.api import studies
from everlearn.api.upkeep import keep_up
from everlearn.report import export
from everlearn_db import Report
from everlearn_sdk.client import client as client_module
from everlearn_sdk.client.channel import Route
from everlearn_sdk.v1 import platform_pb2, platform_pb2_grpc
from tests.api.service import STUDY, refused
from tests.harness import wait_for

BATCH = "batch floor [0–1]"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(studies, "_WATCH_SECONDS", 0.05)
    monkeypatch.setattr(client_module, "_WATCH_PAUSE", 0.05)


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return tmp_path / "store" if request.param == "sqlite" else request.getfixturevalue("database_url")


def test_every_study_passes_the_allow_list(service):
    for client in (service.team(), service.airflow()):
        for own, other, line in [
            ("builtin: random", "class: 'mine.py:Mine'", 4),
            ("builtin: random", "command: [python, mine.py]", 4),
            ("builtin: random", "address: 'agent.test:1'", 4),
            ("CartPole-v1", "Acrobot-v1", 5),
            ("CartPole-v1", "'mine:World-v0'", 5),
        ]:
            with refused("INVALID_ARGUMENT", f"^study.yaml:{line}: "):
                client.start(text=STUDY.replace(own, other))
    assert service.store.evaluations.running() == []


def test_a_request_keeps_its_file_and_its_overrides(service, tmp_path):
    client, file = service.team(), tmp_path / "from file.yaml"
    file.write_text(STUDY.replace("name: poles", "seed: 5"), encoding="utf-16")
    started = client.start(file, agents=["tabular", "floor"], repeats=3, seed=0, retry_failed=True)
    kept = service.store.evaluations.get(started.id)
    assert (started.study, list(kept.agents)) == ("from file", ["tabular", "floor"])
    assert (kept.site, kept.driver, kept.retry_failed, kept.trusted) == ("local", "scheduler", True, False)
    assert {"seed: 0", "repeats: 3"} <= set(kept.source.splitlines())


def test_a_malformed_request_is_refused_with_its_cause(open_service, location, tmp_path):
    client = open_service(store=location).team()
    many = STUDY + "".join(f"ключ{'я' * 70}{number}: 1\n" for number in range(300))
    for request, cause in [
        ({}, "give one of"),
        ({"study": tmp_path / "none.yaml"}, "can't read"),
        ({"text": ""}, "empty"),
        ({"text": many}, "unknown key"),
        ({"bundled": "../demo"}, "unknown bundled study"),
        ({"text": STUDY, "repeats": 0}, "repeats"),
        ({"text": STUDY, "seed": -1}, "seed is out of range"),
        ({"text": STUDY, "name": "a\0"}, "control character"),
        ({"text": STUDY, "request_id": "a\0"}, "control character"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            client.start(**request)
    for call in (client.evaluations, client.results):
        with refused("INVALID_ARGUMENT", "control character"):
            call("a\0")
    for number in (0, 2**63 - 1, 2**64 - 1):
        with refused("NOT_FOUND"):
            client.get(number)


def test_a_study_runs_once_at_a_time_and_a_repeated_request_gets_the_first_answer(open_service, location):
    service = open_service(store=location)
    client = service.team()
    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(lambda _: client.start(text=STUDY, request_id="once").id, range(4)))
    assert client.start(text="no longer a study", request_id="once").id == first
    with refused("FAILED_PRECONDITION", f"already running as evaluation {first}"):
        client.start(text=STUDY)
    cancelled = client.cancel(first)
    assert (cancelled.status, cancelled.ended, cancelled.succeeded) == ("cancelled", True, False)
    assert client.cancel(first) == client.wait(first) == cancelled
    with service.store.of_team("red").hold("poles"), refused("FAILED_PRECONDITION", "everlearn run"):
        client.start(text=STUDY)
    second = client.start(text=STUDY)
    service.plan(second)
    other = client.start(text=STUDY, name="other")
    listed = [(each.id, each.revision, each.status) for each in client.evaluations()]
    assert listed == [(other.id, 0, "queued"), (second.id, 1, "queued"), (first, 0, "cancelled")]
    assert [each.id for each in client.evaluations("poles", limit=1)] == [second.id]
    assert client.get(second.id).lifetimes == {"running": 2}


def test_a_watch_shows_each_change_as_airflow_drives_the_stages(service):
    airflow, queue = service.airflow(), service.store.evaluations
    started = airflow.start(text=STUDY, dag_run="manual")
    watch = airflow.watch(started.id, timeout=60)

    def until(status, detail):
        return next(each for each in watch if (each.status, each.detail) == (status, detail))

    assert until("queued", "") == started
    queue.update(service.stage(started, "describe floor"), detail="no node has room")
    until("queued", "no node has room")
    with refused("FAILED_PRECONDITION", "have not ended"):
        airflow.start_stage(started.id, "report")
    with refused("NOT_FOUND", 'unknown stage "reprot"'):
        airflow.start_stage(started.id, "reprot")
    service.plan(started)
    assert until("queued", "waiting for Airflow to start the next stage").revision == 1

    airflow.start_stage(started.id, BATCH)
    queue.update(service.stage(started, BATCH), status="running", steps_done=7, steps_total=100)
    batch = until("running", "").stages[2]
    assert (batch.name, batch.repeats, batch.steps_done, batch.steps_total) == (BATCH, (0, 1), 7, 100)
    queue.end(service.stage(started, BATCH), "failed", "out of memory")
    for name in ("adaptation", "lifelong", "report"):
        airflow.start_stage(started.id, name)
        queue.end(service.stage(started, name), "done")
    last = list(watch)[-1]
    assert (last.status, last.succeeded, last.lifetimes) == ("finished", False, {"interrupted": 2})


def test_more_watchers_than_threads_starve_nothing_and_all_see_the_end(service, monkeypatch):
    monkeypatch.setattr(studies, "_WATCH_SECONDS", 0.5)
    client = service.team()
    started = client.start(text=STUDY)
    watches = [client.watch(started.id, timeout=60) for _ in range(150)]
    assert [next(watch) for watch in watches] == [started] * 150
    client.cancel(started.id)
    monkeypatch.setattr(client_module, "_WATCH_PAUSE", 0)
    assert {list(watch)[-1].status for watch in watches} == {"cancelled"}


def test_a_watch_outlasts_a_restart_but_not_its_token_or_its_timeout(service):
    client, said = service.team(), []
    started = client.start(text=STUDY)
    with pytest.raises(TimeoutError, match=f"evaluation {started.id} has not ended"):
        client.wait(started.id, timeout=0.1)
    revoked = service.team().watch(started.id, timeout=60)
    next(revoked)
    service.store.teams.revoke(service.store.teams.tokens()[-1].id)
    with refused("UNAUTHENTICATED"):
        next(revoked)

    watch = client.watch(started.id, timeout=60, on_wait=said.append)
    next(watch)
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, watch)
        service.server.stop()
        wait_for(lambda: said)
        service.store.evaluations.stop(started.id, "cancelled", "meanwhile")
        service.start()
        assert [each.detail for each in rest.result()] == ["meanwhile"]
    assert said[0] == "the service is stopping; still trying"


def test_what_airflow_abandons_is_ended_on_request_or_by_the_service_itself(open_service):
    service = open_service("retention: {abandoned_hours: 0}")
    airflow, stop, said = service.airflow(), threading.Event(), []
    left, busy = airflow.start(text=STUDY), airflow.start(text=STUDY, name="busy")
    service.plan(left)
    assert airflow.maintain()["abandoned_evaluations"] == 1
    assert [airflow.get(each.id).status for each in (left, busy)] == ["interrupted", "queued"]

    service.plan(busy)
    keep_up(service.store, service.config.retention, lambda text: (said.append(text), stop.set()), stop, 0.01)
    assert (said, airflow.get(busy.id).status) == (["cleared away 1 abandoned evaluations"], "interrupted")


def test_fetch_gives_the_stored_report_and_says_what_is_missing(service, tmp_path):
    client, out = service.team(), tmp_path / "report.html"
    started = client.start(text=STUDY)
    out.write_text("the last one")
    with refused("NOT_FOUND", "no evaluation of it has been planned"):
        client.fetch("poles", "report.html", out)
    assert out.read_text() == "the last one"
    page = "é" * (3 << 20)
    service.store.put_report(service.plan(started), "digest", Report('{"format": 1, "revision": 1}', page))
    newer = service.store.of_team("red").add_revision("poles", STUDY, "{}", [("floor", 0)])
    service.store.put_report(newer, "digest", Report('{"format": 1, "revision": 2}'))
    client.fetch("poles", "report.html", out, revision=1)
    assert out.read_bytes() == page.encode()
    assert (client.results("poles")["revision"], client.results("poles", 1)["revision"]) == (2, 1)
    service.store.put_report(newer, "digest", Report('{"format": 2}'))
    with refused("FAILED_PRECONDITION", "have format 2, and this SDK reads only 1; upgrade"):
        client.results("poles")
    with refused("NOT_FOUND", "no revision 3"):
        client.results("poles", 3)
    with refused("INVALID_ARGUMENT", "choose from results.json, .*logs.parquet"):
        client.fetch("poles", "../everlearn.db", io.BytesIO())
    # A failure in the middle of an export must not pass for its end.
    with refused("INTERNAL"):
        client.fetch("poles", "episodes.csv", io.BytesIO())


def test_a_table_streams_and_a_caller_that_leaves_gives_up_its_turn(service, monkeypatch):
    endless = export.Table({"cell": "json"}, lambda *_: itertools.repeat(("x" * 10_000,)))
    monkeypatch.setitem(export.TABLES, "episodes", endless)
    token = service.store.teams.add_token("red")
    service.plan(service.client(token).start(text=STUDY))
    request = platform_pb2.FetchRequest(study="poles", file="episodes.csv")
    with Route(service.address, service.ca, None).open() as channel:
        for _ in range(4):
            call = platform_pb2_grpc.PlatformServiceStub(channel).Fetch(
                request, 30, [("authorization", f"Bearer {token}")]
            )
            assert next(call).chunk.startswith(b"cell\r\nxxx")
            call.cancel()
