"""Random classification data, and whether an interval covers the accuracy on new rows."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import labrc

NEW_ROW_COUNT = 2000
NEW_SERIES_ROW_COUNT = 40_000
RESERVOIR = {"nodes": 50, "snr_db": 40}


def generate_table(rng, row_count, column_count, distance, copy_count=1, jitter=0.0):
    """Return two classes that are `distance` apart in each column. With `jitter`, copies differ but share an ID."""
    labels = rng.permutation(np.arange(row_count) % 2)
    signs = np.resize([1, -1], column_count)  # per-row scaling would remove a common offset
    features = rng.normal(size=(row_count, column_count)) + distance * (labels[:, None] - 0.5) * signs
    subjects = np.repeat(np.arange(row_count), copy_count)
    features = features[subjects] + jitter * rng.normal(size=(subjects.size, column_count))
    table = pd.DataFrame(features).add_prefix("x").assign(label=np.array(["a", "b"])[labels[subjects]])
    return table.assign(subject_id=subjects) if jitter else table


def generate_series(rng, row_count, run_length, distance):
    """Return labels in runs of mean length `run_length`, and three columns of AR(1) noise with their class's offset."""
    while True:
        labels = np.cumsum(rng.random(row_count) < 1 / run_length) % 2
        if np.ptp(labels[row_count // 10 : 2 * row_count // 5]):  # the training rows need both classes
            break
    noise = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=(row_count, 3)), axis=0)
    table = pd.DataFrame(noise + distance * (labels[:, None] - 0.5)).add_prefix("x")
    return table.assign(label=np.array(["a", "b"])[labels])


def is_truth_covered(seed, generate, row_count, new_row_count=NEW_ROW_COUNT, **options):
    """Return whether the interval of `classify` on `generate(rng, row_count)` contains the accuracy on new rows."""
    rng = np.random.default_rng([seed, 77])
    run = labrc.run_task("classify", "ideal", data=generate(rng, row_count), seed=seed, **RESERVOIR, **options)
    new_rows = generate(rng, new_row_count)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fed at that limit")
        true_accuracy = np.mean(labrc.Model.from_run(run).predict(new_rows) == new_rows.label.to_numpy())
    lower_bound, upper_bound = run.summary()["interval"]
    return lower_bound <= true_accuracy <= upper_bound


def make_table_case(row_count, column_count, distance, **options):
    generate = partial(generate_table, column_count=column_count, distance=distance, **options)
    return partial(is_truth_covered, generate=generate, row_count=row_count)


def make_series_case(run_length, distance, mode):
    generate = partial(generate_series, run_length=run_length, distance=distance)
    return partial(is_truth_covered, generate=generate, row_count=600, new_row_count=NEW_SERIES_ROW_COUNT, mode=mode)


CASES = {
    "60 rows, 5 columns, distance 0": make_table_case(60, 5, 0),
    "200 rows, 4 columns, distance 0": make_table_case(200, 4, 0),
    "40 rows, 200 columns, distance 0": make_table_case(40, 200, 0),
    "60 rows, 5 columns, distance 1": make_table_case(60, 5, 1),
    "100 rows, 10 columns, distance 0.6": make_table_case(100, 10, 0.6),
    "40 rows, 200 columns, distance 0.3": make_table_case(40, 200, 0.3),
    "60 rows with 3 copies each, distance 0.6": make_table_case(60, 5, 0.6, copy_count=3),
    "30 subjects with 4 rows each, distance 0": make_table_case(30, 5, 0, copy_count=4, jitter=0.05),
    "runs of 20 rows, ESN, distance 0": make_series_case(20, 0, "esn"),
    "runs of 20 rows, ESN, distance 1": make_series_case(20, 1, "esn"),
    "runs of 60 rows, ESN, distance 1": make_series_case(60, 1, "esn"),
    "runs of 20 rows, ELM, distance 0": make_series_case(20, 0, "elm"),
    "runs of 60 rows, ELM, distance 1": make_series_case(60, 1, "elm"),
}
