"""The result of one run of a backend."""

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from labrc.core.provenance import Trimming


class Telemetry(TypedDict, total=False):
    """A bench's condition during a run. A sweep stores these keys with each point."""

    # The first two are the deviation from the operating point in the last record.
    phase_error_rad: float
    kappa_error: float
    meters: dict[str, float]  # Each meter's mean over the records.
    setpoints: dict[str, float]  # The setpoints during the last record.


@dataclass(frozen=True)
class Measurement:
    states: np.ndarray
    state_noise: float  # The RMS detection noise in `states`.
    trimming: Trimming | None = None
    telemetry: Telemetry = field(default_factory=Telemetry)
