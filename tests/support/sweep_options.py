"""Small options and a grid that the sweep tests share."""

SMALL_OPTIONS = {"nodes": 30, "train": 300, "validation": 100, "test": 100}
FLAGS = [text for name, value in SMALL_OPTIONS.items() for text in (f"--{name}", str(value))]
GRID = {"kappa": [0.5, 0.9], "phi": ["0.1pi", 1.0, 2.0]}


def get_scores(sweep):
    return [row["score"] for row in sweep.rows if not row["reference"]]
