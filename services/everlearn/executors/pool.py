"""The workers of a run, as the process that coordinates them sees them."""

import contextlib
import multiprocessing.connection
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from everlearn.executors.forking import PYTHON
from everlearn.executors.launch import agents_server
from everlearn.executors.processes import Child, Output, describe_exit, steady_variables, workers_server
from everlearn.executors.station import Halted, Launch, Station
from everlearn.executors.worker import Answer, Call, Desk, Order
from everlearn.runner.faults import TRIES
from everlearn.study.file import StudyFile
from everlearn_db import StoreUnavailableError

_STOP_SECONDS = 2


@dataclass(frozen=True)
class Died:
    """A worker's process is gone. The next order to that worker starts another."""

    cause: str
    log: str


class Pool(Protocol):
    size: int
    grows: bool
    """Whether there can be workers with numbers from `size` on."""

    def send(self, worker: int, order: Order) -> None: ...

    def receive(self, seconds: float) -> Iterator[tuple[int, Any]]:
        """What workers have to tell, after waiting up to `seconds` for the first of it."""

    def close(self) -> None: ...


class ProcessPool:
    """Workers in processes of their own, each started when it is first needed."""

    grows = True

    def __init__(self, size: int, file: StudyFile) -> None:
        self.size, self._file = size, file
        self._children: dict[int, tuple[Child, multiprocessing.connection.Connection]] = {}

    def send(self, worker: int, order: Order) -> None:
        orders: list[object] = [order]
        if worker not in self._children:
            ours, theirs = multiprocessing.connection.Pipe()
            self._children[worker] = (child := Child(), ours)
            workers, agents = workers_server(), agents_server(self._file.study)
            with theirs:
                command = [*PYTHON, "everlearn.executors.worker_main", str(theirs.fileno())]
                keep = [theirs.fileno(), *([agents.descriptor] if agents else [])]
                child.start(command, self._file.folder, os.environ | steady_variables(), Output(), keep, workers)
            orders = [agents, self._file.study, order]
        with contextlib.suppress(OSError):  # `receive` reports that it has died
            for each in orders:
                self._children[worker][1].send(each)

    def receive(self, seconds: float) -> Iterator[tuple[int, Any]]:
        multiprocessing.connection.wait([pipe for _, pipe in self._children.values()], seconds)
        for worker, (child, pipe) in list(self._children.items()):
            # Asked first, so that all it sent before its end is read. Its own children may keep the pipe open.
            status = child.status()
            try:
                while pipe.poll():
                    yield worker, pipe.recv()
            except (EOFError, OSError):
                status = child.status(_STOP_SECONDS) or 0
            if status is not None:
                del self._children[worker]
                log = child.output.tail()
                child.stop()
                pipe.close()
                yield worker, Died(f"the process that runs the world {describe_exit(status)}", log)

    def close(self) -> None:
        children, self._children = list(self._children.values()), {}
        for child, pipe in children:
            child.interrupt()
            pipe.close()
        for child, _ in children:
            child.stop(_STOP_SECONDS)


class InProcessPool:
    """One worker that is this very process, as under a debugger or in a world pod."""

    size = 1
    grows = False

    def __init__(self, file: StudyFile, launch: Launch | None = None) -> None:
        self._folder = file.folder
        self._news: deque[Any] = deque()
        with self._as_worker():
            self._desk = Desk(file.study, self._folder, self._news.append, launch)

    def send(self, worker: int, order: Order) -> None:
        with self._as_worker():
            self._desk.obey(order)

    def receive(self, seconds: float) -> Iterator[tuple[int, Any]]:
        station = self._desk.station
        if not self._news and not (station and station.busy):
            time.sleep(seconds)
        with self._as_worker():
            while station and station.busy and not self._news:
                station.work()
        while self._news:
            yield 0, self._news.popleft()

    @property
    def station(self) -> Station | None:
        return self._desk.station

    def close(self) -> None:
        self._desk.close()

    @contextlib.contextmanager
    def _as_worker(self) -> Iterator[None]:
        """Standard output is kept for results."""
        with contextlib.chdir(self._folder), contextlib.redirect_stdout(sys.stderr):
            yield


def call_all(pool: Pool, calls: Sequence[Call], again: Callable[[Any], bool] = lambda _: False) -> list[Any]:
    """The result of each call, or `Died`. One is tried again if its worker dies, or if its result says `again`."""
    results: list[Any] = [None] * len(calls)
    tries = [0] * len(calls)
    waiting = deque(range(len(calls)))
    running: dict[int, int] = {}
    while waiting or running:
        for worker in range(pool.size):
            if waiting and worker not in running:
                running[worker] = index = waiting.popleft()
                tries[index] += 1
                pool.send(worker, calls[index])
        for worker, news in pool.receive(0.5):
            if isinstance(news, Halted):
                raise StoreUnavailableError(news.cause)
            if worker in running:
                index = running.pop(worker)
                results[index] = news.value if isinstance(news, Answer) else news
                if tries[index] < TRIES and (isinstance(news, Died) or again(results[index])):
                    waiting.append(index)
    return results
