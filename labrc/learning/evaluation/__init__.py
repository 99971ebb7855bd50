"""Training and scoring for each problem type, and the comparison with the baselines."""
