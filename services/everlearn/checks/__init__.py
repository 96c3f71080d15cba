"""What `everlearn check` does: tests the promises of agents and worlds, and estimates what a study will cost."""
