"""Child processes that can't outlive their parent, and whose output never blocks them."""

import atexit
import codecs
import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from everlearn.executors.forking import Forked, ForkServer, new_line

# The guardian leads the child's process group and waits on a pipe that only the parent holds. However the parent
# ends, even by kill -9, the pipe closes and the group goes, with whatever the child has started.
_GUARDIAN = 'trap "" HUP INT TERM; read _; rm -rf -- "$0"; kill -s KILL 0'
TAIL_CHARACTERS = 8_000
_TAIL_LINES = 30
_DRAIN_READS = 32
_MOST_SERVERS = 6
_WORKER_MODULES = ("everlearn.executors.prepare", "sqlalchemy.dialects.sqlite")
"""With what they import, all that every worker needs."""
_SHELL_SIGNAL_BASE = 128
_FATAL_SIGNALS = (signal.SIGABRT, signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM)
_SOCKET_PATH_BYTES = 100
_USUAL_VARIABLES = {
    "GRPC_VERBOSITY": "ERROR",
    # Or glibc hands the memory of each image back to the system, and has it faulted in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
}
_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def steady_variables(threads: int = 1) -> dict[str, str]:
    """For a child's environment. They fix what would make results vary from run to run."""
    fixed = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    usual = {name: os.environ.get(name, value) for name, value in _USUAL_VARIABLES.items()}
    return fixed | usual | dict.fromkeys(_THREAD_VARIABLES, str(threads))


class Child:
    """A process group with a scratch folder. Make it, `start` its process, and `stop` it in any case."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="everlearn-")).absolute()
        self._guardian = subprocess.Popen(
            ["/bin/sh", "-c", _GUARDIAN, self.folder],
            cwd="/",  # a fork server's outlasts the run, and must not hold on to its folder
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._process: subprocess.Popen[bytes] | Forked | None = None
        self._ports: list[socket.socket] = []
        self.output: Output

    @property
    def group(self) -> int:
        return self._guardian.pid

    def address(self, name: str) -> str:
        """An address for the child to listen on, which other users of the machine can't reach if that can be."""
        path = self.folder / name
        return f"unix:{path}" if len(bytes(path)) < _SOCKET_PATH_BYTES else self.port()

    def port(self) -> str:
        self._ports.append(holder := socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        # Linux lets the child listen on a port that is held like this, and meanwhile gives it to nobody else.
        if sys.platform != "linux":
            holder.close()
        return f"127.0.0.1:{port}"

    def start(
        self,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        output: "Output",
        keep: Sequence[int] = (),
        server: ForkServer | None = None,
    ) -> None:
        """Run `command` in `folder`, with the descriptors in `keep` left open, and as a copy of `server` if it can."""
        self.output, variables = output, {**variables, "TMPDIR": str(self.folder)}
        with output.pipe() as pipe:
            descriptors = {1: pipe, 2: pipe} | {each: each for each in keep}
            forked = server.fork(list(command), folder, variables, descriptors, self._guardian.pid) if server else None
            self._process = forked or subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=pipe,
                stderr=pipe,
                pass_fds=keep,
                process_group=self._guardian.pid,
            )

    def status(self, seconds: float = 0) -> int | None:
        """The exit status, negative for a signal, or None if the process is still running after `seconds`."""
        assert self._process is not None
        with contextlib.suppress(subprocess.TimeoutExpired):
            return unwrap_status(self._process.wait(seconds))
        return None

    def interrupt(self) -> None:
        if self._process:
            self._process.terminate()

    def stop(self, seconds: float = 0) -> None:
        """Kill the whole group, after giving the process `seconds` to end by itself."""
        if self._process:
            self.status(seconds)
        if self._guardian.returncode is None:  # once it is reaped, its number may belong to a stranger
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guardian.pid, signal.SIGKILL)
            self._guardian.communicate()
        if self._process:
            self._process.kill()  # in case it left the group
            self._process.wait()
        for holder in self._ports:
            holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)


_servers: dict[Hashable, tuple[ForkServer, Child]] = {}
"""The one that was used last comes last."""
_servers_lock = threading.Lock()


