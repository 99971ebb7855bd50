import subprocess
import sys

import pytest

from labrc.storage.journal import read_journal

APPEND_UNDER_LIMIT = """
import resource
from labrc.core.errors import StorageError
from labrc.storage.journal import Journal

limits = resource.getrlimit(resource.RLIMIT_FSIZE)
with Journal("study", {"task": "memory", "rig": "ideal", "options": {}}) as journal:
    journal.add({"found": 1})
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        journal.add({"found": 2})
    except StorageError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    journal.add({"found": 3})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE is POSIX only")
def test_journal_add_short_write_raises_and_leaves_no_partial_line(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", APPEND_UNDER_LIMIT], cwd=tmp_path, text=True)
    assert output == "cannot write study/journal.jsonl: File too large\n"
    assert read_journal(tmp_path / "study")[1] == [{"found": 1}, {"found": 3}]
