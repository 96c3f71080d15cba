"""The rates of other ways to step a world. None records anything, and none is charged for starting."""

import contextlib
import importlib
import multiprocessing
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import gymnasium

from benchmarks.speed import work

SECONDS = 1.5
_SPAWN = multiprocessing.get_context("spawn")
Layout = tuple[int, int]
"""Pairs of a client's process and a server's, and the connections of each pair."""


def bare() -> float:
    env, steps = work.make(work.POLE), 0
    (seen, _), end = env.reset(seed=0), time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        for _ in range(1000):
            seen, _, terminated, truncated, _ = env.step(work.choose(seen))
            if terminated or truncated:
                seen, _ = env.reset()
        steps += 1000
    return steps / (time.perf_counter() - end + SECONDS)


def async_vector(count: int) -> float:
    makers = [partial(work.make, work.POLE)] * count
    with contextlib.closing(gymnasium.vector.AsyncVectorEnv(makers, autoreset_mode="SameStep")) as envs:
        (seen, _), steps, end = envs.reset(seed=0), 0, time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            seen, steps = envs.step((seen[:, 2] > 0).astype(int))[0], steps + count
        return steps / SECONDS


@contextlib.contextmanager
def served(peer: str, world: str, most_pairs: int) -> Iterator[Callable[[Layout], float]]:
    """`peer` is a module with `serve` and `play`. Gives what times it."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(_server(peer, world)) for _ in range(most_pairs)]
        clients = [stack.enter_context(ProcessPoolExecutor(1, _SPAWN)) for _ in ports]

        def rate(layout: Layout) -> float:
            pairs, connections = layout
            jobs = [clients[at].submit(_call, peer, "play", ports[at], connections, SECONDS) for at in range(pairs)]
            return sum(job.result() for job in jobs)

        rate((most_pairs, 1))  # their imports, so that the clients start together
        yield rate


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def await_port(port: int) -> None:
    for _ in range(600):
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


@contextlib.contextmanager
def _server(peer: str, world: str) -> Iterator[int]:
    process = _SPAWN.Process(target=_call, args=(peer, "serve", world, port := free_port()), daemon=True)
    process.start()
    try:
        await_port(port)
        yield port
    finally:
        process.kill()
        process.join()


def _call(peer: str, function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(f"benchmarks.speed.{peer}"), function)(*arguments)
