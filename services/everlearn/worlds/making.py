"""Makes a task's Gymnasium environment, and identifies its code."""

import contextlib
import copy
import importlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from everlearn.study.errors import quote, unknown
from everlearn.study.model import Change, Task, Wrapper
from everlearn.study.seeds import key_of
from everlearn.study.sources import files_digest
from everlearn.worlds.attributes import SettingError, set_attributes
from everlearn_sdk import sources

DEFAULT_EPISODE_LIMIT = 10_000
# Packages that register their worlds on import, by the start of those worlds' ids.
_REGISTRARS = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py"}


def make_env(task: Task, changes: Sequence[Change] = ()) -> gymnasium.Env[Any, Any]:
    """The task's environment with `changes` in force. Raises `SettingError` if the study asks for the impossible."""
    spec = find_spec(task.world)
    params = copy.deepcopy(merged(task, changes, "params"))
    limit = episode_limit(task, changes)
    params.pop("max_episode_steps", None)
    creator = _creator(spec)
    _check_params(creator, params)
    params.setdefault("disable_env_checker", True)
    env = gymnasium.make(spec.id, limit, **sources.fit_params(creator, params))
    set_attributes(env.unwrapped, copy.deepcopy(merged(task, changes, "attributes")))
    for index, wrapper in enumerate(task.wrappers):
        wrap, _ = _find_wrapper(wrapper, index)
        try:
            env = wrap(env, **sources.fit_params(wrap, copy.deepcopy(wrapper.params)))
        except Exception as error:
            raise SettingError(f"the wrapper {quote(wrapper.name)} failed: {error}", "wrappers", index) from error
    return env


def merged(task: Task, changes: Sequence[Change], section: str) -> dict[str, Any]:
    """The `params` or `attributes` in force: changes add up, and the later wins."""
    return {key: value for source in (task, *changes) for key, value in getattr(source, section).items()}


def episode_limit(task: Task, changes: Sequence[Change] = ()) -> int:
    limit = merged(task, changes, "params").get("max_episode_steps")
    if limit is None:
        return find_spec(task.world).max_episode_steps or DEFAULT_EPISODE_LIMIT
    if isinstance(limit, bool) or not isinstance(limit, int | float) or limit < 1 or limit % 1:
        raise SettingError(
            f"max_episode_steps must be a whole number from 1, not {quote(limit)}", "params", "max_episode_steps"
        )
    return int(limit)


def find_spec(world: str) -> EnvSpec:
    """The registration of `id` or `module:id`."""
    module, name = _split(world)
    if module:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise SettingError(f"can't import {quote(module)}: {type(error).__name__}: {error}", "world") from error
    if name not in gymnasium.registry:
        raise SettingError(unknown("world", name, gymnasium.registry), "world")
    return gymnasium.registry[name]


def register_worlds(tasks: Iterable[Task]) -> None:
    """Import the modules that tasks name, so that which ids a process knows doesn't depend on what it has played."""
    for task in tasks:
        with contextlib.suppress(SettingError):  # it is reported when the task's own world is made
            find_spec(task.world)


def identify(task: Task, folder: Path) -> tuple[str, str]:
    """The version of a task's world for people to read, and a hash of its code and of its wrappers'."""
    spec = find_spec(task.world)
    creator = _creator(spec)
    home = spec.entry_point.partition(":")[0] if isinstance(spec.entry_point, str) else inspect.getmodule(creator)
    homes = [home if isinstance(home, str) else getattr(home, "__name__", ""), _split(task.world)[0]]
    modules = [name for name in homes if name] + [_find_wrapper(w, i)[1] for i, w in enumerate(task.wrappers)]
    packages = {name.partition(".")[0] for name in modules}
    # Gymnasium's imports are not followed, so its version stands for them.
    stock = gymnasium.__version__ if "gymnasium" in packages else None
    # The module that registered it may be another task's, or may have worked these out.
    registered = json.dumps([spec.max_episode_steps, spec.kwargs], skipkeys=True, default=lambda v: type(v).__name__)
    try:
        code = key_of(sources.source_digest(*modules), stock, registered, files_digest(folder, task.sources))
    except ValueError as error:
        raise SettingError(str(error), "sources") from None
    return (f"gymnasium {stock}" if packages == {"gymnasium"} and not task.sources else f"source {code[:12]}"), code


def _split(world: str) -> tuple[str, str]:
    module, _, name = world.rpartition(":")
    implied = next((package for start, package in _REGISTRARS.items() if name.startswith(start)), "")
    return module.removesuffix(".py") or implied, name


def _creator(spec: EnvSpec) -> Callable[..., Any]:
    try:
        return spec.entry_point if callable(spec.entry_point) else load_env_creator(str(spec.entry_point))
    except Exception as error:
        raise SettingError(f"can't load {quote(spec.id)}: {type(error).__name__}: {error}", "world") from error


def _check_params(creator: Callable[..., Any], params: Mapping[str, Any]) -> None:
    declared = inspect.signature(creator).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values()):
        known = [*declared, "max_episode_steps", "disable_env_checker"]
        for name in params:
            if name not in known:
                raise SettingError(unknown("parameter", name, known[:-1]), "params", name)


def _find_wrapper(wrapper: Wrapper, index: int) -> tuple[Callable[..., Any], str]:
    """A name of `gymnasium.wrappers`, `module:Class`, `module.Class` or `file.py:Class`, and its module."""
    name = wrapper.name
    if ":" not in name and "." not in name:
        if name not in gymnasium.wrappers.__all__:
            raise SettingError(unknown("wrapper", name, gymnasium.wrappers.__all__), "wrappers", index)
        name = f"gymnasium.wrappers:{name}"
    try:
        return sources.load(name if ":" in name else ":".join(name.rsplit(".", 1)))
    except Exception as error:
        raise SettingError(f"can't load the wrapper {quote(wrapper.name)}: {error}", "wrappers", index) from error
