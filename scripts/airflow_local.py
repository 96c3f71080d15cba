"""Runs Everlearn's service and Airflow on this machine, on loopback only, until Ctrl-C. `make airflow` starts it."""

import argparse
import base64
import contextlib
import importlib.util
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import filelock
import psutil

from everlearn.installation.bundled import default_config
from everlearn.installation.config import load_config
from everlearn.study.errors import StudyError
from everlearn_db import DEFAULT_TEAM, Store, StoreError

HOST = "127.0.0.1"
DAGS = Path(__file__).resolve().parents[1] / "dags"
START_SECONDS = 300
STOP_SECONDS = 10
MARK = "EVERLEARN_AIRFLOW_LOCAL"
"""Every process that descends from this one inherits it, even one that has lost its parent and its group."""
# Their log servers would listen on every interface. The API server reads the logs from the disk instead.
PARTS = ["api-server", "dag-processor", "scheduler --skip-serve-logs", "triggerer --skip-serve-logs"]


class Programs:
    def __init__(self, logs: Path) -> None:
        self._logs, self._mark = logs, secrets.token_hex(16)
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, arguments: list[str], settings: dict[str, str]) -> subprocess.Popen[bytes]:
        # The user's own settings could point either program at another database, or open it to the network.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW", "EVERLEARN"))}
        with (self._logs / f"{name}.log").open("wb") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-m", *arguments],
                env=inherited | settings | {MARK: self._mark},
                cwd=self._logs,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C comes here alone, so that they stop in order
            )
        return self._running[name]

    def run(self, name: str, arguments: list[str], settings: dict[str, str]) -> None:
        if self.start(name, arguments, settings).wait():
            self.check()
        del self._running[name]

    def check(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                log = self._logs / f"{name}.log"
                tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
                fail(f"{name} ended with status {process.returncode}. The end of {log}:\n{tail}")

    def wait_until(self, ready: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                fail(f"{what} within {START_SECONDS} s; the logs are in {self._logs}")
            time.sleep(0.5)

    def stop(self) -> None:
        for process in self._running.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for process in self._running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        while left := [each for each in psutil.process_iter(["environ"]) if self._is_ours(each)]:
            for each in left:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            time.sleep(0.1)

    def _is_ours(self, process: psutil.Process) -> bool:
        return (process.info["environ"] or {}).get(MARK) == self._mark


def main() -> None:
    options = parse_options()
    if importlib.util.find_spec("airflow") is None:
        fail("Airflow is not installed; install everlearn[airflow]")
    home = options.folder.resolve() / "airflow"
    try:
        (home / "output").mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)  # it holds the passwords
        lock = filelock.FileLock(home / "lock", timeout=0)
        lock.acquire()
    except filelock.Timeout:
        fail(f"it is already running in {options.folder}")
    except OSError as error:
        fail(f"can't use {options.folder}: {error.strerror}")
    check_ports({"--port": options.port, "--service-port": options.service_port})
    programs, stops = Programs(home / "output"), (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    try:
        for number in stops:
            signal.signal(number, signal.default_int_handler)
        serve(options, home, programs)
    except (StudyError, StoreError) as error:
        fail(str(error))
    except KeyboardInterrupt:
        pass
    finally:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        programs.stop()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="Airflow's (default: %(default)s)")
    parser.add_argument("--service-port", type=int, default=7550, help="the service's (default: %(default)s)")
    parser.add_argument("--folder", type=Path, default=Path(".everlearn"), help="the store (default: %(default)s)")
    parser.add_argument("--config", type=Path, help="an operator's settings, in place of the default allow-list")
    return parser.parse_args()


def check_ports(ports: dict[str, int]) -> None:
    with contextlib.ExitStack() as stack:
        for option, port in ports.items():
            if not 0 < port < 1 << 16:
                fail(f"{option} must be from 1 to 65535")
            try:
                stack.enter_context(socket.create_server((HOST, port)))
            except OSError as error:
                fail(f"can't listen on port {port}: {os.strerror(error.errno or 0)}; choose another with {option}")


def serve(options: argparse.Namespace, home: Path, programs: Programs) -> NoReturn:
    url, address = f"http://{HOST}:{options.port}", f"{HOST}:{options.service_port}"
    config = load_config(options.config) if options.config else default_config()
    settings = config.model_dump(mode="json", exclude_unset=True) | {"airflow": {"url": url}}
    (home / "service.yaml").write_text(json.dumps(settings, indent=2, ensure_ascii=False), encoding="utf-8")
    teams = list(config.teams) or [DEFAULT_TEAM]
    keys, token = kept_keys(home, teams[0])
    (home / "passwords.json").write_text(json.dumps({user: keys[user] for user in ("admin", "everlearn")}))

    print(f"Starting the service and Airflow; their output goes to {home / 'output'}", flush=True)
    service = ["everlearn", "serve", "--on", "local", "--listen", address, "--store", str(home.parent)]
    service += ["--config", str(home / "service.yaml")]
    secret = {"EVERLEARN_AIRFLOW_TOKEN": keys["token"], "EVERLEARN_AIRFLOW_PASSWORD": keys["everlearn"]}
    programs.start("service", service, secret)
    airflow = airflow_settings(home, options.port, keys) | {
        "AIRFLOW_CONN_EVERLEARN": json.dumps({"conn_type": "generic", "host": address, "password": keys["token"]}),
        "EVERLEARN_TEAMS": ",".join(team for team in teams if config.team(team).airflow),
    }
    programs.run("migrate", ["airflow", "db", "migrate"], airflow)
    for part in PARTS:
        programs.start(part.split()[0], ["airflow", *part.split()], airflow)
    programs.wait_until(lambda: is_ready(url, keys["admin"]), "Airflow was not ready")
    programs.check()
    print(
        f"\nAirflow:  {url}/dags/evaluate\nUser:     admin\nPassword: {keys['admin']}\n\n"
        f"To submit agents and start studies as the team {teams[0]}:\n"
        f"  export EVERLEARN_SERVER={address} EVERLEARN_TOKEN={token}\n\n"
        "Submitted agents run as you, with no isolation. Ctrl-C stops everything.",
        flush=True,
    )
    while True:
        programs.check()
        time.sleep(1)


def kept_keys(home: Path, team: str) -> tuple[dict[str, str], str]:
    """The passwords and the team's token. They last, so that a restart breaks no login and no deferred task."""
    file = home / "keys.json"
    keys: dict[str, str] = json.loads(file.read_text()) if file.exists() else {}
    for name, size in {"admin": 8, "everlearn": 32, "token": 32, "jwt": 64, "api": 32}.items():
        keys.setdefault(name, secrets.token_hex(size))
    keys.setdefault("fernet", base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())
    with contextlib.closing(Store(home.parent)) as store:
        if store.teams.team_of(keys.get("team", "")) != team:
            keys["team"] = store.teams.add_token(team, "make airflow")
    (new := file.with_suffix(".new")).write_text(json.dumps(keys))
    new.replace(file)
    return keys, keys["team"]


def airflow_settings(home: Path, port: int, keys: dict[str, str]) -> dict[str, str]:
    settings = {
        "core.dags_folder": DAGS,
        "core.load_examples": False,
        "core.parallelism": 4,  # a worker is forked for each, and a task that waits needs none
        "core.hostname_callable": "socket.gethostname",
        "core.execution_api_server_url": f"http://{HOST}:{port}/execution/",
        "core.fernet_key": keys["fernet"],
        "core.simple_auth_manager_users": "admin:admin,everlearn:user",
        "core.simple_auth_manager_passwords_file": home / "passwords.json",
        "api.host": HOST,
        "api.port": port,
        "api.secret_key": keys["api"],
        "api_auth.jwt_secret": keys["jwt"],
        "dag_processor.parsing_processes": 1,
        "workers.execution_api_timeout": 30,
        # A worker may idle this long after its task defers, and a task that wakes meanwhile is failed by mistake.
        "workers.min_heartbeat_interval": 1,
    }
    variables = {f"AIRFLOW__{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}
    return variables | {"AIRFLOW_HOME": str(home), "no_proxy": "*"}


def is_ready(url: str, password: str) -> bool:
    """Whether every part of Airflow is up, and the DAG can be triggered."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path: str, body: object = None, **headers: str) -> Any:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(url + path, data, headers | {"Content-Type": "application/json"})
        with opener.open(request, timeout=30) as response:
            return json.load(response)

    try:
        health = ask("/api/v2/monitor/health")
        token = ask("/auth/token", {"username": "admin", "password": password})["access_token"]
        dag = ask("/api/v2/dags/evaluate", Authorization=f"Bearer {token}")
    except OSError:
        return False
    return not dag["is_stale"] and all(health[part]["status"] == "healthy" for part in ("scheduler", "triggerer"))


def fail(cause: str) -> NoReturn:
    sys.exit(f"error: {cause}")


if __name__ == "__main__":
    main()
