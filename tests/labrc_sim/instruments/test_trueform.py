"""The 33522B emulator: its waveform memory, and the effect of its settings on the optical power."""

import numpy as np
import pytest

STEP_CODES = [0, 32767, 0, -32767, 16384, 0, 0, 0]  # at 3.7 Vpp, code 32767 is half of the RF Vπ


def test_playback_valid_commands_matches_modulator_transfer_function(open_client):
    client = open_client()
    client.enable_light()
    assert client.upload_waveform(STEP_CODES) == 0
    expected = 20 * 0.05 * np.sin(np.pi / 4 * np.array(STEP_CODES) / 32767) ** 2
    np.testing.assert_allclose(client.acquire_record()[90:800:100], expected, atol=2e-3)


def test_load_50_ohm_into_high_impedance_doubles_voltage(open_client):
    client = open_client(load_ohm=1e6)
    client.enable_light()
    client.upload_waveform(STEP_CODES)
    assert client.acquire_record()[190] == pytest.approx(1.0, abs=2e-3)
    client.send_commands("awg", "OUTP:LOAD INF")
    assert float(client.query_instrument("awg", "VOLT?")) == pytest.approx(7.4)
    assert client.acquire_record()[190] == pytest.approx(1.0, abs=2e-3)


def test_upload_wrong_byte_order_gives_wrong_signal_without_error(open_client):
    client = open_client()
    client.enable_light()
    assert client.upload_waveform(STEP_CODES, big_endian=False) == 0
    assert client.acquire_record()[190] < 0.01


def test_playback_step_filter_attenuates_single_sample(open_client):
    client = open_client()
    client.enable_light()
    client.upload_waveform(STEP_CODES, "FUNC:ARB:FILT STEP")
    assert client.acquire_record()[190] < 0.3


def test_upload_existing_name_keeps_previous_waveform(open_client):
    client = open_client()
    client.upload_waveform(STEP_CODES)
    assert client.upload_waveform(STEP_CODES * 2) == 786
    assert int(client.query_instrument("awg", "DATA:ATTR:POIN?")) == 8
    assert int(client.query_instrument("awg", "DATA:VOL:FREE?")) == 16_000_000 - 128


def test_upload_larger_than_memory_is_rejected(open_client):
    assert open_client(awg_points=128).upload_waveform([0] * 129) == 781
