"""Validation of bench files."""

import pytest

from labrc_sim import Bench, BenchError


@pytest.mark.parametrize(
    ("text", "message"), [("v_pi = 3", "v_pi: unknown key"), ("v_pi_v = -1", "v_pi_v"), ("=", "read")]
)
def test_load_invalid_file_raises_error_naming_cause(tmp_path, text, message):
    (tmp_path / "bench.toml").write_text(text)
    with pytest.raises(BenchError, match=message):
        Bench.load(tmp_path / "bench.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[monitor]\npole = 1", "monitor.pole: unknown key"),
        ("[monitor]\npoles_s = [0.1]", "monitor settles in 1 s, which exceeds 500 times response_s"),
        ("[loop_filter]\nhighpass_hz = 5", "loop_filter.highpass_hz=5 is not supported"),
        ("[generator]\ntaps = [1, 2]", "tap_s"),
    ],
)
def test_load_invalid_response_raises_error_naming_cause(tmp_path, text, message):
    (path := tmp_path / "bench.toml").write_text(text)
    with pytest.raises(BenchError, match=message):
        Bench.load(path)
