"""Sets attributes on an environment, so that they take effect as a user would expect."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Env

from everlearn.study.errors import quote, unknown


class SettingError(ValueError):
    """A world doesn't take one of the study's settings."""

    def __init__(self, cause: str, section: str, key: str | int | None = None) -> None:
        super().__init__(cause)
        self.section, self.key = section, key


def set_attributes(env: Env[Any, Any], attributes: Mapping[str, Any]) -> None:
    """Set attributes of an unwrapped environment, all of which must exist."""
    for name, value in attributes.items():
        if not hasattr(env, name):
            known = [key for key in dir(env) if not key.startswith("_") and not callable(getattr(type(env), key, None))]
            raise SettingError(unknown("attribute", name, known), "attributes", name)
        try:
            setattr(env, name, _like(getattr(env, name), value))
        except (AttributeError, TypeError, ValueError) as error:
            raise SettingError(f"can't set the attribute {quote(name)}: {error}", "attributes", name) from None
    if any(cls.__name__ == "CartPoleEnv" and cls.__module__.startswith("gymnasium.") for cls in type(env).__mro__):
        _update_cart_pole(env, attributes)


def _like(current: Any, value: Any) -> Any:
    """`value` in the type of the one that it replaces."""
    if callable(current):
        raise TypeError("it is a method")
    if isinstance(current, numbers.Real) and value is not None and not isinstance(value, numbers.Real):
        raise TypeError(f"it is {current!r}, so {quote(value)} can't stand for it")
    if isinstance(current, float) and isinstance(value, int):
        return float(value)
    if isinstance(current, np.ndarray) and isinstance(value, list):
        array = np.array(value)
        return array.astype(current.dtype) if np.can_cast(array.dtype, current.dtype, "same_kind") else array
    return tuple(value) if isinstance(current, tuple) and isinstance(value, list) else value


def _update_cart_pole(env: Any, attributes: Mapping[str, Any]) -> None:
    """CartPole works these two out once, so a new mass or length alone would give impossible physics."""
    if attributes.keys() & {"masspole", "masscart"} and "total_mass" not in attributes:
        env.total_mass = env.masspole + env.masscart
    if attributes.keys() & {"masspole", "length"} and "polemass_length" not in attributes:
        env.polemass_length = env.masspole * env.length
