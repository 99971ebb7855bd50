"""Finding, filtering and loading stored results."""
