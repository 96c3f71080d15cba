"""Pure functions from the tables of a lifetime to numbers, and from repeats to intervals and comparisons."""
