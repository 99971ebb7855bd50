import numpy as np
import pytest

import labrc
from labrc_calibration import Recorder

from support.transcripts import acquire_record, replay_transcript


def test_dho800_configure_gives_planned_rate(connect):
    simulator, rig = connect()
    simulator.devices["digitizer"].execute_message(":ACQ:MDEP 10000;:TIM:SCAL 200e-6", None)
    window = simulator.devices["digitizer"].get_window()
    # matches a real oscilloscope's record
    assert (window.interval_s, window.first_s) == pytest.approx((4e-7, -0.002))
    for rate_hz in rig.digitizer.rates_hz[4:]:
        for sample_count in (5e3, 5e4):
            rig.digitizer.configure(rate_hz, sample_count / rate_hz, -1, 1)
            window = simulator.devices["digitizer"].get_window()
            assert (window.interval_s * rate_hz, window.first_s * rate_hz) == pytest.approx((1, 0), abs=1e-3)
    with labrc.open_reservoir() as reservoir:
        assert reservoir.plan.layout.sample_rate_hz == 12.5e6


def test_configure_offset_out_of_range_selects_coarser_range(connect):
    _, rig = connect(dark_v=3.0, noise_v=0.002, instruments={"digitizer": "ds1000z"})
    recorder = Recorder(rig).knowing(range_v=(2.9, 3.1))
    assert recorder.level().value == pytest.approx(3, abs=0.02) and recorder.record_count == 1


@pytest.mark.parametrize(
    ("driver", "model", "model_commands", "rate", "scale", "depth", "code_format", "preamble", "block", "volts"),
    [
        # volts = (code - yorig - yref) × yinc
        (
            "dho814",
            "DHO814",
            "> :TIM:ROLL 0",
            2.5e6,  # as measured on a real scope, with 10 k points at 200 µs/div
            "0.0002",
            10000,
            "WORD",
            "2e-05,-15000,32768",
            "#9000000004\x68\x45\x01\x80",
            [0, 0.30002],
        ),
        (
            "ds1000z",
            "DS1054Z",
            "",
            1e6,
            "0.005",
            60000,
            "BYTE",
            "4.000000e-02,-75,127",
            "#9000000002\x34\x41",
            [0, 0.52],
        ),
    ],
)
def test_rigol_matches_transcript(
    driver, model, model_commands, rate, scale, depth, code_format, preamble, block, volts
):
    settings = [
        *(f":CHAN{channel_number}:DISP {int(channel_number < 3)}" for channel_number in (1, 2, 3, 4)),
        *(
            f":CHAN{channel_number}:{setting}"
            for channel_number in (1, 2)
            for setting in ("COUP DC", "PROB 1", "INV 0")
        ),
        *(":CHAN1:SCAL 0.2", ":CHAN1:OFFS -0.4", ":CHAN2:SCAL 1", ":CHAN2:OFFS 0", ":TRIG:MODE EDGE", ":TRIG:COUP DC"),
        *(
            ":TRIG:EDGE:SOUR CHAN2",
            ":TRIG:EDGE:SLOP POS",
            ":TRIG:EDGE:LEV 0.75",
            ":ACQ:TYPE NORM",
            *model_commands[2:].splitlines(),
        ),
        *(":TIM:MODE MAIN", f":TIM:MAIN:SCAL {scale}", f":TIM:MAIN:OFFS {depth / rate / 2}", f":ACQ:MDEP {depth}"),
    ]
    batched_commands = "\n".join(
        f"> {setting}{' !' * (setting_position % 8 == 0)}" for setting_position, setting in enumerate(settings, start=1)
    )
    script = f"""
        > *IDN?
        < RIGOL TECHNOLOGIES,{model},X1,00.04.02.SP4
        !
        > :TRIG:SWE NORM
        > :RUN !
        > :TRIG:STAT?
        < STOP
        > :TRIG:STAT?
        < WAIT
        {batched_commands}
        > :WAV:MODE NORM !
        > :TIM:MAIN:SCAL?
        < {scale}
        > :ACQ:MDEP?
        < {depth:.4E}
        > :ACQ:SRAT?
        < {rate:.6E}
        > :CHAN1:OFFS?
        < -4.000000E-01
        > :TRIG:STAT?
        < WAIT
        > :STOP !
        > :TRIG:STAT?
        < STOP
        > :SING !
        > :TRIG:STAT?
        < STOP
        > :TRIG:STAT?
        < WAIT
        > :TRIG:STAT?
        < TD
        > :TRIG:STAT?
        < STOP
        > :TRIG:EDGE:SOUR?
        < CHAN2
        > :WAV:SOUR CHAN1
        > :WAV:MODE RAW
        > :WAV:FORM {code_format}
        > :WAV:STAR 1 !
        > :WAV:PRE?
        < 0,2,1200,1,1.000000e-06,0,0,{preamble}
        > :WAV:STOP 2
        > :WAV:STAR 1 !
        > :WAV:DATA?
        < {block}
    """
    with replay_transcript("digitizer", driver, script) as scope:
        np.testing.assert_allclose(acquire_record(scope, rate, 2e-6).volts(), volts, atol=1e-12)
