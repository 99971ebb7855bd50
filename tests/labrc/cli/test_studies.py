"""The commands `labrc compare`, `tune` and `characterize`."""

import json
from pathlib import Path

import pytest

from labrc.cli.studies import print_tuning_scores
from labrc.studies.tuning.result import Tuning

RELEASED_DIRECTORY = Path(__file__).parents[2] / "released" / "0.1.0"


@pytest.mark.long
def test_tune_json_with_data_file_prints_its_path(cli):
    exit_code, output = cli(
        "tune", "predict", "--data", RELEASED_DIRECTORY / "series.csv", "--rig", "ideal", "--trials", 2, "--json"
    )
    assert exit_code == 0 and json.loads(output)["settings"]["data"] == str(RELEASED_DIRECTORY / "series.csv")


def test_print_tuning_scores_insignificant_gain_reports_no_win(capsys):
    print_tuning_scores(Tuning("series", "nmse", 1.0, 1.0, 1.01, {}, 1, 0, 0, True, beats_baselines=False), "ideal")
    assert "statistically significant" in capsys.readouterr().out
