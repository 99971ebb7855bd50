"""A trained model: everything needed to go from new data to predictions."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from labrc.backends.factory import RigOrReservoir, derive_noise_stream, parse_settings, use_backend
from labrc.backends.observer import create_default_observer
from labrc.backends.stored_rig import resolve_stored_rig
from labrc.core.errors import InputError
from labrc.core.keywords import TableKeywords
from labrc.core.problem import ForecastProblem
from labrc.core.result_repr import ResultRepr
from labrc.core.settings import Settings
from labrc.experiment.model_compatibility import add_simulated_reference, check_model_compatibility, is_rig_reproducible
from labrc.experiment.prediction_inputs import read_prediction_rows, read_prediction_sequences
from labrc.experiment.reference import REFERENCE_ROW_COUNT, extract_reference
from labrc.learning.evaluation.series import (
    convert_targets_to_changes,
    convert_to_levels,
    find_rows_affected_by_clipping,
    predict_with_fallback,
)
from labrc.learning.features import pack_sequences, pool_states
from labrc.learning.metrics import quantize_to_symbols
from labrc.storage.model_file import StoredModel, is_model_file, read_model, write_model
from labrc.storage.problem_notes import encode_notes
from labrc.storage.run import Run
from labrc.storage.run_file import load_run


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray  # one for each row or sequence; NaN or an empty string if missing
    keys: dict[str, list[Any]]  # the columns that identify each row or sequence
    remarks: list[str]


@dataclass(frozen=True, repr=False)
class Model(ResultRepr, StoredModel):
    """A readout with the reservoir's settings, its mask and the data's scaling. Get one from a run, or `load_model`.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> model = labrc.Model.from_run(labrc.run_task("narma10", "ideal"))
    >>> model.predict(np.random.default_rng(1).uniform(0, 0.5, 300)).shape
    (300,)
    """

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Return the model that the finished `run` trained."""
        if run.provenance.get("adapted"):
            raise InputError("a liquid that was changed by adapt() cannot be opened again: use the stdp setting")
        return cls(
            task=run.task,
            metric=run.metric,
            rig=run.reopenable_rig,
            simulated=run.simulated,
            settings=run.settings_to_repeat(),
            encoding=run.problem.encoding,
            notes=encode_notes(run.problem),
            washout=run.problem.split[0],
            fallback=run.result.fallback,
            horizon=run.experiment.task.steps_ahead,
            readout=run.readout,
            reference=extract_reference(run),
            delay_s=run.delay_s,
            test_mse=_compute_test_mse(run),
        )

    def predict(self, data: Any, rig: RigOrReservoir | None = None, **reading: Unpack[TableKeywords]) -> np.ndarray:
        """Scale new data as the training data was, run it, and apply the readout.

        Parameters
        ----------
        data
            Raw values shaped (N,) or (N, columns), or a file or DataFrame with the columns that the model was trained on.
            For sequences, a list of arrays, or a file or directory of them.
        rig
            A rig file, an open rig or an open reservoir. The default is the training rig; a rig file is then
            opened only if you have opened it before.
        **reading
            `separator`, `decimal`, `encoding`, `time_column`, `missing` and `missing_values`. The last four default to
            their values during training.

        Returns
        -------
        One prediction for each row or sequence, in the data's order: values, symbols or labels, as the task had. The
        oldest rows of a series only fill the reservoir's memory, as in training, and get NaN or an empty label.

        Raises
        ------
        ChangedReservoirError
            If the reservoir's response differs from its response during training.
        """
        return self.predict_with_keys(data, rig, reading).values

    def predict_with_keys(
        self, data: Any, rig: RigOrReservoir | None, read_options: Mapping[str, object]
    ) -> Predictions:
        """Return the predictions of `predict`, with the key columns and remarks that `labrc apply` writes."""
        if pooling := self.pooling:
            sequences = read_prediction_sequences(data, self, read_options)
            inputs, sequence_spans = pack_sequences(
                [self.encoding.apply(predicted_values) for predicted_values in sequences.values], pooling.rest_steps
            )
            readout_output = self.readout.predict(
                pool_states(self._compute_states(inputs, rig), sequence_spans, pooling)
            )
            return Predictions(self._decode_output(readout_output), {"sequence": sequences.names}, [])
        rows = read_prediction_rows(data, self, read_options)
        if len(rows.values) <= self.washout:
            raise InputError(
                f"the first {self.washout} rows only fill the reservoir's memory, and there are {len(rows.values)}: prepend "
                "earlier rows"
            )
        readout_output, remarks = self._compute_output(rows.values, rig)
        predictions = self._decode_output(readout_output)[self.washout :]
        row_indices = rows.row_indices[self.washout :]
        predicted_values = np.full(
            (rows.count, *predictions.shape[1:]), "" if self.schema.classes else np.nan, predictions.dtype
        )
        predicted_values[row_indices[row_indices >= 0]] = predictions[row_indices >= 0]
        return Predictions(predicted_values, rows.keys, remarks)

    def save(self, path: str | Path) -> None:
        """Write a model file. It needs the linear readout, and never overwrites."""
        write_model(Path(path), self)

    def _format_title(self) -> str:
        return f"{self.task} on {self.rig}"

    def _get_display_fields(self) -> dict[str, object]:
        columns = {name: getattr(self.schema, name) or None for name in ("columns", "targets", "classes")}
        return {"nodes": self.settings.nodes, **columns, "washout": self.washout}

    def _compute_output(self, series: np.ndarray, rig: RigOrReservoir | None) -> tuple[np.ndarray, list[str]]:
        fallback = self.fallback
        if fallback and fallback.replaces_reservoir:
            remark = f"the forecasts are {fallback.name}, which the reservoir did not clearly beat in training"
            return predict_with_fallback(fallback, series, self.encoding, self.schema), [remark]
        readout_output = self.readout.predict(self._compute_states(self.encoding.apply(series), rig))
        readout_output = convert_to_levels(readout_output, series, self.encoding, self.schema)
        are_rows_independent = self.task == "classify"
        is_out_of_range = (
            self.encoding.is_out_of_range(series)
            if are_rows_independent
            else find_rows_affected_by_clipping(series, self.encoding)
        )
        if not is_out_of_range[self.washout :].any():
            return readout_output, []
        message_subject = "row(s) have" if are_rows_independent else "forecast(s) follow"
        remark = f"{is_out_of_range[self.washout :].sum()} {message_subject} inputs far beyond those of the training"
        if not fallback:
            warnings.warn(f"{remark}, which were fed at that limit", stacklevel=4)
            return readout_output, []
        readout_output[is_out_of_range] = predict_with_fallback(fallback, series, self.encoding, self.schema)[
            is_out_of_range
        ]
        return readout_output, [f"{remark}, and are {fallback.name}"]

    def _compute_states(self, inputs: np.ndarray, rig: RigOrReservoir | None) -> np.ndarray:
        verified_model: StoredModel = self
        if self.reference is None and rig is not None and is_rig_reproducible(self):
            verified_model = add_simulated_reference(self, inputs[:REFERENCE_ROW_COUNT])
        # A version 1 model uses noise stream 0, so that it reproduces its stored forecasts.
        noise_stream = derive_noise_stream(inputs) if self.reference else 0
        rig = rig or resolve_stored_rig(self.rig, "the model")
        with use_backend(
            rig, self._get_settings_for(rig), create_default_observer(), noise_stream=noise_stream
        ) as reservoir:
            check_model_compatibility(verified_model, reservoir)
            return reservoir.run(inputs)

    def _decode_output(self, output: np.ndarray) -> np.ndarray:
        if self.schema.classes:
            return np.array(self.schema.classes)[output.argmax(axis=1)]
        return quantize_to_symbols(output) if self.metric == "ser" else output

    def _get_settings_for(self, rig: RigOrReservoir) -> Settings:
        explicit_settings = self.settings.get_explicit_values()
        if not isinstance(rig, str | Path):  # an open rig or reservoir has its own hardware settings
            declarations = self.settings.get_declarations()
            explicit_settings = {
                name: value for name, value in explicit_settings.items() if not declarations[name].metadata.is_hardware
            }
        return parse_settings(rig, explicit_settings)


def _compute_test_mse(run: Run) -> float:
    """Return the mean squared error of the readout's own output on the test rows of `run`."""
    test_rows = run.problem.test
    if not isinstance(run.problem, ForecastProblem):
        return float(np.mean((run.result.prediction - run.targets[test_rows]) ** 2))
    return float(
        np.mean(
            (run.readout.predict(run.states[test_rows]) - convert_targets_to_changes(run.problem).targets[test_rows])
            ** 2
        )
    )


def load_model(path: str | Path) -> Model:
    """Read a trained model.

    Parameters
    ----------
    path
        A model file, or a finished run's file.

    Examples
    --------
    >>> import labrc
    >>> labrc.Model.from_run(labrc.run_task("narma10", "ideal")).save("narma.h5")
    >>> labrc.load_model("narma.h5").task
    'narma10'
    """
    return read_model(Path(path), Model) if is_model_file(Path(path)) else Model.from_run(load_run(path))
