"""The commented rig file template. It is generated from the drivers' Config models, so it is consistent with them."""

import json

from labrc_drivers.errors import InputError
from labrc_drivers.registry import BUILT_IN, REQUIRED_ROLES, get_driver_class

_HEADER = """\
# A labrc rig file. Keys marked FILL IN have no safe default: remove the # and give your own value.
# The examples are not recommendations. Take limits from the datasheets of your diode and modulator.
version = 1
# visa_library = "@py"  # pyvisa-py even where NI-VISA is installed
"""

_LOOP_ESTIMATES = """\
# delay_s = 247e-6  # needed unless it is from 2e-6 to 2e-3
# response_s = 240e-9  # the time constant of the loop's filter
"""
_MODULATOR_ESTIMATES = """\
# v_pi_v = 4.6  # at the bias port
# rf_v_pi_v = 3.7
"""
_TOLERANCES_EXAMPLE = """\
# The limits that accept a calibration or a record can be overridden. docs/tolerances.md has the keys.
# [tolerances]
# max_phase_error_rad = 0.02
"""
_KNOB_AND_METER_EXAMPLES = """\
# Anything else that the lab drives from Python can be swept or logged. docs/your-rig.md has the keys.
# [knobs.temperature_c]
# address = "mylab:tec.setpoint"
# min = 15.0
# max = 35.0
# [meters.tap_mw]
# address = "mylab:meter.power"
"""

_EXAMPLE_ADDRESSES = {
    "itc4001": "USB0::0x1313::0x804A::M00000000::INSTR",
    "gs200": "TCPIP::192.0.2.1::7655::SOCKET",
    "33522b": "TCPIP::192.0.2.2::5025::SOCKET",
    "dho814": "TCPIP::192.0.2.3::5555::SOCKET",
    "keithley2400": "GPIB0::24::INSTR",
    "osw22": "COM4",
    "e3631a": "COM3",
}
_PYTHON_ADDRESSES = {
    "laser": ("mylab:laser.power", "sets the power in mW"),
    "attenuator": ("mylab:voa.attenuation", "sets the attenuation in dB"),
    "bias": ("mylab:source.source_voltage", "sets the voltage"),
    "awg": ("mylab:play", "play(volts, rate_hz) plays once and triggers the digitiser"),
    "switch": ("mylab:set_switch", "receives one of the two states"),
    "digitizer": ("mylab:arm", "arm(rate_hz, count) returns a function that returns the volts"),
}
_NI_CHANNELS = {"bias": "ao1", "awg": "ao0", "switch": "port0/line0", "digitizer": "ai0"}

