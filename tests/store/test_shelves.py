"""Snapshots in a folder and in S3-compatible storage."""

import contextlib
import os
import shutil
import tracemalloc

import pytest

from everlearn_db import MissingSnapshotError, Outcome, Position, Store, StoreError, StoreUnavailableError
from everlearn_db.shelving import Home
from everlearn_sdk.spool import Spool
from tests.harness import Run, agent
from tests.store import s3
from tests.store.playing import play, with_run

DATA = os.urandom(9 << 20)  # three chunks


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which(s3.PROGRAM):
        pytest.skip("no S3 server: put minio on PATH")
    with contextlib.closing(s3.Server(tmp_path_factory.mktemp("s3") / "data")) as server:
        yield server


class Folder:
    def __init__(self, path):
        self.location, self._path = str(path), path

    def chunks(self):
        return {each: each.read_bytes() for each in sorted(self._path.glob("*/*/*"))}

    def replace(self, chunk, data):
        chunk.unlink() if data is None else chunk.write_bytes(data)

    def down(self):
        self._path.rename(self._path.with_name("unmounted"))

    def up(self):
        self._path.with_name("unmounted").rename(self._path)


class Bucket:
    def __init__(self, server, prefix):
        self.location, self._prefix, self._client = f"s3://{s3.BUCKET}/{prefix}", prefix, server.client
        self.down, self.up = server.close, server.up

    def chunks(self):
        found = self._client.list_objects_v2(Bucket=s3.BUCKET, Prefix=f"{self._prefix}/")["Contents"]
        keys = [each["Key"] for each in found if not each["Key"].endswith("README")]
        return {key: self._client.get_object(Bucket=s3.BUCKET, Key=key)["Body"].read() for key in keys}

    def replace(self, chunk, data):
        if data is None:
            self._client.delete_object(Bucket=s3.BUCKET, Key=chunk)
        else:
            self._client.put_object(Bucket=s3.BUCKET, Key=chunk, Body=data)


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return Folder(tmp_path / "my shelf")
    server = request.getfixturevalue("server")
    server.up()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    return Bucket(server, tmp_path.name)


@pytest.fixture
def store(place, tmp_path):
    with contextlib.closing(Store(tmp_path / "store")) as store:
        store.shelving.choose(place.location)
        yield with_run(store)


def test_only_what_counts_stays(store, place):
    digest = play(store, "one", DATA)().snapshot
    kept = place.chunks()
    assert len(kept) == 3
    assert sum(map(len, kept.values())) == store.stored_size(digest)
    assert b"".join(store.read_snapshot(digest)) == DATA

    play(store, "same", DATA)()
    play(store, "one", b"superseded")()
    store.end_attempts([play(store, "failed", b"failed").attempt], "failed")
    assert place.chunks() == kept

    crashed = play(store, "crashed", b"crashed")
    store.shelving.sweep()
    assert len(place.chunks()) == 4
    store.run = store.start_run(store.study, {})
    assert place.chunks() == kept
    # It was only paused, and wakes.
    woken = Outcome(Position(), crashed.writer.add_snapshot(crashed.attempt, "world", [b"late"]))
    with pytest.raises(StoreUnavailableError, match="taken over"):
        crashed.writer.commit(crashed.attempt, "crashed", None, woken)
    assert place.chunks() == kept

    play(store, "two", b"two")(expired=["one", "same"])
    assert len(place.chunks()) == 1
    assert store.prune(None, 0)["snapshots"] == 1
    assert not place.chunks()


def test_pruning_finds_what_a_replaced_runner_put_before_it_died(store, place):
    play(store, "one", b"one")()
    sleeper = play(store, "two", b"two")
    store.run = store.start_run(store.study, {})
    under_way = play(store, "three", b"three")
    kept = place.chunks()
    # Its first chunks were swept as it slept, and it never comes to its commit.
    store.shelving.put(Home(sleeper.attempt, "agent", place.location), 1, b"late")
    store.shelving.sweep()
    assert len(place.chunks()) == len(kept) + 1
    with store.hold(store.study.name):
        store.prune(None, None)
    assert place.chunks() == kept
    assert b"".join(store.read_snapshot(under_way().snapshot)) == b"three"


