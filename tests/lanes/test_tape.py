"""Steps are held and become rows many at once. When that happens must change no row."""

import hashlib
import math
import random
import struct
import threading
from types import SimpleNamespace

import pytest
from gymnasium.spaces import Discrete

from everlearn.metrics.actions import alphabet_of
from everlearn.metrics.entropy import action_entropy
from everlearn.runner import backlog as backlogs
from everlearn.runner.backlog import Backlog
from everlearn.runner.blocks import Blocks
from everlearn.runner.recorder import Recorder
from everlearn.runner.tape import Tape
from everlearn.study.plan import Recording
from everlearn_db import StoreUnavailableError
from everlearn_sdk.codecs import codec_for


def expected_rows(first, steps, room):
    rows, before = [], first
    for number, (_, after, reward, ending, action) in enumerate(steps):
        room -= len(after)
        if room <= 0 or number == len(steps) - 1:
            is_cut = room > 0 and not ending
            return [*rows, (7, 3, number, before, action, reward, bool(ending & 1), is_cut or ending > 1, after)]
        rows.append((7, 3, number, before, action, reward, False, False, None))
        before = after
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_rows_hash_and_return_are_the_same_wherever_the_steps_are_taken_up(seed):
    draw = random.Random(seed)
    for _ in range(300):
        count, room = draw.randrange(12), draw.choice([math.inf, 0, draw.randrange(1, 30)])
        endings = [0] * (count - 1) + [draw.randrange(4)]
        steps = [
            (0, draw.randbytes(draw.randrange(1, 6)), draw.uniform(-1, 1) * 10 ** draw.randrange(20), ending, b"%d" % n)
            for n, ending in zip(range(count), endings, strict=False)
        ]
        tape, rows, total = Tape(7, 3, b"first", room), [], 0.0
        for step in steps:
            tape.held.append(step)
            total += step[2]
            assert (tape.total, tape.observation) == (total, step[1])
            if draw.random() < 0.3:
                rows += tape.take(is_over=False)[0]
        rows += tape.take(is_over=True)[0] + tape.take(is_over=True)[0]
        assert rows == (expected_rows(b"first", steps, room) if room else [])
        assert (tape.steps, tape.total, tape.actions) == (count, total, [step[4] for step in steps])
        played = b"".join(step[4] + struct.pack("<d", step[2]) for step in steps)
        assert tape.hash.digest() == hashlib.sha256(played).digest()


@pytest.fixture
def never_due(monkeypatch):
    monkeypatch.setattr(backlogs, "_MOST_SECONDS", math.inf)


def test_held_steps_become_rows_while_the_agent_is_slow_to_answer(never_due):
    written = threading.Event()
    calls = []
    backlog = Backlog(lambda: calls.append("rows"), written.set)
    backlog.add(1)
    with backlog:
        assert written.wait(60)
    backlog.close()
    assert calls == ["rows"]


def test_an_error_meanwhile_reaches_the_runner(never_due):
    failed = threading.Event()

    def fail():
        failed.set()
        raise StoreUnavailableError("away")

    backlog = Backlog(lambda: None, fail)
    backlog.add(1)
    with pytest.raises(StoreUnavailableError, match="away"), backlog:
        failed.wait(60)


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_block_that_ended_before_the_first_tokens_has_its_entropy_however_long_it_was_held(is_slow):
    rows, space = [], Discrete(2)
    writer = SimpleNamespace(add=lambda table, row, size=0: rows.append(row))
    world = SimpleNamespace(action_space=space, actions=codec_for(space))
    recorder = Recorder(writer, 1, Recording(level="summary", every=1), world, step=96, learns=False)
    recorder.blocks.held += [(0, b"", 1.0, 0, world.actions.encode(step % 2)) for step in range(10)]
    if is_slow:
        recorder.catch_up()
    recorder.report({"tokens": 5})
    recorder.finish()
    assert rows == [(1, 96, 4, 1.0, 1.0, None), (1, 100, 6, 1.0, None, None)]


@pytest.mark.parametrize("choices", [2, 3, 9])
def test_a_block_has_its_own_entropy_whatever_blocks_came_before(choices):
    rows, space, draw = [], Discrete(choices), random.Random(choices)
    writer = SimpleNamespace(add=lambda table, row, size=0: rows.append(row))
    alphabet, codec = alphabet_of(space), codec_for(space)
    blocks, actions = Blocks(writer, 1, alphabet, codec, 0, False), draw.choices(range(choices), k=20_030)
    blocks.held += [(0, b"", 1.0, 0, codec.encode(action)) for action in actions]
    blocks.catch_up()
    blocks.close()
    parts = (alphabet.spell(actions[at : at + 100]) for at in range(0, len(actions), 100))
    assert [row[4] for row in rows] == [action_entropy(alphabet, part) for part in parts]
