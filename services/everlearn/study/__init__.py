"""The study file, its seeds, and the planner that turns it into segments."""
