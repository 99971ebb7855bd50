"""The description of a task's data, which a trained model needs in order to process new data in the same way."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class DataSchema:
    """The names and formats of a task's inputs and targets. A field that does not apply is empty."""

    columns: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # the values of each one-hot encoded column
    unnamed_column_count: int = 0  # the table's column count, if its columns had no names
    reading_options: dict[str, object] = field(default_factory=dict)  # the table options that differ from the defaults
    is_user_series: bool = False  # the rows are time steps of a user's data
    time_steps: dict[str, float] = field(default_factory=dict)  # the sampling interval of each time column
    target_columns: list[int] = field(default_factory=list)  # each target's input column, if every target has one
    audio_rate_hz: int = 0


@dataclass(frozen=True, kw_only=True)
class Pooling:
    """How sequences are packed into one input, and how each sequence's states are reduced to one row of features."""

    method: Literal["mean", "last", "vote"]
    part_count: int  # the number of equal parts that are averaged separately
    rest_steps: int  # the number of zero inputs before each sequence
    washout_steps: int  # the number of states that are discarded at the start of each sequence
