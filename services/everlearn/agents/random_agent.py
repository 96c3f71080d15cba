"""An agent that learns nothing: the floor that a learner has to beat."""

from typing import Any

import numpy as np
from gymnasium import spaces

from everlearn_sdk import Agent


class RandomAgent(Agent):
    """Samples any action space, within `info["action_mask"]` where the task reveals one."""

    version = "1"
    shares_process = True  # The SDK gives each instance its own spaces, and seeds and saves their generators.

    def act(self, observation: Any) -> Any:
        space = self.episode.action_space
        mask = self.info.get("action_mask")
        return space.sample() if mask is None else space.sample(mask=_as_gymnasium_mask(space, mask))


def _as_gymnasium_mask(space: spaces.Space[Any], mask: Any) -> Any:
    """Gymnasium takes only int8 arrays, in tuples; worlds also give lists and booleans."""
    if mask is None:
        return None
    if isinstance(space, spaces.Dict):
        return {name: _as_gymnasium_mask(part, mask.get(name)) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_as_gymnasium_mask(part, own) for part, own in zip(space.spaces, mask, strict=True))
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(_as_gymnasium_mask(space[index], own) for index, own in enumerate(mask))
    return np.asarray(mask, dtype=np.int8)
