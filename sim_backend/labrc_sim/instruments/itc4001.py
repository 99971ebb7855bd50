"""Thorlabs ITC4001 laser diode and TEC controller, with a 20 mW diode attached."""

import math
from collections.abc import Callable
from functools import partial

from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, OutOfRangeError, ScpiDevice, ScpiError, parse_boolean
from labrc_sim.optics.plant import Plant

_AMBIENT_C = 22.0
_THERMAL_TIME_CONSTANT_S = 0.5
_TEC_C_PER_A = 300.0  # temperature offset from ambient per ampere, in constant-current mode
_MONITOR_A_PER_W = 0.02
_DATASHEET_THRESHOLD_A = 0.008  # the threshold of a new diode; that of an aged diode may be higher

# Each <name> of OUTP:PROT:<name>:TRIP? maps to the error code and text that OUTP ON gives while it is tripped, and to
# its bit in STAT:MEAS:COND?.
_PROTECTIONS = {
    "OTEMperature": (3, "Instrument is overheated", 16384),
    "INTLock": (22, "Interlock circuit is open", 4),
    "KEYLock": (23, "Key switch is in locked position", 1),
    "VOLTage": (24, "LD open circuit detected", 2),
    "EXTernal": (25, "LD-ENABLE input is de-asserted", 16),
    "INTernal": (26, "LD temperature protection is active", 256),
}