@pytest.mark.parametrize("how", ["flipped", "missing", "misplaced"])
def test_no_damaged_byte_is_given_and_the_same_state_mends_it(store, place, how):
    digest, given = play(store, "one", DATA)().snapshot, []
    (_, first), (name, second), _ = place.chunks().items()
    flipped = second[:1000] + bytes([second[1000] ^ 1]) + second[1001:]
    place.replace(name, {"flipped": flipped, "missing": None, "misplaced": first}[how])
    with pytest.raises(MissingSnapshotError, match="damaged"):
        given.extend(store.read_snapshot(digest))
    assert given == [DATA[: 4 << 20]]
    play(store, "again", DATA)()
    assert (b"".join(store.read_snapshot(digest)), len(place.chunks())) == (DATA, 3)


def test_storage_that_is_away_is_waited_for_and_never_taken_for_damage(store, place):
    digest, said = play(store, "one", b"one")().snapshot, []
    writer = store.writer()
    (attempt,) = store.begin_attempts(store.run, ["two"], "all")
    writer.add_snapshot(attempt, "world", [b""])
    place.down()
    store.wait_up_to(0, said.append)
    with pytest.raises(StoreUnavailableError, match="out of reach"):
        list(store.read_snapshot(digest))
    assert not store.damaged_snapshots()

    store.database.backend.quiet_seconds = 0
    store.wait_up_to(300, lambda text: (said.append(text), "waiting" in text and place.up()))
    outcome = Outcome(Position(), writer.add_snapshot(attempt, "agent", [DATA]))
    writer.commit(attempt, "two", None, outcome)
    assert b"".join(store.read_snapshot(outcome.snapshot)) == DATA
    assert f"whose snapshots at {place.location} are out of reach" in said[-2]
    assert said[-1].endswith("is back")


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_wrong_place_is_refused_at_once_and_no_key_is_stored_or_shown(store, place, monkeypatch, tmp_path):
    play(store, "one", b"one")()
    (tmp_path / "file").touch()
    for location, cause in {
        "s3://absent": "NoSuchBucket",
        f"s3://{s3.KEY}:{s3.SECRET}@snapshots/a": "usual variables",
        "gs://snapshots": "in a folder or at s3://",
        str(tmp_path / "file"): "Not a directory",
    }.items():
        with pytest.raises(StoreError, match=cause) as refusal:
            store.shelving.choose(location)
        assert s3.SECRET not in str(refusal.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with contextlib.closing(Store(store.url)) as other, pytest.raises(StoreError, match="SignatureDoesNotMatch"):
        other.shelving.choose(place.location + "/other")
    assert store.shelving.chosen() == place.location
    assert not any(s3.SECRET.encode() in each.read_bytes() for each in (tmp_path / "store").glob("everlearn.db*"))


@pytest.mark.parametrize("place", ["folder"], indirect=True)
def test_memory_does_not_grow_with_a_snapshot(store):
    (attempt,), writer, array = store.begin_attempts(store.run, ["one"], "all"), store.writer(), DATA * 12
    tracemalloc.start()
    try:
        with Spool() as spool:
            spool.write(array)
            spool.seek(0)
            digest = writer.add_snapshot(attempt, "agent", iter(lambda: spool.read(1 << 20), b""))
        writer.commit(attempt, "one", None, Outcome(Position(), digest))
        assert sum(map(len, store.read_snapshot(digest))) == len(array)
        assert tracemalloc.get_traced_memory()[1] < len(array) / 2
    finally:
        tracemalloc.stop()


@pytest.mark.long
@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_every_command_finds_the_place_that_the_store_remembers(lab, place, database_url):
    url = ["--store", database_url]
    phases = [{"task": "a", "steps": 40}, {"task": "a", "steps": 10}]
    study = {"agents": {"one": agent("Restless")}, "checkpoint_every": 8, "probe": {"episodes": 1}}
    calm = lab.write(**study, phases=phases).run("calm")
    assert place.location in lab.cli("db", "snapshots", place.location + "/", *url).stdout
    lab.write(**study, phases=phases[:1]).cli("run", "study.yaml", *url)
    for chunk in place.chunks():
        place.replace(chunk, None)
    assert "going back to birth" in lab.write(**study, phases=phases).cli("run", "study.yaml", *url).stderr
    assert Run(database_url).digest == calm.digest
    assert f"{place.location} has {len(place.chunks())} (" in lab.cli("db", "snapshots", *url).stdout

    lab.cli("snapshot", "export", "study", "--out", "ours", *url)
    lab.cli("db", "copy", "study", "--from", database_url, "--to", "copy")
    place.down()
    lab.cli("snapshot", "export", "study", "--out", "copied", "--store", "copy")
    assert (lab.folder / "ours").read_bytes() == (lab.folder / "copied").read_bytes()
