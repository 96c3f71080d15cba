"""Who may call what, and how the service may be reached."""

import hashlib
import io

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from everlearn.api.server import Server, SetupError, listener
from everlearn_db import Report
from everlearn_sdk import Client
from everlearn_sdk.client import client as client_module
from everlearn_sdk.client.channel import Route
from everlearn_sdk.v1 import platform_pb2 as pb
from tests.api.service import AIRFLOW_TOKEN, STUDY, make_certificate, refused

SERVICE = pb.DESCRIPTOR.services_by_name["PlatformService"]
METHODS = {method.name for method in SERVICE.methods}


def codes(service, token):
    """What each method of the protocol answers to an empty request."""
    found = {}
    with Route(service.address, service.ca, None).open() as channel:
        for method in METHODS:
            metadata = [("authorization", token)] if token else []
            call = channel.stream_stream(f"/{SERVICE.full_name}/{method}")(iter([b""]), 30, metadata)
            try:
                list(call)
            except grpc.RpcError as error:
                found[method] = error.code().name
            else:
                found[method] = "OK"
    return found


def test_every_method_needs_a_token_that_is_in_force(service):
    good, revoked = service.store.teams.add_token("red"), service.store.teams.add_token("red")
    service.store.teams.revoke(service.store.teams.tokens()[-1].id)
    for header in (None, "Bearer", "Bearer ", "Bearer evl_guess", f"Bearer {revoked}", good, f"Basic {good}"):
        assert codes(service, header) == dict.fromkeys(METHODS, "UNAUTHENTICATED")
    with refused("UNAUTHENTICATED", "set EVERLEARN_TOKEN"):
        service.client("").submissions()
    assert service.client(f"{good}\r\n").settings().team == "red"
    assert hashlib.sha256(good.encode()).hexdigest().encode() in service.on_disk()
    assert good.encode() not in service.on_disk()


def test_a_team_and_airflow_each_have_their_own_methods(service):
    def denied(token):
        return {method for method, code in codes(service, f"Bearer {token}").items() if code == "PERMISSION_DENIED"}

    driving = {"StartStage", "Maintain", "StartSearch", "AdvanceSearch"}
    assert denied(service.store.teams.add_token("red")) == driving
    following = {"GetSettings", "StartStudy", "GetEvaluation", "WatchEvaluation", "CancelEvaluation"}
    assert METHODS - denied(AIRFLOW_TOKEN) == following | driving
    for claim in ({"team": "blue"}, {"team": "red"}, {"dag_run": "manual"}):
        with refused("PERMISSION_DENIED", "only Airflow"):
            service.team().start(text=STUDY, **claim)


def test_another_teams_things_are_not_found(service, folder):
    red, blue = service.team("red"), service.team("blue")
    red.submit("mine", folder)
    red.set_secret("API_KEY", "value")
    started = red.start(text=STUDY, request_id="first")
    service.store.put_report(service.plan(started), "digest", Report('{"format": 1, "of": "red"}', "page"))

    assert (blue.submissions(), blue.secrets(), blue.evaluations(), blue.evaluations("poles")) == ([], [], [], [])
    for call in (blue.get, blue.wait, blue.cancel):
        with refused("NOT_FOUND", f"^there is no evaluation {started.id}$"):
            call(started.id)
    with refused("NOT_FOUND", '^unknown study "poles"$'):
        blue.fetch("poles", "results.json", io.BytesIO())
    with refused("NOT_FOUND"):
        blue.delete_secret("API_KEY")
    with refused("INVALID_ARGUMENT", 'unknown agent "mine"'):
        blue.start(text=STUDY, agents=["mine"])
    with refused("INVALID_ARGUMENT", 'unknown secret "API_KEY"'):
        blue.start(text=STUDY.replace("builtin: random", "builtin: random, secrets: [API_KEY]"))
    assert blue.start(text=STUDY, request_id="first").team == "blue"
    assert (red.get(started.id).ended, red.results("poles"), red.secrets()) == (
        False,
        {"format": 1, "of": "red"},
        ["API_KEY"],
    )


