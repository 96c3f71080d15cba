"""What the tabular and the neural Q-learner both promise."""

import gymnasium
import minigrid
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformAction, TransformObservation

from everlearn.agents.dqn import DQNAgent
from everlearn.agents.random_agent import RandomAgent
from everlearn.agents.tabular import TabularAgent
from everlearn_sdk import Episode, SpacePair, Spec, Transition
from tests.agents.play import actions, born, lake, play, probe

gymnasium.register_envs(minigrid)

learners = pytest.mark.parametrize("cls", [TabularAgent, DQNAgent])
variants = pytest.mark.parametrize(
    ("cls", "params"),
    [(TabularAgent, {}), (DQNAgent, {}), (DQNAgent, {"replay": True, "replay_size": 100, "ewc": True})],
)


def values(agent, observation):
    if isinstance(agent, TabularAgent):
        return agent.values(0, agent.key(0, observation))
    return agent.values(observation)


def one_choice(cls, observations=2, **params):
    return cls(Spec(0, spaces.Discrete(observations), spaces.Discrete(2)), **params)


@learners
@pytest.mark.parametrize(("world", "steps", "episodes"), [("CartPole-v1", 5000, 5), ("FrozenLake-v1", 6000, 50)])
def test_default_params_learn_far_more_than_chance_gives(cls, world, steps, episodes):
    world = gymnasium.make(world)
    chance = probe(born(RandomAgent, world), world, episodes=200)
    agent = born(cls, world)
    play(agent, world, steps=steps)
    assert probe(agent, world, episodes=episodes) > 3 * chance > 0


@learners
@pytest.mark.parametrize(("terminated", "expected"), [(True, 1.0), (False, 2.0)])
def test_truncation_is_bootstrapped_and_termination_is_not(cls, terminated, expected):
    agent = one_choice(cls, discount=0.5)
    for action in [0, 1] * 300:
        agent.learn(Transition(0, action, 1.0, 0, terminated=terminated, truncated=not terminated))
    assert values(agent, 0) == pytest.approx([expected, expected], abs=0.05)


@learners
def test_a_masked_action_is_not_bootstrapped_from(cls):
    agent = one_choice(cls, discount=0.5)
    for _ in range(300):
        agent.learn(Transition(0, 0, 0.0, 1, False, False, {"action_mask": [1, 0]}))
        agent.learn(Transition(1, 0, 1.0, 0, True, False))
        agent.learn(Transition(1, 1, 3.0, 0, True, False))
    assert values(agent, 0)[0] < 0.6


@pytest.mark.parametrize("cls", [RandomAgent, TabularAgent, DQNAgent])
def test_a_masked_action_is_never_taken(cls):
    world = gymnasium.make(next(name for name in gymnasium.registry if name.startswith("Taxi")))
    steps = [step for episode in play(born(cls, world), world, steps=700) for step in episode]
    assert all(world.unwrapped.action_mask(step.observation)[step.action] for step in steps)


@learners
def test_discrete_spaces_may_start_anywhere(cls):
    world = TransformObservation(lake("SFG"), lambda cell: cell + 10, spaces.Discrete(3, start=10))
    world = TransformAction(world, lambda action: action + 7, spaces.Discrete(4, start=-7))
    agent = born(cls, world)
    play(agent, world, steps=500)
    assert actions(play(agent, world, episodes=1, learning=False, explore=False)) == [-5, -5]


@pytest.mark.parametrize(("cls", "params"), [(TabularAgent, {}), (DQNAgent, {"replay": True, "buffer_size": 300})])
@pytest.mark.parametrize("named", [True, False])
def test_tasks_may_have_different_spaces(cls, params, named):
    cards, ice = gymnasium.make("Blackjack-v1"), lake("SFF FHG")
    agent = born(cls, cards, ice, **params)
    play(agent, cards, task="cards" if named else None, steps=2000)
    play(agent, ice, task="ice" if named else None, steps=1000)
    assert probe(agent, ice, task="ice" if named else None, episodes=1) == 1
    chance = probe(born(RandomAgent, cards), cards, episodes=300)
    assert probe(agent, cards, task="cards" if named else None, episodes=300) > chance + 0.1


@learners
def test_minigrid_is_learned(cls):
    world = gymnasium.make("MiniGrid-Empty-5x5-v0")
    world = TransformAction(world, lambda action: action, spaces.Discrete(3))  # The others do nothing in this room.
    agent = born(cls, world)
    play(agent, world, steps=1500)
    assert probe(agent, world, episodes=1) > 0.9


