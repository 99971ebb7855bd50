"""The ITC4001 emulator: its protections and turn-on delay."""

import pytest


def test_output_on_emits_only_with_limits_closed_interlock_and_delay(open_client):
    client = open_client()
    assert client.send_commands("laser", "SOUR:CURR 0.1", "OUTP ON") == 0
    # the default compliance voltage trips the protection immediately
    assert client.query_instrument("laser", "OUTP?") == "0"
    assert client.send_commands("laser", "SOUR:CURR:LIM 0.058", "OUTP:PROT:VOLT 3", "OUTP ON") == 0
    assert client.plant.power_mw == 0
    client.clock.advance(2)
    assert client.plant.power_mw == pytest.approx(10)
    client.simulator.devices["laser"].trip_protection()
    assert client.plant.power_mw == 0
    assert client.send_commands("laser", "OUTP ON") == 22
    client.send_commands("laser", "OUTP2 ON", "*RST")
    assert client.query_instrument("laser", "OUTP2?;:SOUR:CURR?") == "0;1.000000E-01"
