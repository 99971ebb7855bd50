"""Readouts: functions and classes that fit and predict from arrays of states."""
