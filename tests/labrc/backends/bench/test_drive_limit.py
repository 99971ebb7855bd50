"""The error for a drive beyond the generator's limit."""

from types import SimpleNamespace

import numpy as np
import pytest

from labrc.backends.bench.nodes import Node
from labrc.backends.bench.planning import check_drive_volts
from labrc.core.drive import Drive
from labrc.core.errors import LimitError


def test_check_drive_peak_in_later_block_quotes_that_peak():
    inputs = np.zeros((20_000, 1))
    inputs[[0, -1], 0] = 20, -80
    drive = Drive(inputs, np.array([np.ones(50), np.zeros(50)]))
    rig = SimpleNamespace(awg=SimpleNamespace(config=SimpleNamespace(max_v=1.0)))
    node = SimpleNamespace(convert_to_volts=lambda rows, settings: check_drive_volts(rows, rig, 1.0))
    assert len(list(drive.iterate_blocks())) > 1
    with pytest.raises(LimitError, match="reaches 80 V"):
        Node.check_drive(node, drive, None)
