"""The `encoding` option, in every reader of a user's text file."""

import numpy as np
import pytest

import labrc
from labrc.readers.sequences.files import SequenceReadOptions, read_sequences
from labrc.readers.tables.files import read_table
from labrc.readers.tables.options import TableOptions, TextFormat

VALUES = np.round(np.sin(np.arange(120) * 0.7), 3)
ROWS = "".join(f"{index},{value}\n" for index, value in enumerate(VALUES))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1251", "Температура"),
        ("Shift_JIS", "温度"),
        ("utf-16-le", "温度"),
        ("utf-16", "温度"),
        ("utf-8-sig", "温度"),
    ],
)
def test_read_table_with_encoding_decodes_header(tmp_path, encoding, name):
    (path := tmp_path / "table.csv").write_text(f"t,{name}\n{ROWS}", encoding=encoding)
    table = read_table(path, TextFormat(encoding=encoding))
    assert table.names == ["t", name]
    np.testing.assert_array_equal(table.get_numbers([1])[:, 0], VALUES)


@pytest.mark.parametrize("encoding", [None, "utf-8", "ascii"])
def test_read_table_with_undecodable_bytes_names_encoding_option(tmp_path, encoding):
    (path := tmp_path / "table.csv").write_text(f"t,温度（℃）\n{ROWS}", encoding="shift_jis")
    with pytest.raises(labrc.InputError, match="Give its --encoding"):
        read_table(path, TextFormat(encoding=encoding))


def test_find_column_in_misdecoded_header_names_encoding_option(tmp_path):
    (path := tmp_path / "table.csv").write_text(f"t,Температура\n{ROWS}", encoding="cp1251")
    with pytest.raises(labrc.InputError, match=r"decoded as cp1252.*--encoding"):
        read_table(path).find_column("Температура")


@pytest.mark.parametrize("encoding", ["cp99999", "base64"])
def test_text_format_with_unknown_encoding_raises(encoding):
    with pytest.raises(labrc.InputError, match="not a text encoding"):
        TextFormat.parse({"encoding": encoding}, "a table")


def test_saved_model_trained_with_encoding_applies_it_to_new_data(tmp_path):
    for encoding in ("cp1251", "utf-8"):
        (tmp_path / f"{encoding}.csv").write_text(f"t,Температура\n{ROWS}", encoding=encoding)
    run = labrc.run_task("predict", "ideal", data=tmp_path / "cp1251.csv", encoding="cp1251", nodes=10)
    assert run.summary()["columns"] == ["Температура"]
    labrc.Model.from_run(run).save(tmp_path / "model.h5")
    model = labrc.load_model(tmp_path / "model.h5")
    expected = model.predict(VALUES)
    np.testing.assert_allclose(model.predict(tmp_path / "cp1251.csv"), expected)
    np.testing.assert_allclose(model.predict(tmp_path / "utf-8.csv", encoding="utf-8"), expected)


def test_read_trace_with_encoding_decodes_channel_name(tmp_path):
    (path := tmp_path / "trace.csv").write_text(f"t (ms),Канал (V)\n{ROWS}", encoding="cp1251")
    assert list(labrc.read_trace(path, encoding="cp1251").channels) == ["Канал"]


def test_read_sequences_with_encoding_decodes_labels(tmp_path):
    (path := tmp_path / "words.ts").write_text("@data\n1,2,3:да\n3,2,1:нет\n", encoding="cp1251")
    assert read_sequences(path, SequenceReadOptions(TableOptions(encoding="cp1251")))[0].labels == ["да", "нет"]
