import logging
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import labrc
from labrc_calibration import Recorder
from labrc_sim import Bench


def read_documented_headers(family):
    """Return a pattern of the command headers of `family`, from the source of tm_devices, which is slow to import."""
    directory = Path(find_spec("tm_devices").origin).with_name("commands")
    modules = re.findall(r"from \.(gen_\S+) import", (directory / f"{family}_commands.py").read_text("utf-8"))
    source = "".join((directory / f"{module.replace('.', '/')}.py").read_text("utf-8") for module in modules)
    headers = frozenset(re.findall(r'"""The ``(\S+)`` command\.', source))
    header_patterns = (
        re.sub(r"([A-Z_]+)([a-z]*)", r"\1(?:\2)?", re.sub(r"<\w+>|\[n\]|\[m\]", "#", name)) for name in headers
    )
    return re.compile(
        "|".join(pattern.replace("*", r"\*").replace("#", r"\d?") for pattern in header_patterns), re.IGNORECASE
    )


@pytest.mark.skipif(not find_spec("tm_devices"), reason="needs `pip install --no-deps tm_devices`")
@pytest.mark.parametrize(("driver", "family"), [("MSO5", "mso5"), ("AWG5200", "awg5200")])
def test_tektronix_commands_are_all_in_tm_devices(driver, family, caplog):
    with (
        caplog.at_level(logging.DEBUG, "labrc.wire"),
        labrc.open_rig(bench=Bench(instruments={"awg": "awg5200", "digitizer": "mso5"})) as rig,
    ):
        for waveform in (np.zeros(16), np.ones(16)):
            Recorder(rig).record_volts(waveform)
    sent_headers = {line.split()[2].rstrip("?") for line in caplog.messages if line.startswith(f"{driver} <- ")}
    documented_pattern = read_documented_headers(family)
    assert len(sent_headers) > 25 and {
        header for header in sent_headers if not documented_pattern.fullmatch(header)
    } <= {"SYST:ERR"}
