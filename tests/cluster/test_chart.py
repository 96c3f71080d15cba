"""The chart's promises, on a real install."""

import json
from contextlib import closing

import grpc
import psycopg2
import psycopg2.errors
import pytest

from everlearn_sdk import Client, PlatformError
from tests.cluster.installation import Installation, until


def query(url, statement):
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def answers(client):
    """Routes follow a new pod with a delay."""
    try:
        client.evaluations()
    except PlatformError as error:
        if error.code != grpc.StatusCode.UNAVAILABLE:
            raise
        return False
    return True


def test_nothing_runs_as_root(installation):
    for component in ("service", "database", "airflow", "prometheus"):
        assert int(installation.exec(component, "id", "-u")) > 0

    # Without a user of the pod's own, the kubelet starts an image only if its user is a number other than 0.
    security = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    common = {"securityContext": security, "resources": {"requests": {"cpu": "100m"}}}
    names = ("world", "airflow", "agent", "builtins")
    spec = {
        "restartPolicy": "Never",
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {"name": name, "image": installation.images[name], "command": ["id", "-u"]} | common for name in names
        ],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "users-"}, "spec": spec}
    made = installation.kubectl("create", "--filename=-", "--output=name", input=json.dumps(pod)).strip()
    try:
        installation.kubectl("wait", made, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=60s")
        assert [installation.kubectl("logs", made, "--container", name) for name in names] == ["65532\n"] * 4
    finally:
        installation.kubectl("delete", made, "--wait=false")


def test_a_privileged_pod_is_refused_among_the_agents(installation):
    # Not `privileged: true`, which some clusters refuse everywhere, whatever the chart does.
    security = {"runAsUser": 0, "capabilities": {"add": ["SYS_ADMIN"]}}
    spec = {"containers": [{"name": "agent", "image": installation.images["agent"], "securityContext": security}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "privileged"}, "spec": spec})
    for namespace in (installation.agents_namespace, installation.runners_namespace):
        done = installation.kubectl("create", "--dry-run=server", "-f-", namespace=namespace, input=pod, check=False)
        assert done.returncode
        assert 'is forbidden: violates PodSecurity "restricted' in done.stderr


def test_accounts_have_only_the_rights_that_they_use(installation):
    def rights(account, namespace):
        caller = f"--as=system:serviceaccount:{installation.namespace}:{account}"
        rows = installation.kubectl("auth", "can-i", "--list", "--no-headers", caller, namespace=namespace)
        named = (row for row in rows.splitlines() if not row.startswith((" ", "selfsubject")))
        return {row.split()[0]: set(row.rpartition("[")[2].rstrip("] ").split()) for row in named}

    own, runners, agents = installation.namespace, installation.runners_namespace, installation.agents_namespace
    jobs = {"jobs.batch": {"create", "list", "patch", "delete"}, "pods": {"list"}, "pods/log": {"get"}}
    jobs["events"] = {"list"}
    assert rights("everlearn-service", runners) == jobs | {"secrets": {"get", "create", "patch"}}
    creating = {"secrets": {"create"}, "networkpolicies.networking.k8s.io": {"create"}}
    assert rights("everlearn-service", agents) == jobs | creating
    assert rights("everlearn-service", own) == rights("everlearn-service", "default") == {}
    assert rights("everlearn-prometheus", own) == rights("everlearn-prometheus", runners) == {"pods": {"list", "watch"}}
    assert rights("everlearn-prometheus", agents) == rights("default", runners) == {}


def test_airflow_has_no_way_to_the_store_or_to_kubernetes(installation):
    variables = installation.exec("airflow", "env")
    assert installation.credential("airflow-token") in variables
    for key in ("database-everlearn", "database-superuser", "database-reader"):
        assert installation.credential(key) not in variables
    assert installation.exec("airflow", "test", "-e", "/var/run/secrets/kubernetes.io", check=False).returncode == 1
    assert installation.exec("airflow", "ls", "/etc/everlearn/tls").split() == ["ca.crt"]


