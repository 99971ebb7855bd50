"""The software reservoirs compared with other libraries, in one run. Needs the `bench` extra and a C++ compiler:

python -m benchmarks.software
"""

import tempfile

import brian2 as b2
import numpy as np
import rclib
import reservoirpy.nodes as rpy

import labrc

from benchmarks.measuring import measure_best_time_s, print_heading, print_row

INPUTS = np.random.default_rng(0).uniform(-1, 1, (10_000, 1))


def benchmark_network(nodes):
    """Time networks with ten sources per node. rclib cannot return states alone, so its time includes one output."""
    reservoir = labrc.open_reservoir("network", nodes=nodes)
    mask = 0.3 * reservoir.mask()
    peer_reservoir = rpy.Reservoir(W=reservoir.weights, Win=mask[:, :1], bias=mask[:, 1])
    rclib_model = rclib.ESN()
    rclib_model.add_reservoir(rclib.reservoirs.RandomSparse(nodes, 0.9, sparsity=10 / nodes, input_scaling=0.3))
    rclib_model.set_readout(rclib.readouts.Ridge(1e-6, include_bias=True))
    rclib_model.fit(INPUTS[:2000], INPUTS[:2000])
    readout = labrc.fit_readout(reservoir.run(INPUTS[:2000]), INPUTS[:2000], 1e-6)
    for peer_name, run_labrc, run_peer in (
        ("ReservoirPy", lambda: reservoir.run(INPUTS), lambda: peer_reservoir.run(INPUTS)),
        ("rclib", lambda: readout.predict(reservoir.run(INPUTS)), lambda: rclib_model.predict(INPUTS)),
    ):
        labrc_s, peer_s = measure_best_time_s(run_labrc), measure_best_time_s(run_peer)
        print_row(
            f"Network, {nodes} units",
            f"{1e3 * labrc_s:.1f} ms",
            f"{peer_name} {1e3 * peer_s:.1f} ms",
            f"{peer_s / labrc_s:.1f}×",
        )


SYNAPSE = """w : 1 (constant)
U : 1 (constant)
D : second (constant)
F : second (constant)
u : 1
R : 1
last : second"""
ON_SPIKE = """R = 1 - (1 - R) * exp((last - t) / D)
u = U + u * (1 - U) * exp((last - t) / F)
s += w * u * R
R -= u * R
last = t"""


def benchmark_liquid(neuron_count=1000, input_count=1000):
    """Time the liquid against Brian2's standalone C++ mode, excluding compilation.

    Both use the same network, integration method and time step.
    """
    reservoir = labrc.open_reservoir("liquid", nodes=neuron_count)
    labrc_s, wiring, settings = (
        measure_best_time_s(lambda: reservoir.run(INPUTS[:input_count])),
        reservoir.wiring,
        reservoir.settings,
    )
    with tempfile.TemporaryDirectory() as directory:
        b2.set_device("cpp_standalone", directory=directory)
        b2.defaultclock.dt = 0.2 * b2.ms
        equations = """dv/dt = (clip(gain * x(t) + offset + s, -1, 1e9) - v) / (20 * ms) : 1 (unless refractory)
            ds/dt = -s / (5 * ms) : 1
            gain : 1 (constant)
            offset : 1 (constant)"""
        namespace = {"x": b2.TimedArray(INPUTS[:input_count, 0], dt=settings.input_ms * b2.ms)}
        neuron_group = b2.NeuronGroup(
            neuron_count, equations, "rk2", threshold="v >= 1", reset="v = 0", refractory=2 * b2.ms, namespace=namespace
        )
        input_weights, bias = settings.gamma * reservoir.mask().T
        neuron_group.gain, neuron_group.offset = input_weights, settings.background + settings.bias_scale * bias
        synapses = b2.Synapses(neuron_group, neuron_group, SYNAPSE, on_pre=ON_SPIKE)
        synapses.connect(i=wiring.sources, j=wiring.targets)
        synapses.w, synapses.delay = wiring.weights, wiring.delays_ms * b2.ms
        synapses.U, synapses.R = wiring.dynamics[:, 0], 1
        synapses.D, synapses.F = wiring.dynamics[:, 1] * b2.ms, wiring.dynamics[:, 2] * b2.ms
        spike_monitor = b2.SpikeMonitor(neuron_group, record=False)
        b2.Network(neuron_group, synapses, spike_monitor).run(input_count * settings.input_ms * b2.ms)
        durations_s = []
        for _ in range(5):
            b2.device.run()
            durations_s.append(b2.device._last_run_time)
        rate_hz = spike_monitor.num_spikes / neuron_count / (input_count * settings.input_ms / 1e3)
    workload_name = (
        f"Liquid, {neuron_count} neurons ({reservoir.activity['mean_rate_hz']:.2f} Hz; Brian2 {rate_hz:.2f} Hz)"
    )
    print_row(
        workload_name,
        f"{1e3 * labrc_s:.0f} ms",
        f"Brian2 {1e3 * min(durations_s):.0f} ms",
        f"{min(durations_s) / labrc_s:.1f}×",
    )


if __name__ == "__main__":
    print_heading("Workload", "labrc", "Peer", "Ratio")
    benchmark_network(100)
    benchmark_network(1000)
    benchmark_liquid()
