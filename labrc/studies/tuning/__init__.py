"""The search for settings, its result, and the files that store it."""
