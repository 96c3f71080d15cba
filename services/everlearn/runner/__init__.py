"""Plays segments on an agent that is already running, and records them."""
