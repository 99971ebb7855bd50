"""Checks that accept or reject an aligned record: dropouts, stability, model residual and operating point."""
