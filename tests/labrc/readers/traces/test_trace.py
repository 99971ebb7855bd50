"""Reading of binary oscilloscope and DAQ files."""

import json

import numpy as np
import pytest
from scipy.io import wavfile

import labrc

VOLTS = np.round(np.sin(np.arange(30)), 3)


def test_read_trace_with_vendor_files_matches_reference_values(shared_data):
    expected = json.loads((shared_data / "scope" / "expected.json").read_text())
    assert len(expected) == 17
    for name, metadata in expected.items():
        trace = labrc.read_trace(shared_data / "scope" / name)
        assert list(trace.channels) == [channel["name"] for channel in metadata["channels"]], name
        assert 1 / trace.sample_rate == pytest.approx(metadata["dt"], rel=1e-6), name
        assert trace.start_s == pytest.approx(
            metadata["t0"], abs=metadata["dt"] / 100
        ) and trace.segments == metadata.get("segments", 1)
        for voltages_v, channel in zip(trace.channels.values(), metadata["channels"], strict=True):
            actual_statistics = (
                voltages_v.size,
                voltages_v.min(),
                voltages_v.max(),
                voltages_v.flat[0],
                voltages_v.mean(),
            )
            expected_statistics = metadata["samples"], *(channel[key] for key in ("min", "max", "first", "mean"))
            assert actual_statistics == pytest.approx(expected_statistics, rel=1e-6, abs=1e-9), name


def test_read_trace_with_lecroy_sequence_keeps_segments_separate(shared_data, tmp_path):
    file_bytes = bytearray((shared_data / "scope" / "lecroy_wr64xi.trc").read_bytes())
    file_bytes[file_bytes.find(b"WAVEDESC") + 144] = 2
    (tmp_path / "two.trc").write_bytes(file_bytes)
    assert labrc.read_trace(tmp_path / "two.trc").channel().shape == (2, 251)


def test_read_trace_with_wav_file_returns_rate_and_scaled_samples(tmp_path):
    wavfile.write(tmp_path / "a.wav", 48_000, (np.c_[VOLTS, -VOLTS] * 32767).astype(np.int16))
    trace = labrc.read_trace(tmp_path / "a.wav")
    assert trace.sample_rate == 48_000
    np.testing.assert_allclose(trace.channel("2"), -VOLTS, atol=1e-4)


def test_read_trace_with_different_tdms_start_times_raises(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    start_times = {"A": np.datetime64("2020-01-01T00:00:00"), "B": np.datetime64("2020-01-01T00:00:03")}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        properties = {
            name: {"wf_increment": 1e-3, "wf_start_time": start_time} for name, start_time in start_times.items()
        }
        writer.write_segment([nptdms.ChannelObject("g", name, VOLTS, properties[name]) for name in start_times])
    with pytest.raises(labrc.InputError, match="B starts 3 s later than A"):
        labrc.read_trace(tmp_path / "a.tdms")


def test_read_trace_with_rigol_files_reads_ds1204b_and_rejects_ds1054z(shared_data):
    assert labrc.read_trace(shared_data / "ordinary/DS1204B-F.wfm").sample_rate == pytest.approx(250_000, rel=1e-9)
    with pytest.raises(labrc.InputError, match="CSV export"):
        labrc.read_trace(shared_data / "ordinary/DS1054Z-ch1SquareCH4Uart.wfm")
