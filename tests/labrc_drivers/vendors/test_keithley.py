"""The Keithley drivers and four-wire (remote sense) mode."""

from contextlib import suppress

import pytest

from labrc_drivers import InstrumentError, Rig, RigFile
from labrc_drivers.doctor import examine_rig
from labrc_sim import Bench, Quirks, VirtualBench

from support.transcripts import replay_transcript

FOUR_WIRE_CASES = pytest.mark.parametrize(
    ("driver", "commands", "follows_measure_function"),
    [
        ("keithley2400", ":SYST:RSEN ON", False),
        ("keithley2450", ':SENS:FUNC "VOLT";:SENS:CURR:RSEN ON', False),
        ("keithley2450", ':SENS:FUNC "VOLT";:SENS:VOLT:RSEN ON', True),
        ("keithley2450", ':SENS:FUNC "RES";:SENS:RES:RSEN ON', True),
    ],
)


def make_bench(driver, follows_measure_function):
    quirks = Quirks(bias_sense_follows_measure_function=follows_measure_function)
    return Bench(instruments={"bias": driver}, quirks=quirks)


@FOUR_WIRE_CASES
def test_ramp_to_four_wire_output_off_gives_setpoint(connect, driver, commands, follows_measure_function):
    simulator, rig = connect(make_bench(driver, follows_measure_function))
    simulator.devices["bias"].execute_message(commands, None)
    assert simulator.devices["bias"].is_four_wire
    rig.bias.ramp_to(1.0)
    assert simulator.plant.bias_v == 1.0


@FOUR_WIRE_CASES
def test_ramp_to_four_wire_output_on_is_refused(connect, driver, commands, follows_measure_function):
    simulator, rig = connect(make_bench(driver, follows_measure_function))
    simulator.devices["bias"].execute_message(f"{commands};:OUTP 1", None)
    with pytest.raises(InstrumentError, match="four-wire"):
        rig.bias.ramp_to(1.0)
    assert simulator.plant.bias_v == 0


def test_ramp_to_sense_command_ignored_leaves_output_off(connect, monkeypatch):
    simulator, rig = connect(instruments={"bias": "keithley2400"})
    device = simulator.devices["bias"]
    monkeypatch.setattr(type(device), "is_four_wire", property(lambda _: True, lambda *_: None), raising=False)
    with suppress(InstrumentError):
        rig.bias.ramp_to(1.0)
    assert not device.output


@pytest.mark.parametrize("is_on", [False, True])
def test_doctor_four_wire_is_reported_and_unchanged(is_on):
    with VirtualBench(Bench(instruments={"bias": "keithley2400"})) as simulator:
        device = simulator.devices["bias"]
        device.execute_message(f":SYST:RSEN ON;:OUTP {is_on:d}", None)
        (finding,) = examine_rig(RigFile({"bias": RigFile.parse(simulator.rig()).tables["bias"]}))
    assert ("four-wire" in str(finding.problems), "four-wire" in str(finding.notes)) == (is_on, not is_on)
    assert (device.is_four_wire, device.output) == (True, is_on)


@pytest.mark.bench(instruments={"bias": "keithley2450"})
def test_connect_2450_in_tsp_mode_raises(virtual_bench):
    virtual_bench.devices["bias"].language = "TSP"
    with pytest.raises(InstrumentError, match="SCPI command set"):
        Rig(RigFile.parse(virtual_bench.rig()), virtual_bench.clock)


@pytest.mark.parametrize(
    ("model", "language_exchange", "model_commands", "sense_headers"),
    [
        (2400, "", "> :SENS:CURR:PROT 0.01\n> :SOUR:CLE:AUTO 0 !", [":SYST:RSEN"]),
        (
            2450,
            "> *LANG?\n< SCPI",
            "> :SOUR:VOLT:ILIM 0.01 !",
            [":SENS:CURR:RSEN", ":SENS:VOLT:RSEN", ":SENS:RES:RSEN"],
        ),
    ],
)
def test_keithley_matches_transcript(model, language_exchange, model_commands, sense_headers):
    sense_settings = "\n".join(f"> {header} 0" for header in sense_headers)
    sense_queries = "\n".join(f"> {header}?\n< 0" for header in sense_headers)
    script = f"""
        > *IDN?
        < KEITHLEY INSTRUMENTS INC.,MODEL {model},1234567,C30
        {language_exchange}
        !
        > :OUTP?
        < 0
        > :OUTP?
        < 0
        > :SOUR:FUNC VOLT
        > :SOUR:VOLT 0
        > :SOUR:VOLT:RANG 9
        {model_commands}
        {sense_settings} !
        {sense_queries}
        > :OUTP 1 !
        > :SOUR:VOLT -0.100000 !
    """
    with replay_transcript(
        "bias", f"keithley{model}", script, error_check=("SYST:ERR?", '0,"No error"'), min_v=-9, max_v=5
    ) as bias:
        bias.ramp_to(-0.1)
