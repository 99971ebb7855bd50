"""Readers that convert users' tables, sequences and oscilloscope files to arrays."""
