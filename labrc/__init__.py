"""Run an optoelectronic reservoir computer on a lab bench, or on a simulated one.

`open_reservoir` maps inputs to states, and `run_task` runs a whole experiment. docs/reference.md lists the API.
"""

import lazy_loader

__version__ = "0.3.0"

# The public names are in __init__.pyi. They load on first use, so that `labrc --help` need not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
