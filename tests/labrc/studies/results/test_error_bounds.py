import pytest

import labrc
from labrc.cli.studies import print_tuning_scores
from labrc.studies.results.error_bounds import format_listed_score
from labrc.studies.results.listing import find_results

PARITY = ["parity", "--rig", "ideal", "--order", "2", "--nodes", "40", "--mode", "elm", "--train", "400"]
SIZES = ["--validation", "100", "--test", "100"]
BOUND = "> 0.964"  # 0.025 ** (1 / 100)


@pytest.mark.parametrize("arguments", [["run"], ["sweep", "--vary", "gamma=1,1.1", "--workers", "1"]], ids=str)
def test_command_and_list_no_errors_print_bound(cli, arguments):
    assert BOUND in cli(*arguments, *PARITY, *SIZES)[1]
    assert BOUND in cli("list")[1]


def test_tune_no_errors_prints_and_lists_bound(classify_options, tmp_path, capsys):
    tuning = labrc.tune("classify", "ideal", trials=2, steps=0, out=tmp_path / "tuning", **classify_options)
    print_tuning_scores(tuning, "ideal")
    output = capsys.readouterr().out
    (entry,) = find_results(tmp_path)
    assert (tuning.score, tuning.beats_baselines) == (1, False)
    assert "> 0.8" in output
    assert "does not beat" in output
    assert format_listed_score(entry, "score").startswith("> 0.8")
