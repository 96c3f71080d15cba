"""The messages of Step on a plain socket, between a runner and a Python agent that it has started beside itself.

In Python a round trip of gRPC passes through five threads, and costs over twice as much. This is no part of the
protocol: both ends are this SDK in one installation, and every other call stays on gRPC.
"""

import contextlib
import socket
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc
import numpy as np

from everlearn_sdk.call_errors import CallError
from everlearn_sdk.host import Host, explain
from everlearn_sdk.instance import Lane
from everlearn_sdk.main_thread import MainThread
from everlearn_sdk.v1 import agent_pb2 as pb
from everlearn_sdk.vigil import Vigil

PATH_VARIABLE = "EVERLEARN_STEP_SOCKET"
_HEADER = struct.Struct("<QB")  # the size of what follows, and gRPC's status code; unless that is 0, a cause follows
_FIRST_READ = 1 << 16
_BUFFER_BYTES = 4 << 20


class StepSocket:
    """The runner's end."""

    def __init__(self, path: str, most_bytes: int) -> None:
        """Raises OSError if nothing listens there."""
        self._socket, self._most_bytes = socket.socket(socket.AF_UNIX), most_bytes
        try:
            _prepare(self._socket).connect(path)
        except OSError:
            self._socket.close()
            raise
        self._vigil = Vigil(self._socket)

    def exchange(self, request: pb.StepRequest) -> pb.StepResponse:
        try:
            _send(self._socket, request.SerializeToString())
            self._vigil.keep()
            code, data = _receive(self._socket, self._most_bytes)
        except OSError as error:
            raise CallError(grpc.StatusCode.UNAVAILABLE, f"the Step socket has closed: {error}") from None
        if code:
            raise CallError(code, bytes(data).decode(errors="replace"))
        return pb.StepResponse.FromString(data)

    def cancel(self) -> None:
        """Any thread may call it, to end an `exchange` that is waiting."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cancel()
        self._socket.close()


def offer(path: str, host: Host, main: MainThread) -> None:
    """Answer at `path` on the main thread itself, between its other jobs."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()

    def accept() -> None:
        line = _prepare(listener.accept()[0])
        main.watch(line, partial(_answer, line, Vigil(line), {}, host, main.forget))

    main.watch(listener, accept)


def _answer(
    line: socket.socket, vigil: Vigil, slots: dict[int, Lane], host: Host, forget: Callable[[socket.socket], None]
) -> None:
    try:
        request = pb.StepRequest.FromString(_receive(line)[1])
        try:
            code, data = 0, host.step(request, slots).SerializeToString()
        except Exception as error:
            status, cause = explain(error)
            code, data = status.value[0], cause.encode()
        _send(line, data, code)
        vigil.keep()
    except OSError:
        forget(line)
        line.close()
        host.abandon(slots)


def _prepare(line: socket.socket) -> socket.socket:
    line.setblocking(True)  # whatever default timeout a user's code has set
    with contextlib.suppress(OSError):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
    return line


def _send(line: socket.socket, data: bytes, code: int = 0) -> None:
    header = _HEADER.pack(len(data), code)
    if len(data) < _FIRST_READ:
        line.sendall(header + data)
    else:
        line.sendall(header)
        line.sendall(data)


def _receive(line: socket.socket, most_bytes: float = float("inf")) -> tuple[int, Any]:
    """The two ends take turns, so a read never has the start of the next message."""
    data = line.recv(_FIRST_READ)
    if len(data) < _HEADER.size:
        data = bytes(_completed(line, data, _HEADER.size))
    size, code = _HEADER.unpack_from(data)
    if size > most_bytes:
        raise CallError(grpc.StatusCode.RESOURCE_EXHAUSTED, f"the agent's answer has {size:,} bytes, over the limit")
    data = data[_HEADER.size :]
    return code, _completed(line, data, size) if len(data) < size else data


def _completed(line: socket.socket, start: bytes, size: int) -> memoryview:
    whole, at = memoryview(np.empty(size, np.uint8).data), len(start)  # which, unlike a bytearray, is not zeroed
    whole[:at] = start
    while at < size:
        if not (count := line.recv_into(whole[at:], 0, socket.MSG_WAITALL)):
            raise ConnectionResetError("the other end has gone")
        at += count
    return whole
