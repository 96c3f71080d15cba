"""Makes the worlds of tasks, with their changes in force."""
