"""Comparison of a calibration and its runs with the simulator's truth."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

import labrc
from labrc.backends.bench.planning import get_operating_point
from labrc.backends.measurement import Measurement
from labrc.backends.twin.simulation import SlotReader, simulate_states
from labrc.core.drive import Drive
from labrc_calibration import OperatingPoint
from labrc_calibration.estimates import wrap_phase
from labrc_sim import Bench

PHIS = [0.4 * math.pi, 0.6 * math.pi, 0.5 * math.pi, 0.7 * math.pi, 0.25 * math.pi, 0.9 * math.pi, 0.1 * math.pi]
MAX_NODE_COUNT = 100
SIZES = {"train": 2500, "validation": 500, "test": 2000}


@dataclass
class BenchResult:
    seed: int
    error_message: str = ""
    errors: dict = field(default_factory=dict)  # name -> (the error, the stated error)
    kappa_error: float = math.nan
    phase_error_rad: float = math.nan
    infeasible_phi_count: int = 0
    capacity: float = math.nan
    ideal_capacity: float = math.nan
    twin_capacity: float = math.nan
    twin_explained_fraction: float = math.nan


def compute_group_delay_s(bench):
    return bench.delay_s + bench.response_s + (bench.loop_filter.mean_delay_s if bench.loop_filter else 0)


def choose_settings(bench):
    """Return the paper's settings, with the node count and γ reduced to what `bench` allows."""
    node_count = min(int(bench.delay_s / max(4 * bench.response_s, 17e-9)) - 1, MAX_NODE_COUNT)
    max_drive_rad = math.pi / 2 * bench.awg_limit_v / bench.rf_v_pi_v
    return {"nodes": node_count, "gamma": min(0.3, 0.48 * max_drive_rad), "kappa": 0.9}


def is_phase_feasible(bench, phi, margin_rad):
    """Return whether the true bias range of `bench` contains `phi`.

    `margin_rad` allows for saturation, floor and leakage.
    """
    point = OperatingPoint(0.9, phi, True)
    phase_rad = bench.amplifier_sign * (point.compute_equilibrium_phase() if bench.highpass_hz else phi)
    ends_v = np.array([bench.hysteresis_v - bench.bias_limit_v, bench.bias_limit_v])
    low_rad, high_rad = math.pi / 2 * (ends_v - bench.null_v) / bench.v_pi_v
    return (phase_rad - low_rad - margin_rad) % math.pi < high_rad - low_rad - 2 * margin_rad


def open_at_feasible_phase(bench, result):
    for phi in PHIS:
        try:
            return labrc.open_reservoir(bench=bench, phi=phi, **choose_settings(bench))
        except labrc.LimitError as error:
            if "out of reach" not in str(error) or is_phase_feasible(bench, phi, margin_rad=0.05):
                raise
            result.infeasible_phi_count += 1
    raise AssertionError


def score_state_function(compute_states, reservoir):
    """Return the memory capacity of the states from `compute_states`, with the inputs and readout of `reservoir`."""
    ideal_reservoir = labrc.open_reservoir("ideal", nodes=reservoir.settings.nodes)

    def measure_states(drive, store):
        return Measurement(compute_states(Drive.from_inputs(drive.inputs, reservoir.settings)), state_noise=0.0)

    ideal_reservoir._measure = measure_states
    return labrc.run_task("memory", ideal_reservoir, **SIZES).score


def compute_ideal_capacity(bench, reservoir):
    """Return the capacity of the true physics at exactly the requested κ, φ and γ, at the best of several alignments."""
    point = get_operating_point(reservoir.settings)
    slot_reader = SlotReader.from_calibration(reservoir.calibration, reservoir.plan.layout, point.kappa)
    delay_s = sum(port.mean_delay_s for port in (bench.generator, bench.monitor))
    steps_per_slot = min(math.ceil(4 * slot_reader.slot_s / bench.response_s), 32)

    def compute_capacity(offset_s):
        shifted_reader = replace(slot_reader, onset_s=-offset_s)
        rng = np.random.default_rng(0)
        return score_state_function(
            lambda drive: simulate_states(bench, point, drive, shifted_reader, steps_per_slot, rng), reservoir
        )

    return max(compute_capacity(fraction * delay_s) for fraction in (0, 0.5, 1))


def record_true_points(reservoir):
    """Return a list that receives the true (κ, resting phase) of each record that `reservoir` accepts."""
    plant, fire_original, acquire_original = (
        reservoir.simulator.plant,
        reservoir.rig.awg.fire,
        reservoir.steering.acquire,
    )
    trigger_points, accepted_points = [], []

    def fire_and_record():
        fire_original()
        trigger_points.append((plant.kappa, plant.resting_phase))

    def acquire_and_record(*arguments):
        acquired_record = acquire_original(*arguments)
        accepted_points.append(trigger_points[-1])
        return acquired_record

    reservoir.rig.awg.fire = fire_and_record
    reservoir.steering.acquire = acquire_and_record
    return accepted_points


def compute_max_errors(true_points, reservoir):
    """Return the largest relative error of κ, and the largest error of the resting phase in radians."""
    point = get_operating_point(reservoir.settings)
    kappa_error = max((kappa / point.kappa - 1 for kappa, _ in true_points), key=abs)
    return kappa_error, max(
        (wrap_phase(phase - point.compute_equilibrium_phase()) for _, phase in true_points), key=abs
    )


def measure_mean_capacity(reservoir, run_count):
    return np.mean([labrc.run_task("memory", reservoir, **SIZES).score for _ in range(run_count)])


def evaluate_bench(seed, run_count=3):
    bench = Bench.random(seed, any_time_scale=True)
    bench_result = BenchResult(seed)
    try:
        with open_at_feasible_phase(bench, bench_result) as reservoir:
            true_points = record_true_points(reservoir)
            bench_result.capacity = measure_mean_capacity(reservoir, run_count)
            bench_result.kappa_error, bench_result.phase_error_rad = compute_max_errors(true_points, reservoir)
            bench_result.errors = compute_parameter_errors(reservoir.calibration, bench)
            twin_model = labrc.refine_twin(reservoir)
            bench_result.twin_explained_fraction = twin_model.share_of_repeatable
            bench_result.ideal_capacity = compute_ideal_capacity(bench, reservoir)
        # A φ at the limit of the rig's bias range may be slightly outside the twin's range.
        wide_range_twin = twin_model.bench.model_copy(update={"bias_limit_v": 9.0})
        with labrc.open_reservoir(
            bench=wide_range_twin, phi=reservoir.settings.phi, **choose_settings(bench)
        ) as twin_reservoir:
            bench_result.twin_capacity = measure_mean_capacity(twin_reservoir, run_count)
    except labrc.LabrcError as error:
        bench_result.error_message = f"{'the twin: ' * bool(bench_result.errors)}{error}"
    return bench_result


def compute_parameter_errors(calibration, bench):
    """Return each parameter's (error, stated error): relative, except for the delay, which is in response times."""
    estimates = calibration.get_estimates()
    errors = {
        name: np.array(estimates[name]) / getattr(bench, name) - [1, 0]
        for name in ("kappa_per_mw", "v_pi_v", "rf_v_pi_v")
    }
    delay_s, response_s = calibration.delay_s, calibration.response_s
    errors["group delay"] = (
        np.array([delay_s.value + response_s.value - compute_group_delay_s(bench), delay_s.error]) / response_s.value
    )
    return errors
