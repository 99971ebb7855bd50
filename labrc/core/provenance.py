"""The provenance of a result: its rig, calibration, time and labels. These dictionaries are stored as JSON."""

from datetime import UTC, datetime
from typing import Any, Literal, TypedDict, cast

from labrc import __version__
from labrc.core.labels import Labels

_RIG_KEYS = ("instruments", "calibration", "tolerances", "rig_file", "rig_text", "bench")


class Activity(TypedDict, total=False):
    """The spiking activity of a liquid's last run."""

    condition: Literal["silent", "active", "saturated"]
    mean_rate_hz: float
    silent_share: float
    spike_times_ms: list[float]
    spike_neurons: list[int]
    inhibitory: list[int]


class Export(TypedDict):
    """The frame that `labrc drive --run` built around the drive."""

    lead: int  # slots before the first pilot
    hold: int  # slots per pilot symbol
    rest_inputs: int  # idle inputs after the first pilot
    pilots: list[list[int]]  # each symbol's level: 0, 1 or 2


class Trimming(TypedDict):
    """The range of the optical power during a run, and the power that the calibration predicted."""

    calibrated_mw: float
    lowest_mw: float
    highest_mw: float


class Provenance(TypedDict, total=False):
    """The conditions of one session at a rig.

    An origin, which `labrc trace` shows, is a provenance with the rig's name, the time and the labels, and without the
    details of one run. A result has several if it was resumed or its calibration changed.
    """

    rig: str
    notes: str
    tags: list[str]
    options: dict[str, object]  # a study's fixed options, including defaults
    seeded: list[str]  # which of mask, data and noise a sweep's seeds change
    theta_s: float
    state_noise: float  # the RMS detection noise in the states
    instruments: dict[str, str]  # role -> identity
    calibration: dict[str, Any]  # as in a calibration file
    tolerances: dict[str, float]  # every key of [tolerances]; absent before 0.3.0
    bench: dict[str, Any]  # as in a bench file
    rig_file: str | None
    rig_text: str
    trimming: Trimming
    time: str  # ISO 8601, in UTC
    labrc_version: str
    activity: Activity
    adapted: bool
    export: Export
    resumed: list[Provenance]


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def build_origin(rig: str, provenance: Provenance, labels: Labels) -> Provenance:
    """Return the origin for `provenance`. Its time is the present one unless `provenance` has a time."""
    rig_values = {name: value for name, value in provenance.items() if name in _RIG_KEYS}
    return {
        "time": provenance.get("time") or get_timestamp(),
        "labrc_version": provenance.get("labrc_version", __version__),
        "rig": rig,
        "notes": labels.notes,
        "tags": list(labels.tags),
        **cast(Provenance, rig_values),
    }


def register_origin(origins: list[Provenance], origin: Provenance) -> int:
    """Return the 1-based index of `origin` in `origins`. Append it unless an entry differs from it only in time."""
    for origin_index, existing_origin in enumerate(origins, 1):
        if {**existing_origin, "time": ""} == {**origin, "time": ""}:
            return origin_index
    origins.append(origin)
    return len(origins)
