"""Formats, units and time bases of text traces."""

import numpy as np
import pytest

import labrc

VALUES = np.round(250 * np.sin(np.arange(40)), 1)


def write_trace(tmp_path, header, row_template="{time},{value}"):
    rows = [
        row_template.format(time=row_index / 2 - 4, value=sample_value) for row_index, sample_value in enumerate(VALUES)
    ]
    (path := tmp_path / "trace.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return path


VOLTS = np.round(np.sin(np.arange(30)), 3)
EXPECTED_VOLTS = np.round(np.sin(np.arange(60)), 3)


def format_rows(template, time_scale=2e-6, volt_scale=1):
    return "".join(
        template.format(t=row_index * time_scale, value=sample_value * volt_scale, index=row_index) + "\n"
        for row_index, sample_value in enumerate(EXPECTED_VOLTS)
    )


FILE_VARIANTS = {
    "no header": (format_rows("{t:.6e},{value}"), "CH1"),
    "tabs and units in names": ("Time (µs)\tProbe (mV)\n" + format_rows("{t}\t{value:.0f}", 2, 1000), "Probe"),
    "german": (
        "Zeit;Kanal A\n(ms);(mV)\n\n" + format_rows("{t:.3f};{value:.1f}", 2e-3, 1000).replace(".", ","),
        "Kanal A",
    ),
    "french": ("Temps [us];Tension [V]\n" + format_rows("{t};{value}", 2).replace(".", ","), "Tension"),
    "chinese": ("时间(ns),通道1(V)\n" + format_rows("{t},{value}", 2000), "通道1"),
    "underscores": ("time_us,light_mV\n" + format_rows("{t},{value:.0f}", 2, 1000), "light"),
    "empty cells at the ends": (
        "x-axis,1\nsecond,Volt\n-4e-6,\n-2e-6,\n" + format_rows("{t:.6e},{value}") + "1.2e-4,\n",
        "1",
    ),
    "settings right above": (
        "Record Length,60\nSample Interval,2e-6\nSource,CH3\nTIME,CH3\n" + format_rows("{t:.3e},{value}"),
        "CH3",
    ),
    "index and rate": ("Sample Rate,500 kSa/s\nIndex,A\n" + format_rows("{index},{value}"), "A"),
    "values only": ("# Sample interval: 2 us\nCH2\n" + format_rows("{value}"), "CH2"),
    "settings and no header": ("Record Length,60\nSample Interval,2e-6\n" + format_rows("{t:.6e},{value}"), "CH1"),
    "a rounded time": (
        "t (s),y\n" + "".join(f"{1 + index * 2e-6:.6f},{value}\n" for index, value in enumerate(EXPECTED_VOLTS)),
        "y",
    ),
}


@pytest.mark.parametrize(
    ("header", "time_scale", "voltage_scale"),
    [
        ("TIME (MS),CH1 (MV)", 1e-3, 1e-3),
        ("TIME_US,CH1_MV", 1e-6, 1e-3),
        ("TimeMs,VoltageMv", 1e-3, 1e-3),
        ("ElapsedMilliseconds,InputMillivolts", 1e-3, 1e-3),
        ("Time (ms) - Plot 0,Amplitude (mV) - Plot 0", 1e-3, 1e-3),
        ("Time: ms,CH1: Voltage (mV)", 1e-3, 1e-3),
        ("time_ms_relative,ch1_mV_mean", 1e-3, 1e-3),
        ("Time (min),CH1 (mV)", 60, 1e-3),
        ("time_hours,UV", 3600, 1),
        ("Time (msec),CH1 (min)", 1e-3, 1),
        ("Time,CH1\nMS,MV", 1e-3, 1e-3),
        ("Horizontal Units,ms\nVertical Units,mV\n\nTIME,CH1", 1e-3, 1e-3),
        ("Time \uff08ms\uff09,CH1 \uff08mV\uff09", 1e-3, 1e-3),
        ("Time stamp,CH1", 1, 1),
        ("Time - Dev1/ai0,Amplitude - Dev1/ai0", 1, 1),
        ("Time (ms),CH1 (mV DC)", 1e-3, 1e-3),
        ("Time..ms.,CH1..mV.", 1e-3, 1e-3),
        ("Time (ms),CH1 (mV)\n# after the warm-up", 1e-3, 1e-3),
        ("Time (ms),CH1 (mV)\n------------------", 1e-3, 1e-3),
    ],
)
def test_read_trace_with_known_units_converts_to_seconds_and_volts(tmp_path, header, time_scale, voltage_scale):
    trace = labrc.read_trace(write_trace(tmp_path, header))
    assert (trace.sample_rate, trace.start_s) == pytest.approx((2 / time_scale, -4 * time_scale))
    np.testing.assert_allclose(trace.channel(), VALUES * voltage_scale)


@pytest.mark.parametrize("header", ["Time (ticks),CH1", "time_ticks,CH1", "TimeTicks,CH1", "Time,CH1\nticks,V"])
def test_read_trace_with_unknown_time_unit_requires_sample_rate(tmp_path, header):
    path = write_trace(tmp_path, header)
    with pytest.raises(labrc.InputError, match=r"no time base: 'ticks'"):
        labrc.read_trace(path)
    trace = labrc.read_trace(path, sample_rate=1e3)
    assert list(trace.channels) == ["CH1"] and trace.start_s == pytest.approx(-8e-3)


@pytest.mark.parametrize("name", ["Bias (V)", "bias_v", "Wavelength (nm)", "Height h"])
def test_read_trace_with_swept_first_column_keeps_it_as_channel(tmp_path, name):
    path = write_trace(tmp_path, f"{name},Detector (V)")
    with pytest.raises(labrc.InputError, match="no time base"):
        labrc.read_trace(path)
    trace = labrc.read_trace(path, sample_rate=10)
    assert trace.channel("1")[0] == -4 and trace.start_s == 0
    np.testing.assert_allclose(trace.channel("Detector"), VALUES)


@pytest.mark.parametrize(
    ("setting", "expected_rate"),
    [
        ("Sample interval (MS),2", 500),
        ("Sample interval,2,ms", 500),
        ("interval_ms,2", 500),
        ("Sample interval: 2 min", 1 / 120),
        ("Sample rate (KHz),2", 2000),
    ],
)
def test_read_trace_with_unit_in_setting_scales_sample_rate(tmp_path, setting, expected_rate):
    path = write_trace(tmp_path, f"{setting}\nCH1,CH2", "{value},{value}")
    assert labrc.read_trace(path).sample_rate == pytest.approx(expected_rate)


def test_read_trace_with_unknown_unit_in_setting_has_no_time_base(tmp_path):
    with pytest.raises(labrc.InputError, match="no time base"):
        labrc.read_trace(write_trace(tmp_path, "Sample interval (ticks),2\nCH1,CH2", "{value},{value}"))


def test_read_trace_with_malformed_channel_names_cell(tmp_path):
    path = write_trace(tmp_path, "Time (s),CH1,CH2", "{time},x{value},1.5")
    path.write_text(
        path.read_text().replace("x-", "minus ").replace("x0.0", "zero").replace("x1", "one").replace("x", "")
    )
    with pytest.raises(labrc.InputError, match=r"row 2.*'CH1' is 'zero'"):
        labrc.read_trace(path)


def test_read_trace_with_units_in_unaligned_comment_raises(tmp_path):
    with pytest.raises(labrc.InputError, match="has the unit 'ms'"):
        labrc.read_trace(write_trace(tmp_path, "# time in ms and signal in V", "{time} {value}"))


def test_read_trace_with_empty_cell_in_single_column_names_row(tmp_path):
    (path := tmp_path / "trace.csv").write_text('CH1\n0.1\n0.2\n\n0.3\n""\n0.5\n')
    with pytest.raises(labrc.InputError, match=r"row 6: .* missing"):
        labrc.read_trace(path, sample_rate=1e3)


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("microseconds,A0", "{t},{value}", {}),
        ("#,Time(us),A0", "{index},{t},{value}", {}),
        ("A0|x/us", "{value}|{t}", {"time_column": 2}),
    ],
)
def test_read_trace_with_microsecond_column_returns_sample_rate(header, row, options, tmp_path):
    (tmp_path / "a.csv").write_text(
        "\n".join(
            [
                header,
                *(
                    row.format(index=row_index, t=5 * row_index, value=sample_value)
                    for row_index, sample_value in enumerate(VOLTS)
                ),
            ]
        )
    )
    trace = labrc.read_trace(tmp_path / "a.csv", **options)
    assert trace.sample_rate == pytest.approx(2e5) and list(trace.channels) == ["A0"]


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_trace_with_format_variant_returns_same_trace(tmp_path, variant):
    text, name = FILE_VARIANTS[variant]
    (tmp_path / "trace.txt").write_text(text, encoding="utf-8")
    trace = labrc.read_trace(tmp_path / "trace.txt")
    assert list(trace.channels) == [name] and trace.sample_rate == pytest.approx(5e5)
    np.testing.assert_allclose(trace.channel(), EXPECTED_VOLTS)


