"""Selection and encoding of feature columns."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.tasks.classify import Classify

from support.tables import CLASS_INDICES, DAYS, SERIES_VALUES, make_noise_frame, run_classify, run_predict

RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)


def test_classify_with_categorical_column_encodes_it_and_matches_by_name(tmp_path):
    frame = NOISE_FRAME.assign(colour=np.array(["red", "Blue"])[CLASS_INDICES])
    run = run_classify(frame, tmp_path)
    assert run.score == 1 and "one-hot: 'colour'" in " ".join(run.remarks())
    model = labrc.Model.from_run(run)
    new_frame = pd.DataFrame({"COLOUR": ["blue", "red"], "b": 0.1, "extra": 5, "a": 0.2})
    assert model.predict(new_frame).tolist() == ["y", "x"]
    with pytest.raises(labrc.InputError, match="'green' in column 'COLOUR' was not in the training"):
        model.predict(new_frame.assign(COLOUR="green"))
    with pytest.raises(labrc.InputError, match="no column 'b'"):
        model.predict(new_frame.drop(columns="b"))


def test_classify_with_only_text_columns_uses_them_as_features(tmp_path):
    frame = pd.DataFrame({"cap": RNG.choice(["flat", "bell"], 80), "odour": RNG.choice(list("abcdefg"), 80)})
    frame["class"] = np.where(frame.odour < "d", "edible", "poisonous")
    assert run_classify(frame, tmp_path).summary()["columns"] == ["cap", "odour"]


def test_classify_with_unicode_minus_or_invalid_cells_drops_no_column(tmp_path):
    path = tmp_path / "t.csv"
    rows = [(index * index % 41, index if index % 4 == 0 else -index, "ab"[index % 2]) for index in range(40)]
    text = "x,y,label\n" + "".join(f"{x},{y},{label}\n" for x, y, label in rows)
    path.write_text(text.replace("-", "−"), encoding="utf-8")
    assert Classify(data=path).build_problem(0, None).schema.columns == ["x", "y"]
    path.write_text(text.replace("-", "about "), encoding="utf-8")
    with pytest.raises(labrc.InputError, match="about 1"):
        Classify(data=path).build_problem(0, None)


def test_predict_with_increasing_count_column_treats_it_as_series(tmp_path):
    with pytest.raises(labrc.InputError, match="'cases', 'x' with --column"):
        run_predict(pd.DataFrame({"date": DAYS, "cases": np.cumsum(np.arange(120)), "x": SERIES_VALUES}), tmp_path)