def test_airflow_reaches_only_teams_that_exist_and_are_open_to_it(open_service):
    service = open_service("teams: {listed: , closed: {airflow: false}}\nairflow: {url: 'http://airflow.test'}")
    airflow, closed, red = service.airflow(), service.team("closed"), service.team("red")
    for asked, team in [(None, "default"), ("listed", "listed"), ("red", "red")]:
        started = airflow.start(text=STUDY, team=asked, dag_run="manual")
        kept = service.store.evaluations.get(started.id)
        assert (kept.team, kept.driver, kept.dag_run, kept.trusted) == (team, "airflow", "manual", False)
    for team in ("closed", "unheard-of", "Red"):
        with refused("PERMISSION_DENIED", "there is no team"):
            airflow.start(text=STUDY, team=team)

    own, open_one = closed.start(text=STUDY), red.start(text=STUDY, name="other")
    for call in (airflow.get, airflow.cancel, lambda id: airflow.start_stage(id, "report")):
        with refused("NOT_FOUND"):
            call(own.id)
    # Airflow couldn't release its stages.
    assert [service.store.evaluations.get(each.id).driver for each in (own, open_one)] == ["scheduler", "airflow"]
    assert airflow.cancel(open_one.id).detail == "cancelled from Airflow"


def test_an_unforeseen_error_stays_in_the_log(service, caplog):
    with service.store.database.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE submissions")
    with refused("INTERNAL", "^the service failed; .* under [0-9a-f]{8}$") as caught:
        service.team().submissions()
    assert str(caught.value)[-8:] in caplog.text
    assert "no such table" in caplog.text


def test_health_needs_no_token_and_messages_have_a_limit(service):
    with Route(service.address, service.ca, None).open() as channel:
        for name in ("", SERVICE.full_name):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name), timeout=30)
            assert answer.status == answer.SERVING
    with refused("RESOURCE_EXHAUSTED"):
        service.team().set_secret("LARGE", "x" * (5 << 20))


def test_the_client_trusts_only_the_right_certificate(service, tmp_path, monkeypatch):
    monkeypatch.setattr(client_module, "_PAUSES", ())
    token, other = service.store.teams.add_token("red"), make_certificate(tmp_path)[0]
    with Client(service.address, token, service.ca, "everlearn.test") as client:
        assert client.settings().team == "red"
    for ca, name, cause in [
        (other, "", "not trusted; .* EVERLEARN_CA"),
        (service.ca, "another.test", "for another name; .* EVERLEARN_SERVER_NAME"),
        ("", "", "if it speaks TLS"),
    ]:
        with Client(service.address, token, ca, name) as client, refused("UNAVAILABLE", cause):
            client.settings()
    plain = Server(service.store, service.config, service.site, listener("127.0.0.1:0"))
    with Client(plain.address, token, service.ca) as client, refused("UNAVAILABLE", "doesn't speak TLS"):
        client.settings()
    with Client(f"grpc://{plain.address}", token, service.ca) as client:
        assert client.settings().team == "red"
    plain.stop()


@pytest.mark.parametrize(
    ("address", "ca", "target", "tls"),
    [
        ("127.0.0.1:1", None, "127.0.0.1:1", False),
        ("localhost", None, "localhost:7550", False),
        ("[::1]:1", None, "[::1]:1", False),
        ("localhost:1", "ca.pem", "localhost:1", True),
        ("grpcs://localhost:1/", None, "localhost:1", True),
        (" everlearn.test:443\n", None, "everlearn.test:443", True),
        ("127.0.0.1.everlearn.test:1", None, "127.0.0.1.everlearn.test:1", True),
        ("grpc://everlearn.test:1", "ca.pem", "everlearn.test:1", False),
    ],
)
def test_a_token_travels_in_the_clear_only_on_loopback_or_by_request(address, ca, target, tls):
    route = Route(address, ca, None)
    assert (route.target, route.tls) == (target, tls)


def test_the_service_leaves_loopback_only_with_tls_or_by_request(certificate, service, tmp_path):
    cert, key = certificate
    assert listener("0.0.0.0:1", cert, key).credentials
    assert not listener("0.0.0.0:1", insecure=True).credentials
    for arguments, cause in [
        (["0.0.0.0:1"], "in the clear"),
        (["[::]:1"], "in the clear"),
        (["7550"], "HOST:PORT"),
        (["127.0.0.1:65536"], "HOST:PORT"),
        (["127.0.0.1:1", cert], "go together"),
        (["127.0.0.1:1", cert, tmp_path / "none"], "can't read"),
        (["127.0.0.1:1", cert, make_certificate(tmp_path)[1]], "its own key"),
    ]:
        with pytest.raises(SetupError, match=cause):
            listener(*arguments)
    with pytest.raises(SetupError, match="in use"):
        Server(service.store, service.config, service.site, listener(service.address))