# key -> (example value if it has no default, description)
_KEY_DESCRIPTIONS: dict[str, tuple[object, str]] = {
    "timeout_s": (None, "timeout of one reply; block transfers get a longer one"),
    "max_power_mw": (20.0, "the maximum power that the modulator and detectors tolerate"),
    "ramp_mw_per_s": (None, "the maximum ramp rate of the power"),
    "keep_warm": (None, "leave the laser on after a clean exit"),
    "max_current_a": (0.13, "set as the instrument's own current limit"),
    "compliance_v": (2.5, "the laser turns off at this diode voltage"),
    "threshold_a": (0.008, "from the diode's datasheet: too low a value gives less light, never more"),
    "slope_mw_per_a": (200.0, "from the diode's datasheet: too high a value gives less light, never more"),
    "temperature_c": (25.0, "if omitted, the TEC's setpoint is unchanged"),
    "wavelength_nm": (1550.0, "if omitted, the laser's wavelength is unchanged"),
    "min_v": (0.0, "with max_v, over one Vpi of the bias port apart; 2.2 Vpi reaches every phase"),
    "max_v": (4.5, "the maximum voltage at this port of the modulator; calibration goes up to it"),
    "ramp_v_per_s": (None, "the maximum ramp rate of the bias"),
    "output": (None, "P6V, P25V or N25V"),
    "baud": (None, "as set on its front panel, with no parity"),
    "load_ohm": (50.0, "the generator's load impedance: 50, or inf. 50 into a high impedance DOUBLES the voltage"),
    "amplifier_gain": (None, "the voltage gain of an amplifier between the generator and the modulator"),
    "brillouin_linewidth_hz": (1e9, "turns on the suppression of Brillouin scattering, for a long fibre"),
    "trigger_out": (None, "for another instrument's trigger, a terminal such as /Dev1/PFI0"),
    "trigger": ("/Dev1/ao/StartTrigger", "or the terminal that the generator's Sync is on"),
    "terminals": (None, "default, rse, nrse, diff or pseudo_diff"),
    "channel": (None, "the channel of the detector"),
    "trigger_channel": (None, "the channel of the generator's Sync"),
    "trigger_level_v": (None, "half of the Sync amplitude"),
    "min_db": (3.0, "the minimum attenuation that protects the modulator and detectors; calibration goes down to it"),
    "max_db": (None, "the attenuation at which the shutter opens"),
    "ramp_db_per_s": (None, "the maximum ramp rate of the attenuation"),
    "input_mw": (None, "its input power, if there is no [laser] table. It only scales the milliwatts that labrc shows"),
    "min_power_mw": (None, "its minimum power"),
    "read": ("mylab:get_value", "returns its present value, if the address is a plain function"),
    "scale": (None, "instrument units per labrc unit: 0.001 for a laser that takes watts"),
    "states": (None, "the values to write for states 1 and 2"),
    "settle_s": (None, "the settling time after each move"),
    "max_rate_hz": (10e6, "its highest sample rate. It must play any lower one exactly"),
    "max_points": (1_000_000, "its memory depth"),
    "rates_hz": ([1.25e6, 12.5e6], "its available sample rates"),
    "full_scale_v": (5.0, "a sample this far from 0 V is clipped"),
}
_DRIVER_KEY_DESCRIPTIONS = {
    ("python", "output"): ("mylab:instrument.output", "receives True or False, to turn it on or off"),
    ("n776xa", "channel"): (None, "the attenuator's number in the instrument"),
    ("n776xa", "wavelength_nm"): (1550.0, "if omitted, the attenuator's wavelength is unchanged"),
}


def render_rig_template(drivers: dict[str, str | None], node: str = "modulator") -> str:
    """Return the template for `drivers`, a mapping from role to driver name.

    A role without a name gets its first built-in driver, except the attenuator, which is omitted. "none" omits a role.
    """
    if node not in ("modulator", "other"):
        raise InputError(f"the node is modulator or other, not {node!r}")
    lines = [_HEADER]
    for role, built_in_drivers in BUILT_IN.items():
        driver = (drivers.get(role) or ("none" if role == "attenuator" else next(iter(built_in_drivers)))).lower()
        if driver != "none" or role in REQUIRED_ROLES:
            lines += [
                f"[{role}]",
                f"driver = {json.dumps(driver)}  # {', '.join(built_in_drivers)}",
                *_format_key_lines(role, driver),
                "",
            ]
    lines += [
        "[loop]  # initial estimates for calibration, within a factor of two",
        f'node = "{node}"  # modulator, other',
    ]
    return "\n".join(
        [
            *lines,
            _LOOP_ESTIMATES + _MODULATOR_ESTIMATES * (node == "modulator"),
            _TOLERANCES_EXAMPLE,
            _KNOB_AND_METER_EXAMPLES,
        ]
    )


def _format_key_lines(role: str, driver: str) -> list[str]:
    config_fields = get_driver_class(role, driver).Config.model_fields
    hidden_keys = {"driver", "visa_library", *(["timeout_s"] if driver == "python" else [])}
    lines = []
    for key in sorted(
        (key for key in config_fields if key not in hidden_keys), key=lambda key: not config_fields[key].is_required()
    ):
        field = config_fields[key]
        example_value, description = _DRIVER_KEY_DESCRIPTIONS.get((driver, key)) or _KEY_DESCRIPTIONS.get(
            key, (None, field.description or "")
        )
        if key == "address":
            example_value, description = _get_example_address(role, driver)
        if field.is_required():
            lines.append(f"# {key} = {json.dumps(example_value)}  # FILL IN: {description}")
        else:
            lines.append(
                f"# {key} = {json.dumps(example_value if field.default is None else field.default)}  # {description}"
            )
    return lines


def _get_example_address(role: str, driver: str) -> tuple[str, str]:
    if driver == "python":
        return _PYTHON_ADDRESSES[role]
    default_address = f"Dev1/{_NI_CHANNELS.get(role)}" if driver == "ni" else "TCPIP::192.0.2.4::INSTR"
    return _EXAMPLE_ADDRESSES.get(driver, default_address), "its VISA, serial or NI address"
