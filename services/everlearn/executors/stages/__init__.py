"""Runs the stages of evaluations as Jobs: the scheduler's side, and the runner's."""