def fork_server(modules: tuple[str, ...], variables: Mapping[str, str]) -> ForkServer | None:
    """One that has imported `modules`. It lasts as long as this process, so that a second run starts at once."""
    paths = variables["PYTHONPATH"].split(os.pathsep) if variables.get("PYTHONPATH") else []
    # The libraries of macOS don't survive a fork, and a relative path means another place for each study.
    if sys.platform != "linux" or not all(Path(path).is_absolute() for path in paths):
        return None
    key = (modules, frozenset(variables.items()))
    with _servers_lock:
        # One that was killed is replaced. One that gave up would only give up again.
        if key in _servers and (_servers[key][1].status() or 0) < 0:
            _end_server(key)
        _servers[key] = _servers.pop(key) if key in _servers else _start_server(modules, variables)
        if len(_servers) > _MOST_SERVERS:
            _end_server(next(iter(_servers)))
        return _servers[key][0]


def workers_server() -> ForkServer | None:
    """Call it early, and it does its imports while this process does its own."""
    return fork_server(_WORKER_MODULES, os.environ | steady_variables())


def end_fork_servers() -> None:
    """Free their memory, where no other run follows."""
    with _servers_lock:
        for key in list(_servers):
            _end_server(key)


def _start_server(modules: tuple[str, ...], variables: Mapping[str, str]) -> tuple[ForkServer, Child]:
    child, (ours, theirs) = Child(), new_line()
    atexit.register(child.stop)
    with theirs:
        program = str(Path(__file__).with_name("fork_server.py"))
        command = [sys.executable, "-P", program, str(theirs.fileno()), *modules]
        child.start(command, child.folder, variables, Output(), keep=[theirs.fileno()])
    return ForkServer(ours.detach(), dict(variables)), child


def _end_server(key: Hashable) -> None:
    server, child = _servers.pop(key)
    os.close(server.descriptor)
    child.stop()


def unwrap_status(status: int) -> int:
    """A shell or a container runtime reports a signal as a status over 128. This makes it negative again."""
    return _SHELL_SIGNAL_BASE - status if status - _SHELL_SIGNAL_BASE in _FATAL_SIGNALS else status


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text.replace("\0", "\ufffd")


def last_lines(text: str) -> str:
    return "\n".join(text[-TAIL_CHARACTERS:].splitlines()[-_TAIL_LINES:])


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in signal.valid_signals() and -status < 32 else f"signal {-status}"
    return f"was killed by {name}" + (", perhaps for lack of memory" if -status == signal.SIGKILL else "")


class Output:
    """Reads a child's output as fast as it comes. Keeps its tail, and up to `limit` characters until they are taken."""

    def __init__(self, limit: int = 0, secrets: Sequence[str] = ()) -> None:
        self._limit, self._secrets = limit, secrets
        self._lock = threading.Lock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._tail = self._fresh = ""
        self._source: int | None = None

    @contextlib.contextmanager
    def pipe(self) -> Iterator[int]:
        """The descriptor for the child to write to."""
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        threading.Thread(target=self._follow, daemon=True).start()
        try:
            yield sink
        finally:
            os.close(sink)

    def take(self, whole: bool) -> str:
        """What has come since the last call. Unless `whole`, an unfinished line waits, lest a secret be split."""
        self._drain()
        with self._lock:
            cut = len(self._fresh) if whole or len(self._fresh) > self._limit else self._fresh.rfind("\n") + 1
            text, self._fresh = self._fresh[:cut], self._fresh[cut:]
        return self.redact(text)

    def tail(self) -> str:
        self._drain()
        return last_lines(self.redact(self._tail))

    def redact(self, text: str) -> str:
        return redact(text, self._secrets)

    def _follow(self) -> None:
        poller = select.poll()
        assert self._source is not None
        poller.register(self._source)
        while self._drain():
            poller.poll()
        with self._lock:
            os.close(self._source)
            self._source = None

    def _drain(self) -> bool:
        """Read what is there. Returns whether more may come."""
        with self._lock:
            for _ in range(_DRAIN_READS):
                try:
                    data = b"" if self._source is None else os.read(self._source, 1 << 16)
                except BlockingIOError:
                    break
                if not data:
                    return False
                text = self._decoder.decode(data)
                self._tail = (self._tail + text)[-TAIL_CHARACTERS:]
                if len(self._fresh) <= self._limit:
                    self._fresh += text
        return True
