"""Faults that can be injected into a bench. docs/testing.md describes each."""

import threading
from dataclasses import dataclass

# The kinds of fault are grouped by the event that they affect: a message, a reply, a binary block or a trigger.
MESSAGE_FAULT_KINDS = ("closed", "closed_port", "stops_reading")
REPLY_FAULT_KINDS = ("late_reply", "silent", "slow", "garbled")
BLOCK_FAULT_KINDS = (
    "closed_mid_block", "silent_mid_block", "no_terminator", "two_terminators", "empty_block", "short_block",
    "indefinite_block", "stale_block",
)  # fmt: skip
# The size is in radians for a phase step, and is otherwise the fraction of the light that is lost.
DEFAULT_OPTICAL_FAULT_SIZES = {"phase_step": 0.05, "light_step": 0.1, "dropout": 0.9}
TRIGGER_FAULT_KINDS = ("missed_trigger", "interlock", *DEFAULT_OPTICAL_FAULT_SIZES)
FAULT_KINDS = MESSAGE_FAULT_KINDS + REPLY_FAULT_KINDS + BLOCK_FAULT_KINDS + TRIGGER_FAULT_KINDS


@dataclass
class Fault:
    """An injected fault. Its fields, except `count`, are the parameters of `VirtualBench.inject`."""

    kind: str
    role: str
    on: str
    after: int
    times: float
    seconds: float
    size: float = 0.0
    at: float = 0.5  # position within the waveform, from 0 to 1
    count: int = 0  # the number of times that the fault has occurred


class Faults:
    def __init__(self) -> None:
        self.pending: list[Fault] = []
        self._lock = threading.Lock()

    def take_due_fault(self, kinds: tuple[str, ...], role: str = "", message: str = "") -> Fault | None:
        """Count one event against the pending faults that match it, and return the first that is due, or None."""
        with self._lock:
            for fault in self.pending:
                if fault.kind in kinds and role in ("", fault.role) and fault.on.upper() in message.upper():
                    fault.after -= 1
                    if fault.after < 0 and fault.count < fault.times:
                        fault.count += 1
                        return fault
        return None


_RIGOL_LEFTOVER_COMMANDS = (
    ":CHAN3:DISP ON;:CHAN1:COUP AC;INV ON;*OPC?",
    ":WAV:MODE RAW;STAR 200;STOP 300",
    ":STOP",
    "OOPS",
)

# These commands, keyed by driver name, reproduce the state that a previous user may leave an instrument in.
LEFTOVER_COMMANDS = {
    "itc4001": (
        "OUTP2 OFF;:SOUR2:FUNC CURR;CURR 0.1",
        "OUTP2 ON;:SOUR:CURR:LIM 0.5;:OUTP:PROT:VOLT 5;:SOUR:CURR 0.03;:OUTP ON;:UNIT:TEMP K",
        "OOPS",
        "OOPS",
    ),
    "n7711a": ("SOUR1:POW 8DBM;POW:STAT 1", "OOPS"),
    "gs200": (":SOUR:LEV 5;:OUTP 1", "OOPS"),
    "e3631a": ("SYST:REM", "APPL P25V,5,1;:OUTP ON;:INST P6V", "OOPS", "SYST:LOC"),
    "33522b": (
        "DATA:ARB:DAC LABRC," + "9999," * 8 + "0",
        "OUTP:LOAD 75;:VOLT 2;:VOLT:OFFS 1;:BURS:NCYC 5;PHAS 9;:OUTP ON",
        "VOLT:UNIT VRMS;:OUTP1:POL INV;:OUTP:SYNC:SOUR CH2;:OUTP1:SYNC:POL INV;:TRIG1:DEL 0.5;:INIT1:CONT OFF",
        "SOUR1:COMB:FEED CH2;:SOUR1:RATE:COUP ON",
        "OOPS",
    ),
    "keithley2400": (":SOUR:VOLT:RANG 2;:SOUR:VOLT 1;:SOUR:CLE:AUTO 1;:SOUR:FUNC CURR;:SYST:RSEN ON", "OOPS"),
    "keithley2450": (":SOUR:VOLT 5;:OUTP 1", "OOPS"),
    "awg5200": (
        'WLIS:WAV:NEW "LABRC",2400;:SOUR1:VOLT:LEV:IMM:OFFS 0.1;:OUTP1:WVAL:MARK1 HIGH;:OUTP:OFF 1;:SOUR1:TINP BTR',
        "INST:MODE FGEN",
        "OOPS",
    ),
    "n776xa": (":INP1:OFFS 6;:OUTP1:POW:CONTR 1;:OUTP1 1", "OOPS"),
    "n7731a": (":ROUT1 A,4", "OOPS"),
    "dho814": _RIGOL_LEFTOVER_COMMANDS,
    "ds1000z": _RIGOL_LEFTOVER_COMMANDS,
    "infiniivision": (":CHAN2:DISP ON;:CHAN1:PROB 10;:WAV:POIN 100;FORM WORD;UNS 0;:ACQ:TYPE PEAK;:STOP", "OOPS"),
    "mso5": ("DAT:STAR 200;STOP 300;:CH1:POS 3;:ACQ:STATE OFF", "OOPS"),
}
