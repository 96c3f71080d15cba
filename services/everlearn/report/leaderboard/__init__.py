"""Agents ranked across the studies of one version of a suite. docs/suites.md is the reference."""
