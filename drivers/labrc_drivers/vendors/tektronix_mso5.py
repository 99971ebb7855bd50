"""Tektronix MSO5 and MSO6 oscilloscopes, tested only against an emulator.

Vertical and trigger commands are as in Tektronix's tm_devices package.
"""

from labrc_drivers.roles import Record
from labrc_drivers.vendors.oscilloscope import Oscilloscope, list_125_steps

_ERROR_BITS = 0b111100  # in *ESR?: query, device, execution and command errors


class MSO5(Oscilloscope):
    models = ("MSO5", "MSO6")
    depths = tuple(int(point_count) for point_count in list_125_steps(1e4, 5e7))
    rates_hz = (*(rate * 10**power for power in range(3, 9) for rate in (1.25, 2.5, 6.25)), 1.25e9, 3.125e9, 6.25e9)
    stop_command = "ACQ:STATE OFF"
    single_command = "ACQ:STATE ON"

    def errors(self) -> list[str]:
        event_status = self.link.query("*ESR?")
        return [self.link.query("ALLEV?")] if not event_status.isdecimal() or int(event_status) & _ERROR_BITS else []

    def _is_stopped(self) -> bool:
        return self.ask("TRIG:STATE?").startswith("SAV")

    def _is_armed(self) -> bool:
        return self.ask("TRIG:STATE?").startswith("REA")  # ARM means not ready yet

    def _was_reset(self) -> bool:
        return not self.ask("ACQ:STOPA?").startswith("SEQ")

    def _apply(self, rate_hz: float, scale_v: float, centre_v: float) -> None:
        signal_channel = f"CH{self.config.channel}"
        trigger_channel_name = f"CH{self.config.trigger_channel}"
        self.command(
            "HEAD 0",
            "VERB OFF",
            "ACQ:STATE OFF",
            *(f"DIS:GLO:{channel_name}:STATE ON" for channel_name in (signal_channel, trigger_channel_name)),
            *(
                f"{channel_name}:{setting}"
                for channel_name in (signal_channel, trigger_channel_name)
                for setting in ("COUP DC", "POS 0")
            ),
            f"{signal_channel}:SCA {scale_v:g}",
            f"{signal_channel}:OFFS {centre_v:.6g}",
            f"{trigger_channel_name}:SCA 1",
            f"{trigger_channel_name}:OFFS 0",
            "HOR:MODE MAN",
            f"HOR:MODE:SAMPLER {rate_hz:.9g}",
            f"HOR:MODE:RECO {self._points}",
            "HOR:DEL:MOD OFF",
            "HOR:POS 0",
            "TRIG:A:TYP EDGE",
            "TRIG:A:MOD NORM",
            f"TRIG:A:EDGE:SOU {trigger_channel_name}",
            "TRIG:A:EDGE:SLO RIS",
            f"TRIG:A:LEV:{trigger_channel_name} {self.config.trigger_level_v:g}",
            "ACQ:MOD SAM",
            "ACQ:STOPA SEQ",
        )
        self.confirm("HOR:MODE:SAMPLER?", rate_hz)
        self.confirm("HOR:RECO?", self._points)

    def _read(self) -> Record:
        self.command(f"DAT:SOU CH{self.config.channel}", "DAT:ENC SRI", "DAT:WID 2", "DAT:STAR 1")
        # The fields are queried singly, because the combined WFMO? reply differs between models.
        field_names = ("XINCR", "XZERO", "PT_OFF", "YMULT", "YOFF", "YZERO")
        interval_s, zero_s, trigger_index, step_v, offset_code, zero_v = (
            self.ask_number(f"WFMO:{field_name}?") for field_name in field_names
        )
        first_s = zero_s - trigger_index * interval_s
        point_count = self._count_required_points(first_s, interval_s, self._points)
        self.command(f"DAT:STOP {point_count}")
        codes = self._read_codes("CURV?", point_count, "<i2")
        return Record(codes, step_v, zero_v - offset_code * step_v, interval_s, first_s, -0x7F00, 0x7F00)
