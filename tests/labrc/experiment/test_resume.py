import numpy as np
import pytest

import labrc


@pytest.mark.long
def test_resume_run_other_instruments_are_refused(connect, tmp_path):
    def raise_interrupt(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    simulator, rig = connect(version=1, awg_points=60_000, noise_v=0)
    with pytest.raises(KeyboardInterrupt):
        labrc.run_task(
            "memory", rig, out=tmp_path / "a.h5", train=200, test=50, validation=50, repeats=2, progress=raise_interrupt
        )
    with pytest.raises(labrc.InputError, match="other instruments"):
        labrc.resume_run(tmp_path / "a.h5", connect(seed=1)[1])
    simulator.clock.advance(hours=1)
    run = labrc.resume_run(tmp_path / "a.h5", rig)
    assert np.std(run.states - labrc.open_reservoir("continuous").run(run.inputs)) < 3e-3
    assert len(run.provenance["resumed"]) == 1
