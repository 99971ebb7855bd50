import numpy as np
import pytest

import labrc


def test_model_predict_classify_outlier_warns_of_one_row(classify_options):
    model = labrc.Model.from_run(labrc.run_task("classify", "ideal", **classify_options))
    rows = np.zeros((8, 2))
    rows[1, 0] = 1e4
    with pytest.warns(UserWarning, match=r"^1 row\(s\) have inputs"):
        model.predict(rows)
