import numpy as np
import pytest

import labrc

pytest.importorskip("optuna")


@pytest.mark.parametrize("study", ["tune", "sweep"])
@pytest.mark.long
def test_study_data_changed_while_running_is_refused(study, tmp_path):
    path = tmp_path / "data.csv"
    np.savetxt(path, np.sin(np.arange(200) / 3))

    def change_data(stage, done=0, total=0):
        if stage in ("searching", "sweeping"):
            np.savetxt(path, np.sin(np.arange(200) / 4))

    options = {"rig": "ideal", "data": path, "nodes": 8, "progress": change_data}
    arguments = {"trials": 2, "steps": 0} if study == "tune" else {"grid": {"kappa": [0.3, 0.5]}, "workers": 1}
    with pytest.raises(labrc.InputError, match="was changed while the study was running"):
        getattr(labrc, study)("predict", **options, **arguments)
