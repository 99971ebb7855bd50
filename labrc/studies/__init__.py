"""Many runs: sweeps, comparisons, tuning and characterisation."""
