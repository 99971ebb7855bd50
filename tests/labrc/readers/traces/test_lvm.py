"""Time bases, segments and missing samples of LabVIEW measurement files."""

import numpy as np
import pytest

import labrc

FILE_HEADER = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n"


def format_segment(values, interval_s=0.001, start_s=0.0, unit="Volts"):
    header = f"\t\nChannels\t1\t\nY_Unit_Label\t{unit}\t\nX0\t{start_s}\t\nDelta_X\t{interval_s}\t\n"
    return header + "***End_of_Header***\t\t\nX_Value\tVoltage\tComment\n" + "".join(f"\t{value}\n" for value in values)


VOLTS = np.round(np.sin(np.arange(30)), 3)


def format_lvm_text(x_columns, segments=1):
    text = f"LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\t{x_columns}\n***End_of_Header***\t\n"
    column_header = "X_Value\tdrive\t" + "X_Value\t" * (x_columns == "Multi") + "light\tComment\n"
    for _ in range(segments):
        text += (
            "\t\nChannels\t2\t\t\nX0\t0.0\t0.0\t\nDelta_X\t0.001\t0.001\t\n***End_of_Header***\t\t\n" + column_header
        )
        for index, value in enumerate(VOLTS):
            time_cell = "" if x_columns == "No" else index / 1000
            text += f"{time_cell}\t{value}\t" + f"{time_cell}\t" * (x_columns == "Multi") + f"{5 + value}\n"
    return text


@pytest.mark.parametrize("cell", ["NaN", "Inf", ""])
def test_read_lvm_with_missing_sample_names_row(tmp_path, cell):
    (path := tmp_path / "a.lvm").write_text(FILE_HEADER + format_segment([0.1, 0.2, cell, 0.4]))
    with pytest.raises(labrc.InputError, match="row 13: sample 3 of 'Voltage'"):
        labrc.read_trace(path)


def test_read_lvm_with_two_rates_requires_segment(tmp_path):
    segments = format_segment([0.1, 0.2]) + format_segment([1.5, 2.5, 3.5], 0.002, 7.0, "mV")
    (path := tmp_path / "a.lvm").write_text(FILE_HEADER + segments)
    with pytest.raises(labrc.InputError, match="1000 Sa/s and segment 2 has 500 Sa/s"):
        labrc.read_trace(path)
    trace = labrc.read_trace(path, segment=2)
    assert (trace.sample_rate, trace.start_s, trace.segments) == (500, 7.0, 1)
    np.testing.assert_allclose(trace.channel(), [1.5e-3, 2.5e-3, 3.5e-3])


@pytest.mark.parametrize(
    "text",
    [
        format_lvm_text("No"),
        format_lvm_text("One"),
        format_lvm_text("Multi"),
        format_lvm_text("No").replace(".", ","),
        format_lvm_text("No", 2),
        format_lvm_text("No").replace("\n", "  \n"),
    ],
)
def test_read_lvm_with_format_variant_returns_channels_and_rate(text, tmp_path):
    (tmp_path / "a.lvm").write_text(text, newline="\r\n")
    trace = labrc.read_trace(tmp_path / "a.lvm", segment=1)
    assert list(trace.channels) == ["drive", "light"] and trace.sample_rate == pytest.approx(1000)
    np.testing.assert_allclose(trace.channel("light"), 5 + VOLTS)


def test_read_lvm_with_time_column_prefers_it_to_header_and_rejects_jump(tmp_path):
    (tmp_path / "a.lvm").write_text(format_lvm_text("One").replace("Delta_X\t0.001\t0.001", "Delta_X\t1.0\t1.0"))
    assert labrc.read_trace(tmp_path / "a.lvm").sample_rate == pytest.approx(1000)
    (tmp_path / "a.lvm").write_text(format_lvm_text("One").replace("\n0.02", "\n0.52"))
    with pytest.raises(labrc.InputError, match="jumps"):
        labrc.read_trace(tmp_path / "a.lvm")
