"""Seeds and keys. Both are hashes, so they depend on their inputs and never on the order of execution."""

import hashlib
import json
from collections.abc import Mapping


def key_of(*inputs: object) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def by_name(settings: Mapping[str, object]) -> list[tuple[str, str]]:
    """Named settings for a key. The order of the names means nothing, but code can see the order within a value."""
    return [(name, repr(settings[name])) for name in sorted(settings)]


def _seed(*path: object) -> int:
    """Under 2³¹, which every library takes."""
    return int(key_of(*path)[:8], 16) >> 1


def birth_seed(master: int, repeat: int) -> int:
    return _seed("birth", master, repeat)


def repeat_seed(master: int, repeat: int) -> int:
    """For what a repeat's worlds share across episodes, tasks and roles."""
    return _seed("repeat", master, repeat)


def episode_seeds(master: int, repeat: int, task: str, phase: int | None, episode: int) -> tuple[int, int]:
    """The world's seed and the agent's for an episode of a phase, or of a probe if `phase` is None.

    A probe's world seeds are odd and all others even, so no probe is ever an episode that was learned from.
    """
    path = (master, repeat, task, phase, episode)
    return _seed("world", *path) & ~1 | (phase is None), _seed("agent", *path)


def random_policy_seeds(episode: int) -> tuple[int, int]:
    """As `episode_seeds`. The same in every study, so that a default score range belongs to the task alone."""
    return _seed("random world", episode), _seed("random policy", episode)
