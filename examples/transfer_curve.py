"""Sweep the bias voltage and fit the modulator's Vπ:  python transfer_curve.py [rig file]"""

import sys

import numpy as np

import labrc
from labrc_calibration import Recorder, find_range, find_switch_states

with labrc.open_rig(sys.argv[1] if sys.argv[1:] else "virtual") as rig:
    recorder = Recorder(rig)
    range_v = find_range(recorder, power_mw=0.5 * rig.laser.config.max_power_mw)
    recorder = recorder.knowing(range_v=range_v)
    find_switch_states(recorder)  # leaves the loop open
    bias_v = np.linspace(rig.bias.config.min_v, rig.bias.config.max_v, 25)
    detector_v = []
    for setpoint_v in bias_v:
        rig.bias.ramp_to(setpoint_v)
        detector_v.append(recorder.level().value)

fit = labrc.fit_transfer_curve(bias_v, detector_v)
print(f"Vpi = {fit.v_pi_v:.3f} +- {fit.errors['v_pi_v']:.3f} V" + " [simulated]" * rig.simulated)
