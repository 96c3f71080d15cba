"""Write an agent that Everlearn can evaluate, and serve it over gRPC."""

from everlearn_sdk._version import __version__
from everlearn_sdk.agent import STOP, Agent, Episode, SpacePair, Spec, TemporaryError, Transition

__all__ = ["STOP", "Agent", "Episode", "SpacePair", "Spec", "TemporaryError", "Transition", "__version__"]
