"""What the default snapshot saves, and what it leaves out."""

import random
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from everlearn_sdk import Agent, Spec
from everlearn_sdk.connection import CallError, DirectConnection
from everlearn_sdk.host import Host
from everlearn_sdk.spaces import space_to_message
from everlearn_sdk.v1 import agent_pb2 as pb

SPACE = space_to_message(spaces.Discrete(1000))
BIRTH = pb.CreateRequest(seed=1, spaces=[pb.SpacePair(observation_space=SPACE, action_space=SPACE)])
BORN = []


class Tracked(Agent):
    shares_process = True

    def __init__(self, spec):
        super().__init__(spec)
        BORN.append(self)


def copy_of(cls, live=lambda agent: None):
    """An agent after `live`, and another that was restored from it."""
    connection = DirectConnection(Host(cls))
    first, second = connection.create(BIRTH), connection.create(BIRTH)
    original, copy = BORN[-2:]
    live(original)
    connection.restore(second, list(connection.snapshot(first)))
    return original, copy


def draw(agent):
    return random.random(), np.random.rand(), agent.spec.action_space.sample()


@pytest.mark.parametrize("own", [False, True])
def test_the_generators_are_seeded_at_birth_and_saved(own):
    class Own(Tracked):
        def snapshot(self):
            return b""

        def restore(self, data):
            pass

        def open(self):
            random.random()

    connection = DirectConnection(Host(Own if own else Tracked))
    instance = connection.create(BIRTH)
    first = draw(BORN[-1])
    snapshot = list(connection.snapshot(instance))
    second = draw(BORN[-1])
    instance = connection.create(BIRTH)
    assert draw(BORN[-1]) == first != second
    draw(BORN[-1])
    connection.restore(instance, snapshot)
    assert draw(BORN[-1]) == second


def test_references_to_the_agent_its_spaces_and_its_folder_follow_the_copy():
    class Tangled(Tracked):
        def __init__(self, spec):
            super().__init__(spec)
            self.count, self.space = 0, spec.action_space
            self.read = lambda: self.count
            self.paths = [self.state_dir / "a", f"sqlite:///{self.state_dir}/b"]

    original, copy = copy_of(Tangled)
    copy.count = 5
    assert (original.read(), copy.read()) == (0, 5)
    assert copy.space is copy.spec.action_space
    assert copy.paths == [copy.state_dir / "a", f"sqlite:///{copy.state_dir}/b"] != original.paths


def test_the_folder_is_saved_whole_and_no_link_is_followed(tmp_path):
    class Filing(Tracked):
        def __init__(self, spec):
            super().__init__(spec)
            (self.state_dir / "first").touch()

    def live(agent):
        (agent.state_dir / "first").unlink()
        (agent.state_dir / "empty").mkdir()
        (agent.state_dir / "名前.sh").write_text("notes")
        (agent.state_dir / "名前.sh").chmod(0o755)
        (agent.state_dir / "out").symlink_to(tmp_path)

    folder = copy_of(Filing, live)[1].state_dir
    assert {path.name for path in folder.iterdir()} == {"empty", "名前.sh", "out"}
    assert ((folder / "名前.sh").read_text(), (folder / "名前.sh").stat().st_mode & 0o777) == ("notes", 0o755)
    assert Path.readlink(folder / "out") == tmp_path


def test_equal_states_give_equal_bytes_so_that_they_are_stored_once():
    connection, snapshots = DirectConnection(Host(Tracked)), []
    for _ in range(2):
        instance = connection.create(BIRTH)
        BORN[-1].path = BORN[-1].state_dir / "notes"
        BORN[-1].path.write_text("same")
        snapshots.append(b"".join(connection.snapshot(instance)))
    assert snapshots[0] == snapshots[1]


def test_what_open_makes_is_left_out_and_made_again():
    class Connected(Tracked):
        def __init__(self, spec):
            super().__init__(spec)
            self.db = None

        def open(self):
            assert self.db is None
            self.db = sqlite3.connect(self.state_dir / "db", isolation_level=None)

        def close(self):
            self.db.close()

    _, copy = copy_of(Connected, lambda agent: agent.db.execute("CREATE TABLE t AS SELECT 7"))
    assert copy.db.execute("SELECT * FROM t").fetchall() == [(7,)]


def test_an_attribute_that_cant_be_pickled_is_named_with_the_remedy():
    with pytest.raises(CallError, match=r"self.db can't be saved .* in open\(\)"):
        copy_of(Tracked, lambda agent: setattr(agent, "db", sqlite3.connect(":memory:")))


def test_an_agent_can_be_used_without_the_platform():
    one, other = (Agent(Spec(0, spaces.Discrete(2), spaces.Discrete(2))) for _ in range(2))
    one.episodes, other.stale = 3, True
    (one.state_dir / "notes").write_text("x")
    other.restore(one.snapshot())
    assert (other.episodes, (other.state_dir / "notes").read_text(), hasattr(other, "stale")) == (3, "x", False)


def test_a_new_instance_ends_the_last_unless_they_may_share_the_process():
    connection = DirectConnection(Host(Agent))
    first, _ = connection.create(BIRTH), connection.create(BIRTH)
    with pytest.raises(CallError, match="no longer has the instance"):
        connection.snapshot(first)


@pytest.mark.parametrize(("name", "value"), [("info", {}), ("episode", 0), ("spec", {}), ("state_dir", "notes")])
def test_memory_under_a_name_of_the_platforms_is_refused_and_not_lost(name, value):
    class Clashing(Agent):
        def __init__(self, spec):
            super().__init__(spec)
            setattr(self, name, value)

    with pytest.raises(CallError, match=f"self.{name} is set by the platform"):
        DirectConnection(Host(Clashing)).create(BIRTH)


def test_a_class_that_could_only_go_wrong_is_refused():
    async def learn(self, transition):
        pass

    with pytest.raises(TypeError, match="learn can't be async"):
        Host(type("Awaiting", (Agent,), {"learn": learn}))
    with pytest.raises(TypeError, match="must define restore"):
        Host(type("Half", (Agent,), {"snapshot": lambda self: b""}))
