"""`everlearn run` on this machine, and its faults. Only descendants of the commands that it starts are signalled."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

import psutil
import psycopg2

from everlearn_db import Store
from tests.chaos import disk, study
from tests.chaos.subject import BrokenError, MissedError, Subject
from tests.store.databases import execute, new_database
from tests.store.proxy import Proxy

SPARE, CRASH, RESTART = (f"EVERLEARN_TEST_SPARE_{word}" for word in ("DATABASE", "CRASH", "RESTART"))
_WORLD = ["-m", "everlearn_sdk.worlds", "ring:Ring-v0"]
_WORDS = {"agent": "everlearn_sdk.server", "runner": "everlearn.executors.prepare", "world": _WORLD[1]}
"""In the command of each, which for a fork is its server's."""
_HOLD_SECONDS = 0.3
_CUTS = [(b"COMMIT", "before"), (b"COMMIT", "after"), (b"COPY ", "after"), (b"INSERT INTO segments", "after")]


@contextlib.contextmanager
def start(lab, round):
    kinds, folder = {fault.kind for fault in round.faults}, lab.folder / "disk"
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        if kinds & {"disk", "shelf"}:
            stack.enter_context(disk.mounted(folder, keep=lab.folder / "disk-at-the-end"))
        location = stack.enter_context(new_database()) if round.setup == "timescale" else folder / "store"
        store = stack.enter_context(contextlib.closing(Store(location)))
        if "shelf" in kinds:
            store.shelving.choose(str(folder / "snapshots"))
        run = LocalRun(store, lab, round, stack)
        stack.callback(run.close)
        run.launch()
        yield run


