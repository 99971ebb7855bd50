"""The Trueform driver and the settings that link its two channels."""

import struct

import numpy as np
import pytest

from labrc_drivers import Rig, RigFile
from labrc_sim import Bench, Quirks, VirtualBench

from support.transcripts import replay_transcript

INVERTED_QUIRKS = Quirks().invert_fields()

WAVEFORM_V = np.array([0, 1.0, -1.0, 0])


@pytest.mark.parametrize("needs_second_output", [False, True])
def test_load_combine_on_plays_only_the_waveform(connect, needs_second_output):
    simulator, rig = connect(quirks=Quirks(awg_combine_needs_second_output=needs_second_output))
    simulator.devices["awg"].execute_message(f"SOUR2:VOLT 8;:SOUR1:COMB:FEED CH2;:OUTP2 {needs_second_output:d}", None)
    rig.awg.load(WAVEFORM_V, 1e6)
    rig.awg.fire()
    np.testing.assert_allclose(simulator.plant.rf.compute_volts(0, 4), WAVEFORM_V, atol=1e-3)


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("SOUR1:COMB:FEED CH2", "Combine"),
        ("SOUR2:COMB:FEED CH1", "Combine"),
        ("SOUR1:TRAC ON", "tracking"),
        ("SOUR2:TRAC INV", "tracking"),
        ("SOUR2:VOLT:COUP ON", "voltage coupling"),
        ("SOUR1:FREQ:COUP ON", "frequency coupling"),
        ("SOUR1:RATE:COUP ON", "sample rate coupling"),
    ],
)
def test_load_channels_linked_unlinks_and_preserves_channel_2(connect, command, label):
    simulator, rig = connect()
    device = simulator.devices["awg"]
    device.execute_message(command, None)
    assert label in str(rig.awg.get_notes())
    expected = vars(device.channels[2]) | {"combine_feed": "NONE", "tracking": "OFF"}
    rig.awg.load(WAVEFORM_V, 1e6)
    assert vars(device.channels[2]) == expected
    assert rig.awg.get_notes() == ["its output is on"]


def test_load_one_channel_model_sends_no_two_channel_command(connect, caplog):
    _, rig = connect()
    rig.awg.identity = "Agilent Technologies,33521B,0,1"
    with caplog.at_level("DEBUG", "labrc.wire"):
        rig.awg.load(WAVEFORM_V, 1e6)
    assert "OUTP1 ON" in caplog.text
    assert not any(keyword in caplog.text for keyword in ("COMB", "TRAC", "COUP"))


def test_load_cached_waveform_is_uploaded_again_only_when_invalid(monkeypatch):
    first_waveform, second_waveform, third_waveform = np.random.default_rng(0).uniform(-0.1, 0.1, (3, 25_000))
    with (
        VirtualBench(Bench(awg_points=60_000)) as simulator,
        Rig(RigFile.parse(simulator.rig()), simulator.clock) as rig,
    ):
        link, upload_headers = rig.awg.link, []
        write = link.write_block
        monkeypatch.setattr(
            link, "write_block", lambda header, data: upload_headers.append(header) or write(header, data)
        )

        def count_uploads(*waveforms):
            upload_headers.clear()
            for waveform_v in waveforms:
                rig.awg.load(waveform_v, 1e6)
                channel = simulator.devices["awg"].channels[1]
                assert np.corrcoef(channel.tables[channel.selected][1:25_001], waveform_v)[0, 1] > 0.9999
            return len(upload_headers)

        assert count_uploads(first_waveform, first_waveform) == 2
        rig.awg.keeps_waveforms = True
        assert count_uploads(first_waveform, second_waveform, first_waveform, second_waveform) == 2
        link.write("SOUR1:DATA:VOL:CLE")  # emulate a front-panel change
        assert count_uploads(first_waveform, second_waveform, first_waveform) == 2
        rig.awg.forget_waveforms()
        assert count_uploads(second_waveform, first_waveform, second_waveform) == 2
        assert count_uploads(third_waveform, first_waveform, third_waveform) == 2  # the memory holds two waveforms


def test_load_long_waveform_with_conflict_errors_succeeds(connect):
    simulator, rig = connect(quirks=INVERTED_QUIRKS)
    simulator.leave_untidy()
    rig.awg.errors()
    for _ in range(2):
        rig.awg.load(np.ones(1_100_000), 1e6)
    assert simulator.devices["awg"].channels[1].phase_deg == 0


def test_33522b_matches_transcript():
    table = struct.pack("<32h", 0, 32767, -16384, 32767, -32767, *[0] * 27).decode("latin-1")
    script = f"""
        > *IDN?
        < Agilent Technologies,33522B,MY57801384,4.00-1.19-2.00-58-00
        !
        > SOUR1:DATA:VOL:CAT?
        < "OLD"
        > SOUR1:DATA:ATTR:POIN? "OLD"
        < +250
        > SOUR1:DATA:VOL:FREE?
        < +1048320
        > OUTP1 OFF !
        > SOUR1:TRAC?
        < OFF
        > SOUR2:TRAC?
        < OFF
        > SOUR1:COMB:FEED?
        < NONE
        > SOUR2:COMB:FEED?
        < NONE
        > SOUR1:VOLT:COUP:STAT?
        < 0
        > SOUR1:FREQ:COUP:STAT?
        < 0
        > SOUR1:RATE:COUP:STAT?
        < 0
        > SOUR1:VOLT:UNIT VPP
        > OUTP1:LOAD INF
        > SOUR1:DATA:VOL:CLE
        > FORM:BORD SWAP !
        > SOUR1:BURS:PHAS 0 !
        > SOUR1:DATA:ARB:DAC LABRC,#264{table}
        > *OPC?
        < 1
        !
        > SOUR1:FUNC:ARB LABRC
        > SOUR1:FUNC ARB
        > SOUR1:FUNC:ARB:ADV SRAT
        > SOUR1:FUNC:ARB:SRAT 999191.000000
        > SOUR1:FUNC:ARB:FILT OFF
        > SOUR1:VOLT:OFFS 0
        > SOUR1:VOLT 4
        > OUTP1:POL NORM
        > SOUR1:BURS:MODE TRIG
        > SOUR1:BURS:NCYC 1
        > TRIG1:SOUR BUS
        > TRIG1:DEL 0
        > INIT1:CONT ON
        > OUTP:SYNC ON
        > OUTP:SYNC:SOUR CH1
        > OUTP1:SYNC:MODE NORM
        > OUTP1:SYNC:POL NORM !
        > SOUR1:BURS:STAT ON
        > SYST:ERR?
        < -221,"Settings conflict;sweep turned off by selection of other mode or modulation"
        !
        > SOUR1:BURS:STAT?
        < 1
        > SOUR1:DATA:ATTR:POIN?
        < +32
        > SOUR1:VOLT?
        < +4.0000000000000E+00
        > SOUR1:FUNC:ARB:SRAT?
        < +9.9919100000000E+05
        > OUTP1 ON !
        > *TRG !
    """
    with replay_transcript("awg", "33522b", script, max_v=3, load_ohm=float("inf")) as awg:
        assert awg.load(np.array([0, 2, -1.0]), 999_191) == 999_191
        awg.fire()
