"""The order of an evaluation's stages, and who may speak for one."""

import contextlib
from dataclasses import replace
from datetime import timedelta

import pytest

from everlearn.executors.stages.launches import restart_users_of
from everlearn_db import Outcome, Position, Report, Store, StoreBusyError, StoreError, StoreUnavailableError
from everlearn_db.evaluations import Batch, Request

REQUEST = Request("red", "study", "", {"a": {}}, "local")


class Queue:
    def __init__(self, store):
        self.store, self.all = store, store.evaluations

    def statuses(self):
        return {stage.name: stage.status for stage in self.all.stages(self.id)}

    def launched(self, name):
        stage = next(stage for stage in self.all.stages(self.id) if stage.name == name)
        return replace(stage, launch=self.all.launch(stage))

    def planned(self, **changes):
        self.id = self.all.add(replace(REQUEST, **changes)).id
        self.all.end(self.launched("describe a"), "done")
        self.revision = self.store.add_revision("study", "", "{}", [("a", 0), ("a", 1), ("a", 2)])
        self.all.end_plan(self.launched("plan"), self.revision.id, [Batch("a", [0, 1], 10), Batch("a", [2], 5)], "")

    def lifetimes(self):
        return [row["status"] for row in sorted(self.store.lifetimes(self.revision), key=lambda row: row["repeat"])]


@pytest.fixture(params=["sqlite", "postgres"])
def queue(request, tmp_path):
    location = tmp_path if request.param == "sqlite" else request.getfixturevalue("database_url")
    with contextlib.closing(Store(location, team="red")) as store:
        yield Queue(store)


def test_stages_follow_one_another_and_a_failed_batch_holds_none_back(queue):
    queue.planned()
    assert list(queue.statuses().values()) == ["done", "done", "queued", "queued", "held", "held", "held"]
    queue.all.end(queue.launched("batch a [2]"), "failed", "no image")
    assert queue.lifetimes() == ["running", "running", "interrupted"]
    assert queue.statuses()["adaptation"] == "held"
    for name in ("batch a [0–1]", "lifelong", "adaptation"):
        assert queue.statuses()["report"] == "held"
        queue.all.end(queue.launched(name), "done")
    queue.all.end(queue.launched("report"), "done")
    assert queue.all.get(queue.id).detail == "3 of 3 lifetimes did not finish"
    assert queue.all.get(queue.id).status == "finished"


def test_airflow_releases_each_stage_once_and_a_failed_batch_again(queue):
    queue.planned(driver="airflow", request_id="run")
    assert queue.all.add(replace(REQUEST, request_id="run")).id == queue.id
    with pytest.raises(StoreBusyError, match=f"already running as evaluation {queue.id}"):
        queue.all.add(REQUEST)
    with pytest.raises(StoreBusyError, match="have not ended"):
        queue.all.release(queue.id, "report")
    for name in list(queue.statuses())[2:]:
        assert queue.statuses()[name] == "held"
        queue.all.release(queue.id, name)
        stage = queue.launched(name)
        queue.all.release(queue.id, name)
        queue.all.end(stage, "failed" if name == "batch a [2]" else "done")
    queue.all.release(queue.id, "batch a [0–1]")
    assert queue.all.get(queue.id).status == "finished"

    queue.all.release(queue.id, "batch a [2]")
    assert queue.all.get(queue.id).status == "running"
    assert list(queue.statuses().values())[2:] == ["done", "queued", "held", "held", "held"]
    assert queue.all.stop_abandoned(timedelta()) == []
    queue.all.end(queue.launched("batch a [2]"), "failed")
    assert queue.all.stop_abandoned(timedelta()) == [queue.id]
    queue.store.add_revision("study", "", "{}", [("a", 0)])
    with pytest.raises(StoreError, match="newer revision"):
        queue.all.release(queue.id, "batch a [2]")


def test_a_runner_that_was_replaced_can_say_nothing_and_only_tries_without_a_commit_count(queue):
    queue.planned()
    store, other = queue.store, queue.store.start_run(queue.revision, {}, queue.launched("batch a [0–1]"))
    for number in range(6):
        stage = queue.launched("batch a [2]")
        run = store.start_run(queue.revision, {}, stage)
        first, second = store.begin_attempts(run, [f"key {number}", "late"], "all")
        if number == 2:
            store.writer().commit(first, f"key {number}", None, Outcome(Position()))
        queue.all.requeue(stage, "lost", tries=3)
        assert not queue.all.update(stage, steps_done=1)
        queue.all.end(stage, "done")
        with pytest.raises(StoreUnavailableError, match="taken over"):
            store.writer().commit(second, "late", None, Outcome(Position()))
        with pytest.raises(StoreUnavailableError, match="taken over"):
            store.put_report(queue.revision, "v1:", Report("{}"), stage)
        assert queue.statuses()["batch a [2]"] == ("failed" if number == 5 else "queued")
    assert store.begin_attempts(other, ["its neighbour goes on"], "all")


def test_a_cancelled_evaluation_commits_nothing_more_and_frees_its_name(queue):
    queue.planned()
    run = queue.store.start_run(queue.revision, {}, queue.launched("batch a [2]"))
    (attempt,) = queue.store.begin_attempts(run, ["key"], "all")
    queue.all.stop(queue.id, "cancelled", "enough")
    with pytest.raises(StoreUnavailableError, match="taken over"):
        queue.store.writer().commit(attempt, "key", None, Outcome(Position()))
    queue.all.release(queue.id, "batch a [2]")
    assert queue.all.active_stages() == []
    assert queue.lifetimes() == ["interrupted"] * 3
    assert queue.all.add(REQUEST).id != queue.id


def test_a_changed_secret_restarts_only_the_stages_that_have_it(queue):
    agents = "agents: {a: {builtin: random, secrets: [KEY]}}"
    queue.planned(source=f"{agents}\ntasks: {{t: {{world: CartPole-v1}}}}\nphases: [{{task: t, steps: 1}}]")
    stage = queue.launched("batch a [2]")
    for team, secret in (("blue", "KEY"), ("red", "OTHER"), ("red", "KEY")):
        assert queue.all.stage(stage.id).launch == stage.launch
        restart_users_of(queue.store, team, secret)
    assert queue.all.stage(stage.id).launch is None