def test_each_role_is_kept_to_its_own_database(installation):
    for role, database in (("everlearn_reader", "airflow"), ("everlearn", "airflow"), ("airflow", "everlearn")):
        with pytest.raises(psycopg2.OperationalError, match="permission denied for database"):
            query(installation.database_url(role, database), "SELECT 1")
    powerful = "SELECT rolname FROM pg_roles WHERE rolsuper OR rolcreaterole OR rolcreatedb"
    assert query(installation.store_url, powerful) == [("postgres",)]
    hypertables = query(installation.store_url, "SELECT hypertable_name FROM timescaledb_information.hypertables")
    assert sorted(hypertables) == [("summaries",), ("transitions",)]


def test_the_reader_reads_only_the_views(installation):
    url = installation.reader_url
    assert query(url, "SHOW default_transaction_read_only") == [("on",)]
    assert query(url, "SHOW statement_timeout") == [("30s",)]
    readable = """SELECT DISTINCT relnamespace::regnamespace::text FROM pg_class
        WHERE relnamespace::regnamespace::text IN ('public', 'results') AND has_table_privilege(oid, 'SELECT')"""
    assert query(url, readable) == [("results",)]
    for statement in ("CREATE TABLE mine ()", "CREATE TEMPORARY TABLE mine ()", "DELETE FROM public.studies"):
        # The role may change its own default, so its lack of rights is what counts.
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            query(url, f"SET TRANSACTION READ WRITE; {statement}")


def test_calls_need_tls_and_the_teams_own_token(installation):
    for token in ("", "not-a-token"):
        with pytest.raises(PlatformError) as refused:
            installation.client(token=token).evaluations()
        assert refused.value.code == grpc.StatusCode.UNAUTHENTICATED

    with grpc.insecure_channel(installation.address("service")) as channel, pytest.raises(grpc.RpcError) as plain:
        channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30)
    assert plain.value.code() == grpc.StatusCode.UNAVAILABLE

    red, blue = installation.client("red"), installation.client("blue")
    evaluation = red.start(None, bundled="demo", name="reds-own", repeats=1)
    try:
        for call in (blue.get, blue.cancel):
            with pytest.raises(PlatformError) as refused:
                call(evaluation.id)
            assert refused.value.code == grpc.StatusCode.NOT_FOUND
        assert evaluation.id not in [each.id for each in blue.evaluations()]
    finally:
        red.cancel(evaluation.id)
    until(lambda: not installation.pods("runner") and not installation.pods("agent"))


def test_secrets_survive_an_upgrade(installation):
    def state():
        secrets = [installation.secret(f"everlearn-{name}") for name in ("credentials", "tls")]
        pods = {name: installation.pods(name)[0]["metadata"]["uid"] for name in ("database", "airflow", "prometheus")}
        return *secrets, installation.secret("everlearn-store", installation.runners_namespace), pods

    before, token = state(), installation.token("red")
    installation.install()
    assert state() == before

    # A new name takes a new certificate from the same CA, and restarts nothing but the service.
    installation.install({"service": {"tls": {"hosts": ["everlearn.example"]}}})
    credentials, tls, store, pods = state()
    assert (credentials, tls["ca.crt"], store, pods) == (before[0], before[1]["ca.crt"], before[2], before[3])
    assert tls["tls.crt"] != before[1]["tls.crt"]
    with Client(installation.address("service"), token, installation.ca, "everlearn.example") as client:
        until(lambda: answers(client))


def test_a_new_install_takes_up_what_an_uninstall_kept(installation):
    alone = {name: {"enabled": False} for name in ("airflow", "prometheus")}
    with closing(Installation(f"{installation.namespace}-again")) as second:
        second.remove()
        try:
            second.install(alone)
            client = second.client()
            until(lambda: answers(client))
            client.set_secret("KEPT", "across installs")
            old_reader = second.credential("database-reader")
            second.uninstall()

            second.install(alone, {"credentials": {"database-reader": "a-password-of-our-own"}})
            client = second.client()  # with the old token, and trusting the old CA
            until(lambda: answers(client))
            assert list(client.secrets()) == ["KEPT"]
            assert "a-password-of-our-own" in second.reader_url
            assert query(second.reader_url, "SELECT current_user") == [("everlearn_reader",)]
            with pytest.raises(psycopg2.OperationalError, match="password authentication failed"):
                query(second.reader_url.replace("a-password-of-our-own", old_reader), "SELECT 1")
        finally:
            second.remove(wait=False)
