"""Filtering and sorting a listing."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from labrc.core.errors import InputError
from labrc.core.labels import parse_tags
from labrc.core.options import reject_unknown_options
from labrc.core.settings import parse_angle
from labrc.learning.metrics import METRICS
from labrc.studies.results.listing import COLUMNS, Entry

TimeBound = str | date | None

_CONDITION_PATTERN = re.compile(r"\s*([\w-]+)\s*(<=|>=|!=|==|=|<|>)\s*(\S.*?)\s*")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ALIASES = {"date": "created", "snr": "snr_db", "tag": "tags"}
_SCORE_COLUMNS = ("score", "validation_score")


@dataclass(frozen=True)
class Selection:
    task: str | None = None
    tags: str | Iterable[str] = ()
    since: TimeBound = None
    until: TimeBound = None
    where: str | Iterable[str] = ()
    sort: str = "created"
    reverse: bool = False

    def get_referenced_columns(self) -> list[str]:
        """Return the columns that the selection filters or sorts by, which a listing should display."""
        return list(
            dict.fromkeys(
                [*(column_name for column_name, _, _ in self._parse_conditions()), _normalize_column_name(self.sort)]
            )
        )

    def apply(self, entries: list[Entry]) -> list[Entry]:
        known_columns = set(COLUMNS).union(*entries)
        if not known_columns.issuperset(self.get_referenced_columns()):
            from labrc.config.option_registry import (
                # imported here, because importing it takes longer than listing several hundred runs
                get_all_options,
            )

            reject_unknown_options(
                self.get_referenced_columns(), sorted(known_columns.union(get_all_options())), "a listing"
            )
        predicates = self._build_predicates()
        return self._sort_entries([entry for entry in entries if all(predicate(entry) for predicate in predicates)])

    def _parse_conditions(self) -> list[tuple[str, str, str]]:
        conditions = []
        for condition_text in [self.where] if isinstance(self.where, str) else self.where:
            condition_match = _CONDITION_PATTERN.fullmatch(str(condition_text))
            if not condition_match:
                raise InputError(
                    f"{condition_text!r} is not a condition: use a form such as kappa>0.8, mode=elm or score<=0.1"
                )
            conditions.append((_normalize_column_name(condition_match[1]), condition_match[2], condition_match[3]))
        return conditions

    def _build_predicates(self) -> list[Callable[[Entry], bool]]:
        predicates = [_build_predicate(*condition) for condition in self._parse_conditions()]
        predicates += [_build_predicate("tags", "=", tag) for tag in parse_tags(self.tags)]
        if self.task:
            predicates.append(_build_predicate("task", "=", self.task.replace("_", "-")))
        if self.since:
            start_time = _parse_time_bound(self.since, time.min)
            predicates.append(lambda entry: datetime.fromisoformat(entry["created"]) >= start_time)
        if self.until:
            end_time = _parse_time_bound(self.until, time.max)
            predicates.append(lambda entry: datetime.fromisoformat(entry["created"]) <= end_time)
        return predicates

    def _sort_entries(self, entries: list[Entry]) -> list[Entry]:
        """Sort scores best first within each task and metric. Entries without the sort column come last."""
        column_name = _normalize_column_name(self.sort)
        entries_without_value = [entry for entry in entries if entry.get(column_name) is None]
        entries_with_value = [entry for entry in entries if entry.get(column_name) is not None]
        entries_with_value.sort(key=lambda entry: _compute_sort_key(entry, column_name), reverse=self.reverse)
        return entries_with_value + entries_without_value


def _normalize_column_name(name: str) -> str:
    name = name.strip().lower().replace("-", "_")
    return _ALIASES.get(name, name)


def _compute_sort_key(entry: Entry, name: str) -> tuple[object, ...]:
    column_value = entry[name]
    if name in _SCORE_COLUMNS:
        is_higher_better = entry["metric"] in METRICS and METRICS[entry["metric"]].higher_is_better
        return entry["task"], entry["metric"], -column_value if is_higher_better else column_value
    return (0, column_value) if isinstance(column_value, int | float) else (1, str(column_value).lower())


def _build_predicate(name: str, operator_symbol: str, text: str) -> Callable[[Entry], bool]:
    if name in ("created", "calibrated"):
        raise InputError(f"{name} is a time: filter by since and until")
    numeric_value = _parse_number(text)
    if operator_symbol in _ORDERINGS:
        if numeric_value is None:
            raise InputError(f"{name}{operator_symbol}{text} needs a number")
        return lambda entry: (
            type(entry.get(name)) in (int, float) and _ORDERINGS[operator_symbol](entry[name], numeric_value)
        )
    expects_match = operator_symbol != "!="
    return lambda entry: name in entry and _matches_value(entry[name], text, numeric_value) == expects_match


def _matches_value(value: Any, text: str, number: float | None) -> bool:
    if isinstance(value, list):
        return any(_matches_value(item, text, number) for item in value)
    if type(value) in (int, float) and number is not None:
        return math.isclose(value, number)
    return str(value).lower() == text.lower()


def _parse_number(text: str) -> float | None:
    try:
        return float(parse_angle(text))
    except ValueError:
        return None


def _parse_time_bound(value: str | date, time_of_day: time) -> datetime:
    """Parse `value`. A date without a time gets `time_of_day`, and a value without a time zone is local time."""
    time_text = str(value).strip()
    try:
        if len(time_text) <= len("YYYY-MM-DD"):
            return datetime.combine(date.fromisoformat(time_text), time_of_day).astimezone()
        return datetime.fromisoformat(time_text).astimezone()
    except ValueError, OverflowError, OSError:
        raise InputError(f"{time_text!r} is not a date: use a form such as 2026-03-31, or 2026-03-31T14:00") from None
