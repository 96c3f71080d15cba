"""Submissions and secrets."""

import hashlib
import io
import os

import grpc
import pytest

from everlearn_sdk import bundles
from everlearn_sdk.client.channel import Route
from everlearn_sdk.v1 import platform_pb2 as pb
from everlearn_sdk.v1 import platform_pb2_grpc
from tests.api.service import STUDY, refused
from tests.sdk.archives import archive


def test_a_submission_is_a_new_version_only_if_it_differs_and_an_evaluation_keeps_its_own(service, folder):
    client = service.team()
    (folder / "weights").write_bytes(os.urandom(1_500_000))
    bundles.pack(folder, file := io.BytesIO(), 2 << 20)
    first = client.submit("mine", folder)
    assert (first.version, first.entry, first.base) == (1, "mine.py:Mine", "default")
    assert first.bundle == hashlib.sha256(file.getvalue()).hexdigest()
    assert client.submit("mine", str(folder), entry="./mine.py:Mine") == first
    started = client.start(text=STUDY, agents=["mine"])

    (folder / "weights").write_bytes(b"other")
    second = client.submit("mine", folder)
    assert (second.version, client.submissions()) == (2, [first, second])
    assert service.store.evaluations.get(started.id).agents["mine"]["bundle"] == first.bundle
    assert b"".join(service.store.teams.read_bundle("red", first.bundle)) == file.getvalue()


def test_a_faulty_submission_is_refused_with_its_cause(open_service, folder):
    client = open_service("bases: {torch: registry.example.org/torch}").team()
    for name, options, cause in [
        ("mine@2", {}, "can't be a submission's name"),
        ("", {}, "can't be a submission's name"),
        ("random", {}, "name of a builtin"),
        ("mine", {"entry": "mien.py:Mine"}, 'no file "mien.py"; did you mean "mine.py"'),
        ("mine", {"base": "jax"}, 'no base image "jax"; choose from "default", "torch"'),
        ("mine", {"image": "registry.example.org/red/a"}, "either a folder or an image"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            client.submit(name, folder, **options)
    with refused("INVALID_ARGUMENT", "can't run an image"):
        client.submit("mine", image="registry.example.org/red/a:1")
    (folder / "requirements.txt").write_text("numpy\n--extra-index-url https://index.test/simple\n")
    with refused("INVALID_ARGUMENT", "requirements.txt:2: .* options are not allowed"):
        client.submit("mine", folder)
    (folder / "data").write_bytes(bytes(3 << 20))
    with refused("INVALID_ARGUMENT", 'over the limit of 2 MB, with 3 MB in "data"'):
        client.submit("mine", folder)
    assert client.submissions() == []


def test_the_service_checks_bundles_that_the_client_did_not_make(service):
    token = service.store.teams.add_token("red")
    with Route(service.address, service.ca, None).open() as channel:
        for chunks, cause in [
            ([archive({"mine.py": b"Mine", "../beside.py": b""})], "leads out of the folder"),
            ([archive({"mine.py": bytes(3 << 20)})], "unpacked, the bundle is over the limit"),
            (iter(lambda: bytes(1 << 20), None), "over the limit of 2 MB"),
            ([archive({"mine.py": b"Mine"})[:-9]], "cut short"),
            ([], "empty"),
        ]:

            def requests(chunks=chunks):
                yield pb.SubmitAgentRequest(name="mine", entry="mine.py:Mine")
                yield from (pb.SubmitAgentRequest(chunk=chunk) for chunk in chunks)

            with pytest.raises(grpc.RpcError, match=cause) as caught:
                platform_pb2_grpc.PlatformServiceStub(channel).SubmitAgent(
                    requests(), 30, [("authorization", f"Bearer {token}")]
                )
            assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert service.client(token).submissions() == []


def test_on_a_cluster_images_and_bases_are_the_operators_to_list(open_service, folder):
    client = open_service(site_name="kubernetes").team()
    tag, pinned = "registry.example.org/red/a:1", "registry.example.org/red/a@sha256:" + "0" * 64
    # A tag may have moved.
    assert [client.submit("mine", image=image).version for image in (tag, tag, pinned, pinned)] == [1, 2, 3, 3]
    with refused("INVALID_ARGUMENT", "is not allowed"):
        client.submit("mine", image="registry.example.org/blue/a:1")
    with refused("INVALID_ARGUMENT", "takes no entry"):
        client.submit("mine", image=tag, entry="mine.py:Mine")
    with refused("INVALID_ARGUMENT", "the operator lists none"):
        client.submit("mine", folder)


def test_secrets_go_to_the_site_and_nowhere_else(service, caplog):
    client, value = service.team(), "line one\nsk-ünlikely-value"
    client.set_secret("OPENAI_API_KEY", "old")
    client.set_secret("OPENAI_API_KEY", value)
    client.start(text=STUDY.replace("builtin: random", "builtin: random, secrets: [OPENAI_API_KEY]"))
    assert service.site.secrets.read("red") == {"OPENAI_API_KEY": value}
    reserved = ["EVERLEARN_RUNNER_SECRET", "PATH", "PYTHONPATH", "LD_PRELOAD", "https_proxy", "OMP_NUM_THREADS"]
    faults = [(name, value) for name in [*reserved, "", "1A", "A-B", f"A={value}", "A" * 101]]
    for name, text in [*faults, ("A", ""), ("A", value + "\0"), ("A", value * 1000), ("A", value + "\ud800")]:
        with refused("INVALID_ARGUMENT") as caught:
            client.set_secret(name, text)
        assert "nlikely" not in str(caught.value)
    assert b"OPENAI_API_KEY" in service.on_disk()
    assert b"nlikely" not in service.on_disk() + caplog.text.encode()

    client.delete_secret("OPENAI_API_KEY")
    for number in range(50):
        client.set_secret(f"KEY_{number}", value)
    client.set_secret("KEY_0", "replaced")
    with refused("FAILED_PRECONDITION", "can have 50 secrets"):
        client.set_secret("ONE_MORE", value)
    assert client.secrets() == sorted(f"KEY_{number}" for number in range(50))
