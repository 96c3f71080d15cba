"""The chart on the cluster that kubectl reaches. `python -m tests.cluster.installation` installs or upgrades it.

The cluster must hold the images that the variables in `IMAGES` name. Services are reached at their cluster addresses,
or with EVERLEARN_TEST_FORWARD set, through `kubectl port-forward`.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from everlearn_sdk import Client

CHART = Path(__file__).parents[2] / "charts" / "everlearn"
IMAGES = {
    name: f"EVERLEARN_TEST_{name.upper()}_IMAGE"
    for name in ("world", "airflow", "agent", "builtins", "ring", "database", "prometheus")
}
PORTS = {"service": 7550, "database": 5432, "airflow": 8080, "prometheus": 9090}
TEAMS = {"red": {}, "blue": {}, "green": {"airflow": False}}
"""Airflow adds seconds to each stage, so tests that are not about it use green."""


def why_absent():
    if unset := [variable for variable in IMAGES.values() if not os.environ.get(variable)]:
        return f"needs a cluster that holds the images named by {', '.join(unset)}"
    if missing := [program for program in ("kubectl", "helm") if not shutil.which(program)]:
        return f"needs {' and '.join(missing)}"
    return None


def run(*command, input=None, check=True):
    """Gives the output, or without `check` the finished process."""
    done = subprocess.run([str(part) for part in command], input=input, capture_output=True, text=True, timeout=900)
    if not check:
        return done
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} exited with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def until(condition, seconds=120):
    """Gives the condition's first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.5)
    return answer


