"""The memory task on simulated rigs that lack instruments, compared with ideal settings and alignment."""

import tempfile

from benchmarks.measuring import print_heading, print_row
from support.partial_rigs import (
    MODULATOR_BENCHES,
    evaluate_amplifier_rig,
    evaluate_driverless_rig,
    evaluate_modulator_rig,
    evaluate_python_rig,
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        results = {name: evaluate_modulator_rig(bench) for name, bench in MODULATOR_BENCHES.items()}
        results |= {
            "Optical amplifier": evaluate_amplifier_rig(directory),
            "No driver": evaluate_driverless_rig(directory),
            "Python drivers": evaluate_python_rig(),
        }
    print_heading("Rig", "Capacity", "Fraction of ideal", "κ error", "φ error (rad)", "Operator prompts")
    for name, (capacity, ideal_capacity, *errors_and_calls) in results.items():
        errors = (
            [f"{errors_and_calls[0]:+.1%}", f"{errors_and_calls[1]:+.3f}", errors_and_calls[2]]
            if errors_and_calls
            else ["", "", ""]
        )
        print_row(name, f"{capacity:.1f}", f"{capacity / ideal_capacity:.2f}", *errors)
