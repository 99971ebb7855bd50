"""One closed-loop record that shows whether a saved calibration is still valid, and which values have drifted."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labrc_calibration.acquisition.folding import BINS_PER_SLOT, PeriodicFrame, record_folded
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate
from labrc_calibration.fitting import FitParameter, ParameterValues
from labrc_calibration.modulator import identification
from labrc_calibration.modulator.averaged_record import AveragedRecord
from labrc_calibration.modulator.model import Conditions, RigModel

_SCAN_PHASE_COUNT = 12
_SCAN_SHIFTS_BINS = range(-12, 13, 3)


@dataclass(frozen=True)
class DriftMeasurement:
    record: AveragedRecord
    model: RigModel
    phase_error_rad: float
    loop_error: float  # `loop_error` is a relative error.
    delay_change_s: float  # `delay_change_s` is positive if the loop's echo arrives later than calibrated.
    rf_scale: Estimate
    misfit: float  # `misfit` is a fraction of the swing.
    noise_v: Estimate
    fitted_v: np.ndarray

    def plot(self, axes: Any) -> None:
        plot_slice = slice(40 * BINS_PER_SLOT)
        times_us = 1e6 * self.record.folded.bin_s * np.arange(plot_slice.stop)
        axes.plot(times_us, self.record.folded.volts[plot_slice], ".", markersize=2)
        axes.plot(times_us, self.fitted_v[plot_slice], linewidth=1)
        axes.set(title="The closed loop and its model", xlabel="time (µs)", ylabel="detector (V)")


def measure_drift(
    recorder: Recorder, periodic_frame: PeriodicFrame, model: RigModel, expected: Conditions
) -> DriftMeasurement:
    """Record `periodic_frame`, and fit the drift from `model` and `expected`. The rig must be set to `expected`."""
    folded_record = record_folded(recorder, periodic_frame)
    record = AveragedRecord(folded_record, expected)
    phases = expected.phase_rad + math.pi * np.arange(_SCAN_PHASE_COUNT) / _SCAN_PHASE_COUNT
    record = min(
        (record.replace_conditions(phase_rad=phase) for phase in phases.tolist()),
        key=lambda candidate_record: candidate_record.compute_residual_std_v(model, True),
    )
    delay_change_bins = min(
        _SCAN_SHIFTS_BINS,
        key=lambda shift_bins: record.compute_residual_std_v(model.shift_delay(shift_bins * folded_record.bin_s), True),
    )

    def update_model(model: RigModel, values: ParameterValues) -> RigModel:
        rf_scale = float(values["rf"][0]) if "rf" in values else 1.0
        model = replace(model, rf_rad_per_v=rf_scale * model.rf_rad_per_v)
        return model.shift_delay(float(values["delay_change"][0]) * folded_record.bin_s)

    parameters = {
        "delay_change": FitParameter(delay_change_bins, 0.05, allows_approximation=True),
        **identification.build_time_offset_parameters([record]),
    }
    parameters |= identification.build_loop_gain_parameter(record)
    fit_result = identification.fit_records(
        model, [record], parameters | {"rf": FitParameter(1.0, 4e-3, 0.1, allows_approximation=True)}, update_model
    )
    rf_scale = fit_result.fit.get_estimate("rf")
    # A limited generator range measures the RF scale too poorly to track it.
    if not Estimate(rf_scale.value - 1, rf_scale.error).exceeds(0.004):
        fit_result = identification.fit_records(model, [record], parameters, update_model)
        rf_scale = Estimate(1.0, 0.0)
    record = fit_result.records[0]
    return DriftMeasurement(
        record,
        fit_result.model,
        fit_result.fit.get_estimate("phase").error,
        fit_result.fit.get_estimate("loop").error / max(abs(record.conditions.loop_rad), 1e-9),
        float(fit_result.fit.values["delay_change"][0]) * folded_record.bin_s,
        rf_scale,
        record.compute_misfit_v(fit_result.model) / abs(record.conditions.swing_v),
        folded_record.aligned.estimate_idle_noise_v(),
        record.predict(fit_result.model),
    )


def measure_bias_phase(
    recorder: Recorder, periodic_frame: PeriodicFrame, model: RigModel, expected: Conditions
) -> Estimate:
    """Return the bias phase, fitted from one record with `model` fixed."""
    record = AveragedRecord(record_folded(recorder, periodic_frame), expected)
    fit_result = identification.fit_records(
        model, [record], identification.build_time_offset_parameters([record]), identification.keep_model
    )
    return Estimate(fit_result.records[0].conditions.phase_rad, fit_result.fit.get_estimate("phase").error)
