"""The random generators that an agent can use without owning them: the global ones, and those of its spaces."""

import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces


def seed_globals(seed: int) -> None:
    """Seed `random`, NumPy and, if the agent has imported it, PyTorch."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def walk(roots: Iterable[Space[Any]]) -> Iterator[Space[Any]]:
    """Every space in `roots`, with the spaces inside them, in a fixed order."""
    for space in roots:
        yield space
        if isinstance(space, spaces.Dict):
            yield from walk(space.spaces.values())
        elif isinstance(space, spaces.Tuple | spaces.OneOf):
            yield from walk(space.spaces)
        elif isinstance(space, spaces.Sequence):
            yield from walk([space.feature_space])
        elif isinstance(space, spaces.Graph):
            yield from walk(part for part in (space.node_space, space.edge_space) if part is not None)


def seed_spaces(roots: Iterable[Space[Any]], seed: int) -> None:
    """Give each space a stream of its own, so that `sample()` repeats and differs from `default_rng(seed)`."""
    for index, space in enumerate(walk(roots)):
        space._np_random = np.random.default_rng([seed, index + 1])


def capture(roots: Iterable[Space[Any]]) -> dict[str, Any]:
    """The state of the global generators and of those in the given spaces."""
    state = {
        "random": random.getstate(),
        "numpy": np.random.get_state(),
        "spaces": [space.np_random.bit_generator.state for space in walk(roots)],
    }
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state().numpy()
        if torch.cuda.is_initialized():
            state["cuda"] = [device.numpy() for device in torch.cuda.get_rng_state_all()]
    return state


def resume(state: dict[str, Any], roots: Iterable[Space[Any]]) -> None:
    """Put back what `capture` returned."""
    random.setstate(state["random"])
    np.random.set_state(state["numpy"])
    for space, saved in zip(walk(roots), state["spaces"], strict=True):
        space.np_random.bit_generator.state = saved
    if "torch" in state:
        torch = __import__("torch")
        torch.set_rng_state(torch.from_numpy(state["torch"]))
        if "cuda" in state:
            torch.cuda.set_rng_state_all([torch.from_numpy(device) for device in state["cuda"]])
