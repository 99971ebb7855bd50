"""Identification from records that a direct integration of the delay equation produces."""

import math

import numpy as np
import pytest

from labrc_calibration.acquisition.folding import BINS_PER_SLOT, FoldedRecord, PeriodicFrame
from labrc_calibration.acquisition.frames import Frame, FrameLayout, PilotLevels
from labrc_calibration.modulator import identification
from labrc_calibration.modulator.averaged_record import AveragedRecord
from labrc_calibration.modulator.model import Conditions, RigModel
from labrc_calibration.modulator.response import Response

SLOT_S = 1e-6
BIN_S = SLOT_S / BINS_PER_SLOT
STEPS_PER_BIN = 4
PATTERN_V = np.random.default_rng(0).uniform(-1.5, 1.5, 256)
PERIOD_COUNT = 3
DELAY_S = 20.25e-6
RESPONSE_S = 0.3e-6
PHASE_RAD = 0.6
SWING_V = 0.8
ZERO_V = 0.1
IDEAL_PORT = Response((1.0,), 0.0, BIN_S)
INITIAL_MODEL = RigModel(1.0, (0.0,) * 4, 0.0, 0.0, IDEAL_PORT, Response((1.0,), 20e-6, BIN_S), IDEAL_PORT)


def synthesize_record(loop_rad, initial_conditions):
    """Return the last period of the pattern, for a first-order loop and ports that have no filter."""
    step_s = BIN_S / STEPS_PER_BIN
    delay_steps = round(DELAY_S / step_s)
    decay = math.exp(-step_s / RESPONSE_S)
    body_v = np.tile(PATTERN_V, PERIOD_COUNT)
    optical_powers, feedback = [0.0] * delay_steps, 0.0
    for drive_rad in np.repeat(body_v, BINS_PER_SLOT * STEPS_PER_BIN).tolist():
        previous_feedback, feedback = feedback, decay * feedback + (1 - decay) * optical_powers[-delay_steps]
        optical_powers.append(math.sin(PHASE_RAD + drive_rad + loop_rad * (previous_feedback + feedback) / 2) ** 2)
    bin_count = PATTERN_V.size * BINS_PER_SLOT
    optical_power = np.reshape(optical_powers[-bin_count * STEPS_PER_BIN :], (bin_count, STEPS_PER_BIN)).mean(axis=1)
    noise_v = 0.002
    voltages_v = ZERO_V + SWING_V * optical_power + np.random.default_rng(1).normal(0, noise_v, bin_count)
    layout = FrameLayout(SLOT_S, 1 / BIN_S, lead_slots=24, slots_per_symbol=1, symbol_count=16, latencies_s=(0, 0))
    frame = Frame.from_body(body_v, layout, PilotLevels.create_generic(1.0), seed=0)
    periodic_frame = PeriodicFrame(frame, PATTERN_V, settling_periods=PERIOD_COUNT - 1)
    return AveragedRecord(
        FoldedRecord(periodic_frame, None, voltages_v, np.ones(bin_count), noise_v), initial_conditions
    )


def test_fit_records_open_loop_recovers_phase_swing_and_zero():
    record = synthesize_record(0.0, Conditions(PHASE_RAD + 0.2, 1.2 * SWING_V, 0.0, 0.0))
    conditions = (
        identification.fit_records(INITIAL_MODEL, [record], {}, identification.keep_model).records[0].conditions
    )
    fitted_values = conditions.phase_rad, conditions.swing_v, conditions.zero_v
    assert fitted_values == pytest.approx((PHASE_RAD, SWING_V, ZERO_V), abs=0.001)


@pytest.mark.parametrize("loop_rad", [0.8, -0.5])
def test_fit_loop_first_order_loop_recovers_gain_delay_and_time_constant(loop_rad):
    record = synthesize_record(loop_rad, Conditions(0.0, SWING_V, ZERO_V, 0.0))
    initial_estimate = identification.estimate_initial_loop(
        INITIAL_MODEL, record, delay_s=20e-6, delay_uncertainty_s=3e-6
    )
    loop_fit, compression = identification.fit_loop(initial_estimate.model, initial_estimate.records)
    conditions = loop_fit.records[0].conditions
    delay_s, response_s, _ = loop_fit.model.loop.fit_first_order()
    assert conditions.loop_rad == pytest.approx(loop_rad, rel=0.01)
    assert conditions.phase_rad == pytest.approx(PHASE_RAD, abs=0.01)
    assert (delay_s, response_s) == pytest.approx((DELAY_S, RESPONSE_S), abs=0.25 * BIN_S)
    assert compression.value < 0.02
