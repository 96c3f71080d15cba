"""Write an agent that Everlearn can evaluate, and serve it over gRPC, or submit it to a shared installation."""

import importlib
from typing import TYPE_CHECKING

from everlearn_sdk._version import __version__

if TYPE_CHECKING:
    from everlearn_sdk.agent import STOP, Agent, Episode, SpacePair, Spec, TemporaryError, Transition
    from everlearn_sdk.client import Client, Evaluation, PlatformError, Search, Settings, Stage, Submission
    from everlearn_sdk.exported import load_agent
    from everlearn_sdk.json_space import Json
    from everlearn_sdk.loop_thread import LoopEnded
    from everlearn_sdk.loops import LoopAgent
    from everlearn_sdk.metering import Paused
    from everlearn_sdk.server import serve
    from everlearn_sdk.snapshot_file import SnapshotError

__all__ = [
    "STOP",
    "Agent",
    "Client",
    "Episode",
    "Evaluation",
    "Json",
    "LoopAgent",
    "LoopEnded",
    "Paused",
    "PlatformError",
    "Search",
    "Settings",
    "SnapshotError",
    "SpacePair",
    "Spec",
    "Stage",
    "Submission",
    "TemporaryError",
    "Transition",
    "__version__",
    "load_agent",
    "serve",
]
_HOMES = {
    "agent": ("STOP", "Agent", "Episode", "SpacePair", "Spec", "TemporaryError", "Transition"),
    "client": ("Client", "Evaluation", "PlatformError", "Search", "Settings", "Stage", "Submission"),
    "exported": ("load_agent",),
    "json_space": ("Json",),
    "loop_thread": ("LoopEnded",),
    "loops": ("LoopAgent",),
    "metering": ("Paused",),
    "server": ("serve",),
    "snapshot_file": ("SnapshotError",),
}

if not TYPE_CHECKING:
    # On first use, so that a world pays for no agent, an agent for no client, and `everlearn --help` for neither.
    def __getattr__(name):
        for home in (home for home, names in _HOMES.items() if name in names):
            globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{home}"), name)
            return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
