"""Measure memory capacity against the modulator's phase, calibrating once:  python phase_scan.py [rig file]"""

import sys

import labrc

with labrc.open_reservoir(sys.argv[1] if sys.argv[1:] else "virtual") as reservoir:
    capacities = {}
    for phi in ("0.1pi", "0.25pi", "0.4pi"):
        run = labrc.run_task("memory", reservoir, phi=phi, train=2000, validation=500, test=1000)
        capacities[phi] = run.score
        print(f"phi = {phi}: capacity {run.score:.1f}" + " [simulated]" * run.simulated)
