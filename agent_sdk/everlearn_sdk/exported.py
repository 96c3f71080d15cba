"""Brings an exported snapshot to life in the caller's own process."""

import os
import tempfile
from pathlib import Path
from typing import TypeVar, overload

from everlearn_sdk import snapshot_file, sources
from everlearn_sdk.agent import Agent, Episode
from everlearn_sdk.instance import Instance
from everlearn_sdk.snapshot_file import Label, SnapshotError

_Agent = TypeVar("_Agent", bound=Agent)


@overload
def load_agent(path: str | os.PathLike[str], cls: type[_Agent], *, task: str | None = None) -> _Agent: ...
@overload
def load_agent(path: str | os.PathLike[str], cls: None = None, *, task: str | None = None) -> Agent: ...
def load_agent(path: str | os.PathLike[str], cls: type[Agent] | None = None, *, task: str | None = None) -> Agent:
    """The agent in a file from `everlearn snapshot export`, open and set up as for a probe of `task`.

    A snapshot is code: load only one that you would run. Like any restore, this sets the global random generators.
    `cls` is by default the class that the study named, found from the working folder, and `task` the last one played.
    """
    path = Path(path)
    label = snapshot_file.read_label(path)
    task = label.task if task is None else task
    if task not in label.tasks:
        raise SnapshotError(f'the study of {path} has no task "{task}"; it has {", ".join(label.tasks)}')
    with tempfile.TemporaryFile() as state:
        state.writelines(snapshot_file.read_state(path, label))  # all of it is checked before any is unpickled
        cls = cls or _named_class(path, label)
        if cls.__qualname__ != label.name:
            raise SnapshotError(f"{path} is a snapshot of {label.name}, not of {cls.__qualname__}")
        instance = Instance("", cls, label.create_request(), label.params, None)
        instance.restore(state)
    agent, told = instance.agent, task if label.reveal_tasks else None
    agent.episode = Episode(*agent.spec.spaces[label.tasks[task]], task=told, learning=False, explore=False)
    agent.lane_episodes = [agent.episode]
    return agent


def _named_class(path: Path, label: Label) -> type[Agent]:
    advice = f"give the class, as in load_agent(path, {label.name})"
    if not label.target:
        raise SnapshotError(f"{path} is of an agent that ran as a program of its own; if that is on this SDK, {advice}")
    try:
        cls: type[Agent] = sources.load(label.target)[0]
    except (ImportError, FileNotFoundError) as error:
        raise SnapshotError(f"{path} is of {label.target}, which can't be loaded: {error}; {advice}") from None
    return cls
