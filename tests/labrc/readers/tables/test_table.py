"""Validation of a table's cells."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.readers.tables.files import read_table

from support.tables import DAYS, SERIES_VALUES, run_predict


def predict_from_text(text, tmp_path, **options):
    (tmp_path / "a.csv").write_text(text)
    return labrc.run_task("predict", "ideal", data=tmp_path / "a.csv", nodes=20, **options)


VOLTS = np.round(50 + np.sin(np.arange(70) / 3), 2)


def test_predict_with_overload_code_raises_with_row(tmp_path):
    with pytest.raises(labrc.InputError, match=r"row 17.*overload"):
        predict_from_text(
            "t,volts\n" + "".join(f"{index},{9.9e37 if index == 15 else value}\n" for index, value in enumerate(VOLTS)),
            tmp_path,
        )


def test_predict_with_typo_and_missing_fill_raises(tmp_path):
    frame = pd.DataFrame({"date": DAYS, "x": [*SERIES_VALUES[:50], "1O.3", *SERIES_VALUES[51:]]})
    with pytest.raises(labrc.InputError, match=r"row 52.*'1O.3'.*--missing-value"):
        run_predict(frame, tmp_path, missing="fill")


@pytest.mark.parametrize("row", ['a,"1,444.25"', "a;1.444,25", "a;1\xa0444,25", 'a,"1444,25"'])
def test_get_numbers_with_thousands_separator_and_decimal_mark_parses_value(tmp_path, row):
    (tmp_path / "a.csv").write_text(f"name{row[1]}x\n" + f"{row}\n" * 3, encoding="utf-8")
    assert read_table(tmp_path / "a.csv").get_numbers([1]).tolist() == [[1444.25]] * 3
