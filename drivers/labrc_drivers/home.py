"""The per-user directory for data that belongs to a rig rather than to a run."""

import os
from pathlib import Path

import platformdirs


def get_home_directory() -> Path:
    return Path(os.environ.get("LABRC_HOME") or platformdirs.user_data_path("labrc", appauthor=False))
