import numpy as np
import pytest

import labrc


@pytest.mark.long
def test_free_run_on_mackey_glass_is_valid_for_300_steps(cli):
    import json

    exit_code, output = cli("run", "mackey-glass", "--rig", "ideal", "--free-run", 500, "--out", "run.h5", "--json")
    assert exit_code == 0 and json.loads(output)["valid_steps"] >= 300 > json.loads(output)["baseline_valid_steps"]
    assert labrc.load_run("run.h5").summary()["valid_steps"] == json.loads(output)["valid_steps"]


def test_free_run_by_replay_equals_iterated_prediction():
    run = labrc.run_task("lorenz", "ideal", free_run=6, starts=2, delayed_lag=2, time_step=0.02)
    free_run = run.result.free_run
    series = run.targets[free_run.starts[1] - 400 : free_run.starts[1]]
    model = labrc.Model.from_run(run)
    for _ in range(6):
        series = np.vstack([series, model.predict(series)[-1]])
    np.testing.assert_allclose(free_run.forecasts[1], series[-6:], atol=0.01)


def test_free_run_on_bench_uses_one_record_per_step():
    progress_samples = []
    with labrc.open_reservoir("virtual") as reservoir:

        def record_progress(stage, done, total):
            if stage == "running free":
                progress_samples.append((reservoir.rig.clock.now(), reservoir.record_count))

        run = labrc.run_task(
            "mackey-glass", reservoir, free_run=6, train=1500, validation=300, test=300, progress=record_progress
        )
    seconds_per_update, records_per_update = np.diff(progress_samples, axis=0).mean(axis=0)
    assert records_per_update < 1.5 and seconds_per_update / 50 < 0.06 and run.summary()["valid_steps"] >= 3
