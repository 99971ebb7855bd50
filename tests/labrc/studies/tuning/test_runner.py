import json

import pytest

import labrc
from labrc_sim import Bench

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}


def test_tune_refused_frees_directory_and_result_lists_validation_score(tmp_path):
    options = {"trials": 2, "steps": 0, "nodes": 20, "out": tmp_path / "tuned"}
    with pytest.raises(labrc.LabrcError, match="memories"):
        labrc.tune("narma10", "virtual", bench=Bench(awg_points=8000), **options)
    tuning = labrc.tune("narma10", "ideal", **options)
    run = labrc.run_task("narma10", "ideal", **tuning.settings)
    assert labrc.list_results(tmp_path).validation_score.item() == pytest.approx(run.summary()["validation_score"])


@pytest.mark.long
def test_tune_failure_keeps_trials_unless_all_were_rejected(tmp_path):
    options = {"trials": 4, "steps": 0, "out": tmp_path / "tuned", **SMALL_OPTIONS}
    with pytest.raises(labrc.InputError, match="all 4 trials were rejected"):
        labrc.tune("narma10", "virtual", kappa=3, **options)

    def raise_link_error(stage, finished_count=0, total=0):
        if finished_count == 2 and total == 4:
            raise labrc.InstrumentError("the link has gone")

    with pytest.raises(labrc.InstrumentError):
        labrc.tune("narma10", "ideal", progress=raise_link_error, **options)
    log_prefix = (tmp_path / "tuned/trials.log").read_text()
    assert labrc.tune("narma10", "ideal", **options).trials == 4
    assert (tmp_path / "tuned/trials.log").read_text().startswith(log_prefix)


def test_tune_classify_from_0_2_0_returns_answer_and_refuses_new_trials(classify_options, tmp_path):
    output_directory = tmp_path / "tuning"
    classify_options |= {"steps": 0, "out": output_directory}
    expected = labrc.tune("classify", "ideal", trials=2, **classify_options)
    origins = json.loads((output_directory / "origins.json").read_text())
    (output_directory / "origins.json").write_text(
        json.dumps([origin | {"labrc_version": "0.1.0"} for origin in origins])
    )
    trial_log = (output_directory / "trials.log").read_bytes()
    assert labrc.tune("classify", "ideal", trials=2, **classify_options).settings == expected.settings
    with pytest.raises(labrc.InputError, match="scores classify differently"):
        labrc.tune("classify", "ideal", trials=3, **classify_options)
    (output_directory / "journal.jsonl").write_text("")  # emulate a process killed during the search
    with pytest.raises(labrc.InputError, match="scores classify differently"):
        labrc.tune("classify", "ideal", trials=2, **classify_options)
    assert (output_directory / "trials.log").read_bytes() == trial_log
