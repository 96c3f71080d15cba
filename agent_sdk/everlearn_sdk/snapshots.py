"""The SDK's snapshot format.

A header, the pickled generators, the agent's state (a pickle, or what its own `snapshot` returned), and a tar of
`state_dir`. The same state gives the same bytes, so that the store keeps it once.
"""

from __future__ import annotations

import os
import pickle
import struct
import tarfile
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Any

import cloudpickle
from gymnasium import Space

from everlearn_sdk import folders, generators

if TYPE_CHECKING:
    from everlearn_sdk.agent import Agent

HYPERPARAMETERS = "_everlearn_hyperparameters"
"""The attribute that has the values which the agent reported last."""
ENVELOPE_BYTES = 256 * 1024
"""The room for what this format adds to a state of exactly a study's limit."""
_MAGIC = b"EVERSNP1"  # its last character is the format
_HEADER = struct.Struct("<8sQQ")  # the magic, where the state starts, where the tar starts
_PLATFORM_ATTRIBUTES = frozenset(
    {
        "spec",
        "episode",
        "lane_episodes",
        "info",
        "lane_infos",
        "_everlearn_figures",
        "_everlearn_folder",
        "_everlearn_opened",
        HYPERPARAMETERS,
    }
)


def open_agent(agent: Agent) -> None:
    """Call `open`, and remember what it assigned so that snapshots can leave that out."""
    before = dict(vars(agent))
    agent.open()
    assigned = {name for name, value in vars(agent).items() if name not in before or before[name] is not value}
    assigned -= _PLATFORM_ATTRIBUTES
    vars(agent)["_everlearn_opened"] = (assigned, {name: before[name] for name in assigned & before.keys()})


def close_agent(agent: Agent) -> None:
    """Call `close`, and undo the assignments of `open`."""
    if "_everlearn_opened" in vars(agent):
        agent.close()
        assigned, earlier = vars(agent).pop("_everlearn_opened")
        for name in assigned:
            vars(agent).pop(name, None)
        vars(agent).update(earlier)


def write(agent: Agent, file: IO[bytes], own: bytes | None = None) -> None:
    """Write a snapshot of `agent` to an empty file, with `own` in place of the pickled instance if given."""
    file.write(bytes(_HEADER.size))
    saved = generators.capture(_spaces(agent))
    if latest := vars(agent).get(HYPERPARAMETERS):
        saved["hyperparameters"] = sorted(latest.items())
    pickle.dump(saved, file, protocol=5)
    state_at = file.tell()
    if own is None:
        _dump(agent, file)
    else:
        file.write(own)
    folder_at = file.tell()
    if folder := _folder(agent):
        folders.save(folder, file)
    file.seek(0)
    file.write(_HEADER.pack(_MAGIC, state_at, folder_at))


def read(agent: Agent, file: IO[bytes], own: bool = False) -> dict[str, Any]:
    """Load a snapshot into `agent`, through its own `restore` if `own`. Returns the state of the generators."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    magic, state_at, folder_at = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic[:-1] == _MAGIC[:-1] and magic > _MAGIC:
        raise ValueError("this snapshot was written by a newer Everlearn SDK; upgrade to restore it")
    if magic != _MAGIC:
        raise ValueError("these bytes are not a snapshot that the Everlearn SDK wrote")
    saved: dict[str, Any] = pickle.load(file)
    if folder := _folder(agent):
        folders.remove(folder)
        folder.mkdir(mode=0o700)
    if folder_at < size:
        file.seek(folder_at)
        with tarfile.open(fileobj=file, mode="r|") as tar:
            # A snapshot holds a pickle, so it is trusted as a whole; a filter would only lose links and modes.
            tar.extraction_filter = lambda member, _: member
            tar.extractall(agent.state_dir)
    file.seek(state_at)
    if own:
        agent.restore(file.read(folder_at - state_at))
    else:
        _load(agent, file)
    vars(agent)[HYPERPARAMETERS] = dict(saved.get("hyperparameters", ()))
    resume_generators(agent, saved)
    return saved


def reseed(agent: Agent, seed: int) -> dict[str, Any]:
    """Part an agent that `read` has loaded from its other copies. Returns the state of the generators."""
    generators.seed_globals(seed)
    agent.reseed(seed)
    generators.seed_spaces(_spaces(agent), seed)
    return generators.capture(_spaces(agent))


def resume_generators(agent: Agent, saved: dict[str, Any]) -> None:
    """Put the generators back as `read` found them."""
    generators.resume(saved, _spaces(agent))


def _folder(agent: Agent) -> Path | None:
    """The agent's `state_dir` if it has ever asked for it."""
    return vars(agent).get("_everlearn_folder")


def _spaces(agent: Agent) -> list[Space[Any]]:
    return [space for pair in agent.spec.spaces for space in pair]


def _lent(agent: Agent) -> list[object]:
    """Objects that every instance has its own of. A pickle refers to them and holds no copy."""
    return [agent, agent.spec, *generators.walk(_spaces(agent))]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Makes references to the agent, its spaces and paths in its folder point at the restored agent's own."""

    def __init__(self, agent: Agent, file: IO[bytes]) -> None:
        super().__init__(file, protocol=5)
        self._lent = {id(item): index for index, item in enumerate(_lent(agent))}
        self._folder = str(_folder(agent) or "")

    def persistent_id(self, item: object) -> object:
        if self._folder and (type(item) is str or isinstance(item, PurePath)) and self._folder in str(item):
            return (isinstance(item, PurePath), str(item).split(self._folder))
        return self._lent.get(id(item))


class _Unpickler(pickle.Unpickler):
    def __init__(self, agent: Agent, file: IO[bytes]) -> None:
        super().__init__(file)
        self._agent = agent
        self._lent = _lent(agent)

    def persistent_load(self, reference: Any) -> object:
        if isinstance(reference, int):
            return self._lent[reference]
        is_path, parts = reference
        text = str(self._agent.state_dir).join(parts)
        return Path(text) if is_path else text


def _dump(agent: Agent, file: IO[bytes]) -> None:
    state: Any = agent.__getstate__()
    slots: dict[str, Any] = {}
    if isinstance(state, tuple) and not hasattr(agent, "__setstate__"):
        state, slots = state
    if isinstance(state, dict):
        assigned, earlier = vars(agent).get("_everlearn_opened", (set(), {}))
        left_out = _PLATFORM_ATTRIBUTES | assigned
        state = {name: value for name, value in state.items() if name not in left_out} | earlier
    try:
        _Pickler(agent, file).dump((state, slots))
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"{_unpicklable(agent, state)} can't be saved in a snapshot ({error}); "
            "make clients and connections in open(), or define snapshot() and restore()"
        ) from None


def _unpicklable(agent: Agent, state: Any) -> str:
    with Path(os.devnull).open("wb") as sink:
        for name, value in state.items() if isinstance(state, dict) else ():
            try:
                _Pickler(agent, sink).dump(value)
            except (TypeError, pickle.PicklingError):
                return f"self.{name}"
    return "the agent"


def _load(agent: Agent, file: IO[bytes]) -> None:
    state, slots = _Unpickler(agent, file).load()
    kept = {name: value for name, value in vars(agent).items() if name in _PLATFORM_ATTRIBUTES}
    if hasattr(agent, "__setstate__"):
        agent.__setstate__(state)
    else:
        vars(agent).clear()
        vars(agent).update(state)
    vars(agent).update(kept)
    for name, value in slots.items():
        setattr(agent, name, value)
