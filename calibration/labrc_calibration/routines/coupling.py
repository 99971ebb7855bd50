"""Closed-loop measurement of the AC coupling of generator and loop, with a drive whose mean changes at a decreasing
rate.
"""

import math
from dataclasses import replace

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.modulator.model import Conditions, RigModel
from labrc_calibration.modulator.pilots import fit_pilot

_SLOT_COUNT_RANGE = (40_000, 120_000)  # These are the minimum and the maximum.
_TARGET_DURATION_S = 20.0
_MIN_BLOCK_SLOTS = 16
_AMPLITUDE_RAD = 1.2
_CANDIDATE_COUNT = 7
_MIN_CORNER_RAD = 0.05  # This is the corner's angular frequency times the record duration.
_MAX_CORNER_RAD = 0.1  # This is the corner's angular frequency times the slot duration.
_MIN_EXPLAINED_RMS = 0.007  # A corner is accepted if it explains this fraction of the swing.


class CouplingProbe:
    def __init__(self, recorder: Recorder, rf_rad_per_v: float) -> None:
        slot_count = min(
            max(round(_TARGET_DURATION_S / recorder.probe_slot_s), _SLOT_COUNT_RANGE[0]),
            _SLOT_COUNT_RANGE[1],
            recorder.compute_max_body_slots(),
        )
        block_edges = np.geomspace(_MIN_BLOCK_SLOTS, slot_count, 16).astype(int)
        block_offsets = np.repeat(np.resize([0.6, -0.6, 0.0], block_edges.size), np.diff(block_edges, prepend=0))
        amplitude_v = min(_AMPLITUDE_RAD / abs(rf_rad_per_v), recorder.rig.awg.config.max_v)
        body_v = amplitude_v * (block_offsets + np.random.default_rng(6).uniform(-0.4, 0.4, block_offsets.size))
        self._aligned = recorder.acquire(recorder.frame(body_v))
        frame = self._aligned.frame
        self._measured_v = compute_slot_means(self._aligned, -frame.layout.body_start, frame.volts.size - 1)

    def detect_corners(self, model: RigModel, conditions: Conditions) -> RigModel:
        """Return `model` with a high-pass corner at each port where the record shows one, the more significant first."""
        ports = ["generator", "loop"] if conditions.loop_rad else ["generator"]
        residual_variance = self._compute_residual_variance(model, conditions)
        slot_s = self._aligned.frame.layout.slot_s
        corners_hz = np.geomspace(_MIN_CORNER_RAD / self._measured_v.size, _MAX_CORNER_RAD, _CANDIDATE_COUNT) / (
            2 * math.pi * slot_s
        )
        while ports:
            trial_variances = {
                (port, corner_hz): self._compute_residual_variance(_replace_corner(model, port, corner_hz), conditions)
                for port in ports
                for corner_hz in corners_hz.tolist()
            }
            port, corner_hz = min(trial_variances, key=trial_variances.__getitem__)
            if trial_variances[port, corner_hz] >= residual_variance:
                break
            refined_model = self.refine_corners(
                _replace_corner(model, port, corner_hz),
                conditions,
                max_log_change=math.log(corners_hz[1] / corners_hz[0]),
            )
            refined_variance = self._compute_residual_variance(refined_model, conditions)
            if residual_variance - refined_variance < _MIN_EXPLAINED_RMS**2:
                break
            model, residual_variance = refined_model, refined_variance
            ports.remove(port)
        return model

    def refine_corners(self, model: RigModel, conditions: Conditions, max_log_change: float = 0.5) -> RigModel:
        """Return `model` with each corner optimised. Its logarithm changes by at most `max_log_change`."""
        for port in ("generator", "loop"):
            if getattr(model, port).highpass_hz:
                model = self._refine_corner(port, model, conditions, max_log_change)
        return model

    def _refine_corner(self, port: str, model: RigModel, conditions: Conditions, max_log_change: float) -> RigModel:
        from scipy.optimize import minimize_scalar

        def scale_corner(log_factor: float) -> RigModel:
            return _replace_corner(model, port, getattr(model, port).highpass_hz * math.exp(log_factor))

        optimum = minimize_scalar(
            lambda log_factor: self._compute_residual_variance(scale_corner(log_factor), conditions),
            bounds=(-max_log_change, max_log_change),
            options={"xatol": 0.02},
        )
        return scale_corner(optimum.x)

    def _compute_residual_variance(self, model: RigModel, conditions: Conditions) -> float:
        """Return the residual variance of `model`, in swing²."""
        frame = self._aligned.frame
        fitted_conditions = fit_pilot(
            self._aligned, 0, model, conditions, self._aligned.estimate_idle_noise_v().value
        ).conditions
        bins_per_slot = model.choose_coarse_bin_count(frame.layout.slot_s)
        prediction = model.predict(
            fitted_conditions, frame.volts[:-1], frame.layout.slot_s, bins_per_slot, self._measured_v, by_slot=True
        )
        design_matrix = np.column_stack([prediction.volts, prediction.slopes, np.ones(self._measured_v.size)])
        residuals_v = self._measured_v - design_matrix @ np.linalg.solve(
            design_matrix.T @ design_matrix, design_matrix.T @ self._measured_v
        )
        return float(residuals_v.var()) / conditions.swing_v**2


def _replace_corner(model: RigModel, port: str, corner_hz: float) -> RigModel:
    return replace(model, **{port: replace(getattr(model, port), highpass_hz=corner_hz)})
