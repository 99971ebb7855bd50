"""Measurement of the loop's gain, sign, response and amplifier, separated from the generator and the monitor."""

import math
from dataclasses import replace

from labrc_calibration.acquisition.alignment.pilot_alignment import AlignmentError
from labrc_calibration.acquisition.folding import PeriodicFrame, record_folded
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import UnmeasurableError, wrap_phase
from labrc_calibration.modulator import identification
from labrc_calibration.modulator.averaged_record import AveragedRecord, build_pattern_frame, has_limited_range
from labrc_calibration.modulator.identification import IdentificationResult
from labrc_calibration.modulator.model import Conditions, RigModel, evaluate_fringe
from labrc_calibration.modulator.pilots import build_pilot_levels
from labrc_calibration.modulator.response import Response
from labrc_calibration.modulator.small_signal import SmallSignalEstimate
from labrc_calibration.modulator.surface import FringeFit
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt
from labrc_calibration.routines.loop_response import (
    ACCEPTED_KAPPA_RANGE,
    MAX_AVERAGING_FACTOR,
    MAX_RESCALE_COUNT,
    REFERENCE_NOISE,
    TARGET_KAPPA,
    LoopResponse,
    build_closed_loop_response,
    build_initial_responses,
    check_delay_resolved,
    choose_time_scale,
    estimate_leakage,
    measure_small_signal,
    remeasure_direct_response,
    trim_port_taps,
)
from labrc_calibration.routines.loop_search import SwitchStates, find_switch_states
from labrc_calibration.routines.power import create_bias_tuner
from labrc_calibration.routines.shared_steps import get_open_state, iterate_halved_powers_mw, set_power_if_changed
from labrc_calibration.routines.timing import measure_timing
from labrc_calibration.routines.transfer import measure_transfer_curve


class InvertedMonitorError(UnmeasurableError):
    """The AC-coupled monitor inverts the signal, which only the closed loop reveals."""


@disable_outputs_on_interrupt
def measure_loop(
    recorder: Recorder,
    dark_v: float,
    closed_state: int,
    curve: FringeFit | None = None,
    states: SwitchStates | None = None,
) -> LoopResponse:
    """Measure the loop by playing one pattern with it open and closed, and verify with a small signal. The laser must
    be on.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.
    dark_v
        The detector's voltage with the laser off.
    closed_state
        The switch's state, 1 or 2, that closes the loop.
    curve, states
        The results of `measure_transfer_curve` and `find_switch_states`. Each is measured if it is None.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(10)
    ...     loop = measure_loop(Recorder(rig), dark_v=0.0, closed_state=1)
    >>> round(1e6 * loop.delay_s.value, 1)
    247.2
    """
    states = states or find_switch_states(recorder)
    recorder = states.configure_recorder(recorder)
    recorder.rig.switch.move_to(get_open_state(closed_state))
    if recorder.setup.clock_error is None:
        recorder = measure_timing(recorder).configure_recorder(recorder)
    curve = curve or measure_transfer_curve(recorder, dark_v)
    return _LoopMeasurement(recorder, closed_state, curve, states).measure_response()


