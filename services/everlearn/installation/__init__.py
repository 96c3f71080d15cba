"""What the operator of a shared installation decides, and what a study from outside must pass."""