class ITC4001(ScpiDevice):
    driver = "itc4001"
    identity = "Thorlabs,ITC4001,{serial},1.8.0/1.5.0/2.3.0"
    error_queue_length = 10

    def __init__(self, plant: Plant) -> None:
        # These are the factory defaults. *RST does not restore them.
        self.setpoint_a = 0.0
        self.limit_a = 0.001
        self.compliance_v = 1.0
        self.setpoint_w = 0.0
        self.monitor_a_per_w = 1.0
        self.mode = "CURR"
        self.shape = "DC"
        self.polarity = "CG"
        self.modulation = False
        self.switch_on_delay_s = 2.0
        self.setpoint_c = 25.0
        self.min_temperature_c = -55.0
        self.max_temperature_c = 150.0
        self.tec_limit_a = 0.1
        self.temperature_unit = "C"
        self.window_mode = "OFF"
        self.enable_mode = "OFF"
        self.tec_mode = "TEMP"
        self.tec_current_a = 0.0
        self.tripped: set[str] = set()
        self.output = self.tec = False
        self._emission_start_s = 0.0
        self._thermal_start = (plant.clock.now(), _AMBIENT_C)
        super().__init__(plant)
        plant.interlock_listeners.append(self.trip_protection)

    def get_rig_settings(self) -> dict[str, float | int | str]:
        slope_mw_per_a = self.plant.bench.laser_mw_per_a
        power_mw = self.plant.bench.max_power_mw
        threshold_a = min(_DATASHEET_THRESHOLD_A, self.plant.bench.laser_threshold_a)
        limits = {
            "max_power_mw": power_mw,
            "max_current_a": round(threshold_a + 1.2 * power_mw / slope_mw_per_a + 1e-3, 3),
            "compliance_v": 3.5,
        }
        return {**limits, "threshold_a": threshold_a, "slope_mw_per_a": slope_mw_per_a, "temperature_c": 25.0}

    def define_commands(self) -> None:
        self.add_command(":OUTPut[1][:STATe]", self._set_output, parse_boolean)
        self.add_command(
            ":OUTPut[1][:STATe]?",
            lambda: self._is_emitting if not self.quirks.laser_reports_on_during_delay else self.output,
        )
        self.add_setting(":OUTPut[1]:DELay", "switch_on_delay_s", NumberParser(0, 60))
        self.add_setting(
            ":OUTPut[1]:POLarity", "polarity", ChoiceParser("CG", "AG"), self._make_output_off_setter("polarity")
        )
        self.add_setting(
            ":SOURce[1]:FUNCtion:MODE", "mode", ChoiceParser("CURRent", "POWer"), self._make_output_off_setter("mode")
        )
        self.add_setting(
            ":SOURce[1]:FUNCtion:SHAPe", "shape", ChoiceParser("DC", "PULSe"), self._make_output_off_setter("shape")
        )
        self.add_setting(":SOURce[1]:AM[:STATe]", "modulation", parse_boolean)
        current_header = ":SOURce[1]:CURRent[:LEVel][:IMMediate][:AMPLitude]"
        self.add_command(current_header, self._set_current, NumberParser(0, 1))
        self.add_command(
            current_header + "?",
            lambda bound=None: self.setpoint_a if bound is None else bound,
            NumberParser(0.0, 1.0),
            optional_count=1,
        )
        self.add_setting(":SOURce[1]:CURRent:LIMit[:AMPLitude]", "limit_a", NumberParser(0, 1))
        self.add_command(":SOURce[1]:CURRent:LIMit:TRIPped?", self._is_at_current_limit)
        self.add_setting(":SOURce[1]:POWer[:LEVel][:IMMediate][:AMPLitude]", "setpoint_w", NumberParser(0, 1))
        self.add_setting(":SENSe[1]:CORRection:POWer", "monitor_a_per_w", NumberParser(1e-6, 10))
        self.add_setting(":OUTPut[1]:PROTection:VOLTage[:LEVel]", "compliance_v", NumberParser(0, 10))
        self.add_setting(
            ":OUTPut[1]:PROTection:INTernal[:MODE]", "window_mode", ChoiceParser("OFF", "PROTection", "ENABle")
        )
        self.add_setting(
            ":OUTPut[1]:PROTection:EXTernal[:MODE]", "enable_mode", ChoiceParser("OFF", "PROTection", "ENABle")
        )
        for protection_name in _PROTECTIONS:
            self.add_command(
                f":OUTPut[1]:PROTection:{protection_name}:TRIPped?", partial(self.tripped.__contains__, protection_name)
            )
        self.add_command(":STATus:MEASurement:CONDition?", self._get_measurement_condition)
        self.add_command(":MEASure[:SCALar]:CURRent[1][:DC]?", lambda: self._compute_current_a() * self._is_emitting)
        self.add_command(":MEASure[:SCALar]:VOLTage[1][:DC]?", lambda: self._compute_forward_v() * self._is_emitting)
        self.add_command(
            ":MEASure[:SCALar]:POWer[1]?",
            lambda: self._compute_forward_v() * self._compute_current_a() * self._is_emitting,
        )
        self.add_command(":MEASure[:SCALar]:CURRent2[:DC]?", self._compute_monitor_a)
        self.add_command(":MEASure[:SCALar]:POWer2?", lambda: self._compute_monitor_a() / self.monitor_a_per_w)
        self._define_tec()

    def _define_tec(self) -> None:
        self.add_setting(":OUTPut2[:STATe]", "tec", parse_boolean, partial(self._set_tec_attribute, "tec"))
        self.add_setting(
            ":SOURce2:FUNCtion[:MODE]", "tec_mode", ChoiceParser("TEMPerature", "CURRent"), self._set_tec_mode
        )
        self.add_setting(
            ":SOURce2:CURRent[:LEVel]",
            "tec_current_a",
            NumberParser(-8, 8),
            partial(self._set_tec_attribute, "tec_current_a"),
        )
        self.add_setting(":SOURce2:TEMPerature[:SPOint]", "setpoint_c", NumberParser(), self._set_temperature)
        self.add_setting(":SOURce2:TEMPerature:LIMit:LOW", "min_temperature_c", NumberParser(-55, 150))
        self.add_setting(":SOURce2:TEMPerature:LIMit:HIGH", "max_temperature_c", NumberParser(-55, 150))
        self.add_setting(":SOURce2:CURRent:LIMit[:AMPLitude]", "tec_limit_a", NumberParser(0.1, 8))
        self.add_setting(":UNIT:TEMPerature", "temperature_unit", ChoiceParser("C", "K"))
        self.add_command(
            ":MEASure[:SCALar]:TEMPerature?", lambda: self.measure_temperature_c() + self._get_temperature_offset()
        )
        self.add_command(":OUTPut2:PROTection:CABLe:TRIPped?", lambda: False)
        self.add_command(":OUTPut2:PROTection:TRANsducer:TRIPped?", lambda: False)

    def reset_settings(self) -> None:
        self.output = False
        self._set_tec_attribute("tec", False)

    def trip_protection(self, protection: str = "INTLock") -> None:
        """Trip `protection`, which defaults to the interlock. The output turns off, and no error is queued."""
        with self.plant.lock:
            self.tripped.add(protection)
            self.output = False
            self.update_plant()

    def update_plant(self) -> None:
        if self.output and self._compute_forward_v() >= self.compliance_v:
            self.trip_protection("VOLTage")
        bench = self.plant.bench
        is_emitting = self.output and self.polarity == "CG"
        self.plant.set_laser(
            is_emitting * max(self._compute_current_a() - bench.laser_threshold_a, 0) * bench.laser_mw_per_a,
            self._emission_start_s,
        )

    @property
    def _is_emitting(self) -> bool:
        return self.output and self.clock.now() >= self._emission_start_s

    def _set_output(self, is_enabled: bool) -> None:
        if is_enabled and not self.output:
            self.tripped.discard("VOLTage")
            for protection_name in sorted(self.tripped):
                raise ScpiError(*_PROTECTIONS[protection_name][:2])
            self._emission_start_s = self.clock.now() + self.switch_on_delay_s
        self.output = is_enabled

    def _make_output_off_setter(self, name: str) -> Callable[[str], None]:
        def set_value(value: str) -> None:
            if self.output and (name == "polarity" or self.quirks.laser_refuses_mode_change_while_on):
                raise ScpiError(20, "Not permitted with LD output on")
            setattr(self, name, value)

        return set_value

    def _set_current(self, current_a: float) -> None:
        if current_a > self.limit_a and not self.quirks.laser_accepts_current_above_limit:
            raise OutOfRangeError()
        self.setpoint_a = current_a

    def _compute_requested_a(self) -> float:
        if self.mode == "CURR":
            return self.setpoint_a
        power_mw = 1e3 * self.setpoint_w * self.monitor_a_per_w / _MONITOR_A_PER_W
        return self.plant.bench.laser_threshold_a + power_mw / self.plant.bench.laser_mw_per_a

    def _compute_current_a(self) -> float:
        return float(min(self._compute_requested_a(), self.limit_a))

    def _is_at_current_limit(self) -> bool:
        return self._is_emitting and self._compute_requested_a() >= self.limit_a

    def _compute_forward_v(self) -> float:
        return 1.05 + 2.0 * self._compute_current_a()

    def _compute_monitor_a(self) -> float:
        return self.plant.power_mw * 1e-3 * _MONITOR_A_PER_W

    def _get_measurement_condition(self) -> int:
        return (
            sum(_PROTECTIONS[protection_name][2] for protection_name in self.tripped) + 8 * self._is_at_current_limit()
        )

    def _get_temperature_offset(self) -> float:
        return 273.15 if self.temperature_unit == "K" else 0.0

    def _set_temperature(self, value: float) -> None:
        if not self.min_temperature_c <= value - self._get_temperature_offset() <= self.max_temperature_c:
            raise OutOfRangeError()
        self._set_tec_attribute("setpoint_c", value - self._get_temperature_offset())

    def _set_tec_mode(self, mode: str) -> None:
        if self.tec:
            raise ScpiError(30, "Not permitted with TEC output on")
        self.tec_mode = mode

    def _set_tec_attribute(self, name: str, value: float) -> None:
        self._thermal_start = (self.clock.now(), self.measure_temperature_c())
        setattr(self, name, value)

    def measure_temperature_c(self) -> float:
        start_s, start_c = self._thermal_start
        if not self.tec:
            target_c = _AMBIENT_C
        elif self.tec_mode == "TEMP":
            target_c = self.setpoint_c
        else:
            target_c = _AMBIENT_C + _TEC_C_PER_A * min(max(self.tec_current_a, -self.tec_limit_a), self.tec_limit_a)
        return target_c + (start_c - target_c) * math.exp((start_s - self.clock.now()) / _THERMAL_TIME_CONSTANT_S)
