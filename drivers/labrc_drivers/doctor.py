"""Read-only diagnosis of every instrument in a rig file."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

from labrc_drivers.clock import SystemClock
from labrc_drivers.connection import connect_instrument
from labrc_drivers.errors import LabrcError, LinkError
from labrc_drivers.knobs import Knob, KnobConfig, Meter, MeterConfig
from labrc_drivers.registry import get_driver_class, get_unwatchable_reason
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Config
from labrc_drivers.safety.claim import Claim
from labrc_drivers.safety.outputs import OUTPUT_ROLES

_LINK_ERROR_REMEDY = "Check that it is on, its cable, its address and its serial or network settings"

LASER_ON_NOTE = "it is ON"


@dataclass
class Finding:
    role: str
    address: str
    identity: str = ""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def examine_rig(file: RigFile) -> list[Finding]:
    """Return a finding for each instrument of `file`. They are queried in parallel, so their timeouts overlap."""
    with ThreadPoolExecutor(len(file.tables)) as pool:
        findings = list(pool.map(_examine_instrument, file.tables, file.tables.values()))
    findings += [_examine_knob_or_meter("knob", name, config) for name, config in file.knobs.items()]
    return findings + [_examine_knob_or_meter("meter", name, config) for name, config in file.meters.items()]


def list_limitations(file: RigFile) -> list[str]:
    """Return a sentence for each capability that the instruments of `file` lack."""
    is_modulator = file.loop.node == "modulator"
    limitation_flags = {
        "no laser or attenuator: labrc cannot turn the light off" + ", and κ is set by hand" * is_modulator: (
            file.tables.keys().isdisjoint({"laser", "attenuator"})
        ),
        "no bias source: φ is set by hand": is_modulator and "bias" not in file.tables,
        "no switch: only an ESN if the loop is closed, and only an ELM if there is none": "switch" not in file.tables,
    }
    return [limitation for limitation, is_applicable in limitation_flags.items() if is_applicable]


def _examine_knob_or_meter(kind: str, name: str, config: KnobConfig | MeterConfig) -> Finding:
    finding = Finding(name, config.address, f"{kind},{config.address}")
    try:
        if isinstance(config, KnobConfig):
            Knob(name, config, SystemClock())
        else:
            finding.notes.append(f"it reads {Meter(config).read():g}")
    except LabrcError as error:
        finding.problems.append(str(error))
    return finding


def _examine_instrument(role: str, config: Config) -> Finding:
    finding = Finding(role, config.address)
    try:
        with ExitStack() as exit_stack:
            if get_driver_class(role, config.driver).is_exclusive:
                claim = Claim(config.address)
                claim.acquire()
                exit_stack.callback(claim.release, is_safe=False)  # a diagnosis turns nothing off
                report = claim.pop_report() or claim.describe_unsafe_exit()
                if report:
                    is_unsafe = "may still be on" in report.lower()
                    (finding.problems if is_unsafe else finding.notes).append(report)
            instrument = exit_stack.enter_context(connect_instrument(role, config))
            finding.identity = instrument.identity
            finding.problems += instrument.get_problems()
            finding.notes += instrument.get_notes()
            if role in OUTPUT_ROLES and (reason := get_unwatchable_reason(role, config)):
                finding.notes.append(f"after a crash the watchdog cannot turn it off, because {reason}")
            if role == "attenuator" and instrument.is_on():
                finding.notes.append("its shutter is open")
            if role == "laser" and instrument.is_on():
                finding.notes.append(LASER_ON_NOTE)
            if role == "bias":
                bias_v = instrument.setpoint_v()
                if not instrument.config.min_v <= bias_v <= instrument.config.max_v:
                    finding.problems.append(f"its setpoint of {bias_v:g} V is outside min_v to max_v: reduce it")
    except LabrcError as error:
        finding.problems.append(f"{error}. {_LINK_ERROR_REMEDY}" if isinstance(error, LinkError) else str(error))
    return finding
