"""Times a program in turns with what it is compared to, since a shared machine's speed drifts within a minute."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

HERE = Path(__file__).parent
TURN_SECONDS = 5.0
_WATCH_SECONDS = 0.25


class Program:
    """Between its turns all its processes are stopped, and so is its clock."""

    def __init__(self, process: subprocess.Popen[bytes], watch: bool) -> None:
        self._process, self._watch = process, watch
        self._stopped: list[psutil.Process] = []
        self._used: dict[int, float] = {}
        self.seconds = 0.0
        self.memory = 0
        """The most that all its processes took together, with what they share counted once. 0 unless it is watched."""

    @property
    def cpu_seconds(self) -> float:
        """Of all its processes. 0 unless it is watched."""
        return sum(self._used.values())

    def finish(self, between: Callable[[], object] | None = None, turn: float = TURN_SECONDS) -> None:
        while not self.take_turn(turn if between else None):
            assert between
            between()

    def take_turn(self, seconds: float | None = TURN_SECONDS) -> bool:
        """Returns whether it has ended."""
        self.resume()
        started = time.perf_counter()
        while self._process.poll() is None:
            if seconds and time.perf_counter() - started > seconds:
                self.stop()
                break
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_WATCH_SECONDS if self._watch else seconds)
            if self._watch:
                self._look()
        self.seconds += time.perf_counter() - started
        return self._process.returncode is not None

    def stop(self) -> None:
        self._stopped = self._family()
        for each in self._stopped:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.suspend()

    def resume(self) -> None:
        while self._stopped:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._stopped.pop().resume()

    def _look(self) -> None:
        with contextlib.suppress(psutil.Error):
            family = self._family()
            self._used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            self.memory = max(self.memory, sum(each.memory_full_info().pss for each in family))

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            return [root := psutil.Process(self._process.pid), *root.children(recursive=True)]
        return []


@contextlib.contextmanager
def python(arguments: Sequence[str], folder: Path = HERE, watch: bool = False) -> Iterator[Program]:
    """Raises with the program's output unless it has ended well by the end of the block."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=output, stderr=output)
        program = Program(process, watch)
        try:
            yield program
        finally:
            program.resume()
            process.kill()
        if process.wait():
            output.seek(0)
            raise RuntimeError(output.read())


def seconds_of(arguments: Sequence[str]) -> float:
    with python(arguments) as program:
        program.finish()
    return program.seconds
