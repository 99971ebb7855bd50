"""The instrument roles. Each is a protocol that enforces limits and ramps; a driver supplies its commands."""

from labrc_drivers.roles.attenuator import Attenuator, AttenuatorConfig
from labrc_drivers.roles.bias import BiasConfig, BiasSource
from labrc_drivers.roles.digitizer import Digitizer, DigitizerConfig, Record
from labrc_drivers.roles.generator import Generator, GeneratorConfig
from labrc_drivers.roles.instrument import Config, Instrument
from labrc_drivers.roles.laser import Laser, LaserConfig
from labrc_drivers.roles.switch import Switch

__all__ = [
    "Attenuator",
    "AttenuatorConfig",
    "BiasConfig",
    "BiasSource",
    "Config",
    "Digitizer",
    "DigitizerConfig",
    "Generator",
    "GeneratorConfig",
    "Instrument",
    "Laser",
    "LaserConfig",
    "Record",
    "Switch",
]
