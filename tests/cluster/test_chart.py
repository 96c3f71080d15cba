"""The chart's promises, on a real install and as the API server judges its other shapes."""

import json
from contextlib import closing

import grpc
import psycopg2
import psycopg2.errors
import pytest
import yaml

from everlearn.installation import config as settings
from everlearn.installation.bundled import default_config
from everlearn.study.model import Limits, Resources
from everlearn_sdk import Client, PlatformError
from tests.cluster.installation import CHART, Installation, run, until

EXTERNAL_DATABASE = {"secret": "ours", "runnersSecret": "ours", "host": "db", "port": 6432, "readerRole": "reader"}


def render(installation, *changes):
    return parse(installation.helm("template", *installation.chart(*changes)))


def parse(manifests):
    return [each for each in yaml.load_all(manifests, yaml.CSafeLoader) if each]


def find(objects, kind, component):
    [found] = [each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, f"everlearn-{component}")]
    return found


def config_of(objects):
    return settings.load_config(find(objects, "ConfigMap", "config")["data"]["config.yaml"])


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


# Values


def test_the_default_settings_are_those_of_the_package(installation):
    images = "--set=images.world=w,images.agent=a,images.builtins=b,images.airflow=f"
    config = config_of(parse(installation.helm("template", "everlearn", CHART, images)))
    added = {"kubernetes", "airflow", "bases"}
    assert config.model_dump(exclude=added) == default_config().model_dump(exclude=added)
    assert (config.kubernetes.world_image, config.kubernetes.builtins_image) == ("w", "b")
    assert config.bases == {"default": "a"}


def test_settings_reach_the_service_as_they_were_written(installation):
    allow = {"worlds": {"Taxi-v4": None, "ours:Maze-v0": {}}, "steps": 5_000_000_000, "resources": {"memory": "8Gi"}}
    profile = {"env": {"NOTE": "no: {{ .Values }}\n# $(HOME)"}}
    config = config_of(render(installation, {"config": {"allow": allow, "profiles": {"gpu": profile}}}))
    assert set(config.allow.worlds) == set(default_config().allow.worlds) - {"Taxi-v4"} | {"ours:Maze-v0"}
    assert (config.allow.steps, config.allow.resources.memory) == (5_000_000_000, 8 << 30)
    assert config.profile("gpu").env == profile["env"]