class Installation:
    release = "everlearn"

    def __init__(self, namespace="everlearn-test"):
        self.namespace = namespace
        self.runners_namespace, self.agents_namespace = f"{namespace}-runners", f"{namespace}-agents"
        self.server_name = f"{self.release}-service.{namespace}.svc"
        self.images = {name: os.environ[variable] for name, variable in IMAGES.items()}
        self.registry = self.images["agent"].rpartition("/")[0] or "localhost"
        """Teams may submit any image under it, whether or not it exists."""
        self._ending = ExitStack()
        self._folder = Path(self._ending.enter_context(tempfile.TemporaryDirectory()))
        self._tokens = {}
        self._addresses = {}

    def close(self):
        self._ending.close()

    # Helm

    def values(self):
        # Digests are compared with those of local runs, so pods must choose the same arithmetic.
        env = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
        no_volume = {"storage": {"enabled": False}}
        endpoint = {"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "endpoint"}}}
        to_endpoint = {"to": [endpoint], "ports": [{"port": 8000}]}
        return {
            "images": {name: self.images[name] for name in ("world", "airflow", "agent", "builtins")},
            "database": {"image": self.images["database"], "storage": {"size": "2Gi"}},
            "airflow": no_volume,
            "prometheus": {"image": self.images["prometheus"], "scrapeInterval": "2s", **no_volume},
            "grafana": {"enabled": False},
            "config": {
                "allow": {
                    "images": [f"{self.registry}/*", *(self.images[name] for name in ("agent", "builtins", "ring"))]
                },
                "parallelism": 3,
                "teams": TEAMS,
                "profiles": {"default": {"env": env}, "online": {"env": env, "egress": [to_endpoint]}},
                "kubernetes": {"runners": {"cpu": 0.1, "memory": "1Gi", "env": env}, "lease_seconds": 60},
            },
        }

    def helm(self, *arguments, check=True):
        return run("helm", "--namespace", self.namespace, *arguments, check=check)

    def chart(self, *changes):
        """Helm's arguments for the release, the chart, the tests' values and changes to them."""
        arguments = [self.release, CHART]
        for values in (self.values(), *changes):
            with tempfile.NamedTemporaryFile("w", dir=self._folder, suffix=".json", delete=False) as file:
                json.dump(values, file)
            arguments += ["--values", file.name]
        return arguments

    def is_installed(self):
        return self.helm("status", self.release, check=False).returncode == 0

    def install(self, *changes):
        if not self.kubectl("get", "namespace", self.namespace, "--ignore-not-found"):
            self.kubectl("create", "namespace", self.namespace)
            # So that every install shows the chart's own pods to meet the standard.
            self.kubectl("label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted")
        self.helm("upgrade", "--install", *self.chart(*changes), "--wait", "--timeout", "8m")

    def uninstall(self):
        self.helm("uninstall", self.release, "--wait")
        self._addresses.clear()

    def remove(self, wait=True):
        """With all that an uninstall keeps."""
        self.helm("uninstall", self.release, "--ignore-not-found")
        spaces = (self.namespace, self.runners_namespace, self.agents_namespace)
        self.kubectl("delete", "namespace", *spaces, "--ignore-not-found", f"--wait={wait}")

    # kubectl

    def kubectl(self, *arguments, namespace=None, input=None, check=True):
        return run("kubectl", "--namespace", namespace or self.namespace, *arguments, input=input, check=check)

    def objects(self, kind, selector="", namespace=None):
        return json.loads(self.kubectl("get", kind, "--selector", selector, "-o", "json", namespace=namespace))["items"]

    def pods(self, component, *labels):
        """Those of `runner`, `agent`, `world`, `service`, `database`, `airflow` or `prometheus`."""
        namespace = self.agents_namespace if component in ("agent", "world") else None
        namespace = self.runners_namespace if component == "runner" else namespace
        return self.objects("pods", ",".join([f"app.kubernetes.io/component={component}", *labels]), namespace)

    def workload(self, component):
        return f"{'statefulset' if component == 'database' else 'deployment'}/{self.release}-{component}"

    def exec(self, component, *command, container=None, input=None, check=True):
        """Airflow's containers are `scheduler` (the default), `api-server`, `dag-processor` and `triggerer`."""
        flags = [*(["--container", container] if container else []), *(["--stdin"] if input else [])]
        return self.kubectl("exec", self.workload(component), *flags, "--", *command, input=input, check=check)

    def wait_for(self, component):
        self.kubectl("rollout", "status", self.workload(component), "--timeout", "5m")

    def secret(self, name, namespace=None):
        data = json.loads(self.kubectl("get", "secret", name, "-o", "json", namespace=namespace))["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def credential(self, key):
        return self.secret(f"{self.release}-credentials")[key]

    # From outside

    def address(self, component):
        if component not in self._addresses:
            service, port = f"service/{self.release}-{component}", PORTS[component]
            if os.environ.get("EVERLEARN_TEST_FORWARD"):
                self._addresses[component] = self._forward(service, port)
            else:
                self._addresses[component] = f"{self.kubectl('get', service, '-o=jsonpath={.spec.clusterIP}')}:{port}"
        return self._addresses[component]

    def _forward(self, service, port):
        with socket.create_server(("127.0.0.1", 0)) as free:
            local = free.getsockname()[1]
        command = ["kubectl", "--namespace", self.namespace, "port-forward", service, f"{local}:{port}"]
        ready, closed = threading.Event(), threading.Event()

        def keep_open():  # a forward ends with its pod, and tests delete pods
            while not closed.wait(0.2):
                with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                    while process.poll() is None and not closed.wait(0.2):
                        with socket.socket() as other:
                            if not ready.is_set() and other.connect_ex(("127.0.0.1", local)) == 0:
                                ready.set()
                    process.terminate()

        thread = threading.Thread(target=keep_open, daemon=True)
        thread.start()
        self._ending.callback(thread.join)
        self._ending.callback(closed.set)
        if not ready.wait(60):
            raise TimeoutError(f"{' '.join(command)} doesn't listen")
        return f"127.0.0.1:{local}"

    @property
    def ca(self):
        file = self._folder / "ca.crt"
        if not file.exists():
            file.write_text(self.secret(f"{self.release}-tls")["ca.crt"])
        return file

    def token(self, team):
        if team not in self._tokens:
            self._tokens[team] = self.exec("service", "everlearn", "team", "token", team).strip()
        return self._tokens[team]

    def client(self, team="red", *, token=None):
        token = self.token(team) if token is None else token
        return self._ending.enter_context(Client(self.address("service"), token, self.ca, self.server_name))

    def environment(self, team="red"):
        """Variables for a command that calls the service."""
        return {
            "EVERLEARN_SERVER": self.address("service"),
            "EVERLEARN_TOKEN": self.token(team),
            "EVERLEARN_CA": str(self.ca),
            "EVERLEARN_SERVER_NAME": self.server_name,
        }

    def operator(self, folder):
        """Variables for `everlearn run --on kubernetes` in that folder."""
        kubeconfig = json.loads(self.kubectl("config", "view", "--flatten", "--minify", "-o", "json"))
        kubeconfig["contexts"][0]["context"]["namespace"] = self.namespace
        (folder / ".kubeconfig").write_text(json.dumps(kubeconfig))
        return {"KUBECONFIG": ".kubeconfig", "EVERLEARN_STORE": self.store_url}

    def database_url(self, role, database):
        password = self.credential(f"database-{role.removeprefix('everlearn_')}")
        return f"postgresql://{role}:{password}@{self.address('database')}/{database}"

    @property
    def store_url(self):
        return self.database_url("everlearn", "everlearn")

    @property
    def reader_url(self):
        return self.database_url("everlearn_reader", "everlearn")

    @property
    def airflow_url(self):
        return f"http://{self.address('airflow')}"

    def airflow_password(self, user="admin"):
        return self.credential(f"airflow-{user}")

    @property
    def prometheus_url(self):
        return f"http://{self.address('prometheus')}"

    def describe(self):
        """What a failure's reader needs: pods, warnings, and the ends of the logs that are likely to tell."""
        parts = []
        for namespace in (self.namespace, self.runners_namespace, self.agents_namespace):
            warnings = ("get", "events", "--field-selector=type=Warning", "--sort-by=.lastTimestamp")
            for arguments in (("get", "pods"), warnings):
                lines = self.kubectl(*arguments, namespace=namespace, check=False).stdout.splitlines()
                parts += [f"--- {namespace}: {arguments[1]}", *(line[:250] for line in lines[-8:])]
        for pod in self.objects("pods"):
            name, status = pod["metadata"]["name"], pod["status"]
            for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
                if container["name"] in ("service", "scheduler") or container["restartCount"] or not container["ready"]:
                    log = self.kubectl("logs", name, "-c", container["name"], "--tail=15", check=False).stdout
                    parts += [f"--- {name}: {container['name']}", *(line[:250] for line in log.splitlines())]
        return "\n".join(parts)


if __name__ == "__main__":
    Installation().install()
