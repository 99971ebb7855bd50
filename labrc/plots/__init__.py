"""Figures of results. They use matplotlib's Figure directly, never pyplot."""
