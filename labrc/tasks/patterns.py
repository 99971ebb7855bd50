"""Two benchmark tasks with a class at every step: parity, and sine or square."""

from typing import Annotated

import numpy as np
from pydantic import Field

from labrc.core.encoding import build_delay_line
from labrc.core.options import OptionGroup, OptionMetadata
from labrc.core.problem import SeriesProblem
from labrc.core.schema import DataSchema
from labrc.tasks.task import BASELINE_TAPS, GeneratedTask, create_data_rng

_POINTS_PER_PERIOD = 12


class _Pattern(GeneratedTask):
    default_metric = "accuracy"

    def _build_class_problem(
        self, series: np.ndarray, class_indices: np.ndarray, classes: list[str], mode: str | None
    ) -> SeriesProblem:
        encoding = self.build_encoding(mode)
        targets = np.eye(len(classes))[class_indices]
        return SeriesProblem(
            self.default_metric,
            encoding.apply(series),
            targets,
            self.split,
            encoding,
            BASELINE_TAPS,
            DataSchema(classes=classes),
        )


class Parity(_Pattern):
    """Classify whether the last `order` bits have an odd number of ones. Bits are encoded as -1 and 1."""

    name = "parity"
    gamma = 1.0

    order: Annotated[int, Field(ge=1, le=40), OptionMetadata("Bits whose parity is asked for.", OptionGroup.SERIES)] = 3

    def get_tap_count(self, mode: str | None) -> int:
        return self.inputs or (self.order if mode == "elm" else 1)

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        bits = create_data_rng(seed).integers(2, size=self.length)
        one_counts = build_delay_line(bits, self.order).sum(axis=1).astype(int)
        return self._build_class_problem(2.0 * bits - 1, one_counts % 2, ["even", "odd"], mode)


class Waveforms(_Pattern):
    """Classify a random sequence of sine and square wave periods, as in Paquot et al., Sci. Rep. 2, 287 (2012)."""

    name = "waveforms"
    elm_inputs = 3
    gamma = 1.0

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        phases = np.arange(_POINTS_PER_PERIOD) / _POINTS_PER_PERIOD
        period_waveforms = np.array([np.sin(2 * np.pi * phases), np.where(phases < 0.5, 1, -1)])
        class_indices = create_data_rng(seed).integers(2, size=self.length // _POINTS_PER_PERIOD + 1)
        series = period_waveforms[class_indices].ravel()[: self.length]
        return self._build_class_problem(
            series, class_indices.repeat(_POINTS_PER_PERIOD)[: self.length], ["sine", "square"], mode
        )
