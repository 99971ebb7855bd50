"""The calibration of a rig whose node is not a modulator."""

from typing import Literal

from labrc_calibration.acquisition.frames import PilotLevels
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import Rig


class NodeCalibration(BaseCalibration):
    """The result of `calibrate` for a rig with node = "other". `echo_gain` is the small-signal round-trip gain."""

    node: Literal["other"] = "other"
    pilot_v: tuple[float, ...]
    echo_gain: Estimate

    def recorder(self, rig: Rig) -> Recorder:
        amplitude_v = min(max(map(abs, self.pilot_v)), rig.awg.config.max_v)
        return super().recorder(rig).knowing(pilot_levels=PilotLevels.create_generic(amplitude_v / 0.9))
