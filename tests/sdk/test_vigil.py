import socket

import pytest

from everlearn_sdk import vigil


@pytest.fixture
def waiting(monkeypatch):
    """A vigil on a clock that moves by `stride` whenever it gives way, and the other end of its line."""
    ours, theirs = socket.socketpair()
    clock = type("Clock", (), {"now": 100.0, "stride": 0.0003, "monotonic": lambda self: self.now})()
    clock.sched_yield = lambda: setattr(clock, "now", clock.now + clock.stride)
    monkeypatch.setattr(vigil, "time", clock)
    monkeypatch.setattr(vigil, "os", clock)
    keeper = vigil.Vigil(ours)

    def awake():
        before = clock.now
        keeper.keep()
        return round(1000 * (clock.now - before), 1)

    with ours, theirs:
        yield awake, clock, theirs


def test_it_rests_while_messages_are_slow_and_then_tries_again(waiting):
    awake, clock, theirs = waiting
    assert [awake() for _ in range(5)] == [1.2, 1.2, 1.2, 0, 0]
    clock.now += 1
    assert [awake(), awake()] == [1.2, 0]
    clock.now += 1
    theirs.send(b"!")
    assert awake() == 0


def test_it_rests_at_once_if_another_program_wants_the_core(waiting):
    awake, clock, _ = waiting
    clock.stride = 0.004
    assert [awake(), awake()] == [4, 0]
