"""Transports to instruments: VISA and serial."""
