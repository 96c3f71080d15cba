"""What runners and the service answer to a scrape, and the rules that read it."""

import contextlib
import re
import shutil
import socket
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
import psycopg2
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from everlearn.monitoring.runner import RunnerMetrics
from everlearn.monitoring.service import ServiceMetrics
from everlearn_db import Failure, Store
from everlearn_db.evaluations import Request
from everlearn_db.platform_tables import evaluations, stages
from everlearn_db.tables import attempts
from everlearn_sdk.v1 import platform_pb2 as pb
from everlearn_sdk.v1 import platform_pb2_grpc
from tests.harness import wait_for
from tests.monitoring.grafana import RULES, metric_names, promql

ALERTS = Path(__file__).with_name("alerts.yaml")


class Scraper:
    def __init__(self, metrics):
        self._url = f"http://127.0.0.1:{metrics.serve('127.0.0.1:0')}/metrics"

    def samples(self):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._url, timeout=60) as answer:
            return [
                each for family in text_string_to_metric_families(answer.read().decode()) for each in family.samples
            ]

    def __call__(self, name, *labels):
        """A metric's values that are not zero, by the given labels."""
        own = (each for each in self.samples() if each.name == f"everlearn_{name}" and each.value)
        return {tuple(each.labels[label] for label in labels): each.value for each in own}


@pytest.fixture
def scraper():
    with contextlib.ExitStack() as stack:
        yield lambda metrics: Scraper(stack.enter_context(contextlib.closing(metrics)))


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path)) as opened:
        yield opened


def request(store, team, name="study"):
    return store.evaluations.add(Request(team, name, "", {"a": {}}, "local"))


def test_a_runner_counts_what_it_is_told_under_its_own_names(scraper):
    name, state = 'it\'s "$a"\\ 字', {"lag": 0.0}
    metrics, other = RunnerMetrics("red", name, "mine"), RunnerMetrics("red", name, "theirs")
    scrape = scraper(metrics)
    metrics.follow(lambda: state["lag"], lambda: state["lag"] > 5)
    for each in (metrics, metrics, other):
        each.add_steps(32)
        each.observe_call(0.003)
        each.retry()
    metrics.failure("agent")
    metrics.failure(None)
    assert scrape("runner_steps_total", "team", "study", "agent") == {("red", name, "mine"): 64}
    assert scrape("runner_retries_total") == {(): 2}
    assert scrape("runner_failures_total", "fault") == {("agent",): 1, ("none",): 1}
    assert next(iter(scrape("runner_agent_call_seconds_bucket", "le").items())) == (("0.005",), 2)
    assert not scrape("runner_store_waiting")
    state["lag"] = 7.5
    assert (scrape("runner_write_lag_seconds"), scrape("runner_store_waiting")) == ({(): 7.5}, {(): 1})


@pytest.mark.parametrize("address", ["9100", "127.0.0.1", "127.0.0.1:http", "127.0.0.1:70000", ":9100"])
def test_an_address_needs_a_host_and_a_port(address):
    with pytest.raises(ValueError, match="must be HOST:PORT"):
        RunnerMetrics("t", "s", "a").serve(address)


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"can't serve metrics at {address}: Address already in use"):
            RunnerMetrics("t", "s", "a").serve(address)


class Platform(platform_pb2_grpc.PlatformServiceServicer):
    def GetEvaluation(self, request, context):
        if request.id == 2:
            context.abort(grpc.StatusCode.NOT_FOUND, "no such evaluation")
        return pb.Evaluation(id=1 // request.id)

    def SubmitAgent(self, requests, context):
        return pb.Submission(version=len(list(requests)))

    def WatchEvaluation(self, request, context):
        yield pb.Evaluation(id=1)
        if request.id == 2:
            gone = threading.Event()
            if context.add_callback(gone.set):
                gone.wait(60)
        yield pb.Evaluation(id=2)


class Refusal(grpc.ServerInterceptor):
    def intercept_service(self, continuation, details):
        if not details.invocation_metadata or "refuse" not in dict(details.invocation_metadata):
            return continuation(details)
        return grpc.unary_unary_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "")
        )


