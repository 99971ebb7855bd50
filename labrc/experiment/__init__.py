"""One experiment: running, resuming, analysing, estimating, and applying its model."""
