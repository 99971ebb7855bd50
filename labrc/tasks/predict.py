"""Tasks on a user's series: forecasting it, or predicting other columns of the same rows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from labrc.core.encoding import Encoding, Form, convert_to_forms
from labrc.core.options import CASE_INSENSITIVE, OptionGroup, OptionMetadata
from labrc.core.problem import ForecastProblem, Problem, SeriesProblem
from labrc.learning.metrics import METRICS
from labrc.readers.tables.features import encode_features, find_categories, find_single_series
from labrc.readers.tables.files import read_table
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.columns import find_time_columns
from labrc.readers.timestamps.uniform_series import UniformSeries, build_uniform_series, describe_suspected_sentinels
from labrc.tasks.classes import check_class_coverage, find_classes
from labrc.tasks.data_task import DataTask
from labrc.tasks.forecast import Forecast, Horizon, choose_baseline_taps
from labrc.tasks.forms import choose_form, compute_input_range
from labrc.tasks.protocol import ProtocolTask, compute_part_sizes
from labrc.tasks.task import WASHOUT, Targets
from labrc_drivers import InputError

_MIN_ROW_COUNT = 50
_MIN_PART_ROW_COUNT = 3
_DEFAULT_SPLIT = [0.4, 0.3, 0.3]
# the fraction of the training rows used for validation if `split` has two parts
_RIDGE_HOLDOUT_FRACTION = 0.2

_FormOption = Annotated[
    Literal["auto", "levels", "changes", "ratios"],
    CASE_INSENSITIVE,
    OptionMetadata(
        "What the reservoir is fed and forecasts. auto takes changes or ratios where the level wanders.",
        OptionGroup.DATA,
    ),
]
_KeepInRange = Annotated[
    bool, OptionMetadata("Feed an input far beyond those of the training as the nearest that is not.", OptionGroup.DATA)
]
_FallbackOption = Annotated[
    bool,
    OptionMetadata(
        "Forecast with the better baseline unless the reservoir beats it on validation data.", OptionGroup.DATA
    ),
]


class Predict(Forecast, ProtocolTask, DataTask):
    name = "predict"
    default_metric = "nmse"
    # a short memory, because the target depends only on the current row
    same_step_phi: ClassVar[float] = 0.4 * math.pi

    targets: Targets = ()
    form: _FormOption = "auto"
    keep_in_range: _KeepInRange = True
    fallback: _FallbackOption = True

    @classmethod
    def get_comparison_options(cls) -> Mapping[str, object]:
        return {"fallback": False}

    def get_tap_count(self, mode: str | None) -> int:
        return super().get_tap_count(mode) if self.horizon else self.inputs or 1

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {**super().get_default_settings(mode), "phi": self.phi if self.horizon else self.same_step_phi}

    def build_problem(self, seed: int, mode: str | None) -> Problem:
        table = read_table(self.data, self)
        columns, targets, time_columns = self._find_columns(table)
        categories = find_categories(table, columns, self)
        schema = self.build_schema(table, columns, targets, categories)
        feature_values = encode_features(table, columns, schema.columns, categories, self)
        numeric_columns = [column for column in columns if table.names[column] not in categories]
        feature_count = feature_values.shape[1]
        target_values, classes = self._read_targets(table, targets)
        uniform_series = build_uniform_series(table, np.hstack([feature_values, target_values]), time_columns, self)
        time_steps = {table.names[column].lower(): uniform_series.step for column in uniform_series.time_columns}
        remarks = uniform_series.remarks + describe_suspected_sentinels(
            uniform_series.values, [table.names[column] for column in numeric_columns]
        )

        split, row_count, should_refit = self._compute_split(len(uniform_series.values), table)
        series = uniform_series.values[:row_count, :feature_count]
        target_rows = uniform_series.values[self.horizon : self.horizon + row_count, feature_count:]
        filled_rows = np.flatnonzero(
            uniform_series.is_filled[self.horizon : self.horizon + row_count, feature_count:].any(axis=1)
        )
        target_columns = []
        if self.horizon and not classes and set(targets) <= set(numeric_columns):
            target_columns = [numeric_columns.index(target_column) for target_column in targets]
        if self.free_run and target_columns != list(range(feature_count)):
            raise InputError("to run free, a forecast needs the same columns of numbers as its inputs and its targets")
        self.check_free_run_length(row_count - split[2])

        encoding = self._fit_encoding(uniform_series, series, len(numeric_columns), split, mode, bool(target_columns))
        problem_fields: dict[str, Any] = {
            "metric": self.chosen_metric,
            "inputs": encoding.apply(series),
            "split": split,
            "encoding": encoding,
            "baseline_taps": choose_baseline_taps(split[1] - split[0], encoding),
            "schema": replace(
                schema, classes=classes, is_user_series=True, time_steps=time_steps, target_columns=target_columns
            ),
            "remarks": tuple(remarks),
            "raw_rows": series,
            "filled_rows": filled_rows.tolist(),
            "should_refit": should_refit or bool(encoding.forms),  # a drifting series needs its latest rows
        }
        if classes:
            check_class_coverage(target_rows.argmax(axis=1), slice(split[0], split[1]), classes)
            problem = SeriesProblem(targets=target_rows, **problem_fields)
        else:
            target_rows = target_rows[:, 0] if len(targets) == 1 else target_rows
            problem = ForecastProblem(
                targets=target_rows, series=series, allows_fallback=self.fallback, **problem_fields
            )
        _check_parts(problem, table, series, numeric_columns, targets)
        return problem

    def _find_columns(self, table: Table) -> tuple[list[int], list[int], list[int]]:
        """Return the input columns, the target columns and the time columns."""
        targets = [table.find_column(name) for name in self.targets]
        columns = [table.find_column(name) for name in self.columns]
        time_columns = find_time_columns(table, self.time_column, [*columns, *targets])
        columns = columns or targets or [find_single_series(table, time_columns)]
        targets = targets or columns
        if not self.horizon and set(targets) & set(columns):
            raise InputError(
                "with a horizon of 0, a column cannot be both an input and a target: give --column and --target"
            )
        return columns, targets, time_columns

    def _read_targets(self, table: Table, targets: list[int]) -> tuple[np.ndarray, list[str]]:
        """Return the target values and the class names, if any. Classes are one-hot encoded."""
        if not METRICS[self.chosen_metric].is_rate:
            return table.get_numbers(targets, self), []
        if len(targets) > 1:
            raise InputError(f"{self.chosen_metric} needs one column of labels, not {len(targets)}")
        labels = table.get_labels(targets[0], self)
        has_label = labels != ""
        source_description = f"{table.path}: column {table.names[targets[0]]!r}"
        classes, class_indices = find_classes(
            labels[has_label], source_description, [f"row {row_label}" for row_label in table.frame.index[has_label]]
        )
        one_hot_targets = np.full((len(labels), len(classes)), np.nan)
        one_hot_targets[has_label] = np.eye(len(classes))[class_indices]
        return one_hot_targets, classes

    def _compute_split(self, length: int, table: Table) -> tuple[tuple[int, int, int], int, bool]:
        """Return the first row of each part, the number of rows to run, and whether validation rows were taken from
        training.
        """
        row_count = length - self.horizon
        if row_count < _MIN_ROW_COUNT:
            raise InputError(
                f"{table.path} has {length} rows; this task needs at least {_MIN_ROW_COUNT + self.horizon}"
            )
        washout_steps = min(WASHOUT, row_count // 10) if self.washout is None else self.washout
        train_count, validation_count, test_count = compute_part_sizes(
            self.split or _DEFAULT_SPLIT, max(row_count - washout_steps, 0), "rows after the washout"
        )
        should_refit = not validation_count
        if should_refit:
            validation_count = math.ceil(_RIDGE_HOLDOUT_FRACTION * train_count)
            train_count -= validation_count
        if min(train_count, validation_count, test_count) < _MIN_PART_ROW_COUNT:
            raise InputError(
                f"{table.path} has {row_count} rows. The washout and the split leave {train_count} to train, "
                f"{validation_count} to validate and {test_count} to test, and each needs {_MIN_PART_ROW_COUNT}"
            )
        return (
            (washout_steps, washout_steps + train_count, washout_steps + train_count + validation_count),
            washout_steps + train_count + validation_count + test_count,
            should_refit,
        )

    def _fit_encoding(
        self,
        uniform_series: UniformSeries,
        series: np.ndarray,
        numeric_column_count: int,
        split: tuple[int, int, int],
        mode: str | None,
        are_targets_inputs: bool,
    ) -> Encoding:
        """Standardise the inputs on the training rows only, and divide them by the square root of the input count."""
        feature_count = series.shape[1]
        forms: list[Form] = ["levels"] * feature_count
        if self.form != "auto":
            forms[:numeric_column_count] = [self.form] * numeric_column_count
        elif are_targets_inputs:
            forms[:numeric_column_count] = [
                choose_form(column, split) for column in uniform_series.values.T[:numeric_column_count]
            ]
        if any(
            form == "ratios" and column.min() <= 0 for form, column in zip(forms, uniform_series.values.T, strict=False)
        ):
            raise InputError("ratios need values above zero: use --form changes")
        encoded_forms = tuple(forms) if set(forms) != {"levels"} else ()
        training_values = convert_to_forms(series, encoded_forms)[split[0] : split[1]]
        scaling = Encoding.fit_standardization(training_values)
        input_limits = (
            compute_input_range((training_values - scaling["mean"]) / scaling["deviation"])
            if self.keep_in_range
            else {}
        )
        return self.build_encoding(
            mode, width=feature_count, forms=encoded_forms, divide_by_root=True, **scaling, **input_limits
        )


class Series(Predict):
    """Predict row n of the targets from the state after row n of the inputs, with no fallback to a baseline."""

    name = "series"
    same_step_phi = Predict.phi  # most user-defined tasks need memory

    horizon: Horizon = 0
    form: _FormOption = "levels"
    keep_in_range: _KeepInRange = False
    fallback: _FallbackOption = False


def _check_parts(
    problem: Problem, table: Table, series: np.ndarray, numeric_columns: list[int], targets: list[int]
) -> None:
    range_checks = [(numeric_columns, series[problem.train, : len(numeric_columns)], "training")]
    for part_name, row_slice in (
        ("training", problem.train),
        ("validation", problem.validation),
        ("test", problem.test),
    ):
        measured_targets = problem.targets[row_slice][problem.get_measured_rows(row_slice)]
        if len(measured_targets) < _MIN_PART_ROW_COUNT:
            raise InputError(f"{table.path} has only {len(measured_targets)} {part_name} row(s) that were not filled")
        if not problem.schema.classes and part_name != "training":
            range_checks.append((targets, measured_targets.reshape(len(measured_targets), -1), part_name))
    for columns, part_values, part_name in range_checks:
        value_ranges = np.ptp(part_values, axis=0)
        if not value_ranges.all():
            raise InputError(
                f"{table.path}: column {table.names[columns[value_ranges.argmin()]]!r} is constant over its {part_name} rows"
            )
