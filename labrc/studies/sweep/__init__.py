"""Scoring a grid of options, serially or in parallel."""