def test_calls_are_counted_by_how_they_ended(store, scraper):
    metrics = ServiceMetrics(store)
    scrape = scraper(metrics)
    server = grpc.server(ThreadPoolExecutor(2), interceptors=[metrics.interceptor(), Refusal()])
    platform_pb2_grpc.add_PlatformServiceServicer_to_server(Platform(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        stub, asking, refuse = (
            platform_pb2_grpc.PlatformServiceStub(channel),
            pb.GetEvaluationRequest,
            [("refuse", "1")],
        )
        assert stub.GetEvaluation(asking(id=1)).id == 1
        assert stub.SubmitAgent(iter([pb.SubmitAgentRequest()] * 3)).version == 3
        assert [each.id for each in stub.WatchEvaluation(asking(id=1))] == [1, 2]
        for number, metadata in ((2, ()), (0, ()), (1, refuse)):
            with pytest.raises(grpc.RpcError):
                stub.GetEvaluation(asking(id=number), metadata=metadata)
        with pytest.raises(grpc.RpcError):
            channel.unary_unary("/made/Up")(b"", metadata=refuse)
        next(watch := stub.WatchEvaluation(asking(id=2)))
        watch.cancel()
        wait_for(lambda: sum(scrape("service_calls_total", "method", "code").values()) >= 7)
    server.stop(None).wait()
    assert scrape("service_calls_total", "method", "code") == {
        **{("GetEvaluation", code): 1 for code in ("OK", "NOT_FOUND", "UNKNOWN", "UNAUTHENTICATED")},
        ("SubmitAgent", "OK"): 1,
        ("WatchEvaluation", "OK"): 1,
        ("WatchEvaluation", "CANCELLED"): 1,
    }
    assert scrape("service_call_seconds_count", "method") == {("GetEvaluation",): 4}


def test_a_tick_sets_the_schedulers_age_back(store, monkeypatch):
    monkeypatch.setattr("everlearn.monitoring.service.time", clock := type("Clock", (), {"monotonic": lambda: 100}))
    metrics = ServiceMetrics(store)
    clock.monotonic = lambda: 130
    assert metrics.registry.get_sample_value("everlearn_scheduler_tick_age_seconds") == 30
    metrics.tick()
    assert metrics.registry.get_sample_value("everlearn_scheduler_tick_age_seconds") == 0


def test_the_service_counts_what_is_recent_in_the_store(database_url, scraper):
    with contextlib.closing(Store(database_url, team="red")) as store:
        long_ago = datetime.now(UTC) - timedelta(hours=2)

        def change(update):
            store.database.write(lambda connection: connection.execute(update))

        old, cancelled = request(store, "gone"), request(store, "blue")
        for each in (old, cancelled):
            store.evaluations.stop(each.id, "cancelled", "")
        change(evaluations.update().filter_by(id=old.id).values(ended_at=long_ago))
        live = request(store, "red")
        revision = store.add_revision("study", "", "", [("a", 0), ("a", 1), ("a", 2)])
        store.evaluations.end(store.evaluations.stages(live.id)[0], "done")
        store.evaluations.end_plan(
            store.evaluations.stages(live.id)[1], revision.id, [("a", [0, 1], 9), ("a", [2], 9)], ""
        )
        change(stages.update().filter_by(name="batch a [2]").values(changed_at=long_ago))
        run = store.start_run(revision, {})
        ids = store.begin_attempts(run, list("abcde"), "all")
        store.end_attempts(ids[:1], "failed", Failure("agent", "it raised"))
        store.end_attempts(ids[1:4], "interrupted")
        change(attempts.update().filter_by(id=ids[1]).values(ended_at=long_ago))
        store.set_lifetimes(run, revision, {("a", 0): ("failed", 0, Failure("agent", "it raised"))})

        scrape = scraper(ServiceMetrics(store, cache_seconds=600, patience_seconds=60))
        assert scrape("database_up") == {(): 1}
        request(store, "late")  # the reading is kept, so none of what follows sees this
        assert scrape("evaluations", "team", "status") == {("red", "running"): 1, ("blue", "cancelled"): 1}
        of_red = {("red", "done"): 2, ("red", "queued"): 2, ("red", "held"): 3}
        assert scrape("stages", "team", "status") == of_red | {("blue", "cancelled"): 5}
        assert scrape("lifetimes", "team", "status") == {("red", "failed"): 1, ("red", "running"): 2}
        lost = scrape("lost_attempts", "team", "status", "fault")
        assert lost == {("red", "failed", "agent"): 1, ("red", "interrupted", "none"): 2}
        assert scrape("oldest_queued_stage_seconds", "team") == {("red",): pytest.approx(7500, abs=300)}


def test_a_database_that_hangs_is_down_until_it_answers(database_url, scraper):
    with contextlib.closing(Store(database_url)) as store, contextlib.closing(psycopg2.connect(database_url)) as other:
        request(store, "red")
        scrape = scraper(ServiceMetrics(store, cache_seconds=0, patience_seconds=0.5))
        wait_for(lambda: scrape("evaluations"))
        other.cursor().execute("LOCK TABLE evaluations")
        for _ in range(3):
            names = {each.name: each.value for each in scrape.samples()}
            assert names["everlearn_database_up"] == 0
            assert "everlearn_evaluations" not in names
        assert sum(thread.name == "census" for thread in threading.enumerate()) <= 1
        other.rollback()
        wait_for(lambda: scrape("database_up"))


def test_rules_and_panels_name_only_metrics_and_labels_that_are_exported(store):
    request(store, "red")
    both = (ServiceMetrics(store, patience_seconds=60), RunnerMetrics("t", "s", "a"))
    samples = [each for metrics in both for family in metrics.registry.collect() for each in family.samples]
    for expression in promql():
        named = metric_names(expression)
        assert named <= {each.name for each in samples}, expression
        for name, selector in re.findall(r"(everlearn_\w+)\{(.*?)\}", expression):
            for label, values in re.findall(r'(\w+)=~?"(.*?)"', selector):
                assert set(values.split("|")) <= {each.labels[label] for each in samples if each.name == name}


def test_every_alert_fires_and_holds_back_when_it_should():
    checks = [check for test in yaml.safe_load(ALERTS.read_text())["tests"] for check in test["alert_rule_test"]]
    tried = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    result = subprocess.run(["promtool", "test", "rules", ALERTS], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
