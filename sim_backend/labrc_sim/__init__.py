"""The physics of the delay loop, and instruments that are emulated at the level of their wire protocols."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that reading a bench file does not import numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
