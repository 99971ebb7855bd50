"""Classifying the rows of a table (the paper's Fig. 6)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from labrc.core.encoding import Encoding
from labrc.core.options import OptionGroup, OptionMetadata
from labrc.core.problem import Problem, TabularProblem
from labrc.readers.tables.features import (
    describe_excluded_columns,
    encode_features,
    find_categories,
    select_feature_columns,
)
from labrc.readers.tables.files import read_table
from labrc.readers.tables.options import AS_COLUMN_NAME, TableOptions
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.columns import find_timestamp_columns
from labrc.tasks.classes import find_classes
from labrc.tasks.cross_validated import CrossValidatedTask
from labrc.tasks.data_task import DataTask
from labrc.tasks.forms import MAX_INPUT_SIGMA
from labrc.tasks.groups import find_groups
from labrc.tasks.predict import Series
from labrc.tasks.related_rows import (
    group_by_identifiers,
    has_enough_runs,
    has_long_runs,
    index_runs,
    is_autocorrelated,
    is_contiguous,
)
from labrc.tasks.task import Targets
from labrc_drivers import InputError

_LABEL_NAMES = ("label", "class", "target", "y", "category", "diagnosis", "species", "outcome")
_OVERRIDE_HINT = "(--group COLUMN or --group none overrides that)"


@dataclass(frozen=True)
class _Grouping:
    keys: np.ndarray  # for each row of the table; rows with equal keys form a group
    description: str


class Classify(CrossValidatedTask, DataTask):
    """Cross-validated classification. Scaling is per row, or fitted on training-only rows, never on tested rows."""

    name = "classify"
    default_metric = "accuracy"

    targets: Annotated[Targets, Field(max_length=1)] = ()
    scaling: Annotated[
        Literal["rows", "columns", "none"] | None,
        OptionMetadata(
            "What is scaled. Default: rows if there are at least as many columns, else columns.", OptionGroup.CLASSIFY
        ),
    ] = None
    group: Annotated[
        str | None,
        AS_COLUMN_NAME,
        OptionMetadata(
            "A column, such as the patient, whose rows stay on one side of every split, or none. "
            "Default: a repeated ID, or else each long run of one label.",
            OptionGroup.CLASSIFY,
            accepts="str | int | None",
        ),
    ] = None

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {"mode": "elm", "phi": 0.25 * math.pi, "gamma": 1.0}

    def build_problem(self, seed: int, mode: str | None) -> Problem:
        table = read_table(self.data, self)
        is_ungrouped = self.group is not None and self.group.lower() == "none" and self.group not in table.names
        group_column = None if self.group is None or is_ungrouped else table.find_column(self.group)
        label_column = table.find_column(self.targets[0]) if self.targets else _find_label_column(table, group_column)
        columns, timestamp_columns, remarks = self._find_features(table, label_column, group_column)
        labels = np.char.lower(table.get_labels(label_column, self))
        grouping = None
        if group_column is not None:
            grouping = _Grouping(
                np.char.lower(table.get_labels(group_column)), f"grouped by column {table.names[group_column]!r}"
            )
        elif not is_ungrouped:
            grouping = _find_id_grouping(table, labels, excluded={label_column, *columns, *timestamp_columns})
        is_series = group_column is None and (timestamp_columns or not is_contiguous(labels))
        # A split in time separates subjects only if they are not interleaved.
        if mode == "esn" and is_series and (grouping is None or is_contiguous(grouping.keys)):
            return self._build_series_problem(table, columns, label_column, seed, remarks)
        if grouping is None and not is_contiguous(labels) and has_long_runs(labels, table.coerce_numbers(columns)):
            if has_enough_runs(labels) and not is_ungrouped:
                grouping = _Grouping(index_runs(labels), f"grouped by runs of one label {_OVERRIDE_HINT}")
            elif not is_ungrouped and (timestamp_columns or is_autocorrelated(table.coerce_numbers(columns), labels)):
                raise InputError(
                    f"{table.path} is a time series with only {index_runs(labels)[-1] + 1} runs of one label, which is "
                    "too few to cross-validate. Use --mode esn to split it in time, or --group none if its rows are "
                    "independent"
                )
        return self._build_tabular_problem(table, columns, label_column, grouping, seed, remarks)

    def _find_features(self, table: Table, label: int, group: int | None) -> tuple[list[int], list[int], list[str]]:
        """Return the feature columns, the timestamp columns, and a remark on the excluded columns."""
        columns = [table.find_column(name) for name in self.columns]
        reserved_columns = [label] if group is None else [label, group]
        timestamp_columns = find_timestamp_columns(table, self.time_column, [*reserved_columns, *columns])
        exclusion_reasons: dict[int, str] = {}
        if not columns:
            columns, exclusion_reasons = select_feature_columns(
                table, [*reserved_columns, *timestamp_columns], is_series=False
            )
            exclusion_reasons |= dict.fromkeys(timestamp_columns, "the time")
        if not columns or label in columns:
            raise InputError(f"{table.path} needs columns of features other than its labels, {table.names[label]!r}")
        if group is not None and group in (label, *columns):
            raise InputError(
                f"{table.path}: column {table.names[group]!r} cannot be the group, and a label or feature too"
            )
        return columns, timestamp_columns, describe_excluded_columns(table, exclusion_reasons)

    def _build_series_problem(
        self, table: Table, columns: list[int], label: int, seed: int, remarks: list[str]
    ) -> Problem:
        """Keep the rows in order and test on the last ones, because an ESN's state depends on earlier rows."""
        if self.scaling not in (None, "columns"):
            raise InputError("an ESN takes these rows in order, with their columns scaled: omit scaling")
        column_names = [table.names[column] for column in columns]
        table_options = {name: getattr(self, name) for name in TableOptions.model_fields}
        series_task = Series(
            data=table, columns=column_names, targets=[table.names[label]], metric="accuracy", **table_options
        )
        problem = series_task.build_problem(seed, "esn")
        remark = "the rows were fed in order, with no folds: the last 30 % are the test"
        return replace(problem, remarks=(*problem.remarks, *remarks, remark))

    def _build_tabular_problem(
        self, table: Table, columns: list[int], label: int, grouping: _Grouping | None, seed: int, remarks: list[str]
    ) -> Problem:
        categories = find_categories(table, columns, self)
        schema = self.build_schema(table, columns, [label], categories)
        features = encode_features(table, columns, schema.columns, categories, self)
        original_row_index = table.frame.index
        table, features, missing_value_remarks = self._drop_incomplete_rows(table, features, label)
        source_description = f"{table.path}: column {table.names[label]!r}"
        classes, class_indices = find_classes(
            table.get_labels(label), source_description, [f"row {row_label}" for row_label in table.frame.index]
        )
        scaling = self.scaling or ("rows" if len(columns) >= len(features) else "columns")
        if scaling == "none" and np.isnan(features).any():
            raise InputError("missing cells are filled with the mean of what is scaled: give a scaling, or drop them")
        encoding = Encoding(width=features.shape[1], rows_to_unit_range=scaling == "rows", divide_by_root=True)

        permutation = self.draw_permutation(class_indices.size, seed)
        group_keys = (
            None if grouping is None else grouping.keys[original_row_index.isin(table.frame.index)][permutation]
        )
        groups = find_groups(np.nan_to_num(features[permutation]), encoding.apply(features[permutation]), group_keys)
        table_name = str(table.path) if grouping is None else f"{table.path}, {grouping.description},"
        arrangement = self.arrange_samples(permutation, groups, scaling == "columns", table_name)
        features = features[arrangement.order]
        if arrangement.scaling_sample_count > 1:
            # A column that is nearly constant on the scaling rows has outliers beyond any generator's output range.
            input_limits = {"lowest": (-MAX_INPUT_SIGMA,), "highest": (MAX_INPUT_SIGMA,)}
            encoding = encoding.model_copy(
                update=Encoding.fit_standardization(features[: arrangement.scaling_sample_count]) | input_limits
            )
        remarks = remarks + missing_value_remarks
        if grouping:
            remarks.append(f"the rows are {grouping.description}")
        if clipped_row_count := encoding.is_out_of_range(features).sum():
            remarks.append(f"in {clipped_row_count} row(s), values beyond {MAX_INPUT_SIGMA:g} σ were fed at that limit")
        targets = np.eye(len(classes))[class_indices[arrangement.order]]
        inputs = encoding.apply(features)
        return TabularProblem(
            self.default_metric,
            inputs,
            targets,
            arrangement.split,
            encoding,
            baseline_taps=1,
            schema=replace(schema, classes=classes),
            remarks=tuple(remarks),
            raw_rows=features,
            source_indices=table.frame.index[arrangement.order].tolist(),
            folds=arrangement.folds,
            groups=arrangement.groups,
            holdout_start=arrangement.holdout_start,
            scaling=scaling,
        )

    def _drop_incomplete_rows(
        self, table: Table, features: np.ndarray, label: int
    ) -> tuple[Table, np.ndarray, list[str]]:
        """Drop the rows that cannot be imputed. Other missing values stay NaN until the scaling is known."""
        is_missing = np.isnan(features)
        is_dropped = (table.get_labels(label, self) == "") | (
            is_missing.any(axis=1) if self.missing == "drop" else is_missing.all(axis=1)
        )
        if is_dropped.all():
            raise InputError(f"{table.path} has no row with all its values")
        remarks = [f"{is_dropped.sum()} row(s) with missing values were left out"] if is_dropped.any() else []
        if is_missing[~is_dropped].any():
            remarks.append(
                f"missing values in {is_missing[~is_dropped].any(axis=1).sum()} row(s) were filled with the mean"
            )
        if not is_dropped.any():
            return table, features, remarks
        return table.select_rows(~is_dropped), features[~is_dropped], remarks


def _find_id_grouping(table: Table, labels: np.ndarray, excluded: set[int]) -> _Grouping | None:
    candidate_columns = [column for column in range(len(table.names)) if column not in excluded]
    groups, group_columns = group_by_identifiers(table, candidate_columns, labels)
    if not group_columns:
        return None
    column_names = " and ".join(repr(table.names[column]) for column in group_columns)
    return _Grouping(groups, f"grouped by the repeated ID {column_names} {_OVERRIDE_HINT}")


def _find_label_column(table: Table, group: int | None) -> int:
    named_columns = [column for column, name in enumerate(table.names) if name.strip().casefold() in _LABEL_NAMES]
    numeric_columns = set(table.find_partly_numeric_columns())
    text_columns = [
        column
        for column in range(len(table.names))
        if column not in numeric_columns and 1 < table.frame[column].nunique() <= len(table.frame) / 2
    ]
    for columns in (named_columns, text_columns):
        candidate_columns = [column for column in columns if column != group]
        if len(candidate_columns) == 1:
            return candidate_columns[0]
    raise InputError(f"{table.path} has no unambiguous label column: name it with --target")