class LocalRun(Subject):
    def __init__(self, store, lab, round, stack):
        super().__init__(store)
        self._lab, self._disk, self._commands, self._links = lab, lab.folder / "disk", [], {}
        self._proxy = stack.enter_context(contextlib.closing(Proxy(store.url))) if round.setup == "timescale" else None
        self._options = ["--store", (self._proxy or store).url, "--workers", "1" if round.shared else "2"]
        agent, world = {"class": study.agent_class(round)}, {"command": ["python", *_WORLD]}
        if round.setup == "addresses":
            study.write(lab, round, agent, world)  # for the files that the servers import
            agent = self._serve(stack, "agent", "-m", "everlearn_sdk", agent["class"])
            world = self._serve(stack, "world", *_WORLD)
        naps = {"params": {"nap": study.NAP_SECONDS, "every": 3 * study.SEGMENT_STEPS}}
        study.write(lab, round, agent | naps, world)

    def launch(self):
        self.store.database.engine.dispose()  # so that SQLite is opened as after a crash, with nobody else in it
        self._log = self._lab.folder / f"run-{len(self._commands) + 1}.log"
        with self._log.open("w") as log:
            self._command = self._lab.launch("run", "study.yaml", *self._options, stdout=log, stderr=log)
        self.reruns = len(self._commands)
        self._commands.append(self._command)

    def close(self):
        for command in self._commands:
            _send(_family(command), signal.SIGKILL)
            command.wait()

    def is_over(self):
        if self._command.poll() is None:
            return False
        self._expect_end(self._command, self._log, 0)
        return True

    def await_point(self, commits, moment):
        """A proxy holds up a segment's COMMIT, which so reaches the server after the fault, if at all."""
        super().await_point(commits, moment)
        if moment != "committing" or not self._proxy:
            return
        committers, held = set(), threading.Event()

        def hold(data):
            if b"INSERT INTO segments" in data:
                committers.add(threading.get_ident())
            elif b"COMMIT" in data and threading.get_ident() in committers and not held.is_set():
                held.set()
                time.sleep(_HOLD_SECONDS)

        self._proxy.decide = hold
        self.until(held.is_set, "a commit to hold up")

    def signal_agents(self, number):
        return _send(self._processes("agent"), number)

    def do_agent(self, chance):
        return self._kill("agent", chance)

    def do_world(self, chance):
        return self._kill("world", chance)

    def do_runner(self, chance):
        return self._kill("runner", chance)

    def do_command(self, chance):
        family = _family(self._command)
        self._command.kill()
        if self._command.wait() != -signal.SIGKILL:
            raise MissedError
        self.until(lambda: not any(map(_is_alive, family)), "its processes to go with it", outlasts=True)
        self.launch()
        return f"it was killed, and the {len(family) - 1} processes below it went too"

    def do_database(self, chance):
        said = self._said()
        subprocess.run(os.environ[CRASH], shell=True, check=True, stdout=subprocess.DEVNULL)
        try:
            with contextlib.suppress(psycopg2.OperationalError):
                execute(self.store.url, "SELECT 1")
                raise BrokenError(f"{CRASH} has not stopped the server of {SPARE}")
            self.until(lambda: "waiting for the store" in said(), "the run to say that it waits")
        finally:
            subprocess.run(os.environ[RESTART], shell=True, check=True, stdout=subprocess.DEVNULL)
        return "the server was gone, and the run said that it waited"

    def do_cut(self, chance):
        (words, when), cuts = chance.choice(_CUTS), self._proxy.cuts
        self._proxy.cut_next(words, when)
        self.until(lambda: self._proxy.cuts > cuts, "the cut")
        return f"a connection to the database was cut {when} {words.decode().strip()}"

    def do_link(self, chance):
        whose, when = chance.choice(sorted(self._links)), chance.choice(["before", "after"])
        link, cuts = self._links[whose], self._links[whose].cuts
        link.cut_next(b"", when)
        self.until(lambda: link.cuts > cuts, "the cut")
        return f"the connection to the {whose} was cut {when} a message"

    def do_disk(self, chance):
        # Or SQLite would go on in the room that its log has taken already.
        self.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        with disk.full(self._disk) as fill:
            for again in range(chance.randint(1, 2)):
                if again:
                    self.launch()
                self.until(lambda: fill() or self._command.poll() is not None, "the run to stop", outlasts=True)
                if not self._command.returncode:
                    raise MissedError
                self._expect_end(self._command, self._log, 1, "the disk is full")
        self.launch()
        return "the run said that the disk is full, and stopped" + again * ", as did a rerun before there was room"

    def do_shelf(self, chance):
        said = self._said()
        with disk.full(self._disk) as fill:
            self.until(lambda: fill() or "No space left on device" in said(), "the run to say that it waits")
        return "the run said that the snapshots' folder has no space left, and waited"

    def do_paused(self, chance):
        """As on a machine that is suspended, whose connections the server gives up."""
        sleeper, log, family = self._command, self._log, _family(self._command)
        _send(family, signal.SIGSTOP)
        try:
            self._proxy.down()
            self.until(lambda: not self.store.is_held(self.name), "the server to let go of the study")
            self._proxy.up()
            run = self.newest_run()
            if not self.attempts("status = 'running'"):
                raise MissedError
            self.launch()
            self.await_commit()
            before = self.commits_of(run)
            self.signal_agents(signal.SIGSTOP)  # so that the study is still there to be fought over
        finally:
            _send(family, signal.SIGCONT)
        self.until(lambda: sleeper.poll() is not None, "the run that woke to stop", outlasts=True)
        self.signal_agents(signal.SIGCONT)
        self._expect_end(sleeper, log, 1, "taken over")
        if self.commits_of(run) != before:
            raise BrokenError("a run that was replaced has played on")
        return "it woke after another had committed, said that it was taken over, and stopped"

    def _kill(self, role, chance):
        if not (found := self._processes(role)) or not _send([victim := chance.choice(found)], signal.SIGKILL):
            raise MissedError
        self.until(lambda: not _is_alive(victim), f"the {role} to die")
        return "its process was alive, and is dead"

    def _processes(self, role):
        found = []
        for process in _family(self._command):
            with contextlib.suppress(psutil.NoSuchProcess):
                words = process.cmdline()
                if _WORDS[role] in words and (role == "world" or psutil.Process(process.ppid()).cmdline() == words):
                    found.append(process)
        return sorted(found, key=lambda process: process.pid)

    def _serve(self, stack, role, *arguments):
        """Start a server, and give its address behind a proxy."""
        variables = {f"EVERLEARN_{role.upper()}_ADDRESS": "127.0.0.1:0"}
        with (path := self._lab.folder / f"{role}.log").open("w") as log:
            server = self._lab.start(sys.executable, *arguments, env=variables, stdout=log, stderr=log)
        stack.callback(server.wait)
        stack.callback(server.kill)
        said = self.until(lambda: re.search(r"listening on (.*)\n", path.read_text()), "a server", outlasts=True)
        self._links[role] = stack.enter_context(contextlib.closing(Proxy(f"tcp://{said[1]}")))
        return {"address": f"127.0.0.1:{urlsplit(self._links[role].url).port}"}

    def _said(self):
        """Gives a call for what the run says from now on."""
        log, start = self._log, len(self._log.read_text())
        return lambda: " ".join(log.read_text()[start:].split())

    def _expect_end(self, command, log, status, words=""):
        said = log.read_text()
        if command.returncode != status or words not in " ".join(said.split()) or "Traceback" in said:
            wanted = f"status {status}" + (words and f" and the words {words!r}")
            raise BrokenError(f"the run ended with status {command.returncode}; expected {wanted}:\n{said[-1500:]}")


def _family(command):
    with contextlib.suppress(psutil.NoSuchProcess):
        if command.poll() is None:  # once it is reaped, its number may be a stranger's
            return [head := psutil.Process(command.pid), *head.children(recursive=True)]
    return []


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _send(processes, number):
    """Gives whether any was alive to get it."""
    reached = False
    for process in filter(_is_alive, processes):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            reached = True
    return reached
