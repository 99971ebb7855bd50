"""Gradient training of a delay loop's mask."""