@variants
def test_a_restored_agent_continues_bit_for_bit(cls, params):
    def continued(agent):
        played = play(agent, lake("SFF FHG"), task="lake", steps=200, seed=2)
        played += play(agent, gymnasium.make("CartPole-v1"), task="pole", steps=200, seed=3)
        return actions(played), np.asarray(values(agent, played[-1][0].observation)).tobytes()

    live, restored = (born(cls, gymnasium.make("CartPole-v1"), lake("SFF FHG"), **params) for _ in range(2))
    play(live, gymnasium.make("CartPole-v1"), task="pole", steps=600)
    live.consolidate()
    restored.restore(live.snapshot())
    assert continued(live) == continued(restored)


@variants
def test_the_seed_alone_decides_what_an_agent_does(cls, params):
    def lived(seed):
        world = gymnasium.make("CartPole-v1")
        return actions(play(born(cls, world, seed=seed, **params), world, steps=200))

    assert lived(1) == lived(1) != lived(2)


@variants
def test_acting_changes_nothing_but_the_generator(cls, params):
    world = gymnasium.make("CartPole-v1")
    agent = born(cls, world, **params)
    play(agent, world, steps=100)
    before, state = agent.snapshot(), agent.rng.bit_generator.state
    play(agent, world, task="another", steps=200, learning=False, seed=5)
    agent.rng.bit_generator.state = state
    assert agent.snapshot() == before


@learners
def test_an_agent_explores_unless_told_not_to(cls):
    agent = one_choice(cls, epsilon=0.5)
    for action in [0, 1] * 100:
        agent.learn(Transition(0, action, float(action), 0, True, False))
    for explore, expected in [(True, {0, 1}), (False, {1})]:
        agent.episode = Episode(*agent.spec.spaces[0], explore=explore)
        assert {agent.act(0) for _ in range(100)} == expected


@learners
def test_one_agent_learns_from_several_lanes(cls):
    worlds = [lake("SFF FHG") for _ in range(4)]
    agent = born(cls, worlds[0])
    agent.lane_episodes = [Episode(*agent.spec.spaces[0], task="task", lane=lane) for lane in range(4)]
    agent.lane_infos = [{}] * 4
    observations = [world.reset(seed=0)[0] for world in worlds]
    for _ in range(250):
        transitions = []
        for lane, action in enumerate(agent.act_batch(observations)):
            following, reward, terminated, truncated, _ = worlds[lane].step(action)
            transitions.append(Transition(observations[lane], action, reward, following, terminated, truncated))
            observations[lane] = worlds[lane].reset()[0] if terminated or truncated else following
        agent.learn_batch(transitions)
    assert probe(agent, worlds[0], episodes=1) == 1


@pytest.mark.parametrize(
    ("cls", "params", "message"),
    [
        (TabularAgent, {"rate": 2}, "rate must be between 0 and 1, not 2"),
        (TabularAgent, {"rate": "fast"}, "rate must be a number, not 'fast'"),
        (TabularAgent, {"epsilon": True}, "epsilon must be a number, not True"),
        (TabularAgent, {"discount": 1}, "discount must be between 0 and 0.9999, not 1"),
        (TabularAgent, {"bins": 2.5}, "bins must be a whole number, not 2.5"),
        (DQNAgent, {"replay": "yes"}, "replay must be true or false, not 'yes'"),
        (DQNAgent, {"ewc": 100}, "ewc must be true or false, not 100"),
        (DQNAgent, {"ewc_strength": -1}, "ewc_strength must be at least 0, not -1"),
        (DQNAgent, {"rate": float("nan")}, "rate must be a number, not nan"),
        (DQNAgent, {"hidden": 0}, "hidden must be at least 1, not 0"),
    ],
)
def test_a_bad_param_is_named(cls, params, message):
    with pytest.raises(ValueError, match=message):
        one_choice(cls, **params)


@learners
@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (SpacePair(spaces.Discrete(2), spaces.Box(-1, 1)), "needs a Discrete action space, and a task has Box"),
        (SpacePair(spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2)), "can't read observations from Sequence"),
    ],
)
def test_an_unusable_space_in_a_later_task_is_refused_at_birth(cls, pair, message):
    first = SpacePair(spaces.Discrete(2), spaces.Discrete(2))
    with pytest.raises(ValueError, match=message):
        cls(Spec(0, *first, spaces=(first, pair)))
