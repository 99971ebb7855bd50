"""labrc's speed compared with other libraries, in one run. Needs the `bench` extra:  python -m benchmarks.speed"""

import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pyvisa
import rclib
import reservoirpy.nodes as rpy
import scipy.sparse

import labrc
from labrc_calibration.acquisition.alignment.pilot_alignment import align_record
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Rig
from labrc_sim import Bench, Loop, LoopSolver

from benchmarks.measuring import measure_best_time_s, print_heading, print_row
from support.served_bench import serve_bench

RNG = np.random.default_rng(0)
INPUTS = RNG.uniform(-1, 1, (10_000, 1))
TARGETS = np.column_stack([np.roll(INPUTS[:, 0], lag) for lag in range(60)])
TRAIN, RIDGE = slice(4000), 1e-6


def format_ms(seconds):
    return f"{1e3 * seconds:.1f} ms"


def create_reservoirpy_ring(reservoir):
    """Return a ReservoirPy sparse ring, the paper's Eq. 3, with the mask and nonlinearity of `reservoir`."""
    mask, node_indices = reservoir.mask(), np.arange(reservoir.settings.nodes)
    ring_matrix = scipy.sparse.csr_array((np.ones(node_indices.size), (node_indices, np.roll(node_indices, 1))))
    bias = 0.3 * mask[:, 1] + reservoir.settings.phi
    return rpy.Reservoir(W=ring_matrix, Win=0.3 * mask[:, :1], bias=bias, activation=lambda u: 0.9 * np.sin(u) ** 2)


def benchmark_equations(nodes):
    reservoir = labrc.open_reservoir("ideal", nodes=nodes)
    peer_reservoir = create_reservoirpy_ring(reservoir)
    labrc_s, peer_s = (
        measure_best_time_s(lambda: reservoir.run(INPUTS), 15),
        measure_best_time_s(lambda: peer_reservoir.run(INPUTS)),
    )
    print_row(
        f"Eq. 5 states, D = {nodes}", format_ms(labrc_s), f"ReservoirPy {format_ms(peer_s)}", f"{peer_s / labrc_s:.0f}×"
    )

    # Detection noise at 40 dB for the training rows. It is drawn once, because the other libraries simulate none.
    noise = 0.01 * np.sqrt(np.mean(reservoir.run(INPUTS) ** 2)) * RNG.standard_normal((TRAIN.stop, nodes))

    def fit_with_labrc():
        states = reservoir.run(INPUTS)
        states[TRAIN] += noise
        labrc.fit_readout(states[TRAIN], TARGETS[TRAIN], RIDGE).predict(states[TRAIN.stop :])

    def fit_with_reservoirpy():
        states = peer_reservoir.run(INPUTS)
        states[TRAIN] += noise
        rpy.Ridge(ridge=RIDGE).fit(states[TRAIN], TARGETS[TRAIN]).run(states[TRAIN.stop :])

    rclib_model = rclib.ESN()
    rclib_model.add_reservoir(rclib.reservoirs.RandomSparse(nodes, 0.9, sparsity=1 / nodes, input_scaling=0.3))
    rclib_model.set_readout(rclib.readouts.Ridge(RIDGE, include_bias=True))

    def fit_with_rclib():
        rclib_model.fit(INPUTS[TRAIN], TARGETS[TRAIN])
        rclib_model.predict(INPUTS[TRAIN.stop :])

    labrc_s, *peer_times_s = (
        measure_best_time_s(function, 15) for function in (fit_with_labrc, fit_with_reservoirpy, fit_with_rclib)
    )
    comparison_text = f"ReservoirPy {format_ms(peer_times_s[0])}, rclib {format_ms(peer_times_s[1])}"
    print_row(
        f"Noisy states, 60-target ridge, prediction, D = {nodes}",
        format_ms(labrc_s),
        comparison_text,
        f"{min(peer_times_s) / labrc_s:.1f}×",
    )

    continuous_reservoir = labrc.open_reservoir("continuous", nodes=nodes)
    labrc_s, real_time_s = (
        measure_best_time_s(lambda: continuous_reservoir.run(INPUTS)),
        len(INPUTS) * nodes * continuous_reservoir.theta_s,
    )
    reference_states = continuous_reservoir.drive(INPUTS[:1000]).ravel()
    loop = Loop(0.9, continuous_reservoir.settings.phi, 1, nodes + 1, 240e-9 / continuous_reservoir.theta_s)
    LoopSolver(loop, steps=512).compute_states(reference_states, reference_states)
    max_error = np.abs(continuous_reservoir.run(INPUTS[:1000]).ravel() - reference_states).max()
    print_row(
        f"Eq. 7, D = {nodes}, largest error {max_error:.1e}",
        format_ms(labrc_s),
        f"real time {format_ms(real_time_s)}",
        f"{real_time_s / labrc_s:.0f}×",
    )


