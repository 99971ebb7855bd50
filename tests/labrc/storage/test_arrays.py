import subprocess
import sys

import pytest

WRITE_UNDER_LIMIT = """
import pathlib, resource
import numpy as np
from labrc.core.errors import StorageError
from labrc.storage.arrays import write_array

resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
try:
    write_array(pathlib.Path("states.npy"), np.ones((100, 1)))
except StorageError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE is POSIX only")
def test_write_array_final_flush_fails_raises_and_leaves_no_file(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", WRITE_UNDER_LIMIT], cwd=tmp_path, text=True)
    assert output == "cannot write states.npy: File too large\n"
    assert not list(tmp_path.iterdir())
