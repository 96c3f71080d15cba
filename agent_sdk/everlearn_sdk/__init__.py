"""Write an agent that Everlearn can evaluate, and serve it over gRPC."""

from everlearn_sdk._version import __version__
from everlearn_sdk.agent import STOP, Agent, Episode, SpacePair, Spec, TemporaryError, Transition
from everlearn_sdk.json_space import Json
from everlearn_sdk.server import serve

__all__ = [
    "STOP",
    "Agent",
    "Episode",
    "Json",
    "SpacePair",
    "Spec",
    "TemporaryError",
    "Transition",
    "__version__",
    "serve",
]
