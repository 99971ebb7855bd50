"""The memory task on rigs that lack instruments, and its ideal score."""

from pathlib import Path

import numpy as np

import labrc
from labrc.cli.app import app
from labrc_drivers import Rig, RigFile
from labrc_sim import Bench, VirtualBench

from support.calibration_truth import SIZES, compute_ideal_capacity, compute_max_errors, record_true_points

MANUAL_INSTRUMENTS = {"laser": "none", "bias": "none"}
MODULATOR_BENCHES = {
    "No switch": Bench(instruments={"switch": "none"}),
    "No loop (an ELM)": Bench(instruments={"switch": "none"}, has_loop=False),
    "Attenuator and laser": Bench(instruments={"attenuator": "n776xa"}),
    "Attenuator alone": Bench(instruments={"attenuator": "n776xa", "laser": "none"}),
    "κ by hand": Bench(instruments={"laser": "none"}),
    "κ and φ by hand": Bench(instruments=MANUAL_INSTRUMENTS),
    "Generator and digitiser alone": Bench(instruments=MANUAL_INSTRUMENTS | {"switch": "none"}),
}


class OperatorPromptCounter(labrc.Observer):
    prompt_count = 0

    def guide(self, guidance):
        self.prompt_count += guidance.is_done


def evaluate_modulator_rig(bench):
    """Return the capacity, the ideal capacity, the errors of κ and φ, and the number of operator prompts."""
    operator = OperatorPromptCounter()
    with labrc.open_reservoir(bench=bench, mode="esn" if bench.has_loop else "elm", observer=operator) as reservoir:
        true_points = record_true_points(reservoir)
        capacity = labrc.run_task("memory", reservoir, **SIZES).score
        kappa_error, phase_error_rad = compute_max_errors(true_points, reservoir)
        kappa_error *= bench.has_loop  # without a loop, κ has no error
        return capacity, compute_ideal_capacity(bench, reservoir), kappa_error, phase_error_rad, operator.prompt_count


def evaluate_amplifier_rig(directory):
    """Return the capacity, and the ideal capacity: θ from the true delay, at the best of several slot shifts."""
    bench = Bench(node="amplifier")
    with labrc.open_reservoir(bench=bench) as reservoir:
        capacity = labrc.run_task("memory", reservoir, **SIZES).score
        path = Path(directory, "amplifier.h5")
        labrc.run_task("memory", reservoir, theta=bench.delay_s / 247, out=path, **SIZES)
    return capacity, max(labrc.analyze(path, shift=slot_shift).score for slot_shift in (-0.2, -0.05, 0, 0.02))


def evaluate_python_rig():
    """Return the capacity and the ideal capacity for `python` drivers that wrap the real drivers."""
    with VirtualBench() as simulator, Rig(RigFile.parse(simulator.rig()), simulator.clock) as drivers:
        python_objects = {
            "power": drivers.laser.ramp_to,
            "bias": drivers.bias.ramp_to,
            "switch": drivers.switch.move_to,
        }
        python_objects["play"] = lambda volts, rate_hz: (
            drivers.awg.load(volts, rate_hz),
            drivers.digitizer.arm(),
            drivers.awg.fire(),
        )

        def arm(rate_hz, count):
            drivers.digitizer.configure(rate_hz, count / rate_hz, -0.4, 1.4)
            return lambda: drivers.digitizer.fetch().volts()

        tables = {
            "laser": {"address": "power", "max_power_mw": 20.0},
            "bias": {"address": "bias", "min_v": -9.0, "max_v": 9.0},
            "switch": {"address": "switch"},
            "awg": {"address": "play", "max_v": 4.5, "max_rate_hz": 60e6, "max_points": 4_000_000},
            "digitizer": {
                "address": "arm",
                "rates_hz": [1.25e5, 12.5e6],
                "max_points": 10_000_000,
                "full_scale_v": 1.3,
            },
        }
        file = RigFile.parse(
            {role: {"driver": "python", **keys} for role, keys in tables.items()}, objects=python_objects | {"arm": arm}
        )
        with Rig(file, simulator.clock) as rig, labrc.open_reservoir(rig) as reservoir:
            return labrc.run_task("memory", reservoir, **SIZES).score, compute_ideal_capacity(
                simulator.bench, reservoir
            )


def play_and_record(reservoir, waveform_v, theta_s, wait_s=0.0):
    """Play `waveform_v` and record it as an operator would at the front panels. Return volts and the sample rate."""
    rig = reservoir.rig
    waveform_v = np.append(np.zeros(round(wait_s / theta_s)), waveform_v)
    rig.awg.load(waveform_v, 1 / theta_s)
    rig.digitizer.configure(rig.digitizer.rate_for(8 / theta_s), 1.01 * waveform_v.size * theta_s, -0.4, 1.2)
    rig.digitizer.arm()
    rig.awg.fire()
    record = rig.digitizer.fetch()
    return record.volts().astype(np.float32), 1 / record.interval_s


def evaluate_driverless_rig(directory):
    waveform_path, plan_path, trace_path, output_path = (
        str(Path(directory, name)) for name in ("w.npy", "e.h5", "scope.npy", "out.h5")
    )
    size_flags = [text for name, row_count in SIZES.items() for text in (f"--{name}", str(row_count))]
    app(
        ["drive", "memory", *size_flags, "--rf-v-pi", "3.7", "--out", waveform_path, "--run", plan_path],
        standalone_mode=False,
    )
    # The MSO5 has the largest record length.
    with labrc.open_reservoir(bench=Bench(instruments={"digitizer": "mso5"})) as reservoir:
        theta_s = labrc.load_run(plan_path).provenance["theta_s"]
        voltages_v, rate_hz = play_and_record(reservoir, np.load(waveform_path), theta_s, wait_s=0.01)
        ideal_capacity = compute_ideal_capacity(reservoir.simulator.bench, reservoir)
    np.save(trace_path, voltages_v)
    app(
        ["demux", trace_path, "--run", plan_path, "--sample-rate", str(rate_hz), "--out", output_path],
        standalone_mode=False,
    )
    return labrc.load_run(output_path).score, ideal_capacity
