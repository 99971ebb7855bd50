"""Features, readouts, metrics, and the evaluation of each problem type."""
