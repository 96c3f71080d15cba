"""Finds out what the planner must know of a world: its code, its spaces, and how a random policy fares in it."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from gymnasium import spaces

from everlearn.study.errors import Location, Problem, quote
from everlearn.study.model import MEGABYTE, Change, Study
from everlearn.study.plan import Means, RandomPlay, Variant, WorldFacts
from everlearn.study.seeds import by_name, key_of, random_policy_seeds
from everlearn.worlds.attributes import SettingError
from everlearn.worlds.making import episode_limit, find_spec, identify, merged
from everlearn.worlds.world import ObservationLimitError, World, WorldError, WorldTimeout, numbers_in
from everlearn_sdk import Json, generators

# The random policy plays until it reaches one of these. All are counts, so that its result is the same everywhere.
_MOST_EPISODES = 500
_MOST_STEPS = 10_000
_MOST_BYTES = 256 * MEGABYTE
_MOST_FAULTS = 5
_MOST_KEYS = 256


def changes_of(study: Study, variant: Variant) -> tuple[Change, ...]:
    return study.phase(variant.phase).changes(variant.events) if variant.events else ()


def survey(study: Study, variant: Variant, folder: Path, known: Mapping[str, WorldFacts]) -> WorldFacts | Problem:
    """The facts of one variant, or what is wrong with it. `known` has earlier facts by their `inputs`."""
    task, changes = study.tasks[variant.task], changes_of(study, variant)
    try:
        version, code = identify(task, folder)
        settings = [by_name(merged(task, changes, section)) for section in ("params", "attributes")]
        inputs = key_of(code, task.world, settings, [(each.name, by_name(each.params)) for each in task.wrappers])
        earlier = known.get(inputs)
        if earlier and not earlier.trouble and earlier.observation_bytes <= study.limits.observation_mb * MEGABYTE:
            return earlier
        world = World(task, changes, study.limits)
        try:
            random, observation_bytes, trouble = _play_randomly(world)
        finally:
            world.close()
    except SettingError as error:
        return Problem(_locate(study, variant, error), str(error))
    except WorldError as error:
        where = ("phases", variant.phase - 1, "schedule", variant.events[-1]) if changes else ("tasks", variant.task)
        return Problem(where, f"task {quote(variant.task)}: {error}")
    return WorldFacts(
        version=version,
        code=code,
        inputs=inputs,
        spaces=world.spaces,
        observation_bytes=observation_bytes,
        free_actions=any(isinstance(part, Json | spaces.Text) for part in generators.walk([world.action_space])),
        episode_limit=episode_limit(task, changes),
        reward_threshold=find_spec(task.world).reward_threshold,
        score_range=world.env.unwrapped.metadata.get("score_range"),
        random=random,
        trouble=trouble,
    )


def _locate(study: Study, variant: Variant, error: SettingError) -> Location:
    """The last change that sets what the error is about, or else the task."""
    inner = (error.section,) if error.key is None else (error.section, error.key)
    for event in reversed(variant.events):
        for index, change in enumerate(study.phase(variant.phase).schedule[event].changes):
            if error.key in getattr(change, error.section, ()):
                return ("phases", variant.phase - 1, "schedule", event, "changes", index, *inner)
    return ("tasks", variant.task, *inner)


def _play_randomly(world: World) -> tuple[RandomPlay | None, int, str | None]:
    """The random policy's means, the size of the largest observation, and the last fault, if any.

    A fault doesn't refuse the study: agents may never meet it, and those that do fail with it as the cause.
    """
    episodes: list[tuple[float, int, dict[str, float]]] = []
    steps = largest = faults = 0
    trouble = None
    keys: set[object] = set()
    while (
        len(episodes) < _MOST_EPISODES
        and steps < _MOST_STEPS
        and steps * largest < _MOST_BYTES
        and faults < _MOST_FAULTS
    ):
        index = len(episodes) + faults
        world_seed, policy_seed = random_policy_seeds(index)
        generators.seed_globals(world_seed)
        generators.seed_spaces([world.action_space], policy_seed)
        rewards, ending = [], 0
        try:
            observation, info = world.reset(world_seed, "probe", index)
            largest = max(largest, len(observation))
            keys.update(info)
            while not ending:
                observation, reward, ending, info = world.step(random_action(world))
                rewards.append(reward)
                keys.update(info)
                largest = max(largest, len(observation))
        except ObservationLimitError:
            raise
        except WorldError as error:
            faults, trouble = _MOST_FAULTS if isinstance(error.__cause__, WorldTimeout) else faults + 1, str(error)
        else:
            episodes.append((sum(rewards), len(rewards), numbers_in(info)))
        steps += len(rewards)
    if not episodes or not all(math.isfinite(total) for total, _, _ in episodes):
        return None, largest, trouble or "its returns overflow"
    returns, lengths, infos = zip(*episodes, strict=True)
    shared = {key: [info[key] for info in infos] for key in infos[0] if all(key in info for info in infos)}
    by_episode, by_step = (
        Means(episode_return=fmean(returns, weights), info={key: fmean(each, weights) for key, each in shared.items()})
        for weights in (None, lengths)
    )
    names = sorted(key for key in keys if isinstance(key, str))[:_MOST_KEYS]
    random = RandomPlay(episode_steps=fmean(lengths), info_keys=names, by_episode=by_episode, by_step=by_step)
    return random, largest, trouble


def random_action(world: World) -> Any:
    try:
        return world.actions.cast(world.action_space.sample(), clip=True)
    except ValueError as error:
        raise WorldError(f"no random action can be drawn: {error}") from None
