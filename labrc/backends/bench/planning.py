"""The division of a run into segments that fit the instruments, and the conversion of its drive to volts."""

import math
from dataclasses import dataclass

import numpy as np

from labrc.backends.settings import BenchSettings
from labrc.core.keywords import SettingKeywords
from labrc.core.settings import MAX_NODES, LoopSettings
from labrc_calibration import Calibration, OperatingPoint, Recorder, Steering
from labrc_calibration.acquisition.frames import FrameLayout
from labrc_calibration.acquisition.time_scale import SAMPLES_PER_SLOT
from labrc_calibration.estimates import wrap_phase
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import LimitError, Rig

_WARM_UP_RESIDUAL = 1e-4  # A warm-up attenuates the earlier history to this fraction.
_MAX_WARM_UP_TRIPS = 400  # For κ ≥ 1 no settling bound holds, so the segment overlaps are checked instead.
_MIN_WARM_UP_TRIPS = 32
_MIN_RESONANT_GAIN = 1.02  # A smaller peak in the loop's gain is measurement noise.
_MIN_SAMPLES_PER_NODE = 1.9
_MAX_WRAPPED_DRIVE_RAD = 2 * math.pi  # A larger drive almost always means unscaled inputs.


@dataclass(frozen=True)
class Plan:
    """Each segment first replays the `warm_up_inputs` inputs before it, so that its states equal those of one run."""

    layout: FrameLayout
    warm_up_inputs: int
    inputs_per_segment: int

    def split_into_segments(self, stop: int, first_input: int = 0) -> list[range]:
        """Return the segments that cover the inputs from `first_input` up to `stop`."""
        segment_length = self.inputs_per_segment
        return [
            range(start_index, min(start_index + segment_length, stop))
            for start_index in range(first_input, stop, segment_length)
        ]

    def get_warm_up_inputs(self, segment: range) -> int:
        """Return the warm-up of `segment`. It is shortened if an earlier calibration allowed a longer segment."""
        excess_inputs = max(len(segment) - self.inputs_per_segment, 0)
        if excess_inputs > self.warm_up_inputs / 2:
            raise LimitError(
                f"a segment of {len(segment)} inputs does not fit the instruments with the current calibration"
            )
        return self.warm_up_inputs - excess_inputs


def compute_playable_theta_s(settings: LoopSettings, recorder: Recorder) -> float:
    """Return the θ nearest to that of `settings` that the generator can play."""
    requested_theta_s = settings.compute_node_time_s(recorder.setup.delay_s, recorder.setup.response_s)
    try:
        return 1 / recorder.rig.awg.get_nearest_rate_hz(1 / requested_theta_s)
    except LimitError as error:
        raise LimitError(
            f"{settings.nodes} nodes need θ = {1e9 * requested_theta_s:.4g} ns; {error}. "
            f"{_format_node_count_advice(recorder)}"
        ) from None


def compute_max_node_count(recorder: Recorder) -> int:
    """Return the maximum number of nodes within the delay that the generator can play and the digitiser can resolve."""
    rig = recorder.rig
    max_slot_rate_hz = min(rig.awg.max_rate_hz, rig.digitizer.rate_for(SAMPLES_PER_SLOT * rig.awg.max_rate_hz) / 2)
    return max(math.floor(recorder.setup.delay_s * max_slot_rate_hz) - 1, 1) if recorder.setup.delay_s else MAX_NODES


def _format_node_count_advice(recorder: Recorder) -> str:
    if not recorder.setup.delay_s:
        return "Use a longer theta"
    return f"Use fewer nodes: this delay has room for {compute_max_node_count(recorder)}"


def find_nearest_feasible_options(settings: LoopSettings, steering: Steering) -> SettingKeywords:
    """Return the κ, φ, γ and node count nearest to `settings` that the rig can run, for inputs within ±1."""
    min_kappa, max_kappa = steering.compute_kappa_range()
    kappa = min(max(settings.kappa, 1.02 * min_kappa), 0.98 * max_kappa)
    candidate_phis = (settings.phi + math.pi * np.arange(40) / 40).tolist()
    offsets_rad = (-0.05, 0, 0.05)  # Trimming needs this margin around φ.
    is_closed = settings.mode == "esn"
    feasible_phis = (
        phi
        for phi in candidate_phis
        if all(steering.can_reach(OperatingPoint(kappa, phi + offset_rad, is_closed)) for offset_rad in offsets_rad)
    )
    max_drive_rad = steering.rig.awg.config.max_v / abs(steering.compute_drive_v_per_rad())
    node_count = (
        settings.nodes
        if "nodes" in settings.model_fields_set
        else min(settings.nodes, compute_max_node_count(steering.recorder))
    )
    return {
        "kappa": kappa,
        "phi": next(feasible_phis, settings.phi),
        "gamma": min(settings.gamma, 0.49 * max_drive_rad),
        "nodes": node_count,
    }


