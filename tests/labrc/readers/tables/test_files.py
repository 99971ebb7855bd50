"""Reading of table files in common formats."""

import gzip

import numpy as np
import pytest

import labrc
from labrc.readers.tables.files import read_table

from support.tables import CLASS_INDICES, make_noise_frame, run_classify

VALUES = np.round(np.sin(np.arange(120) * 0.7) * 20 + 0.001, 4)
ROWS = [f"{index},{value}" for index, value in enumerate(VALUES)]
PLAIN_CSV = "\n".join(["t,Power", *ROWS]) + "\n"
ONE_COLUMN = "\n".join(map(str, VALUES))
FILE_VARIANTS = {
    "clean": PLAIN_CSV,
    "windows": "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
    "old mac": PLAIN_CSV.replace("\n", "\r"),
    "tabs": PLAIN_CSV.replace(",", "\t"),
    "spaces": PLAIN_CSV.replace(",", "   "),
    "padded": PLAIN_CSV.replace(",", " , "),
    "german": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "title": "Laser log, run 3\nExported 2024\n\n" + PLAIN_CSV,
    "padded title": "Laser log,\n,\n" + PLAIN_CSV,
    "empty rows": PLAIN_CSV.replace("\n7,", "\n\n,\n7,") + "\n\n",
    "trailing commas": PLAIN_CSV.replace("\n", ",\n"),
    "quoted": "\n".join('"' + row.replace(",", '","') + '"' for row in PLAIN_CSV.split()),
    "comments": "# t Power\n" + "\n".join(ROWS).replace(",", " ").replace("\n50 ", "\n# break\n50 "),
    "total row": PLAIN_CSV + "Total,12.5\n",
    "pandas index": PLAIN_CSV.replace("t,Power", ",0"),
    "no header": "\n".join(ROWS),
    "dates": "day,Power\n"
    + "\n".join(
        f"{np.datetime64('2024-01-01') + np.timedelta64(index, 'D')},{value}" for index, value in enumerate(VALUES)
    ),
    "one column": ONE_COLUMN,
    "one column with a title": "Laser power at 25 C\n\nPower\n" + ONE_COLUMN,
    "one column of decimal commas": "Power\n" + ONE_COLUMN.replace(".", ","),
}


def read_targets(path, **options):
    return labrc.run_task("predict", "ideal", data=path, nodes=5, **options).targets


RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_table_with_format_variant_returns_same_values(tmp_path, variant):
    (path := tmp_path / "data.csv").write_bytes(FILE_VARIANTS[variant].encode())
    np.testing.assert_allclose(read_targets(path), VALUES[1:], rtol=1e-14)
    if "Power" in FILE_VARIANTS[variant]:
        np.testing.assert_allclose(read_targets(path, columns="POWER"), VALUES[1:], rtol=1e-14)


def test_read_table_with_gzip_or_numpy_file_returns_values(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(PLAIN_CSV.encode()))
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", t=np.arange(120), power=VALUES)
    for name in ("a.csv.gz", "a.npy", "a.npz"):
        np.testing.assert_allclose(read_targets(tmp_path / name), VALUES[1:], rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column of numbers"),
        (PLAIN_CSV.replace(ROWS[40], "40,"), "row 42.*'Power' is missing"),
        (PLAIN_CSV.replace(ROWS[40], "40,1.2.3"), r"row 42.*'1\.2\.3'"),
        (PLAIN_CSV.replace(ROWS[0], "0,oops"), "row 2.*'oops'"),
        (FILE_VARIANTS["dates"].replace(f",{VALUES[0]}\n", ",\n"), "row 2.*missing"),
        ("x\nNaN\n" + ONE_COLUMN, "row 2.*'NaN'"),
        ("1\noops\n" + ONE_COLUMN, "row 2.*'oops'"),
        (ONE_COLUMN + "\n1,5\n" + ONE_COLUMN, "row 121"),
        (ONE_COLUMN + "\n" + "1\n" * 500 + "1,5\n", "row 621 has 2 cells"),
        (np.char.add("1,", np.arange(99).astype(str)), "decimal comma"),
        ("n\n" + "987\n1,234\n" * 50, "thousands"),
        ("a,b\n" + "\n".join(f"{value},{-value}" for value in VALUES), "'a', 'b' with --column"),
        ("1\n2\n3\n", "at least"),
        ("5\n" * 99, "constant"),
        (VALUES.tobytes() + bytes(8), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_read_table_with_invalid_file_raises_with_cause(tmp_path, text, message):
    text = "\n".join(text) if isinstance(text, np.ndarray) else text
    (path := tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(labrc.InputError, match=message):
        read_targets(path)


def test_read_table_with_pickled_array_raises(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(labrc.InputError, match="pickle"):
        read_table(tmp_path / "a.npy")


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("title", ["Run 3", 'A 3" lens', '"Run\n3"', "Run 3\n"])
def test_read_table_with_long_file_title_and_trailing_comment_returns_all_rows(tmp_path, title, ending):
    rows = "".join(f"{index},5;{index},25\n" for index in range(400_000))
    (path := tmp_path / "long.csv").write_text(f"{title}\na;b\n{rows}# end\n", newline=ending)
    actual_values = read_table(path).get_numbers([0, 1])
    assert np.array_equal(actual_values, np.arange(400_000)[:, None] + [0.5, 0.25])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_classify_with_other_encoding_matches_utf_8(encoding, tmp_path):
    frame = NOISE_FRAME.assign(label=np.array(["Bär", "Bör"])[CLASS_INDICES]).rename(columns={"a": "Größe (µm)"})
    expected_summary, summary = (
        run_classify(frame, tmp_path, encoding=file_encoding).summary() for file_encoding in ("utf-8", encoding)
    )
    assert summary == expected_summary and summary["classes"] == ["Bär", "Bör"]
