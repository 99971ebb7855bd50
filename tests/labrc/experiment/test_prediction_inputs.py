"""Reading of new data for a trained model."""

import numpy as np
import pandas as pd
import pytest

import labrc

from support.tables import DAYS, MONTHS, SERIES_VALUES, make_noise_frame, run_classify, run_predict

RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)


def test_predict_with_unnamed_columns_and_other_column_count_raises(tmp_path):
    model = labrc.Model.from_run(run_classify(NOISE_FRAME, tmp_path, header=False))
    np.savetxt(tmp_path / "two.csv", np.ones((5, 2)) * 0.5)
    np.savetxt(tmp_path / "four.csv", np.ones((5, 4)) * 0.5)
    assert len(model.predict(tmp_path / "two.csv")) == 5
    with pytest.raises(labrc.InputError, match="has 4 columns, and the model was trained on 2 out of 3"):
        model.predict(tmp_path / "four.csv")


def test_predict_with_array_model_and_indexed_csv_ignores_index(tmp_path):
    inputs = RNG.uniform(-1, 1, 200)
    model = labrc.Model.from_run(labrc.run_task(labrc.SeriesTask(inputs, inputs**2), "ideal", nodes=20))
    pd.DataFrame({"u": inputs}).to_csv(tmp_path / "new.csv")
    np.testing.assert_allclose(model.predict(tmp_path / "new.csv"), model.predict(inputs), atol=1e-6)


def test_predict_with_different_time_step_raises(tmp_path):
    model = labrc.Model.from_run(run_predict(pd.DataFrame({"date": DAYS, "x": SERIES_VALUES}), tmp_path))
    with pytest.raises(labrc.InputError, match=r"30.4 times those"):
        model.predict(pd.DataFrame({"date": MONTHS, "x": SERIES_VALUES}))
