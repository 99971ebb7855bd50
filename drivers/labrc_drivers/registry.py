"""Lookup of the class for a rig file's `driver`: built in, or from the entry point group labrc.<role>."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from labrc_drivers import roles
from labrc_drivers.driver import Driver
from labrc_drivers.errors import InputError
from labrc_drivers.return_checks import add_return_checks
from labrc_drivers.roles import AttenuatorConfig, BiasConfig, Config, DigitizerConfig, GeneratorConfig, LaserConfig

# role -> driver -> class, in labrc_drivers.vendors. Each role's first driver is its default.
BUILT_IN = {
    "laser": {
        "itc4001": "thorlabs_itc4001:ITC4001",
        "n7711a": "keysight_n77xx:N7711A",
        "manual": "manual:ManualLaser",
        "python": "python:PythonLaser",
    },
    "attenuator": {"n776xa": "keysight_n77xx:N776xA", "python": "python:PythonAttenuator"},
    "bias": {
        "gs200": "yokogawa_gs200:GS200",
        "e3631a": "keysight_e3631a:E3631A",
        "keithley2400": "keithley:Keithley2400",
        "keithley2450": "keithley:Keithley2450",
        "ni": "ni_daqmx:NIBias",
        "manual": "manual:ManualBias",
        "python": "python:PythonBias",
    },
    "awg": {
        "33522b": "keysight_trueform:Trueform",
        "awg5200": "tektronix_awg:AWG5200",
        "ni": "ni_daqmx:NIGenerator",
        "python": "python:PythonGenerator",
    },
    "switch": {
        "osw22": "thorlabs_osw:OSW22",
        "n7731a": "keysight_n77xx:N7731A",
        "ni": "ni_daqmx:NISwitch",
        "manual": "manual:ManualSwitch",
        "python": "python:PythonSwitch",
    },
    "digitizer": {
        "dho814": "rigol:DHO800",
        "ds1000z": "rigol:DS1000Z",
        "infiniivision": "keysight_infiniivision:InfiniiVision",
        "mso5": "tektronix_mso5:MSO5",
        "ni": "ni_daqmx:NIDigitizer",
        "python": "python:PythonDigitizer",
    },
}
ROLES = tuple(BUILT_IN)
REQUIRED_ROLES = ("awg", "digitizer")
_BASE_CLASSES = {  # role -> (base class of its driver, base class of its Config)
    "laser": (roles.Laser, LaserConfig),
    "attenuator": (roles.Attenuator, AttenuatorConfig),
    "bias": (roles.BiasSource, BiasConfig),
    "awg": (roles.Generator, GeneratorConfig),
    "switch": (roles.Switch, Config),
    "digitizer": (roles.Digitizer, DigitizerConfig),
}


def get_driver_class(role: str, name: str) -> Any:
    if name.lower() in BUILT_IN[role]:
        return resolve_name(f"labrc_drivers.vendors.{BUILT_IN[role][name.lower()]}")
    plugins = {entry_point.name.lower(): entry_point for entry_point in entry_points(group=f"labrc.{role}")}
    if name.lower() not in plugins:
        raise InputError(f"{role}.driver = {name!r} is not one of {', '.join([*BUILT_IN[role], *plugins])}")
    try:
        driver_class = plugins[name.lower()].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"{role}.driver = {name!r} is installed but does not load: {error}") from error
    _validate_driver_class(driver_class, role, f"the class of {role}.driver = {name!r}")
    return add_return_checks(driver_class)


def _validate_driver_class(driver: Any, role: str, description: str) -> None:
    role_class, config_class = _BASE_CLASSES[role]
    if not issubclass(getattr(driver, "Config", object), config_class):
        raise InputError(f"{description} needs Config = {config_class.__name__}, or a subclass")
    base_classes = driver.__mro__
    if role_class not in base_classes:
        raise InputError(f"{description} must extend {role_class.__name__}")
    if Driver in base_classes and base_classes.index(Driver) > base_classes.index(role_class):
        raise InputError(f"{description} must have its role, {role_class.__name__}, as the last of its bases")
    if driver.__abstractmethods__:
        raise InputError(f"{description} lacks {', '.join(sorted(driver.__abstractmethods__))}")
    rate_hz = getattr(driver, "max_rate_hz", None)
    if callable(rate_hz) or isinstance(rate_hz, str):
        raise InputError(f"{description} needs a number or a property as its max_rate_hz")
    if isinstance(getattr(driver, "models", ()), str):
        raise InputError(f"{description} needs a comma in models = ({driver.models!r},)")


def get_unwatchable_reason(role: str, config: Config) -> str:
    """Return why no other process can turn the instrument of `config` off, or an empty string if one can."""
    driver_class = get_driver_class(role, config.driver)
    return getattr(driver_class, "unwatchable_reason", "") or (
        "" if driver_class.is_exclusive else "other programs may share it"
    )