def test_the_schema_knows_every_setting():
    config = json.loads((CHART / "values.schema.json").read_text())["properties"]["config"]["properties"]
    allow, kubernetes = config["allow"]["properties"], config["kubernetes"]["properties"]
    filled = {"runners_namespace", "agents_namespace", "world_image", "builtins_image", "image_pull_policy"}
    for schema, model, the_charts in (
        (config, settings.Config, {"airflow"}),
        (allow, settings.Allow, set()),
        (allow["worlds"]["additionalProperties"]["properties"], settings.AllowedWorld, set()),
        (allow["limits"]["properties"], Limits, set()),
        (allow["resources"]["properties"], Resources, set()),
        (config["teams"]["additionalProperties"]["properties"], settings.Team, set()),
        (config["profiles"]["additionalProperties"]["properties"], settings.Profile, set()),
        (config["retention"]["properties"], settings.Retention, set()),
        (kubernetes, settings.Kubernetes, filled),
        (kubernetes["runners"]["properties"], settings.Runners, {"store_secret"}),
    ):
        assert set(schema) == set(model.model_fields) - the_charts, model


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"grafna": {"enabled": False}}, "grafna"),
        ({"images": {"world": ""}}, "images.world is required"),
        ({"config": {"parallelism": 0}}, "parallelism"),
        ({"config": {"teams": {"Red Team": {}}}}, "Red Team"),
        ({"config": {"allow": {"worlds": {"CartPole-v1": {"param": ["gravity"]}}}}}, "'param'"),
        ({"credentials": {"database-reader": "has/signs@that:break-a-url"}}, "database-reader"),
        ({"database": {"enabled": False}}, "/database/external/secret"),
        ({"database": {"enabled": False, "external": {"secret": "absent"}}}, 'found no Secret "absent"'),
        ({"airflow": {"enabled": False, "external": {"url": "http://airflow"}}}, "/airflow/external/secret"),
        ({"namespaces": {"agents": {"name": "everlearn-test-runners"}}}, "a namespace each"),
    ],
)
def test_bad_values_are_refused_with_the_cause(installation, values, cause):
    done = installation.helm("template", *installation.chart(values), check=False)
    assert done.returncode
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("values", "workloads"),
    [
        pytest.param(
            {
                "airflow": {"storage": {"enabled": True}},
                "prometheus": {"storage": {"enabled": True}, "alertmanagers": ["alerts:9093"]},
                "namespaces": {"agents": {"quota": {"pods": 50, "requests.cpu": "8"}}},
                "networkPolicies": {"clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
            },
            "airflow database grafana prometheus service",
            id="everything",
        ),
        pytest.param(
            {"database": {"enabled": False, "external": EXTERNAL_DATABASE}},
            "airflow grafana prometheus service",
            id="their database",
        ),
        pytest.param(
            {"airflow": {"enabled": False, "external": {"url": "https://airflow", "secret": "ours"}}},
            "database grafana prometheus service",
            id="their Airflow",
        ),
        pytest.param(
            {"prometheus": {"enabled": False, "external": {"url": "http://prometheus:9090"}}},
            "airflow database grafana service",
            id="their Prometheus",
        ),
        pytest.param(
            {"grafana": {"enabled": False, "sidecar": {"enabled": True}}, "service": {"tls": {"existingSecret": "a"}}},
            "airflow database prometheus service",
            id="their Grafana and certificate",
        ),
        pytest.param(
            {name: {"enabled": False} for name in ("airflow", "prometheus", "grafana", "networkPolicies")}
            | {"database": {"enabled": False, "external": EXTERNAL_DATABASE}, "namespaces": {"create": False}},
            "service",
            id="the service alone",
        ),
    ],
)
def test_each_shape_is_accepted_by_the_api_server(installation, values, workloads):
    objects = render(installation, {"grafana": {"enabled": True}}, values)
    pods = [each["spec"]["template"] for each in objects if each["kind"] in ("Deployment", "StatefulSet")]
    assert sorted(pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods) == workloads.split()
    flags = ("--dry-run=server", "--server-side", "--force-conflicts", "--field-manager=helm", "--validate=strict")
    # Pod Security only warns of a workload; it refuses the pods, later.
    run("kubectl", "apply", *flags, "--warnings-as-errors", "--filename=-", input=yaml.safe_dump_all(objects))

    # The API server doesn't check that what a pod mounts exists.
    made = {each["metadata"]["name"] for each in objects} | {"ours", "a"}
    for volume in (volume for pod in pods for volume in pod["spec"]["volumes"] if "emptyDir" not in volume):
        [source] = (value for key, value in volume.items() if key != "name")
        assert (source.get("name") or source.get("secretName") or source["claimName"]) in made


def test_existing_monitoring_gets_the_same_rules_and_dashboards(installation):
    offered = {"enabled": True, "labels": {"release": "theirs"}}
    prometheus = {"enabled": False, "podMonitor": offered, "prometheusRule": offered}
    objects = render(installation, {"prometheus": prometheus, "grafana": {"sidecar": {"enabled": True}}})
    rules, monitor = find(objects, "PrometheusRule", "alerts"), find(objects, "PodMonitor", "metrics")
    assert rules["spec"] == yaml.safe_load((CHART / "rules" / "everlearn.yaml").read_text())
    assert rules["metadata"]["labels"]["release"] == monitor["metadata"]["labels"]["release"] == "theirs"
    assert monitor["spec"]["namespaceSelector"]["matchNames"] == [
        installation.namespace,
        installation.runners_namespace,
    ]
    dashboards = find(objects, "ConfigMap", "dashboards")
    assert dashboards["metadata"]["labels"]["grafana_dashboard"] == "1"
    files = {file.name: json.loads(file.read_text()) for file in (CHART / "dashboards").glob("*.json")}
    assert files
    assert {name: json.loads(text) for name, text in dashboards["data"].items()} == files


# The install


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
