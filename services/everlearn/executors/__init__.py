"""Decides where segments run, and applies the fault rules. Nothing here can change a result."""
