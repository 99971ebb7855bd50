"""Links, the instrument roles, vendor drivers, the rig file and the safe state."""

from labrc_drivers.clock import Clock
from labrc_drivers.errors import (
    InputError,
    InstrumentError,
    LabrcError,
    LimitError,
    LinkError,
    RecordError,
    StoppedError,
    TransientError,
    UnsafeStateError,
    WatchdogWarning,
)
from labrc_drivers.rig import Rig
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Attenuator, BiasSource, Digitizer, Generator, Laser, Record, Switch
from labrc_drivers.safety.turn_off import turn_off

__all__ = [
    "Attenuator",
    "BiasSource",
    "Clock",
    "Digitizer",
    "Generator",
    "InputError",
    "InstrumentError",
    "LabrcError",
    "Laser",
    "LimitError",
    "LinkError",
    "Record",
    "RecordError",
    "Rig",
    "RigFile",
    "StoppedError",
    "Switch",
    "TransientError",
    "UnsafeStateError",
    "WatchdogWarning",
    "turn_off",
]
