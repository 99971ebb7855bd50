import pytest

import labrc


@pytest.mark.parametrize("task", ["narma10", "lorenz", "parity"])
@pytest.mark.long
def test_task_defaults_on_default_bench_beat_baselines(task):
    run = labrc.run_task(task)
    assert run.summary()["beats_baselines"] and (run.metric != "accuracy" or run.score == 1)


@pytest.mark.long
def test_waveforms_on_default_bench_has_no_errors_and_beats_baselines_with_more_rows():
    """The linear baseline's errors come in four bursts in the default 3000 rows, too few for a significant difference."""
    run = labrc.run_task("waveforms")
    assert run.score == 1 > run.baseline
    assert labrc.run_task("waveforms", test=20_000).beats_baselines
