"""The calibration records, and the unit conversions that they provide."""
