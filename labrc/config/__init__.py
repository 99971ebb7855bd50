"""The typed `Experiment`, and the registry of options."""
