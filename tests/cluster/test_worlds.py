"""Worlds in pods of their own: the results of the same world in process, and the isolation of an agent."""

import json

import sqlalchemy as sa
import yaml

from tests.cluster.installation import until
from tests.cluster.test_runs import SMALL, left, nothing_is_left  # noqa: F401
from tests.harness import Run
from tests.stages.ring_study import RING, digest_in_process, ring_study

AGENT = {"resources": SMALL}
GATE = "/tmp/gate"


def inside(installation, pod, *command):
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    return installation.kubectl("exec", name, "--", *command, namespace=namespace, check=False).returncode == 0


def at_the_gate(installation):
    """The pod of the world, once a lifetime has come to its gate."""

    def waits(pod):
        running = pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        return running and inside(installation, pod, "test", "-e", f"{GATE}.reached")

    return until(lambda: next(filter(waits, installation.pods("world")), None), 400)


def confinement(installation, pod):
    """All of a pod and its network policy but what it runs."""
    labels, spec = pod["metadata"]["labels"], dict(pod["spec"])
    (container,) = spec.pop("containers")
    own = ",".join(f"{key}={labels[key]}" for key in ("everlearn/launch", "everlearn/number"))
    (policy,) = installation.objects("netpol", own, installation.agents_namespace)
    rules = dict(policy["spec"])
    assert rules.pop("podSelector")["matchLabels"].items() <= labels.items()
    what = ("name", "image", "command", "env", "envFrom")
    return pod["metadata"]["namespace"], spec, {k: v for k, v in container.items() if k not in what}, rules


def test_a_submitted_world_is_confined_as_an_agent(installation, lab):
    client = installation.client("green")
    client.submit("ring", RING, world=True)
    text = ring_study(lab, {"submitted": "ring", "resources": SMALL}, "study", AGENT, gate=GATE, how="look")
    started = client.start(text=text, name="ring")
    world = at_the_gate(installation)
    launch = f"everlearn/launch={world['metadata']['labels']['everlearn/launch']}"
    (agent,) = installation.objects(
        "pods", f"{launch},app.kubernetes.io/component=agent", installation.agents_namespace
    )
    confined = confinement(installation, world)
    logged = installation.kubectl("logs", world["metadata"]["name"], namespace=installation.agents_namespace)
    assert confined == confinement(installation, agent)
    client.cancel(started.id)

    assert confined[0] == installation.agents_namespace
    found = json.loads(next(line for line in logged.splitlines() if line.startswith("found ")).removeprefix("found "))
    assert (found["user"], found["can_write_root"]) == (65532, False)
    assert not [mount for mount in found["mounts"] if "secret" in mount]
    assert not [name for name in found["variables"] if "TOKEN" in name or "STORE" in name or "SECRET" in name]
    assert sa.make_url(installation.store_url).password not in logged


def test_the_operators_jobs_go_when_their_scheduler_has_died_and_the_same_command_resumes(installation, lab):
    """With a world that is an image."""
    local = digest_in_process(lab)
    ring_study(lab, {"image": installation.images["ring"], "resources": SMALL}, "orphan", AGENT, gate=GATE)
    (settings,) = installation.objects("configmaps", "app.kubernetes.io/component=config")
    config = yaml.safe_load(settings["data"]["config.yaml"])
    config["kubernetes"]["lease_seconds"] = 10
    (lab.folder / ".config.yaml").write_text(json.dumps(config))
    command = ("run", "study.yaml", "--on", "kubernetes", "--config", ".config.yaml", "--store", installation.store_url)

    installation.kubectl("scale", installation.workload("service"), "--replicas=0")
    try:
        until(lambda: not installation.pods("service"))
        process = lab.launch(*command)
        at_the_gate(installation)
        process.kill()
        assert left(installation)
        until(lambda: not left(installation), 60)
        process = lab.launch(*command)
        assert inside(installation, at_the_gate(installation), "touch", GATE)
        _, said = process.communicate(timeout=400)
    finally:
        installation.kubectl("scale", installation.workload("service"), "--replicas=1")
        installation.wait_for("service")
    assert process.returncode == 0, said
    assert "adopting evaluation" in said
    assert Run(installation.store_url, "orphan").digest == local


def test_a_missing_image_refuses_the_study_at_its_line(installation, lab):
    client = installation.client("green")
    client.submit("missing", image=f"{installation.registry}/no-such-world:1", world=True)
    started = client.start(text=ring_study(lab, {"submitted": "missing", "resources": SMALL}, "missing", AGENT))
    ended = client.wait(started.id, timeout=300)
    assert ended.status == "refused"
    assert ended.detail.startswith("study.yaml:4: task \"a\": the world's Job can't start")
    assert "no-such-world:1 is missing" in ended.detail
