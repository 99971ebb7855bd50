"""Comparison of a bench's states with the continuous model, and an observer that logs rejected records."""

import numpy as np

import labrc

from support.fault_injection import WIRING

INPUTS = np.random.default_rng(0).uniform(-1, 1, 1000)


class RejectionLog(labrc.Observer):
    def __init__(self):
        self.reasons = []

    def rejected(self, record, reason):
        self.reasons.append(reason)


def compute_state_errors(reservoir, inputs=INPUTS[:600], **settings):
    """Return the states of `reservoir` minus those of the continuous backend with `settings`."""
    return reservoir.run(inputs) - labrc.open_reservoir("continuous", **settings).run(inputs)


def compute_max_row_error(states, **settings):
    """Return the largest mean error of a row of `states`, which a default bench gave for the first rows of INPUTS."""
    expected = labrc.open_reservoir("continuous", **{"phi": "0.07pi"} | WIRING | settings).run(INPUTS[: len(states)])
    return np.abs((states - expected).mean(axis=1)).max()
