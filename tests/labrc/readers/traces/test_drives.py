"""Index columns and invalid cells in drive files."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.readers.traces.drives import read_drive

DRIVE = np.random.default_rng(0).uniform(-1, 1, (10, 4)).round(4)


@pytest.mark.parametrize("shape", [(10, 4), (40, 1)])
def test_read_drive_with_pandas_index_drops_it(tmp_path, shape):
    pd.DataFrame(DRIVE.reshape(shape)).to_csv(tmp_path / "drive.csv")
    np.testing.assert_allclose(read_drive(tmp_path / "drive.csv", 4), DRIVE)


def test_read_drive_with_headerless_row_counter_raises(tmp_path):
    pd.DataFrame(DRIVE).to_csv(tmp_path / "drive.csv", header=False)
    with pytest.raises(labrc.InputError, match=r"column '1' .* index column"):
        read_drive(tmp_path / "drive.csv", None)


def test_read_drive_with_malformed_column_names_cell(tmp_path):
    (tmp_path / "drive.csv").write_text("a,b,c\n" + "(0.5),0.25,0.75\n" * 5)
    with pytest.raises(labrc.InputError, match=r"row 2.*'a' is '\(0\.5\)'"):
        read_drive(tmp_path / "drive.csv", None)


@pytest.mark.parametrize("index", [np.arange(10) * 2, np.arange(10) * 1e-5, [0, 1, 2, 4, 5, 6, 7, 8, 9, 10]])
def test_read_drive_with_nonconsecutive_pandas_index_drops_it(tmp_path, index):
    pd.DataFrame(DRIVE, index).to_csv(tmp_path / "drive.csv")
    np.testing.assert_allclose(read_drive(tmp_path / "drive.csv", None), DRIVE)