def create_plan(settings: BenchSettings, recorder: Recorder, calibration: BaseCalibration | None) -> Plan:
    rig = recorder.rig
    if calibration:
        calibration.check_mode(settings.mode)
    theta_s = compute_playable_theta_s(settings, recorder)
    input_s = settings.nodes * theta_s
    required_s, optional_s = _compute_warm_up_times_s(settings, recorder.setup.delay_s, calibration)
    required_inputs = max(math.ceil(required_s / input_s), 1)
    optional_inputs = math.ceil(optional_s / input_s)
    plans = []
    for samples_per_node in (SAMPLES_PER_SLOT, SAMPLES_PER_SLOT / 2, _MIN_SAMPLES_PER_NODE):
        rate_hz = rig.digitizer.rate_for(samples_per_node / theta_s)
        if rate_hz * theta_s < _MIN_SAMPLES_PER_NODE:
            raise LimitError(
                f"at its highest rate, {rate_hz:g} Sa/s, the digitiser takes {rate_hz * theta_s:.2f} samples in a node of "
                f"{1e9 * theta_s:.4g} ns, and about 2 are needed. "
                f"{_format_node_count_advice(recorder)}, or an ELM with a longer theta"
            )
        layout = recorder.build_layout(theta_s, rate_hz)
        capacity_inputs = recorder.compute_max_body_slots(layout) // settings.nodes
        # The optional warm-up gets at most a third of the rest. The overlap check detects a shortfall.
        # short.
        warm_up_inputs = required_inputs + min(optional_inputs, max(capacity_inputs - required_inputs, 0) // 3)
        plans.append(Plan(layout, warm_up_inputs, capacity_inputs - warm_up_inputs))
        # If the warm-up dominates, try a lower sample rate, which gives longer records but less averaging.
        if capacity_inputs >= 2 * warm_up_inputs:
            return plans[-1]
    best_plan = max(plans, key=lambda plan: plan.inputs_per_segment)
    if best_plan.inputs_per_segment < 1:
        capacity_inputs = max(best_plan.inputs_per_segment + best_plan.warm_up_inputs, 0)
        raise LimitError(
            f"the instruments' memories hold {capacity_inputs} inputs of {settings.nodes} nodes, but each segment "
            f"needs a warm-up of {best_plan.warm_up_inputs}. Use fewer nodes, a shorter theta or a lower κ"
        )
    return best_plan


def _compute_warm_up_times_s(
    settings: BenchSettings, delay_s: float, calibration: BaseCalibration | None
) -> tuple[float, float]:
    """Return the warm-up time that a segment requires, and the additional time that it should have if that fits."""
    if settings.node == "other":  # A generic node's gain has no known bound.
        trip_count = _MAX_WARM_UP_TRIPS if settings.mode == "esn" else _MIN_WARM_UP_TRIPS
        return _MIN_WARM_UP_TRIPS * delay_s, (trip_count - _MIN_WARM_UP_TRIPS) * delay_s
    modulator_calibration = calibration if isinstance(calibration, Calibration) else None
    coupling_s = modulator_calibration.model.coupling_s if modulator_calibration else 0.0
    return _compute_settling_time_s(settings, delay_s, modulator_calibration), -math.log(_WARM_UP_RESIDUAL) * coupling_s


def _compute_settling_time_s(settings: LoopSettings, delay_s: float, calibration: Calibration | None) -> float:
    """Return the loop's settling time.

    The slope of κ sin² is at most κ, so each round trip scales a disturbance by at most κβ.
    """
    leakage, peak_gain = (calibration.leakage.value, calibration.model.loop.peak_gain) if calibration else (0, 1)
    gain = settings.kappa * (1 if settings.mode == "esn" else leakage)
    if peak_gain > _MIN_RESONANT_GAIN:
        gain *= peak_gain
    trip_count = math.log(_WARM_UP_RESIDUAL) / math.log(max(gain, _WARM_UP_RESIDUAL)) if gain < 1 else math.inf
    return min(trip_count + 1, _MAX_WARM_UP_TRIPS) * delay_s


def get_operating_point(settings: LoopSettings) -> OperatingPoint:
    return OperatingPoint(settings.kappa, settings.phi, closed=settings.mode == "esn")


def convert_drive_to_volts(drive_rad: np.ndarray, steering: Steering, gamma: float) -> np.ndarray:
    """Return `drive_rad` in volts. sin² has period π, so a phase beyond the generator's limit is wrapped modulo π."""
    v_per_rad = steering.compute_drive_v_per_rad()
    limit_v = steering.rig.awg.config.max_v
    volts = drive_rad * v_per_rad
    peak_rad = max(drive_rad.max(), -drive_rad.min())
    if peak_rad * abs(v_per_rad) > limit_v:
        exceeds_limit = np.abs(volts) > limit_v
        volts[exceeds_limit] = wrap_phase(drive_rad[exceeds_limit]) * v_per_rad
        if peak_rad > _MAX_WRAPPED_DRIVE_RAD or np.abs(volts[exceeds_limit]).max() > limit_v:
            raise LimitError(
                f"with γ = {gamma:g} the drive reaches {peak_rad:.3g} rad, or "
                f"{peak_rad * abs(v_per_rad):.3g} V, beyond the generator's limit of ±{limit_v:g} V "
                "(max_v in the rig file). Lower γ or scale the inputs"
            )
    return volts


def check_drive_volts(drive_v: np.ndarray, rig: Rig, gamma_v: float) -> None:
    """Raise LimitError if `drive_v`, the drive of a generic node, exceeds the generator's limit."""
    peak_v = max(drive_v.max(), -drive_v.min())
    if peak_v > rig.awg.config.max_v:
        raise LimitError(
            f"with γ = {gamma_v:g} V the drive reaches {peak_v:.3g} V, beyond the generator's limit of "
            f"±{rig.awg.config.max_v:g} V (max_v in the rig file). Lower γ or scale the inputs"
        )
