"""Figures of a calibration: each routine's measurements for a survey, or the model curves for a saved calibration."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from labrc.core.labels import Labels
from labrc.core.provenance import build_origin
from labrc.plots.layout import Layout, Panel
from labrc_calibration import Calibration, Survey
from labrc_calibration.modulator.model import evaluate_fringe
from labrc_calibration.results.base import BaseCalibration


def build_survey_layout(survey: Survey) -> Layout:
    model_layout = build_calibration_layout(survey.calibration)
    panels = [measurement.plot for measurement in survey.measurements.values()]
    return replace(model_layout, panels=panels, column_count=3) if panels else model_layout


def build_calibration_layout(calibration: BaseCalibration) -> Layout:
    panels: list[Panel] = [partial(_draw_uncertainties, calibration)]
    if isinstance(calibration, Calibration):
        panels = [partial(_draw_fringe, calibration), partial(_draw_responses, calibration), *panels]
        if "kappa_per_mw" in calibration.get_estimates():
            panels.insert(2, partial(_draw_gain, calibration))
    rig_provenance: Any = {"instruments": calibration.identities, "calibration": calibration.model_dump(mode="json")}
    title = f"Calibration, {calibration.time:%Y-%m-%d %H:%M} UTC"
    return Layout(title, panels, 2, calibration.simulated, [build_origin("instruments", rig_provenance, Labels())])


def _draw_fringe(calibration: Calibration, axes: Any) -> None:
    phases = np.linspace(-math.pi / 2, math.pi, 200)
    relative_power = evaluate_fringe(phases, calibration.fringe_harmonics)
    if "v_pi_v" in calibration.get_estimates():
        v_pi_v = calibration.v_pi_v.value
        axes.plot(calibration.null_v.value + phases * 2 / math.pi * v_pi_v, relative_power)
        axes.set(title=f"Transfer curve: Vπ = {v_pi_v:.4g} V", xlabel="bias (V)")
    else:
        axes.plot(phases / math.pi, relative_power)
        axes.set(title="Transfer curve", xlabel="phase / π")
    axes.set(ylabel="light / swing")


def _draw_responses(calibration: Calibration, axes: Any) -> None:
    model = calibration.model
    delay_s = calibration.delay_s.value
    responses = {"generator": (model.generator, 0.0), "monitor": (model.monitor, 0.0)}
    if "esn" in calibration.modes:
        responses["loop, less τ"] = model.loop, delay_s
    for name, (response, start_s) in responses.items():
        axes.plot(1e6 * (response.times_s + response.interval_s / 2 - start_s), response.step, ".-", label=name)
    axes.legend()
    title = f"Responses: τ = {1e6 * delay_s:.5g} µs, T = {1e9 * calibration.response_s.value:.3g} ns"
    axes.set(title=title if "esn" in calibration.modes else "Responses", xlabel="time (µs)", ylabel="step response")


def _draw_gain(calibration: Calibration, axes: Any) -> None:
    kappas = np.array([0.0, 1.3])
    axes.plot([calibration.compute_power_mw(kappa) for kappa in kappas], kappas)
    axes.set(title=f"Loop gain: {calibration.kappa_per_mw.value:.4g} per mW", xlabel="light (mW)", ylabel="κ")


def _draw_uncertainties(calibration: BaseCalibration, axes: Any) -> None:
    symbols_by_name = {"delay_s": "τ", "response_s": "T", "v_pi_v": "Vπ", "rf_v_pi_v": "RF Vπ", "kappa_per_mw": "κ/mW"}
    estimates = calibration.get_estimates()
    plotted_estimates = {
        symbol: estimates[name]
        for name, symbol in symbols_by_name.items()
        if name in estimates and estimates[name].value
    }
    relative_errors_percent = [100 * abs(error / value) for value, error in plotted_estimates.values()]
    axes.bar_label(axes.bar(list(plotted_estimates), relative_errors_percent), fmt="%.2g")
    axes.margins(y=0.12)
    axes.set(title="Stated uncertainty", ylabel="standard error (%)")
