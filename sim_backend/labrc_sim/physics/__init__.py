"""The equations of the delay loop and their solvers, independent of any instrument."""