def test_read_trace_with_restarting_time_keeps_segments_separate(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Time,Ampl\n" + format_rows("{t:.6e},{value}") + format_rows("{t:.6e},{value}", volt_scale=2)
    )
    assert labrc.read_trace(tmp_path / "a.csv").channel().shape == (2, 60)
    np.testing.assert_allclose(labrc.read_trace(tmp_path / "a.csv", segment=2).channel(), 2 * EXPECTED_VOLTS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", format_rows("{value}"), "no time base"),
        ("a.csv", format_rows("{index},{value}"), "no time base"),
        ("a.csv", format_rows("{value},{value}"), "no time base"),
        (
            "a.csv",
            format_rows("{t:.6e},{value}").replace(format_rows("{t:.6e},{value}").split("\n")[33] + "\n", ""),
            "jumps at row 34",
        ),
        ("a.csv", format_rows("{t:.6e},{value}").replace(",0.141", ","), "row 4.*missing"),
        ("a.wfm", "not a waveform", "RigolWFM"),
        ("a.tdms", "not a waveform, and long enough for a lead-in", "npTDMS"),
    ],
    ids=lambda value: value[:12],
)
def test_read_trace_with_invalid_file_raises_with_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(labrc.InputError, match=message):
        labrc.read_trace(tmp_path / name)