def benchmark_download():
    """Time a download from a server in another process, so that client and server do not share an interpreter."""
    with serve_bench(Bench()) as rig_path, Rig(rig_path) as rig:
        rig.awg.load(np.zeros(16), 1e6)
        rig.digitizer.configure(12.5e6, 0.8, -0.3, 0.3)
        rig.digitizer.arm()
        rig.awg.fire()
        byte_count = rig.digitizer.fetch().codes.nbytes
        labrc_s = measure_best_time_s(lambda: rig.digitizer.link.query_block(":WAV:DATA?", byte_count))
        address = rig.file.tables["digitizer"].address
        with pyvisa.ResourceManager("@py").open_resource(address, read_termination="\n") as visa_resource:
            peer_s = measure_best_time_s(lambda: visa_resource.query_binary_values(":WAV:DATA?", "H"), 3)
    rate_texts = [f"{byte_count / duration_s / 1e6:.0f} MB/s" for duration_s in (labrc_s, peer_s)]
    print_row("Download of 20 MB", rate_texts[0], f"`query_binary_values` {rate_texts[1]}", f"{peer_s / labrc_s:.1f}×")


class RecordCapture(labrc.Observer):
    def taken(self, take):
        self.take = take


def benchmark_virtual_bench():
    with labrc.open_reservoir("virtual") as reservoir:
        real_time_s = len(INPUTS) * 246 * reservoir.plan.layout.slot_s
        labrc_s = measure_best_time_s(lambda: reservoir.run(INPUTS))
        print_row(
            "10,000 inputs on the virtual bench",
            format_ms(labrc_s),
            f"real time {format_ms(real_time_s)}",
            f"{real_time_s / labrc_s:.1f}×",
        )
        long_inputs = np.tile(INPUTS, (10, 1))
        long_run_s = measure_best_time_s(lambda: reservoir.run(long_inputs), 2)
        memory_overhead_texts = []
        for inputs in (INPUTS, long_inputs):
            tracemalloc.start()
            memory_overhead_texts.append(
                f"{(-reservoir.run(inputs).nbytes + tracemalloc.get_traced_memory()[1]) / 1e6:.0f} MB"
            )
            tracemalloc.stop()
        comparison_text = f"beyond the states {memory_overhead_texts[1]}, against {memory_overhead_texts[0]}"
        print_row(
            "100,000 inputs on the virtual bench",
            format_ms(long_run_s),
            comparison_text,
            f"{long_run_s / labrc_s:.1f}× the time",
        )

        frames, original_acquire = [], reservoir.steering.acquire
        reservoir.steering.acquire = lambda frame, watch=None: frames.append(frame) or original_acquire(frame, watch)
        reservoir.observer = record_capture = RecordCapture()
        reservoir.run(INPUTS[: reservoir.plan.inputs_per_segment])
        setup = reservoir.steering.recorder.setup

        def recover_states():
            align_record(
                record_capture.take.record, frames[-1], setup.direct_response_s, setup.clock_error, Tolerances()
            )
            record_capture.take.states()

        samples_per_s = record_capture.take.record.codes.size / measure_best_time_s(recover_states)
        print_row(
            "Alignment and demultiplexing",
            f"{samples_per_s / 1e6:.0f} M samples/s",
            "the digitiser 12.5 M/s",
            f"{samples_per_s / 12.5e6:.0f}×",
        )


def benchmark_virtual_sweep():
    durations_s = []
    for worker_count in (1, 2):
        start_s = time.perf_counter()
        labrc.sweep("memory", {"kappa": np.linspace(0.3, 0.95, 10), "phi": [0.3, 0.8, 1.3, 1.8]}, workers=worker_count)
        durations_s.append(time.perf_counter() - start_s)
    print_row(
        "Sweep of 40 points on the virtual bench",
        format_ms(durations_s[1]),
        f"one core {format_ms(durations_s[0])}",
        f"{durations_s[0] / durations_s[1]:.2f}×",
    )


if __name__ == "__main__":
    print_heading("Workload", "labrc", "Reference", "Ratio")
    benchmark_equations(246)
    benchmark_equations(1500)
    benchmark_download()
    benchmark_virtual_bench()
    benchmark_virtual_sweep()
    help_s = measure_best_time_s(lambda: subprocess.run([sys.executable, "-m", "labrc", "--help"], capture_output=True))
    print_row("`labrc --help`", format_ms(help_s), "", "")
