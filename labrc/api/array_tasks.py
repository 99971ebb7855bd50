"""Tasks that are defined by a user's in-memory arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from labrc.core.errors import InputError
from labrc.readers.sequences.dataset import build_sequences
from labrc.readers.tables.features import select_feature_columns
from labrc.readers.tables.table import Table, convert_to_table
from labrc.readers.timestamps.columns import find_timestamp_columns
from labrc.tasks import get_task_class


class ArrayTask:
    """A built-in task bound to in-memory data and some option values."""

    def __init__(self, name: str, options: Mapping[str, object]) -> None:
        self.name = name
        self.options = {name: value for name, value in options.items() if value is not None}
        get_task_class(name).parse(self.options, type(self).__name__)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"


class SeriesTask(ArrayTask):
    """Learn row n of `targets` from the reservoir's state after row n of `inputs`. Pass it instead of a task's name.

    Inputs are standardised on the training rows and divided by √d. The score is always the reservoir's, never a baseline's.

    Parameters
    ----------
    inputs
        An array shaped (N,) or (N, d), or a DataFrame. In a DataFrame, text columns are encoded, ID columns are
        dropped, and a time column orders the rows.
    targets
        Numbers shaped (N,) or (N, m), or a label for each row.
    metric
        "nmse", "nrmse", "mse", "rmse" or "mae"; for classes, "accuracy" or "error-rate". The default is "nmse",
        or "accuracy" if the targets are text.
    split
        (train, validation, test) or (train, test), as row counts after the washout or as fractions.
        Default: (0.4, 0.3, 0.3).
    washout
        The number of initial rows whose states are discarded. Default: a tenth of the rows, up to 100.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> u = np.random.default_rng(0).uniform(-1, 1, 2100)
    >>> task = labrc.SeriesTask(u, u * np.roll(u, 1), metric="nrmse", split=(1500, 500), washout=100)
    >>> run = labrc.run_task(task, "ideal")
    >>> run.score < 0.1 < 0.9 < run.baseline
    True
    """

    def __init__(
        self,
        inputs: Any,
        targets: Any,
        *,
        metric: str | None = None,
        split: Sequence[float] | None = None,
        washout: int | None = None,
    ) -> None:
        input_table = convert_to_table(inputs, "inputs")
        target_table = convert_to_table(
            targets.reset_index(drop=True) if hasattr(targets, "reset_index") else targets, "targets"
        )
        if len(input_table.frame) != len(target_table.frame):
            raise InputError(f"inputs has {len(input_table.frame)} rows, and targets has {len(target_table.frame)}")
        column_indices = list(range(len(input_table.names)))
        time_columns = [] if input_table.is_unnamed else find_timestamp_columns(input_table, None, ())
        if not input_table.is_unnamed and len(column_indices) > 1:
            column_indices = select_feature_columns(input_table, time_columns, is_series=True)[0]
        if not column_indices:
            raise InputError(
                f"inputs has no column but times and IDs: {input_table.format_column_names(range(len(input_table.names)))}"
            )
        joined_table = _join_tables(input_table, target_table)
        options = {
            "data": joined_table,
            "columns": [joined_table.names[column_index] for column_index in column_indices],
            "targets": joined_table.names[len(input_table.names) :],
            "time_column": None if time_columns else "none",
            "metric": metric or (None if target_table.numeric_columns else "accuracy"),
        }
        super().__init__("series", {**options, "split": split, "washout": washout})


class SequenceTask(ArrayTask):
    """Classify whole sequences of any lengths. Pass it instead of a task's name.

    Parameters
    ----------
    sequences
        A list of arrays shaped (length,) or (length, d), or of DataFrames.
    labels
        A string or number for each sequence.
    test
        A pair (sequences, labels) to test on. Without `test` or `split`, all sequences are cross-validated.
    metric
        "accuracy" or "error-rate".
    split
        (train, validation, test) or (train, test), as counts or fractions, in the order given.
    washout
        The number of initial states to discard from each sequence.
    groups
        A group label for each sequence, such as its speaker. Cross-validation never splits a group.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labels = ["quiet", "loud"] * 30
    >>> sequences = [rng.normal(size=rng.integers(20, 40)) * (3 if label == "loud" else 1) for label in labels]
    >>> run = labrc.run_task(labrc.SequenceTask(sequences, labels), "ideal", snr_db=40)
    >>> run.score > 0.9 > run.baseline
    True
    """

    def __init__(
        self,
        sequences: Iterable[Any],
        labels: Any,
        *,
        test: tuple[Iterable[Any], Any] | None = None,
        metric: str | None = None,
        split: Sequence[float] | None = None,
        washout: int | None = None,
        groups: Any = None,
    ) -> None:
        training_data = build_sequences(sequences, labels, groups)
        if test is not None and len(test) != 2:
            raise InputError("test must be a pair: (sequences, labels)")
        test_data = test and replace(build_sequences(*test, columns=training_data.columns), source="the test sequences")
        super().__init__(
            "sequences",
            {"data": training_data, "test_data": test_data, "metric": metric, "split": split, "washout": washout},
        )


TaskLike = str | ArrayTask


def unpack_task(task: TaskLike, options: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """Return the name of `task` and all its options. A DataFrame is copied, so that a study's data cannot change."""
    if isinstance(task, ArrayTask):
        return task.name, {**task.options, **options}
    if not isinstance(task, str):
        raise InputError(f"a task is a name, a SeriesTask or a SequenceTask, not {type(task).__name__}")
    is_in_memory = hasattr(options.get("data"), "shape")
    return task, {**options, "data": convert_to_table(options["data"])} if is_in_memory else dict(options)


def _join_tables(inputs: Table, targets: Table) -> Table:
    import pandas as pd

    column_names = [f"target {name}" if targets.is_unnamed or name in inputs.names else name for name in targets.names]
    column_names = [*inputs.names, *column_names]
    frame = pd.concat([inputs.frame, targets.frame], axis=1).set_axis(range(len(column_names)), axis=1)
    numeric_columns = (
        *inputs.numeric_columns,
        *(len(inputs.names) + column_index for column_index in targets.numeric_columns),
    )
    return Table("the series", column_names, numeric_columns, frame)
