"""Conversion between volts and milliwatts and κ, φ, γ and τ. It uses only data that the instruments return."""

import lazy_loader

# The names in __init__.pyi load on first use, so importing the exception classes does not import numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
