"""The `calibrate` entry point, which selects the full, partial, refresh or generic-node procedure."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labrc_calibration.acquisition.alignment.pilot_alignment import AlignmentError
from labrc_calibration.control.steering import Steering
from labrc_calibration.estimates import CalibrationError
from labrc_calibration.procedures.diagnostics import measure_repeatability, measure_threshold
from labrc_calibration.procedures.full import calibrate_full_rig
from labrc_calibration.procedures.generic_node import calibrate_generic_node
from labrc_calibration.procedures.measurement_log import MeasurementLog, RoutineResult
from labrc_calibration.procedures.partial import calibrate_partial_rig, is_full_rig
from labrc_calibration.procedures.refresh import refresh_calibration
from labrc_calibration.results.base import BaseCalibration
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import InputError, Rig

log = logging.getLogger("labrc")


@dataclass(frozen=True)
class Survey:
    """The result of `calibrate`: the calibration, and the result of each routine that ran, by name.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     "transfer curve" in labrc.calibrate(rig, diagnose=False).measurements
    True
    """

    calibration: Calibration | Any  # `calibration` is a NodeCalibration if the rig file has node = "other".
    measurements: dict[str, RoutineResult]  # The keys are the step names.

    def __repr__(self) -> str:
        return f"Survey of {', '.join(self.measurements)}\n{self.calibration!r}"


def calibrate(
    rig: Rig,
    saved: BaseCalibration | None = None,
    *,
    diagnose: bool = True,
    announce: Callable[[str], None] | None = None,
) -> Survey:
    """Calibrate a rig. Its laser is left on, and its loop open if labrc can open it.

    Parameters
    ----------
    rig
        An open rig.
    saved
        An earlier calibration of these instruments. One or two records then measure the drift, and the rig is
        recalibrated only if it has changed in another way, or if its rig file has stricter tolerances.
        A rig that lacks an instrument is always recalibrated.
    diagnose
        Also measure the oscillation threshold, SNR and consistency, if labrc can set κ and φ.
    announce
        Called with the name of each step as it begins.

    Returns
    -------
    The calibration, and each routine's result.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     calibration = labrc.calibrate(rig, diagnose=False).calibration
    >>> round(calibration.v_pi_v.value, 1)
    4.6
    """
    if saved and saved.identities != rig.identities:
        raise InputError(
            f"this calibration was made with other instruments: saved.identities is {saved.identities}, but the "
            f"rig has {rig.identities}"
        )
    tolerances = Tolerances.from_rig_file(rig.file)  # A bad table raises InputError before any output is turned on.
    measurement_log = MeasurementLog(announce)
    with rig.mark_in_use():
        is_modulator = rig.file.loop.node == "modulator"
        calibration = (
            _calibrate_modulator(rig, saved, diagnose, measurement_log, tolerances)
            if is_modulator
            else _attach_overrides(calibrate_generic_node(rig, measurement_log), tolerances)
        )
        if rig.controls_role("switch"):
            calibration.set_loop_state(rig, is_closed=False)
    return Survey(calibration, measurement_log.measurements)


def _calibrate_modulator(
    rig: Rig,
    saved_calibration: BaseCalibration | None,
    diagnose: bool,
    measurement_log: MeasurementLog,
    tolerances: Tolerances,
) -> Calibration:
    if is_full_rig(rig):
        calibration = _try_refresh(rig, saved_calibration, measurement_log, tolerances) or calibrate_full_rig(
            rig, measurement_log
        )
    else:
        calibration = calibrate_partial_rig(rig, measurement_log)
    calibration = _attach_overrides(calibration, tolerances)
    is_automated = (
        rig.light.is_settable
        and rig.controls_role("bias")
        and rig.controls_role("switch") == ("switch" in rig.instruments)
    )
    return (
        _add_diagnostics(rig, calibration, measurement_log)
        if diagnose and is_automated and "esn" in calibration.modes
        else calibration
    )


def _attach_overrides[CalibrationT: BaseCalibration](calibration: CalibrationT, tolerances: Tolerances) -> CalibrationT:
    return calibration.model_copy(update={"tolerance_overrides": tolerances.get_overrides()})


def _try_refresh(
    rig: Rig, saved_calibration: BaseCalibration | None, measurement_log: MeasurementLog, tolerances: Tolerances
) -> Calibration | None:
    # Version 1 has no responses, and may have attributed the monitor's response to the loop.
    if not isinstance(saved_calibration, Calibration) or saved_calibration.responses is None:
        return None
    try:
        saved_calibration.check_tolerances(tolerances)
        return refresh_calibration(rig, saved_calibration, measurement_log)
    except (CalibrationError, AlignmentError) as error:
        log.info("the saved calibration does not match the rig, so the rig is recalibrated: %s", error)
        measurement_log.measurements.clear()
        return None


def _add_diagnostics(rig: Rig, calibration: Calibration, measurement_log: MeasurementLog) -> Calibration:
    steering = Steering(calibration.recorder(rig), calibration, trim=False)
    threshold = measurement_log.run_routine("oscillation threshold", lambda: measure_threshold(steering))
    repeatability = measurement_log.run_routine("repeats", lambda: measure_repeatability(steering))
    diagnostic_fields = {
        "threshold_kappa": threshold.kappa,
        "snr_db": repeatability.snr_db,
        "consistency": repeatability.consistency,
    }
    return calibration.model_copy(update=diagnostic_fields)
