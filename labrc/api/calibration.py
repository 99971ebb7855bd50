"""The names that labrc re-exports from labrc_calibration and labrc_drivers."""

from collections.abc import Callable
from functools import wraps

import labrc_calibration
from labrc.core.progress import open_progress
from labrc_calibration import Calibration, Survey, fit_transfer_curve
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import Rig

__all__ = ["Calibration", "Rig", "calibrate", "fit_transfer_curve"]


@wraps(labrc_calibration.calibrate)
def calibrate(
    rig: Rig,
    saved: BaseCalibration | None = None,
    *,
    diagnose: bool = True,
    announce: Callable[[str], None] | None = None,
) -> Survey:
    with open_progress(None) as progress:
        announce = announce or (lambda step: progress(f"calibrating: {step}", 0, 0))
        return labrc_calibration.calibrate(rig, saved, diagnose=diagnose, announce=announce)
