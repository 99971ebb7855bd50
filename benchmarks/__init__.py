"""The benchmarks. Run one from the repository's root, as in `python -m benchmarks.speed`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # This makes the tests' `support` package importable.
