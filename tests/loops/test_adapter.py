"""What a training loop meets, with no runner in between."""

import contextlib
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from everlearn_sdk import STOP, LoopAgent, LoopEnded, Spec, TemporaryError, Transition
from tests.agents.play import born, lake, play


class Walker(LoopAgent):
    """Walks right, and notes what it is told."""

    def __init__(self, spec):
        super().__init__(spec)
        self.notes = []

    def act(self, observation):
        return 2

    def train(self, env):
        self.notes.append(env.observation_space.n)
        try:
            while True:
                env.reset()
                while not any((step := env.step(2))[2:4]):
                    pass
                self.notes.append(step[:4])
        finally:
            self.notes.append("ended")


def threads():
    return {thread for thread in threading.enumerate() if thread.name == "training loop"}


def agent_of(train, method="train", envs=1):
    agent = type("Mine", (Walker,), {method: train})(Spec(0, spaces.Discrete(3), spaces.Discrete(4), envs=envs))
    agent.lane_infos = [{}] * envs
    return agent


def test_a_loop_learns_from_the_last_step_at_once_and_tells_truncation_from_termination():
    with contextlib.closing(born(Walker, lake("SFG"))) as agent:
        play(agent, lake("SFG"), episodes=1)
        assert agent.notes == [3, (2, 1.0, True, False)]
        play(agent, lake("SFG", max_episode_steps=1), episodes=1)
        assert agent.notes[2:] == [(1, 0.0, False, True)]


def test_an_episode_without_learning_never_reaches_the_loop():
    with contextlib.closing(born(Walker, lake("SFG"))) as agent:
        play(agent, lake("SFG"), episodes=1, learning=False)
        assert agent.notes == []
        play(agent, lake("SFG"), episodes=1)
        before = agent.snapshot()
        play(agent, lake("SFG"), episodes=2, learning=False)
        assert agent.snapshot() == before


def test_another_task_starts_the_loop_again_with_its_spaces():
    with contextlib.closing(born(Walker, lake("SG"), lake("SFG"))) as agent:
        play(agent, lake("SG"), episodes=1)
        play(agent, lake("SFG"), episodes=1)
        assert agent.notes == [2, (1, 1.0, True, False), "ended", 3, (2, 1.0, True, False)]


@pytest.mark.parametrize("mid_episode", [False, True])
def test_close_unwinds_the_loop_and_ends_its_thread(mid_episode):
    agent, others = born(Walker, lake("SFG")), threads()
    agent.act_batch([0]) if mid_episode else play(agent, lake("SFG"), episodes=1)
    assert len(threads() - others) == 1
    agent.close()
    agent.close()
    assert agent.notes[-1] == "ended"
    assert threads() <= others


@pytest.mark.parametrize("error", [KeyError("mine"), TemporaryError("down"), SystemExit(3)])
def test_the_caller_gets_the_very_error_of_the_loop(error):
    def train(self, env):
        env.reset()
        env.step(0)
        raise error

    agent, others = agent_of(train), threads()
    agent.act_batch([0])
    with pytest.raises(type(error)) as raised:
        agent.learn_batch([Transition(0, 0, 0.0, 1, False, False)])
    assert raised.value is error
    assert threads() <= others
    with pytest.raises(RuntimeError, match="has ended"):
        agent.learn_batch([Transition(0, 0, 0.0, 1, False, False)])
    agent.close()


def test_an_error_on_the_way_out_is_not_lost():
    def train(self, env):
        try:
            Walker.train(self, env)
        finally:
            raise OSError("can't save")

    agent = agent_of(train)
    agent.act_batch([0])
    with pytest.raises(OSError, match="can't save"):
        agent.close()


def test_a_loop_that_will_not_end_is_an_error_and_no_hang():
    def train(self, env):
        while True:
            with contextlib.suppress(LoopEnded):
                Walker.train(self, env)

    agent = agent_of(train)
    play(agent, lake("SFG"), episodes=1)
    with pytest.raises(RuntimeError, match="caught LoopEnded"):
        agent.close()


@pytest.mark.parametrize(
    ("method", "train", "error", "cause"),
    [
        ("train", lambda _, env: env.step(0), gymnasium.error.ResetNeeded, r"call reset\(\)"),
        ("train", lambda _, env: env.reset(), RuntimeError, "returned without a step"),
        ("train", lambda _, env: (env.reset(), env.step(STOP)), ValueError, "not with STOP"),
        ("train_batch", lambda _, envs: envs.reset(options={"reset_mask": [True, False]}), ValueError, "every lane"),
        ("train_batch", lambda _, envs: envs.reset(options={"reset_mask": [True]}), ValueError, "has 1 entries"),
        ("train_batch", lambda _, envs: (envs.reset(), envs.step(np.zeros(3))), ValueError, "got 3 actions"),
    ],
)
def test_a_misused_environment_says_how(method, train, error, cause):
    envs = 1 if method == "train" else 2
    with pytest.raises(error, match=cause):
        agent_of(train, method, envs).act_batch([0] * envs)


def test_gymnasium_s_wrappers_take_the_environment_and_infos_reach_the_loop():
    def train(self, env):
        env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.wrappers.FlattenObservation(env))
        observation, info = env.reset()
        self.notes += [list(observation), info]
        while not any((step := env.step(2))[2:4]):
            pass
        self.notes += [step[4]["prob"], step[4]["episode"]["l"]]

    with contextlib.closing(agent_of(train)) as agent:
        play(agent, lake("SFG"), episodes=1)
        assert agent.notes == [[1, 0, 0], {"prob": 1}, 1.0, 2]


@pytest.mark.parametrize(
    ("methods", "cause"),
    [({}, "must define act"), ({"act": Walker.act, "learn": lambda *_: None}, "learn would never be called")],
)
def test_a_class_that_could_not_work_is_refused_at_birth(methods, cause):
    with pytest.raises(TypeError, match=cause):
        born(type("Mine", (LoopAgent,), methods), lake("SG"))
