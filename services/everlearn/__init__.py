"""Everlearn measures how an agent adapts, what it forgets and what it carries to new tasks."""

from everlearn_sdk import __version__

__all__ = ["__version__"]
