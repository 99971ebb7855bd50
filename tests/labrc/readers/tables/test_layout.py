"""Detection of a text table's dialect and header."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.readers.tables.files import read_table
from labrc.readers.tables.options import TextFormat

from support.tables import make_noise_frame, run_classify


def predict_from_text(text, tmp_path, **options):
    (tmp_path / "a.csv").write_text(text)
    return labrc.run_task("predict", "ideal", data=tmp_path / "a.csv", nodes=20, **options)


SERIES_VALUES = np.round(50 + np.sin(np.arange(70) / 3), 2)
RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)
VALUES = np.random.default_rng(0).integers(1000, 2000, 30)


def write_table(tmp_path, header, row_template):
    rows = [row_template.format(index=index, value=value) for index, value in enumerate(VALUES, 10)]
    (path := tmp_path / "table.txt").write_text("\n".join([header, *rows]).lstrip("\n") + "\n", encoding="utf-8")
    return path


def test_predict_with_three_header_rows_finds_column(tmp_path):
    rows = "".join(
        f"{day:%F},{value},1\n"
        for day, value in zip(pd.date_range("2024-01-01", periods=70), SERIES_VALUES, strict=True)
    )
    run = predict_from_text("Price,Close,Open\nTicker,XYZ,XYZ\nDate,,\n" + rows, tmp_path, columns="Close")
    np.testing.assert_allclose(run.targets, SERIES_VALUES[1:])


def test_predict_with_explicit_decimal_or_separator_overrides_detection(tmp_path):
    text = "".join(f"{value:.2f}\n".replace(".", ",") for value in SERIES_VALUES)
    with pytest.raises(labrc.InputError, match="--decimal"):
        predict_from_text(text, tmp_path)
    np.testing.assert_allclose(predict_from_text(text, tmp_path, decimal=",").targets, SERIES_VALUES[1:])
    series_values = np.round(1000 + 200 * np.sin(np.arange(70)))
    text = "t;n\n" + "".join(f"{index};{value:,.0f}\n" for index, value in enumerate(series_values))
    np.testing.assert_allclose(predict_from_text(text, tmp_path, decimal=".").targets, series_values[1:])
    text = "t:x\n" + "".join(f"{index}:{value}\n" for index, value in enumerate(SERIES_VALUES))
    np.testing.assert_allclose(predict_from_text(text, tmp_path, separator=":").targets, SERIES_VALUES[1:])


def test_classify_with_missing_cell_in_first_row_names_row_and_column(tmp_path):
    frame = NOISE_FRAME.drop(columns="b").astype(object)
    frame.loc[0, "a"] = ""
    with pytest.raises(labrc.InputError, match="row 2: the cell in column 'a' is missing"):
        run_classify(frame, tmp_path)


@pytest.mark.parametrize(
    ("header", "row_template", "expected_names"),
    [
        (",0", "{index},{value}", ["1", "0"]),
        ("Month,Sales", "Jan 20{index},{value}", ["Month", "Sales"]),
        ("Month,Sales", "20{index} Jul,{value}", ["Month", "Sales"]),
        ("Date,Sales", "{index} Jan 2020,{value}", ["Date", "Sales"]),
        ("Month, Sales", "Jan 20{index}, {value}", ["Month", "Sales"]),
        ("Month, Sales", "Jan 20{index},{value}", ["Month", "Sales"]),
        ("Month,Sales", ",{value}", ["Month", "Sales"]),
        ("Week ; Sales", "Week {index} ; {value}", ["Week", "Sales"]),
        ("name\tx\tlabel", "Sample {index}\t{value}\tgood", ["name", "x", "label"]),
        ("sample name\tx", "Sample {index}\t{value}", ["sample name", "x"]),
        ("", "Sample {index}\t{value}", ["1", "2"]),
        ("t x", "{index},5 {value},0", ["t", "x"]),
        ("t,s x,V", "{index},5 {value},0", ["t,s", "x,V"]),
        ("", "{index} {value},0", ["1", "2"]),
        ("# Time (ms) Power [mW]", "{index} {value}", ["Time (ms)", "Power [mW]"]),
        ("t,x\n# measured on bench two", "{index},{value}", ["t", "x"]),
        ("t x\n----------", "{index} {value}", ["t", "x"]),
        ("# measured on bench two", "{index} {value}", ["1", "2"]),
        ("Laser log, bench two, Monday\nt,x", "{index},{value}", ["t", "x"]),
    ],
)
def test_read_table_with_spaces_or_commas_in_cells_follows_header(tmp_path, header, row_template, expected_names):
    table = read_table(write_table(tmp_path, header, row_template))
    assert table.names == expected_names
    np.testing.assert_array_equal(table.get_numbers([1])[:, 0], VALUES)


@pytest.mark.parametrize("header", ["", "Month,Total sales"])
def test_read_table_with_two_valid_separators_requires_separator(tmp_path, header):
    path = write_table(tmp_path, header, "Jan 20{index},{value}")
    with pytest.raises(labrc.InputError, match=r"Jan 2010,.*--separator ,"):
        read_table(path)
    np.testing.assert_array_equal(read_table(path, TextFormat(separator=",")).get_numbers([1])[:, 0], VALUES)


@pytest.mark.parametrize(
    ("header", "row_template", "header_count", "row_count"),
    [
        ("x y label", "{index} {value} 0.5 good", 3, 4),
        ("name x label", "Sample {index} {value} good", 3, 4),
        ("t,x", "{index},{value},5", 2, 3),
        ("Month,Sales", "Jan 20{index},1 {index}0", 1, 3),
        ("Time, s,x", "{index},{value}", 3, 2),
        ("sample time power", "{index} {value}", 3, 2),
    ],
)
def test_read_table_with_inconsistent_header_raises(tmp_path, header, row_template, header_count, row_count):
    with pytest.raises(labrc.InputError, match=f"line 1, has {header_count} cells, and its rows have {row_count}"):
        read_table(write_table(tmp_path, header, row_template))


@pytest.mark.parametrize(
    ("first_row", "row_template", "column"),
    [
        ("Dec 2009,", "Jan 20{index},{value}", 1),
        ("Dec 2009,about 5", "Jan 20{index},{value}", 1),
        ("NaN,0", "{index},{value}", 0),
        (",0", "{index},{value}", 0),
    ],
)
def test_read_table_with_bad_cell_in_first_row_names_row(tmp_path, first_row, row_template, column):
    table = read_table(write_table(tmp_path, f"t,x\n{first_row}", row_template))
    with pytest.raises(labrc.InputError, match="row 2: the cell"):
        table.get_numbers([column])


@pytest.mark.parametrize("name", ["unnamed_series", "month_year", "week_number", "year_month", "day_month_year"])
def test_predict_on_import_case_gives_reference_forecast(shared_data, name):
    run = labrc.run_task("predict", "ideal", data=shared_data / "import_cases" / f"{name}.csv", nodes=10)
    assert run.targets.ravel()[:2].tolist() == [1822, 1991]
    assert run.summary()["last_value"] == pytest.approx(0.488, abs=1e-3)


@pytest.mark.parametrize("title", ["# yearly sales", "Yearly sales\n"])
def test_read_table_with_title_above_integer_pairs_requires_decimal(tmp_path, title):
    path = write_table(tmp_path, title, "{index},{value}")
    with pytest.raises(labrc.InputError, match="two columns or one number"):
        read_table(path)
    np.testing.assert_array_equal(read_table(path, TextFormat(decimal=".")).get_numbers([1])[:, 0], VALUES)


def test_read_table_with_number_as_series_name_raises(tmp_path):
    with pytest.raises(labrc.InputError, match="two columns or one number"):
        read_table(write_table(tmp_path, ",2020", "{index},{value}"))
