"""Bench settings and inputs for tests of rigs that differ from the ideal first-order loop."""

import math

import numpy as np

SWING_V = 0.9 / 0.0675 * 0.05
HUM_AND_WANDER = {"hum_v": [0.015 * SWING_V], "phase_wander_rad": 0.01 / math.sqrt(2), "wander_hz": 7}
LIMITED_BIAS_AND_DRIVE = {"v_pi_v": 7, "bias_limit_v": 5, "rf_v_pi_v": 6, "awg_limit_v": 1}
RANDOM_INPUTS = np.random.default_rng(0).uniform(-1, 1, 300)
