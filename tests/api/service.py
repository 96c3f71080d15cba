"""The real server, over TLS and on a real store, but with no scheduler: a test moves the stages along itself."""

import contextlib
import shutil
import subprocess

import pytest

from everlearn.api.server import Server, listener
from everlearn.executors.stages.sites import open_site
from everlearn.installation.config import load_config
from everlearn_db import Store
from everlearn_sdk import Client, PlatformError

AIRFLOW_TOKEN = "the-token-of-airflow"
ALLOW = "allow: {worlds: {CartPole-v1: }, bundle_mb: 2, images: ['registry.example.org/{team}/*']}\n"
STUDY = """
name: poles
repeats: 2
agents: {floor: {builtin: random}}
tasks: {a: {world: CartPole-v1, score: {min: 0, max: 100}}}
phases: [{task: a, steps: 50}]
probe: {episodes: 0}
controls: []
"""


def make_certificate(folder):
    """The certificate, which is its own authority, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs openssl")
    cert, key = folder / "cert.pem", folder / "key.pem"
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]
    names = ["-subj", "/CN=everlearn.test", "-addext", "subjectAltName=DNS:everlearn.test,IP:127.0.0.1"]
    subprocess.run(
        ["openssl", "req", "-x509", *kind, *names, "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    return cert, key


@contextlib.contextmanager
def refused(code, cause=None):
    with pytest.raises(PlatformError, match=cause) as caught:
        yield caught
    assert caught.value.code.name == code, caught.value


class Service:
    def __init__(self, location, certificate, settings="", site_name="local"):
        self.store, self.config, self.ca = Store(location), load_config(ALLOW + settings), certificate[0]
        self.store.wait_up_to(0.1, lambda _: None)
        self.site = open_site("local", self.config, self.store)
        self.site.name = site_name  # nothing runs here, and the name is all that a submission depends on
        self._certificate, self._clients, self.address = certificate, [], "127.0.0.1:0"
        self._location = location
        self.start()

    def start(self):
        at = listener(self.address, *self._certificate)
        self.server = Server(self.store, self.config, self.site, at, AIRFLOW_TOKEN)
        self.address = self.server.address

    def client(self, token):
        self._clients.append(Client(self.address, token, self.ca, ""))
        return self._clients[-1]

    def team(self, name="red"):
        return self.client(self.store.teams.add_token(name))

    def airflow(self):
        return self.client(AIRFLOW_TOKEN)

    def on_disk(self):
        """All the bytes of a store in a folder."""
        # By another process, since closing one of SQLite's files would drop this one's locks on it.
        return subprocess.check_output(["cat", *self._location.glob("everlearn.db*")])

    def stage(self, evaluation, name):
        return next(stage for stage in self.store.evaluations.stages(evaluation.id) if stage.name == name)

    def plan(self, evaluation):
        """End the stages up to the plan, with one batch."""
        self.store.evaluations.end(self.stage(evaluation, "describe floor"), "done")
        lifetimes = [("floor", 0), ("floor", 1)]
        revision = self.store.of_team(evaluation.team).add_revision(evaluation.study, STUDY, "{}", lifetimes)
        self.store.evaluations.end_plan(self.stage(evaluation, "plan"), revision.id, [("floor", [0, 1], 100)], "")
        return revision

    def close(self):
        for client in self._clients:
            client.close()
        self.server.stop()
        self.site.close()
        self.store.close()
