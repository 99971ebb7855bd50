"""Calibration procedures, which run the measurement routines in order and build a calibration."""