class _LoopMeasurement:
    def __init__(self, recorder: Recorder, closed_state: int, curve: FringeFit, states: SwitchStates) -> None:
        self.rig = recorder.rig
        self.recorder = recorder.knowing(
            pilot_levels=build_pilot_levels(curve.rf_rad_per_v.value, self.rig.awg.config.max_v)
        )
        self.closed_state = closed_state
        self.curve = curve
        self.tuner = create_bias_tuner(recorder, curve)
        self.open_mw = self.rig.light.commanded_mw
        self.closed_mw = min(states.power_mw, self.open_mw)
        self.delay_uncertainty_s = 3 * states.slot_s

    def measure_response(self) -> LoopResponse:
        for _ in range(MAX_RESCALE_COUNT):
            periodic_frame = build_pattern_frame(self.recorder, self.curve.rf_rad_per_v.value)
            direct_result = self._fit_direct_path(periodic_frame)
            initial_loop = self._estimate_initial_loop(direct_result, periodic_frame)
            if not self._update_time_scale(initial_loop.model.loop):
                break
        check_delay_resolved(initial_loop.model.loop, self.recorder)
        model, record = self._detect_loop_coupling(direct_result.records[0], initial_loop)
        loop_fit_result, compression = identification.fit_loop(
            model, self._acquire_fit_records(model, record, periodic_frame)
        )
        small_signal_estimate = self._measure_small_signal(loop_fit_result)
        self.rig.switch.move_to(get_open_state(self.closed_state))
        self.rig.light.ramp_to(self.open_mw)
        loop_result = build_closed_loop_response(
            self.recorder, direct_result, loop_fit_result, compression, small_signal_estimate.loop_gain
        )
        return replace(
            loop_result,
            swing_v=loop_result.swing_v.add_uncertainty(self.curve.power_wander.value * loop_result.swing_v.value),
            leakage=estimate_leakage(direct_result.records[0], loop_result.model, loop_result.loop_rad_per_v.value),
        )

    def _fit_direct_path(self, periodic_frame: PeriodicFrame) -> IdentificationResult:
        curve = self.curve
        phase_rad = self.tuner.find_steepest_reachable_phase()
        self._set_rig_state(self.open_mw, phase_rad, is_closed=False)
        folded_record = record_folded(self.recorder, periodic_frame)
        floor = max(curve.floor, 0) / curve.swing
        model = RigModel(
            curve.rf_rad_per_v.value,
            curve.harmonics,
            floor,
            0.0,
            *build_initial_responses(self.recorder, folded_record),
        )
        record = AveragedRecord(folded_record, Conditions(phase_rad, curve.swing_v, curve.zero_v, 0.0))
        rf_error = math.hypot(curve.rf_rad_per_v.error / curve.rf_rad_per_v.value, 0.003)
        return trim_port_taps(identification.fit_direct_path(model, record, rf_error, curve.is_ac_coupled))

    def _estimate_initial_loop(
        self, direct_result: IdentificationResult, periodic_frame: PeriodicFrame
    ) -> IdentificationResult:
        """Fit an initial loop at the open-loop bias, halving the power until the closed loop is stable."""
        open_record = direct_result.records[0]
        for power_mw in iterate_halved_powers_mw(self.rig, self.closed_mw, min_mw=self.open_mw / 40):
            self.closed_mw = power_mw
            self._set_rig_state(self.closed_mw, None, is_closed=True)
            try:
                folded_record = record_folded(self.recorder, periodic_frame)
                if (
                    folded_record.residual_std_v**2 - open_record.folded.residual_std_v**2
                    < self.recorder.tolerances.max_chaos_variance * open_record.folded.volts.var()
                ):
                    break
            except AlignmentError:
                pass
        else:
            raise UnmeasurableError(
                "its closed loop is chaotic even at the lowest power: put an attenuator in the loop "
                f"{self.recorder.tolerances.format_limits('max_chaos_variance')}"
            )
        swing_v = open_record.conditions.swing_v * self.closed_mw / self.open_mw
        record = AveragedRecord(folded_record, replace(open_record.conditions, swing_v=swing_v))
        return identification.estimate_initial_loop(
            direct_result.model, record, self.recorder.setup.delay_s, self.delay_uncertainty_s
        )

    def _update_time_scale(self, loop: Response) -> bool:
        rescaled_recorder = choose_time_scale(self.recorder, loop)
        if rescaled_recorder:
            self.delay_uncertainty_s = self.recorder.probe_slot_s + 2 * rescaled_recorder.probe_slot_s
            self._set_rig_state(self.open_mw, None, is_closed=False)
            self.recorder = remeasure_direct_response(rescaled_recorder)
        return rescaled_recorder is not None

    def _detect_loop_coupling(
        self, open_record: AveragedRecord, initial_loop: IdentificationResult
    ) -> tuple[RigModel, AveragedRecord]:
        """Classify the loop's coupling. Closing a DC-coupled loop shifts the phase by the mean light, as `initial_loop`
        assumes.
        """
        model = initial_loop.model
        record = initial_loop.records[0]
        open_rad = open_record.conditions.phase_rad
        shift_rad = record.conditions.phase_rad - open_rad
        loop_rad = record.conditions.loop_rad
        light = (record.compute_mean_light(model, open_rad) + evaluate_fringe(open_rad, model.harmonics)) / 2
        phase_errors = {"dc": shift_rad, "ac": shift_rad + loop_rad * (light + model.floor)}
        if self.curve.is_ac_coupled:
            phase_errors["inverted"] = shift_rad + loop_rad
        coupling = min(phase_errors, key=lambda name: abs(wrap_phase(phase_errors[name])))
        if coupling == "inverted":
            raise InvertedMonitorError("its AC-coupled monitor appears to invert the signal")
        if coupling == "dc":
            return model, record
        record = record.replace_conditions(phase_rad=open_rad)
        return identification.select_best_corner(model, record, "loop"), record

    def _acquire_fit_records(
        self, model: RigModel, first_record: AveragedRecord, periodic_frame: PeriodicFrame
    ) -> list[AveragedRecord]:
        """Return `first_record`, or new records near TARGET_KAPPA: at two light levels if the generator's range is
        limited.
        """
        kappa = abs(first_record.conditions.loop_rad)
        min_mw, max_mw = self.rig.light.get_power_range_mw()
        power_mw = min(max(self.closed_mw * TARGET_KAPPA / kappa, min_mw), max_mw)
        is_range_limited = has_limited_range(self.recorder, model.rf_rad_per_v)
        is_gain_in_range = (
            ACCEPTED_KAPPA_RANGE[0] < kappa < ACCEPTED_KAPPA_RANGE[1] or abs(power_mw / self.closed_mw - 1) < 0.2
        )
        relative_noise = (
            first_record.folded.residual_std_v / abs(first_record.conditions.swing_v) * self.closed_mw / power_mw
        )
        averaging = min((relative_noise / REFERENCE_NOISE) ** 2, MAX_AVERAGING_FACTOR)
        if is_gain_in_range and not is_range_limited and averaging < 2:
            return [first_record]
        if averaging >= 2:
            periodic_frame = build_pattern_frame(self.recorder, model.rf_rad_per_v, averaging)
        conditions = replace(
            first_record.conditions, swing_v=first_record.conditions.swing_v * power_mw / self.closed_mw
        )
        self.closed_mw = power_mw
        records = []
        for light in (0.25, 0.75) if is_range_limited else (0.5,):
            conditions = self._set_equilibrium_light(light, model, conditions)
            records.append(AveragedRecord(record_folded(self.recorder, periodic_frame), conditions))
        return records

    def _set_equilibrium_light(self, light: float, model: RigModel, conditions: Conditions) -> Conditions:
        """Set the bias for an equilibrium at `light`, on the negative-feedback slope if the bias range allows."""
        equilibrium_rad = -math.copysign(math.asin(math.sqrt(light)), conditions.loop_rad)
        candidate_phases = [model.compute_bias_phase(sign * equilibrium_rad, conditions.loop_rad) for sign in (1, -1)]
        phase_rad = min(
            candidate_phases, key=lambda phase: round(abs(self.tuner.find_nearest_reachable_phase(phase) - phase), 6)
        )
        phase_rad = self.tuner.find_nearest_reachable_phase(phase_rad)
        self._set_rig_state(self.closed_mw, phase_rad, is_closed=True)
        return replace(conditions, phase_rad=phase_rad)

    def _measure_small_signal(self, loop: IdentificationResult) -> SmallSignalEstimate:
        conditions = loop.records[-1].conditions
        min_mw = self.rig.light.get_power_range_mw()[0]
        power_mw = max(
            self.closed_mw * min(TARGET_KAPPA / abs(conditions.loop_rad) / loop.model.loop.peak_gain, 1), min_mw
        )
        conditions = replace(conditions, swing_v=conditions.swing_v * power_mw / self.closed_mw)
        self.closed_mw = power_mw
        return measure_small_signal(self.recorder, loop.model, self._set_equilibrium_light(0.5, loop.model, conditions))

    def _set_rig_state(self, power_mw: float, phase_rad: float | None, is_closed: bool) -> None:
        if phase_rad is not None or not is_closed:
            self.rig.switch.move_to(get_open_state(self.closed_state))
        set_power_if_changed(self.rig, power_mw)
        if phase_rad is not None:
            self.tuner.set_phase(phase_rad)
        if is_closed:
            self.rig.switch.move_to(self.closed_state)
