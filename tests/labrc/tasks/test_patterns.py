import pytest

import labrc


@pytest.mark.parametrize("task", ["parity", "waveforms"])
@pytest.mark.parametrize("mode", ["esn", "elm"])
def test_pattern_task_in_each_mode_beats_linear_baseline(task, mode):
    run = labrc.run_task(task, "ideal", mode=mode, snr_db=50, train=1000, validation=200, test=500)
    assert run.score == 1 > run.baseline
