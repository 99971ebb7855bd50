import numpy as np
import pytest

from labrc.cli.grids import parse_axis

from support.sweep_options import FLAGS


@pytest.mark.parametrize(
    ("text", "axis"),
    [
        ("phi=0:pi:3", ("phi", [0, np.pi / 2, np.pi])),
        ("Bias-Scale=0.01:1:3:log", ("bias_scale", [0.01, 0.1, 1])),
        ("snr=20,inf", ("snr_db", [20, None])),
        ("mode=esn, elm", ("mode", ["esn", "elm"])),
    ],
)
def test_parse_axis_valid_text_returns_values(text, axis):
    assert parse_axis(text) == (axis[0], pytest.approx(axis[1]))


@pytest.mark.parametrize(
    ("vary", "message"), [("kapa=1,2", "kapa"), ("kappa", "NAME=VALUE"), ("kappa=0:1", "COUNT"), ("nodes=5,6", "both")]
)
def test_sweep_command_invalid_axis_names_cause(cli, vary, message):
    assert message in cli("sweep", "memory", "--rig", "ideal", "--vary", vary, *FLAGS)[0]
