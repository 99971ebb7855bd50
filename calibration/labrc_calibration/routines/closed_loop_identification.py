"""Identification of a modulator and its loop at the current bias, using only the generator and the digitiser.

The loop may be closed throughout. A random drive is uncorrelated with its echo, so each acts as noise in the fit of the
other, and the two fits alternate.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from labrc_calibration.acquisition.folding import record_folded
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.acquisition.staircase import Staircase
from labrc_calibration.estimates import Estimate, UnmeasurableError
from labrc_calibration.modulator import identification
from labrc_calibration.modulator.averaged_record import AveragedRecord, build_pattern_frame
from labrc_calibration.modulator.identification import IdentificationResult
from labrc_calibration.modulator.initial_estimate import InitialEstimate, estimate_initial_fringe
from labrc_calibration.modulator.model import Conditions, RigModel
from labrc_calibration.modulator.pilots import build_pilot_levels, may_oscillate
from labrc_calibration.routines import loop_response
from labrc_calibration.routines.coupling import CouplingProbe
from labrc_calibration.routines.loop_response import ACCEPTED_KAPPA_RANGE, TARGET_KAPPA, DirectResponse, LoopResponse
from labrc_calibration.routines.shared_steps import iterate_halved_powers_mw, set_power_if_changed
from labrc_calibration.tolerances import Tolerances

_STAIRCASE_REPEATS = 96
_RF_PRIOR_STD = 0.05
_GIVEN_RF_PRIOR_STD = 1e-5
# `_UNMEASURED_HARMONICS_ERROR` is the relative error of κ that 1 % harmonics cause if only the fringe's slope and
# curvature are known.
_UNMEASURED_HARMONICS_ERROR = 0.04


@dataclass(frozen=True)
class ClosedLoopResult:
    loop: DirectResponse  # This is a LoopResponse if the rig has a loop.
    conditions: Conditions  # These apply at the current power setpoint.
    noise_v: Estimate
    is_rf_given: bool

    def mirror_phases(self) -> ClosedLoopResult:
        """Return the result with every phase negated. Only a bias sweep can distinguish the two."""
        loop = self.loop
        cos_4, sin_4, cos_6, sin_6 = loop.model.harmonics
        model = replace(loop.model, rf_rad_per_v=-loop.model.rf_rad_per_v, harmonics=(cos_4, -sin_4, cos_6, -sin_6))
        loop = replace(loop, model=model, rf_rad_per_v=loop.rf_rad_per_v.scaled(-1))
        if isinstance(loop, LoopResponse):
            loop = replace(loop, loop_rad_per_v=loop.loop_rad_per_v.scaled(-1))
        conditions = self.conditions
        return replace(
            self,
            loop=loop,
            conditions=replace(conditions, phase_rad=-conditions.phase_rad, loop_rad_per_v=-conditions.loop_rad_per_v),
        )

    def replace_floor(self, floor: float) -> ClosedLoopResult:
        """Return the result with `floor`, whose feedback the fit attributed to the bias phase."""
        model = replace(self.loop.model, floor=floor)
        conditions = self.conditions
        shift_rad = float(
            model.compute_steady_feedback(0.5, conditions.loop_rad)
            - self.loop.model.compute_steady_feedback(0.5, conditions.loop_rad)
        )
        return replace(
            self,
            loop=replace(self.loop, model=model),
            conditions=replace(conditions, phase_rad=conditions.phase_rad - shift_rad),
        )


def identify_closed_loop(recorder: Recorder, dark_v: float) -> ClosedLoopResult:
    """Identify the rig, including its loop if `recorder.setup.delay_s` is nonzero. A settable power is also adjusted."""
    light_source = recorder.rig.light
    min_mw, max_mw = light_source.get_power_range_mw()
    for power_mw in iterate_halved_powers_mw(recorder.rig, light_source.commanded_mw):
        set_power_if_changed(recorder.rig, power_mw)
        with suppress(_NonRepeatableError):
            closed_loop_result = _ClosedLoopMeasurement(recorder, dark_v).identify_rig()
            break
    else:
        raise _NonRepeatableError(recorder.tolerances)
    kappa = abs(closed_loop_result.conditions.loop_rad)
    target_mw = min(max(light_source.commanded_mw * TARGET_KAPPA / (kappa or TARGET_KAPPA), min_mw), max_mw)
    if (
        ACCEPTED_KAPPA_RANGE[0] < kappa < ACCEPTED_KAPPA_RANGE[1]
        or abs(target_mw / light_source.commanded_mw - 1) < 0.2
    ):
        return closed_loop_result
    light_source.ramp_to(target_mw)
    return _ClosedLoopMeasurement(closed_loop_result.loop.recorder, dark_v).identify_rig()


class _NonRepeatableError(UnmeasurableError):
    def __init__(self, tolerances: Tolerances) -> None:
        super().__init__(
            "its closed-loop response is not repeatable, so the loop may be chaotic: reduce the optical power "
            f"{tolerances.format_limits('max_chaos_variance')}"
        )


class _ClosedLoopMeasurement:
    def __init__(self, recorder: Recorder, dark_v: float) -> None:
        staircase = Staircase.create(recorder, _STAIRCASE_REPEATS)
        volts = staircase.compute_level_means(recorder.acquire(staircase.frame))
        self.initial: InitialEstimate = estimate_initial_fringe(
            staircase.levels_v, volts, dark_v, recorder.rig.file.loop.rf_v_pi_v, recorder.tolerances
        )
        self.recorder = recorder.knowing(
            pilot_levels=build_pilot_levels(self.initial.rf_rad_per_v, recorder.rig.awg.config.max_v)
        )
        self.rf_prior_std = _GIVEN_RF_PRIOR_STD if self.initial.is_rf_given else _RF_PRIOR_STD

    def identify_rig(self) -> ClosedLoopResult:
        has_loop = bool(self.recorder.setup.delay_s)
        direct_result = self._fit_direct_path(*(self._estimate_initial_loop() if has_loop else self._record_pattern()))
        model, record = direct_result.model, direct_result.records[0]
        coupling_probe = CouplingProbe(self.recorder, model.rf_rad_per_v)
        fit_result = identification.refit_with_corners(
            model, record, coupling_probe.detect_corners(model, record.conditions)
        )
        if has_loop:
            fit_result, _ = identification.fit_loop(fit_result.model, fit_result.records, is_corner_known=True)
        model = coupling_probe.refine_corners(
            replace(fit_result.model, loop=fit_result.model.loop.trim_taps()), fit_result.records[0].conditions
        )
        fringe_result = identification.fit_fringe(model, fit_result.records[0], self.initial.is_rf_given)
        direct_result = self._fit_direct_path(fringe_result.model, fringe_result.records[0])
        if not has_loop:
            return self._build_result(
                loop_response.build_direct_response(self.recorder, direct_result), direct_result.records[0]
            )
        loop_fit_result, compression = identification.fit_loop(
            direct_result.model, direct_result.records, is_corner_known=True
        )
        conditions = loop_fit_result.records[0].conditions
        is_stable = not may_oscillate(loop_fit_result.model, conditions)
        small_signal_gain = (
            loop_response.measure_small_signal(self.recorder, loop_fit_result.model, conditions).loop_gain
            if is_stable
            else None
        )
        return self._build_result(
            loop_response.build_closed_loop_response(
                self.recorder, direct_result, loop_fit_result, compression, small_signal_gain
            ),
            loop_fit_result.records[0],
        )

    def _record_pattern(self, averaging: float = 1.0) -> tuple[RigModel, AveragedRecord]:
        initial_estimate = self.initial
        relative_noise = (
            self.recorder.acquire(self.recorder.frame(np.empty(0))).estimate_idle_noise_v().value
            / initial_estimate.conditions.swing_v
        )
        averaging *= max((relative_noise / loop_response.REFERENCE_NOISE) ** 2, 2.0)
        periodic_frame = build_pattern_frame(
            self.recorder, initial_estimate.rf_rad_per_v, min(averaging, loop_response.MAX_AVERAGING_FACTOR)
        )
        folded_record = record_folded(self.recorder, periodic_frame)
        if (
            folded_record.residual_std_v**2 - 1.3 * (relative_noise * initial_estimate.conditions.swing_v) ** 2
            > 2 * self.recorder.tolerances.max_chaos_variance * folded_record.volts.var()
        ):
            raise _NonRepeatableError(self.recorder.tolerances)
        # Feedback reduced the staircase's contrast, but individual slots still reach both extrema of the fringe.
        low_v, high_v = np.quantile(folded_record.volts[folded_record.counts > 0], [0.01, 0.99]).tolist()
        swing_factor = max(0.95 * (high_v - low_v) / abs(initial_estimate.conditions.swing_v), 1.0)
        swing_v = swing_factor * initial_estimate.conditions.swing_v
        zero_v = (
            initial_estimate.conditions.zero_v
            - (not initial_estimate.is_ac_coupled) * (swing_v - initial_estimate.conditions.swing_v) / 2
        )
        model = RigModel(
            initial_estimate.rf_rad_per_v,
            (0.0, 0.0, 0.0, 0.0),
            0.0,
            0.0,
            *loop_response.build_initial_responses(self.recorder, folded_record),
        )
        record = AveragedRecord(folded_record, replace(initial_estimate.conditions, swing_v=swing_v, zero_v=zero_v))
        return (
            identification.select_best_corner(model, record, "monitor") if initial_estimate.is_ac_coupled else model
        ), record

    def _estimate_initial_loop(self) -> tuple[RigModel, AveragedRecord]:
        delay_uncertainty_s = 3 * self.recorder.probe_slot_s
        for _ in range(loop_response.MAX_RESCALE_COUNT):
            initial_loop = identification.estimate_initial_loop(
                *self._record_pattern(), self.recorder.setup.delay_s, delay_uncertainty_s
            )
            rescaled_recorder = loop_response.choose_time_scale(self.recorder, initial_loop.model.loop)
            if not rescaled_recorder:
                break
            delay_uncertainty_s = self.recorder.probe_slot_s + 2 * rescaled_recorder.probe_slot_s
            self.recorder = loop_response.remeasure_direct_response(rescaled_recorder)
        loop_response.check_delay_resolved(initial_loop.model.loop, self.recorder)
        return initial_loop.model, initial_loop.records[0]

    def _fit_direct_path(self, model: RigModel, record: AveragedRecord) -> IdentificationResult:
        return loop_response.trim_port_taps(identification.fit_ports(model, record, self.rf_prior_std))

    def _build_result(self, loop: DirectResponse, record: AveragedRecord) -> ClosedLoopResult:
        loop_rad_per_v = loop.loop_rad_per_v.value if isinstance(loop, LoopResponse) else 0.0
        conditions = replace(record.conditions, loop_rad_per_v=loop_rad_per_v)
        swing_v = Estimate(conditions.swing_v, loop.swing_v.error)
        if self.initial.is_rf_given and isinstance(loop, LoopResponse):
            loop = replace(
                loop,
                loop_rad_per_v=loop.loop_rad_per_v.add_uncertainty(
                    _UNMEASURED_HARMONICS_ERROR * loop.loop_rad_per_v.value
                ),
            )
        return ClosedLoopResult(
            replace(loop, swing_v=swing_v),
            conditions,
            record.folded.aligned.estimate_idle_noise_v(),
            self.initial.is_rf_given,
        )
