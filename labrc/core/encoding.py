"""The conversion of a task's raw data to reservoir inputs, which a trained model stores and repeats."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from labrc.core.options import FrozenModel

Form = Literal["levels", "changes", "ratios"]  # "ratios" are log ratios

_MAX_LOG_RATIO = 50


def build_delay_line(series: np.ndarray, taps: int) -> np.ndarray:
    """Return an array whose row n concatenates rows n to n - `taps` + 1 of `series`, with zeros before its start."""
    series = series.reshape(len(series), -1)
    padded_series = np.concatenate([np.zeros((taps - 1, series.shape[1])), series])
    windows = np.lib.stride_tricks.sliding_window_view(padded_series, taps, axis=0)
    return windows[:, :, ::-1].transpose(0, 2, 1).copy().reshape(len(series), -1)


def compute_changes(previous_values: np.ndarray, after: np.ndarray, forms: Sequence[Form]) -> np.ndarray:
    """Return `after` with each column in its form: unchanged, or as its difference or log ratio to `previous_values`."""
    changes = after.astype(float)
    for column, form in enumerate(forms):
        if form == "changes":
            changes[:, column] -= previous_values[:, column]
        elif form == "ratios":
            changes[:, column] = np.log(after[:, column] / previous_values[:, column])
    return changes


def compute_levels(previous_values: np.ndarray, changes: np.ndarray, forms: Sequence[Form]) -> np.ndarray:
    """Return the levels that follow `previous_values`. This is the inverse of `compute_changes`."""
    levels = changes.copy()
    for column, form in enumerate(forms):
        if form == "changes":
            levels[:, column] += previous_values[:, column]
        elif form == "ratios":
            log_ratios = np.clip(changes[:, column], -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
            levels[:, column] = previous_values[:, column] * np.exp(log_ratios)
    return levels


def convert_to_forms(series: np.ndarray, forms: Sequence[Form]) -> np.ndarray:
    """Return `series` with each column in its form, relative to the previous row. The first row's change is 0."""
    return compute_changes(np.concatenate([series[:1], series[:-1]]), series, forms) if forms else series


class Encoding(FrozenModel):
    """Scale, take the last `taps` rows, and add a delayed copy. The first `width` inputs are the series itself."""

    width: int = 1
    forms: tuple[Form, ...] = ()  # the form of each column; empty if all are levels
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)
    lowest: tuple[float, ...] = ()  # the lower clipping limit of each column, in standard deviations
    highest: tuple[float, ...] = ()
    rows_to_unit_range: bool = False
    taps: int = 1
    divide_by_root: bool = False  # divide by the square root of the number of inputs
    delayed_lag: int = 0
    delayed_weight: float = 1.0

    @staticmethod
    def fit_standardization(training_values: np.ndarray) -> dict[str, tuple[float, ...]]:
        """Return the `mean` and `deviation` fields that standardise each column of `training_values`."""
        training_values = np.ma.masked_invalid(training_values.reshape(len(training_values), -1))
        return {
            "mean": tuple(training_values.mean(axis=0).filled(0)),
            "deviation": tuple(
                np.where(training_values.ptp(axis=0).filled(0), training_values.std(axis=0).filled(1), 1)
            ),
        }

    def standardize(self, data: np.ndarray) -> np.ndarray:
        """Return `data` in its forms, standardised.

        A missing value becomes the mean of its column or, with `rows_to_unit_range`, of its row.
        """
        series = (convert_to_forms(data.reshape(len(data), -1), self.forms) - self.mean) / self.deviation
        is_missing = np.isnan(series)
        if is_missing.any():
            series = np.where(
                is_missing, np.nanmean(series, axis=1, keepdims=True) if self.rows_to_unit_range else 0, series
            )
        return series

    def is_out_of_range(self, data: np.ndarray) -> np.ndarray:
        """Return for each row of `data` whether any value is outside the clipping limits."""
        if not self.lowest:
            return np.zeros(len(data), bool)
        series = self.standardize(data)
        return np.asarray(np.any((series < self.lowest) | (series > self.highest), axis=1))

    def apply(self, data: np.ndarray) -> np.ndarray:
        series = self.standardize(data)
        if self.lowest:
            series = np.clip(series, self.lowest, self.highest)
        if self.rows_to_unit_range:
            series -= series.min(axis=1, keepdims=True)
            series /= np.maximum(series.max(axis=1, keepdims=True), 1e-300)
        if self.divide_by_root:
            series /= math.sqrt(self.taps * self.width)
        inputs = build_delay_line(series, self.taps)
        if not self.delayed_lag:
            return inputs
        delayed_series = np.concatenate([np.zeros((self.delayed_lag, self.width)), series])[: len(series)]
        return np.column_stack([inputs, self.delayed_weight * delayed_series])
