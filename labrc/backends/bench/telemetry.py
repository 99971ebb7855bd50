"""Meter readings, and the summary of a bench's condition over the records of a run."""

import logging
from statistics import fmean

from labrc.backends.measurement import Telemetry
from labrc.core.provenance import Trimming
from labrc.demux.segment_record import SegmentRecord
from labrc_drivers import InstrumentError, Rig


def read_meters(rig: Rig) -> dict[str, float]:
    """Return the reading of each meter. A meter that fails is logged and omitted, so that the record is kept."""
    readings = {}
    for name, meter in rig.meters.items():
        try:
            readings[name] = meter.read()
        except InstrumentError as error:
            logging.getLogger("labrc").warning("this record has no %s: %s", name, error)
    return readings


class TelemetryLog:
    """Accumulates the scalar values of one run's records, without keeping their samples."""

    def __init__(self, has_drift: bool) -> None:
        self._has_drift = has_drift
        self._latest: Telemetry = {}
        self._readings_by_meter: dict[str, list[float]] = {}
        self._powers_mw: list[float] = []

    def add_record(self, segment_record: SegmentRecord) -> None:
        if self._has_drift:
            self._latest["phase_error_rad"] = segment_record.phase_error_rad
            self._latest["kappa_error"] = segment_record.kappa_error
        if segment_record.setpoints:
            self._latest["setpoints"] = segment_record.setpoints
        if "power_mw" in segment_record.setpoints:
            self._powers_mw.append(segment_record.setpoints["power_mw"])
        for name, reading in segment_record.meters.items():
            self._readings_by_meter.setdefault(name, []).append(reading)

    def summarize_telemetry(self) -> Telemetry:
        telemetry = self._latest.copy()
        if self._readings_by_meter:
            telemetry["meters"] = {name: fmean(readings) for name, readings in self._readings_by_meter.items()}
        return telemetry

    def summarize_trimming(self, untrimmed_power_mw: float | None) -> Trimming | None:
        """Return the range of the optical power, or None if the power is not trimmed or no record was acquired."""
        if untrimmed_power_mw is None or not self._powers_mw:
            return None
        return {
            "calibrated_mw": untrimmed_power_mw,
            "lowest_mw": min(self._powers_mw),
            "highest_mw": max(self._powers_mw),
        }
