"""Alignment and demultiplexing of external recordings."""

import numpy as np
import pytest

import labrc
from labrc.tasks.generators import generate_mackey_glass

from support.synthetic_recordings import THETA_S, evaluate_random_recording, simulate_recording

SAMPLE_RATE = 5e6
EXACT_THETA_S = 1e-6
START_S = 99.5 / SAMPLE_RATE


def make_recording(input_count):
    drive = np.random.default_rng(0).uniform(-1, 1, (input_count, 20))
    return drive, np.concatenate([np.zeros(100), np.repeat(np.sin(drive), 5), np.zeros(100)])


def make_drive(inputs):
    return labrc.open_reservoir("ideal", nodes=100).drive(inputs)


DRIVE = make_drive(np.random.default_rng(0).uniform(-1, 1, 500))


@pytest.fixture(scope="module")
def samples():
    return simulate_recording(DRIVE, 5.004, ppm=-80, lead_sample_count=777.7)[0]


@pytest.mark.parametrize("input_count", [5, 40])
def test_locate_drive_with_start_and_matching_drive_measures_quality(input_count):
    drive, samples = make_recording(input_count)
    drive_location = labrc.locate_drive(samples, SAMPLE_RATE, drive, EXACT_THETA_S, START_S)
    assert drive_location.quality > 0.9
    assert np.corrcoef(drive_location.states().ravel(), np.sin(drive).ravel())[0, 1] > 0.99


@pytest.mark.parametrize("input_count", [5, 40])
def test_demultiplex_with_start_and_wrong_drive_raises_unless_check_is_off(input_count):
    drive, samples = make_recording(input_count)
    wrong_drive = np.random.default_rng(1).uniform(-1, 1, drive.shape)
    with pytest.raises(labrc.MismatchError, match=r"does not match the drive.*--no-check-alignment"):
        labrc.demultiplex(samples, SAMPLE_RATE, wrong_drive, EXACT_THETA_S, start=START_S)
    states = labrc.demultiplex(samples, SAMPLE_RATE, wrong_drive, EXACT_THETA_S, start=START_S, check_alignment=False)
    assert np.corrcoef(states.ravel(), np.sin(drive).ravel())[0, 1] > 0.99


@pytest.mark.parametrize("error_nodes", [-1, 1, 3])
def test_demultiplex_with_wrong_start_raises(error_nodes):
    drive, samples = make_recording(40)
    with pytest.raises(labrc.MismatchError):
        labrc.demultiplex(samples, SAMPLE_RATE, drive, EXACT_THETA_S, start=START_S + error_nodes * EXACT_THETA_S)


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 9, 39])
def test_locate_drive_with_random_recording_recovers_timing_and_states(seed):
    timing_error, state_error, _ = evaluate_random_recording(seed, inputs=400)
    assert timing_error < 0.1 and state_error < 2.5


def test_demultiplex_with_integer_sample_and_hold_from_first_sample_recovers_states():
    states = np.sin(DRIVE + 0.8) ** 2
    adc_codes = np.rint(-9000 * states.ravel()[(np.arange(int(DRIVE.size * 3.3)) / 3.3).astype(int)]).astype(np.int16)
    recovered_states = labrc.demultiplex(adc_codes, 3.3e6, 5 * DRIVE, 1e-6)
    assert np.std(recovered_states / -9000 - states) < 0.01


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda samples: (samples, make_drive(np.random.default_rng(1).uniform(-1, 1, 500))),
        lambda samples: (np.random.default_rng(0).normal(size=samples.size), DRIVE),
        lambda samples: (np.zeros(samples.size), DRIVE),
        lambda samples: (np.delete(samples, slice(150_000, 150_007)), DRIVE),
        lambda samples: (samples[:200_000], DRIVE),
        lambda samples: (np.append(samples[20_000:], np.zeros(20_000)), DRIVE),
        lambda samples: (
            simulate_recording(make_drive(4 * generate_mackey_glass(500, 1) - 3.7), 5.004)[0],
            make_drive(4 * generate_mackey_glass(500, 2) - 3.7),
        ),
    ],
    ids=["other inputs", "noise", "flat", "lost samples", "short", "late", "another interval of a smooth series"],
)
def test_demultiplex_with_mismatched_recording_raises(samples, corrupt):
    samples, drive = corrupt(samples)
    with pytest.raises(labrc.MismatchError):
        labrc.demultiplex(samples, 5.004 / THETA_S, drive, THETA_S)
