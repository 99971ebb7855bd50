"""The base class of forecasting tasks, and the generated ones: Mackey-Glass (the paper's Fig. 4) and Lorenz."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from labrc.core.encoding import Encoding
from labrc.core.options import OptionGroup, OptionMetadata
from labrc.core.problem import SeriesProblem
from labrc.core.schema import DataSchema
from labrc.tasks.task import BASELINE_TAPS, DelayedCopyTask, GeneratedTask
from labrc_drivers import InputError

Horizon = Annotated[
    int, Field(ge=0, le=10**6), OptionMetadata("Steps ahead to predict; 0 fits the same step.", OptionGroup.SERIES)
]


class Forecast(DelayedCopyTask):
    elm_inputs = 6
    phi = 0.07 * math.pi

    horizon: Horizon = 1
    free_run: Annotated[
        int,
        Field(ge=0, le=10**5),
        OptionMetadata("Also feed the forecasts back, for this many steps.", OptionGroup.SERIES),
    ] = 0
    starts: Annotated[
        int, Field(ge=1, le=1000), OptionMetadata("Start points to run free from.", OptionGroup.SERIES)
    ] = 50

    @property
    def steps_ahead(self) -> int:
        return self.horizon

    @property
    def free_run_counts(self) -> tuple[int, int] | None:
        return (self.free_run, self.starts) if self.free_run else None

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {"phi": self.phi, "gamma": 1.0 if mode == "elm" else 0.3}

    def check_free_run_length(self, test_row_count: int) -> None:
        if self.free_run > test_row_count:
            raise InputError(
                f"running free for {self.free_run} steps needs as many test rows, and there are {test_row_count}"
            )

    @model_validator(mode="after")
    def _check_free_run_horizon(self) -> Self:
        if self.free_run and self.horizon != 1:
            raise ValueError("free_run feeds each forecast back as the next input, so it needs a horizon of 1")
        return self


def choose_baseline_taps(training_row_count: int, encoding: Encoding) -> int:
    # changes need fewer rows per weight, and the taps must span a short file's seasonal period
    rows_per_weight = 4 if encoding.forms else 5
    return max(min(BASELINE_TAPS, training_row_count // (rows_per_weight * encoding.width)), encoding.taps)


class _GeneratedForecast(Forecast, GeneratedTask):
    default_metric = "nrmse"
    names: ClassVar[tuple[str, ...]] = ()

    def generate_series(self, length: int, seed: int) -> np.ndarray:
        raise NotImplementedError

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        """Standardise the inputs on the training rows only, and divide them by the square root of the input count."""
        if not self.horizon:
            raise InputError(f"with a horizon of 0, {self.name} would have its own input as the target")
        self.check_free_run_length(self.test)
        series = self.generate_series(self.length + self.horizon, seed)
        training_values = series[self.split[0] : self.split[1]]
        encoding = self.build_encoding(
            mode, width=training_values[0].size, divide_by_root=True, **Encoding.fit_standardization(training_values)
        )
        inputs = encoding.apply(series[: self.length])
        schema = DataSchema(columns=list(self.names), targets=list(self.names))
        tap_count = choose_baseline_taps(len(training_values), encoding)
        return SeriesProblem(
            self.default_metric, inputs, series[self.horizon :], self.split, encoding, tap_count, schema
        )


class MackeyGlass(_GeneratedForecast):
    name = "mackey-glass"

    def generate_series(self, length: int, seed: int) -> np.ndarray:
        from labrc.tasks.generators import generate_mackey_glass

        return generate_mackey_glass(length, seed)


class Lorenz(_GeneratedForecast):
    name = "lorenz"
    names = ("x", "y", "z")
    elm_inputs = 1

    time_step: Annotated[
        float, Field(ge=1e-3, le=1), OptionMetadata("Between the Lorenz system's samples.", OptionGroup.SERIES)
    ] = 0.1

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {"phi": self.phi, "gamma": 0.7}

    def generate_series(self, length: int, seed: int) -> np.ndarray:
        from labrc.tasks.generators import generate_lorenz

        return generate_lorenz(length, self.time_step, seed)
