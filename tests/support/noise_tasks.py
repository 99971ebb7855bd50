"""Tasks whose targets are noise, on which no reservoir can outperform the baselines."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import labrc

RESERVOIR = {"nodes": 50, "snr_db": 40}


def generate_noise(rng, row_count, correlation):
    """Return AR(1) noise with this lag-1 `correlation`: 0 is white noise, and 1 a random walk."""
    return lfilter([1], [1, -correlation], rng.normal(size=row_count))


def generate_labels(rng, row_count, minority_fraction=0.5, run_length=1):
    """Return two classes, redrawn after `run_length` rows on average. Each third of the rows has both."""
    while True:
        draw_indices = np.cumsum(rng.random(row_count) < 1 / run_length)
        is_minority = (rng.random(row_count + 1) < minority_fraction)[draw_indices]
        if all(
            2 <= label_block.sum() <= len(label_block) - 2
            for label_block in np.array_split(is_minority[row_count // 10 :], 3)
        ):
            return np.where(is_minority, "b", "a")


def make_numeric_series(rng, correlation, row_count=600, signal=0.0):
    inputs = generate_noise(rng, row_count, correlation)
    targets = generate_noise(rng, row_count, correlation) + signal * inputs**2
    return "series", {"data": pd.DataFrame({"u": inputs, "y": targets}), "columns": "u", "targets": "y"}


def make_labelled_series(rng, correlation=0.0, **label_options):
    table = pd.DataFrame({"u": generate_noise(rng, 600, correlation), "y": generate_labels(rng, 600, **label_options)})
    return "series", {"data": table, "columns": "u", "targets": "y", "metric": "accuracy"}


def make_forecast(rng, correlation, row_count=600, **options):
    return "predict", {"data": pd.DataFrame({"y": generate_noise(rng, row_count, correlation)}), **options}


def make_table(rng, row_count=100, column_count=5, correlation=0.0, **label_options):
    features = np.column_stack([generate_noise(rng, row_count, correlation) for _ in range(column_count)])
    labels = generate_labels(rng, row_count, **label_options)
    return "classify", {"data": pd.DataFrame(features).add_prefix("x").assign(label=labels)}


def make_subject_table(rng):
    subjects = rng.permutation(np.arange(120) // 4)
    features = rng.normal(size=(30, 5))[subjects] + rng.normal(0, 0.05, (120, 5))
    table = pd.DataFrame(features).add_prefix("x").assign(label=generate_labels(rng, 30)[subjects], subject_id=subjects)
    return "classify", {"data": table}


def make_sequences(rng, correlation=0.0, minority_scale=1.0, **label_options):
    labels = generate_labels(rng, 60, **label_options)
    sequences = [generate_noise(rng, 20, correlation) * (minority_scale if label == "b" else 1) for label in labels]
    return labrc.SequenceTask(sequences, labels), {}


def make_magnitude_labels(rng):
    inputs = rng.normal(size=600)
    table = pd.DataFrame({"u": inputs, "y": np.where(np.abs(inputs) > 0.7, "b", "a")})
    return "series", {"data": table, "columns": "u", "targets": "y", "metric": "accuracy"}


def make_logistic_map(rng):
    series = [rng.uniform(0.1, 0.9)]
    for _ in range(599):
        series.append(3.9 * series[-1] * (1 - series[-1]))
    return "predict", {"data": pd.DataFrame({"y": series + rng.normal(0, 0.02, 600)})}


def make_xor_table(rng):
    table = pd.DataFrame(rng.normal(size=(150, 2)), columns=["u", "v"])
    return "classify", {"data": table.assign(label=np.where(table.u * table.v > 0, "b", "a"))}


NULL_CASES = {
    "series, white noise": partial(make_numeric_series, correlation=0),
    "series, white noise, 100 rows": partial(make_numeric_series, correlation=0, row_count=100),
    "series, AR(1) 0.9": partial(make_numeric_series, correlation=0.9),
    "series, random walks": partial(make_numeric_series, correlation=1),
    "series, balanced labels": make_labelled_series,
    "series, 10 % minority": partial(make_labelled_series, minority_fraction=0.1),
    "series, labels in runs, AR(1) 0.95": partial(make_labelled_series, correlation=0.95, run_length=20),
    "series, labels in runs, random walk": partial(make_labelled_series, correlation=1, run_length=50),
    "predict, white noise": partial(make_forecast, correlation=0),
    "predict, AR(1) 0.7": partial(make_forecast, correlation=0.7),
    "predict, random walk": partial(make_forecast, correlation=1),
    "predict --no-fallback, white noise": partial(make_forecast, correlation=0, fallback=False),
    "predict --no-fallback, AR(1) 0.7": partial(make_forecast, correlation=0.7, fallback=False),
    "predict --no-fallback, random walk": partial(make_forecast, correlation=1, fallback=False),
    "classify, balanced labels": make_table,
    "classify, 15 % minority": partial(make_table, minority_fraction=0.15),
    "classify, 40 rows of 200 columns": partial(make_table, row_count=40, column_count=200),
    "classify, repeated subjects": make_subject_table,
    "classify, labels in runs, random walks": partial(make_table, row_count=200, correlation=1, run_length=8),
    "sequences, white noise": make_sequences,
    "sequences, random walks, 20 % minority": partial(make_sequences, correlation=1, minority_fraction=0.2),
}
SIGNAL_CASES = {
    "series, u² plus noise": partial(make_numeric_series, correlation=0, signal=1.0),
    "series, labels from the magnitude of u": make_magnitude_labels,
    "predict, noisy logistic map": make_logistic_map,
    "classify, XOR": make_xor_table,
    "sequences, two variances": partial(make_sequences, minority_scale=3.0),
}


def count_wins(make_case, run_count):
    """Return the number of runs, of `run_count` with seeds from 0, for which `beats_baselines` is true."""
    win_count = 0
    for seed in range(run_count):
        task, options = make_case(np.random.default_rng([seed, 21]))
        win_count += labrc.run_task(task, "ideal", seed=seed, **RESERVOIR, **options).summary()["beats_baselines"]
    return win_count
