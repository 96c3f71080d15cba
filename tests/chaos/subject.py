"""A run under fire, as far as it is the same here and on a cluster: its progress, and damage to its snapshots."""

import abc
import signal
import time
from pathlib import Path

import sqlalchemy as sa

_PATIENCE_SECONDS = 400
_OWN = "run_id IN (SELECT runs.id FROM runs JOIN studies ON studies.id = study_id WHERE name = :name)"
_NEEDED = """
    SELECT snapshot, world_snapshot, next.segment_key FROM placements done
    JOIN studies ON studies.id = done.study_id AND name = :name
    JOIN segments ON key = done.segment_key
    JOIN placements next ON (next.study_id, next.repeat, next.branch, next.role, next.start_step)
        = (done.study_id, done.repeat, done.branch, done.role, end_step)
    WHERE done.role = 'learn' AND next.segment_key NOT IN (SELECT key FROM segments) ORDER BY done.repeat
"""


class MissedError(Exception):
    """The fault can't be shown to have hit, so it doesn't count."""


class OverError(Exception):
    """The run has finished."""


class BrokenError(Exception):
    """The product has not done what its manual says."""


class Subject(abc.ABC):
    """Each kind of fault is a method `do_KIND(chance)`, which gives the proof that it has hit."""

    poll_seconds = 0.04
    name = "study"

    def __init__(self, store):
        self.store, self.reruns = store, 0

    @abc.abstractmethod
    def is_over(self):
        """Raises `BrokenError` if the run has ended in any other way than well."""

    @abc.abstractmethod
    def signal_agents(self, number):
        """Gives whether there was any."""

    def finish(self):
        self.until(self.is_over, "the run's end", outlasts=True)

    def until(self, condition, what, outlasts=False):
        """Gives the condition's first true answer. Unless it `outlasts` the run, the run's end raises `OverError`."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            was_over = not outlasts and self.is_over()
            if answer := condition():
                return answer
            if was_over:
                raise OverError
            if time.monotonic() > deadline:
                raise BrokenError(f"waited {_PATIENCE_SECONDS} s in vain for {what}")
            time.sleep(self.poll_seconds)

    def sql(self, query, **values):
        values |= {"name": self.name} if ":name" in query else {}
        return self.store.database.select(sa.text(query).bindparams(**values))

    def attempts(self, where, **values):
        return self.sql(f"SELECT count(*) FROM attempts WHERE {_OWN} AND {where}", **values)[0][0]

    def newest_attempt(self):
        return self.sql("SELECT coalesce(max(id), 0) FROM attempts")[0][0]

    def newest_run(self):
        return self.sql(f"SELECT max(run_id) FROM attempts WHERE {_OWN}")[0][0]

    def commits_of(self, run):
        """Of a run that has been replaced."""
        if self.attempts("run_id = :run AND status = 'running'", run=run):
            raise BrokenError("a run that was replaced has an attempt that could still commit")
        return self.attempts("run_id = :run AND status = 'committed'", run=run)

    def await_commit(self):
        """Of an attempt that has yet to begin."""
        newest = self.newest_attempt()
        self.until(lambda: self.attempts("status = 'committed' AND id > :id", id=newest), "a commit")

    def await_point(self, commits, moment):
        """No segment that has been lost is playing then, since its third loss would rightly end its lifetime."""
        lost = "SELECT segment_key FROM attempts WHERE status = 'interrupted'"
        streamed = " AND EXISTS (SELECT 1 FROM episodes WHERE attempt_id = attempts.id)" * (moment == "streamed")

        def is_due():
            playing = self.attempts(f"status = 'running'{streamed}")
            return playing and not self.attempts(f"status = 'running' AND segment_key IN ({lost})")

        self.until(lambda: self.attempts("status = 'committed'") >= commits, f"commit {commits}")
        self.until(is_due, "a segment to hit")

    def do_damage(self, chance):
        """To a snapshot that a segment starts from. Its agent is held meanwhile and then killed, so that it is read."""
        side, pick = chance.randrange(2), chance.random()
        if not self.signal_agents(signal.SIGSTOP):
            raise MissedError
        try:
            needed = None
            while needed != (needed := self.sql(_NEEDED)):  # a commit may have been on its way
                time.sleep(0.3)
            if not needed:
                raise MissedError
            row, before = needed[int(pick * len(needed))], self.newest_attempt()
            mend = self._cut_short(digest := row[side])
        finally:
            self.signal_agents(signal.SIGKILL)
        noticed = {"words": f"the snapshot {digest[:12]} couldn't be read%", "id": before - 2 * len(needed)}

        def was_read():
            is_passed = self.sql("SELECT 1 FROM segments WHERE key = :key", key=row.segment_key)
            if not (found := self.attempts("cause LIKE :words AND id > :id", **noticed)) and is_passed:
                mend()
                raise MissedError
            return found

        self.until(was_read, "the damage to be noticed")
        self.until(lambda: digest not in self.store.damaged_snapshots(), "the snapshot to be mended")
        if not self.attempts("mends AND status = 'replayed' AND id > :id", id=before):
            return f"the {('agent', 'world')[side]}'s snapshot was read, refused, and stored anew by another lifetime"
        return f"the {('agent', 'world')[side]}'s snapshot was read, refused, and played anew from the one before"

    def _cut_short(self, digest):
        """Gives a call that undoes it."""
        ((attempt, part, shelf),) = self.sql(
            "SELECT attempt_id, part, shelf FROM snapshots WHERE digest = :d", d=digest
        )
        if shelf:
            (file,) = Path(shelf).glob(f"*/{attempt}-{part}/0")
            whole = file.read_bytes()
            file.write_bytes(whole[:-3])
            return lambda: file.exists() and file.write_bytes(whole)
        home, which = {"attempt": attempt, "part": part}, "WHERE attempt_id = :attempt AND part = :part AND number = 0"
        whole = bytes(self.sql(f"SELECT data FROM snapshot_chunks {which}", **home)[0][0])

        def put(data):
            update = sa.text(f"UPDATE snapshot_chunks SET data = :data {which}").bindparams(data=data, **home)
            self.store.database.write(lambda connection: connection.execute(update))

        put(whole[:-3])
        return lambda: put(whole)
