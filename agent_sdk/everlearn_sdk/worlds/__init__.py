"""For the authors of worlds: declare changes and typed parameters, and serve a world. docs/worlds.md is the guide."""

from typing import TYPE_CHECKING

from everlearn_sdk.worlds.changes import apply_change, change
from everlearn_sdk.worlds.parameters import Duration, File, Function, Range, Share, typed
from everlearn_sdk.worlds.values import ArgumentError

__all__ = [
    "ArgumentError",
    "Duration",
    "File",
    "Function",
    "Range",
    "Share",
    "apply_change",
    "change",
    "serve",
    "typed",
]

if TYPE_CHECKING:
    from everlearn_sdk.worlds.server import serve
else:
    # On first use, so that a world in the runner's process pays for no server.
    def __getattr__(name):
        if name != "serve":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from everlearn_sdk.worlds.server import serve

        return serve
