from .acquisition.recorder import Recorder
from .control.manual_adjustment import Guidance
from .control.operating_point import OperatingPoint
from .control.steering import Steering
from .estimates import CalibrationError, Estimate
from .modulator.bias_tuner import BiasTuner
from .modulator.transfer_curve import TransferCurve
from .modulator.user_sweep import fit_transfer_curve
from .procedures.diagnostics import measure_repeatability, measure_threshold
from .procedures.dispatch import Survey, calibrate
from .results.calibration import Calibration
from .routines.detector import find_range, measure_dark
from .routines.loop import measure_loop
from .routines.loop_search import find_switch_states
from .routines.power import measure_power_line
from .routines.timing import measure_timing
from .routines.transfer import measure_rf_curve, measure_transfer_curve
from .tolerances import Tolerances

__all__ = [
    "BiasTuner",
    "Calibration",
    "CalibrationError",
    "Estimate",
    "Guidance",
    "OperatingPoint",
    "Recorder",
    "Steering",
    "Survey",
    "Tolerances",
    "TransferCurve",
    "calibrate",
    "find_range",
    "find_switch_states",
    "fit_transfer_curve",
    "measure_dark",
    "measure_loop",
    "measure_power_line",
    "measure_repeatability",
    "measure_rf_curve",
    "measure_threshold",
    "measure_timing",
    "measure_transfer_curve",
]
