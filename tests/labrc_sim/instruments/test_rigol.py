"""The DHO814 emulator: arming and firmware quirks."""

import numpy as np
import pytest

STEP_CODES = [0, 32767, 0, -32767, 16384, 0, 0, 0]  # at 3.7 Vpp, code 32767 is half of the RF Vπ


def test_trigger_before_armed_is_ignored_and_keeps_previous_record(open_client):
    client = open_client()
    client.enable_light()
    client.upload_waveform(STEP_CODES)
    previous_record = client.acquire_record()
    client.send_commands("awg", "VOLT 1")
    client.arm_digitizer()
    client.send_commands("awg", "*TRG")
    # the status is updated only after the arming time
    assert client.query_instrument("digitizer", ":TRIG:STAT?") == "STOP"
    np.testing.assert_array_equal(client.read_record(), previous_record)
    client.clock.advance(10)
    assert client.query_instrument("digitizer", ":TRIG:STAT?") == "WAIT"


def test_settings_edge_case_values_reproduce_firmware_quirks(open_client):
    client = open_client()
    assert client.send_commands("digitizer", ":ACQ:MDEP 100k") == 0
    assert client.send_commands("digitizer", ":ACQ:MDEP " + client.query_instrument("digitizer", ":ACQ:MDEP?")) == -222
    assert client.send_commands("digitizer", ":NOPE") == -100
    client.send_commands("digitizer", ":TIM:MAIN:SCAL 0.00019999999999999998")
    assert float(client.query_instrument("digitizer", ":TIM:MAIN:SCAL?")) == pytest.approx(198e-6)
    client.send_commands("digitizer", ":STOP", ":TIM:MAIN:SCAL 1")
    # limited to the duration of the stored record
    assert float(client.query_instrument("digitizer", ":TIM:MAIN:SCAL?")) == pytest.approx(320e-6)
