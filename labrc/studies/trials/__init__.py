"""Typed trials: the candidates of a tuning, their objective and their evaluation."""
