"""Counting the healthy records that are rejected on a random bench."""

import contextlib
import random

import numpy as np

import labrc
from labrc_sim import Bench, Instruments

DIGITIZERS = ("dho814", "dho814", "ds1000z", "mso5", "infiniivision")


class RecordCounter(labrc.Observer):
    def __init__(self):
        self.accepted_count, self.reasons = 0, []

    def taken(self, segment_record):
        self.accepted_count += 1

    def rejected(self, record, reason):
        self.reasons.append(reason)


def count_rejections(seed, run_count=10):
    """Return the number of accepted records, and the reason for each rejected one, on the random bench `seed`."""
    rng, counter = random.Random(seed), RecordCounter()
    bench = Bench.random(seed).model_copy(update={"instruments": Instruments(digitizer=rng.choice(DIGITIZERS))})
    bench = rng.choice([bench, bench, bench.with_snr(None), bench.with_snr(55), bench.with_snr(15)])
    with labrc.open_reservoir(bench=bench, nodes=100, observer=counter) as reservoir:
        for run_index in range(run_count):
            inputs = np.random.default_rng([seed, run_index]).uniform(-1, 1, 600)
            if run_index % 2:
                inputs[:200], inputs[400:] = 0, 1
            with contextlib.suppress(labrc.LabrcError):  # an infeasible setting, or a rejection that is counted
                reservoir.configure(
                    nodes=rng.choice([10, 30, 100, 246, 246, 600]),
                    mode=rng.choice(["esn", "esn", "elm"]),
                    kappa=rng.choice([0.2, 0.6, 0.9, 0.97]),
                    phi=rng.uniform(0, np.pi),
                    gamma=rng.choice([0, 0.02, 0.3, 0.3, 1, 1.5]),
                    mismatch=rng.choice([1, 1, 3.4, 7.5]),
                    mask=rng.choice(["uniform", "binary"]),
                    repeats=2,
                )
                reservoir.run(inputs)
    return counter.accepted_count, counter.reasons
