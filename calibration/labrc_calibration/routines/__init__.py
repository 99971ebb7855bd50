"""Measurement routines. Each takes its inputs as arguments and returns a frozen result."""
