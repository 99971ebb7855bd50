"""Alignment and demultiplexing of an external recording, given only the drive and the nominal θ."""

import math
import mmap
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labrc.core.errors import MismatchError
from labrc.core.limits import check_run_size
from labrc.demux.slot_filter import compute_slot_weights, read_slots
from labrc_calibration.acquisition.alignment import drive_alignment
from labrc_calibration.acquisition.alignment.drive_alignment import CLOCK_SEARCH_RANGE, DriveLocation
from labrc_calibration.acquisition.alignment.drive_features import DriveFeatures, read_samples
from labrc_calibration.acquisition.frames import MAX_CLOCK_ERROR
from labrc_drivers import InputError

_MIN_INPUT_COUNT = 16
_MIN_SLOT_COUNT = 500
_SAMPLES_PER_NODE_RANGE = (1.9, 200)
_MAX_UNCHECKED_SLOT_COUNT = 5000  # two typical clocks drift by less than 0.1 node over this many slots
_CHUNK_SAMPLES = 1 << 20
_MAX_START_ERROR_NODES = 0.5
_MIN_SHORT_DRIVE_QUALITY = 0.5
_MAX_SHORT_DRIVE_P_VALUE = 1e-3
_SKIP_CHECK_HINT = "If the start and the drive's shape are certain, give check_alignment=False (--no-check-alignment)"


@dataclass(frozen=True)
class LocatedDrive:
    """A recording that is aligned to a drive.

    `quality`, from 0 to 1, measures how well the signal follows the drive.
    """

    samples: Any
    shape: tuple[int, int]
    location: DriveLocation
    match: drive_alignment.DriveMatch | None  # None if only the given start was used
    # between the states and a drive that is too short for `match`; 0 if it was not measured
    correlation: float = 0.0

    @property
    def quality(self) -> float:
        return self.match.quality if self.match else self.correlation

    def states(self, inputs: int | None = None) -> np.ndarray:
        """Return the states of the first `inputs` inputs, or of all, in the recording's units and polarity."""
        location = self.location
        samples_per_slot = self.location.samples_per_slot
        weights = compute_slot_weights(samples_per_slot, location.response_samples, self._estimate_noise_rad())
        # Start early by the timing jitter, because a sample of the next slot causes far more error than an omitted
        # sample.
        start_sample = location.start - samples_per_slot * min(0.01 + float(location.offsets.std()), 0.1)
        states = np.empty((inputs or self.shape[0], self.shape[1]))
        flat_states = states.reshape(-1)
        slots_per_chunk = math.ceil(_CHUNK_SAMPLES / samples_per_slot)
        for first_slot in range(0, flat_states.size, slots_per_chunk):
            slot_count = min(slots_per_chunk, flat_states.size - first_slot)
            chunk_start = start_sample + first_slot * samples_per_slot
            chunk_offset = math.floor(chunk_start) - weights.shape[1]
            chunk = read_samples(self.samples, chunk_offset, math.ceil(chunk_start + slot_count * samples_per_slot) + 1)
            flat_states[first_slot : first_slot + slot_count] = read_slots(
                chunk, weights, chunk_start - chunk_offset, samples_per_slot, slot_count
            )
            _release_pages(self.samples)
        return states

    def _estimate_noise_rad(self) -> float:
        """Return the slot filter's `noise_rad`, estimated from the second differences of each slot's last samples."""
        location = self.location
        samples_per_slot = self.location.samples_per_slot
        if samples_per_slot < 4:
            return 0.03
        first_sample = math.floor(location.start)
        signal = read_samples(
            self.samples,
            first_sample,
            first_sample + math.ceil(min(self.shape[0] * self.shape[1], 5000) * samples_per_slot),
        )
        slot_ends = (
            location.start - first_sample + samples_per_slot * np.arange(0.97, signal.size / samples_per_slot - 1)
        ).astype(int)
        noise_std = float(np.std(signal[slot_ends] - 2 * signal[slot_ends - 1] + signal[slot_ends - 2])) / math.sqrt(6)
        return min(max(0.08 * noise_std / float(signal.std()), 0.01), 0.3)


def _release_pages(array: Any) -> None:
    """Release the pages of a read-only memory-mapped `array`, which would otherwise count as resident memory."""
    if isinstance(array, np.memmap) and array.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        array._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]


def locate_drive(
    samples: ArrayLike,
    sample_rate: float,
    drive: ArrayLike,
    theta: float,
    start: float | None = None,
    *,
    check_alignment: bool = True,
) -> LocatedDrive:
    """Find the start and the clock error, or raise MismatchError. The recording must hold the whole drive.

    Parameters
    ----------
    samples, sample_rate, drive, theta, start, check_alignment
        These are the parameters of `labrc.demultiplex`.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> drive = np.random.default_rng(0).uniform(-1, 1, (100, 50))
    >>> samples = np.concatenate([np.zeros(1234), np.repeat(np.sin(drive), 5), np.zeros(99)])
    >>> located = labrc.locate_drive(samples, 5e6, drive, theta=1e-6)
    >>> located.quality > 0.9, located.states().shape
    (True, (100, 50))
    """
    samples = np.asanyarray(samples)
    drive = np.asanyarray(drive)
    samples_per_slot = _validate_arguments(samples, sample_rate, drive, theta)
    if start is not None:
        return _locate_from_start(samples, drive, samples_per_slot, start * sample_rate, check_alignment)
    if not check_alignment:
        raise InputError("check_alignment=False (--no-check-alignment) requires start (--start)")
    if not _is_long_enough_to_match(drive):
        raise InputError(
            f"automatic alignment needs a drive of at least {_MIN_INPUT_COUNT} inputs and {_MIN_SLOT_COUNT} values, "
            f"not {drive.shape}. Give start (--start)"
        )
    features = DriveFeatures.from_drive(drive)
    try:
        return _match_drive(samples, features, samples_per_slot)
    except MismatchError:
        if features.block_size == len(drive):
            raise
    # Retry with longer blocks, which detect a weaker signal.
    return _match_drive(
        samples, replace(features, block_size=min(5 * features.block_size, len(drive))), samples_per_slot
    )


def _is_long_enough_to_match(drive: np.ndarray) -> bool:
    return len(drive) >= _MIN_INPUT_COUNT and drive.size >= _MIN_SLOT_COUNT


def _locate_from_start(
    samples: np.ndarray, drive: np.ndarray, samples_per_slot: float, start: float, check_alignment: bool
) -> LocatedDrive:
    """Align `drive` at sample `start`. The clock error and response time are measured if the recording matches it."""
    if not -0.5 <= start <= len(samples) - (drive.size - 1) * samples_per_slot * (1 - CLOCK_SEARCH_RANGE):
        raise InputError(
            f"a drive of {drive.size * samples_per_slot:.0f} samples from sample {start:.1f} is not within the "
            f"recording's {len(samples)}"
        )
    check_alignment = check_alignment and bool(drive.min() < drive.max())  # a constant drive gives only the shape
    if _is_long_enough_to_match(drive):
        try:
            matched_drive = _match_drive(
                samples, DriveFeatures.from_drive(drive), samples_per_slot, [(start, samples_per_slot)]
            )
        except MismatchError as error:
            if check_alignment:
                raise MismatchError(f"{error}. {_SKIP_CHECK_HINT}") from None
        else:
            _check_start_error((matched_drive.location.start - start) / samples_per_slot, check_alignment)
            return replace(matched_drive, location=replace(matched_drive.location, start=start))
    if drive.size > _MAX_UNCHECKED_SLOT_COUNT:
        warnings.warn(
            "the recording does not follow the drive closely enough to show the clocks' error, so θ is taken as exact. "
            f"Each ppm moves the last node by {1e-6 * drive.size:.2g} of a node",
            stacklevel=1,
        )
    location = DriveLocation(
        start,
        samples_per_slot,
        0.0,
        drive_alignment.TYPICAL_RESPONSE_SLOTS * samples_per_slot,
        np.zeros(1),
        np.zeros(1),
    )
    located_drive = LocatedDrive(samples, (len(drive), drive.shape[1]), location, None)
    return (
        replace(located_drive, correlation=_check_correlation(located_drive.states(), drive))
        if check_alignment
        else located_drive
    )


def _check_start_error(error_nodes: float, check_alignment: bool) -> None:
    """Raise MismatchError, or warn without `check_alignment`, if the match is far from the given start."""
    if abs(error_nodes) <= _MAX_START_ERROR_NODES:
        return
    message = f"the recording matches the drive {error_nodes:+.1f} nodes from the given start"
    if check_alignment:
        raise MismatchError(f"{message}. Correct start (--start), or omit it. {_SKIP_CHECK_HINT}")
    warnings.warn(message, stacklevel=1)


def _check_correlation(states: np.ndarray, drive: np.ndarray) -> float:
    """Return the correlation of `states` with their quadratic fit in `drive`. Raise MismatchError if it is too low."""
    from scipy.special import betainc

    regressors = np.vander(((drive - drive.mean()) / drive.std()).ravel(), 3)
    centred_states = states.ravel() - states.mean()
    fitted_states = regressors @ np.linalg.lstsq(regressors, centred_states)[0]
    correlation = min(float(np.linalg.norm(fitted_states) / (np.linalg.norm(centred_states) + 1e-300)), 1.0)
    p_value = betainc((drive.size - 3) / 2, 1, 1 - correlation**2) if drive.size > 3 else 1.0  # F-test
    if not (correlation >= _MIN_SHORT_DRIVE_QUALITY and p_value <= _MAX_SHORT_DRIVE_P_VALUE):
        raise MismatchError(
            f"the recording does not match the drive at the given start: a quality of {correlation:.2f} over "
            f"{drive.size} values may be chance. Check the drive, the channel and the start. {_SKIP_CHECK_HINT}"
        )
    return correlation


def _match_drive(
    samples: np.ndarray,
    features: DriveFeatures,
    samples_per_slot: float,
    candidates: list[tuple[float, float]] | None = None,
) -> LocatedDrive:
    """Return the best alignment among `candidates`, or among those of a search.

    Raise MismatchError if it is invalid.
    """
    alignments = []
    drive = features.drive
    for start_sample, candidate_samples_per_slot in candidates or drive_alignment.find_start_candidates(
        samples, features, samples_per_slot, partial(_release_pages, samples)
    ):
        location = drive_alignment.track_timing(
            samples, features, start_sample, candidate_samples_per_slot, samples_per_slot
        )
        alignments.append(
            LocatedDrive(
                samples, (len(drive), drive.shape[1]), *drive_alignment.refine_location(samples, features, location)
            )
        )
    best_alignment = max(alignments, key=lambda recording: recording.quality - 0.1 * recording.location.offsets.std())
    best_match = best_alignment.match
    assert best_match
    # A drive that is too short for significance needs a high quality instead. Any two smooth series are partly
    # correlated.
    is_insignificant = (
        best_match.significance < 7 and best_match.quality < 0.62
    ) or best_match.principal_correlation < 0.6
    if is_insignificant or abs(best_alignment.location.clock_error_ppm) > 1e6 * MAX_CLOCK_ERROR:
        raise MismatchError(
            f"the recording does not match the drive: a quality of {best_match.quality:.2f} may be chance. Check the drive, "
            f"the channel, and that θ and the sample rate are right to {1e6 * CLOCK_SEARCH_RANGE:.0f} ppm"
        )
    if (
        best_match.correlations.min() < 0.3 * np.median(best_match.correlations)
        or np.abs(best_alignment.location.offsets).max() > 0.3
    ):
        raise MismatchError(
            f"the recording matches the drive only in part, "
            f"least near input {best_match.block_starts[best_match.correlations.argmin()]}: "
            "samples may be missing, segments joined, or a clock unsteady"
        )
    end_sample = best_alignment.location.start + drive.size * best_alignment.location.samples_per_slot
    if best_alignment.location.start < -samples_per_slot or end_sample > len(samples) + samples_per_slot:
        raise MismatchError(
            "the recording matches the drive, but does not hold all of it: pass only the inputs that it has"
        )
    return best_alignment


def _validate_arguments(samples: np.ndarray, sample_rate: float, drive: np.ndarray, theta: float) -> float:
    """Return the number of samples per slot. Raise InputError or MismatchError for inconsistent arguments."""
    if samples.ndim != 1 or samples.dtype.kind not in "fiu":
        raise InputError(
            f"samples must be one row of real numbers, not shaped {samples.shape}: choose a channel and a segment"
        )
    if drive.ndim != 2 or drive.dtype.kind not in "fiu" or not drive.size:
        raise InputError(f"the drive must be numbers shaped (N, nodes), not {drive.shape}")
    check_run_size(len(drive), 1, drive.shape[1])
    samples_per_slot = sample_rate * theta
    if not (theta > 0 and _SAMPLES_PER_NODE_RANGE[0] <= samples_per_slot <= _SAMPLES_PER_NODE_RANGE[1]):
        raise InputError(
            f"sample rate × θ is {samples_per_slot:.3g} samples a node, and 2 to {_SAMPLES_PER_NODE_RANGE[1]} are "
            "needed. θ is in seconds"
        )
    if len(samples) < (drive.size - 2) * samples_per_slot * (1 - CLOCK_SEARCH_RANGE):
        raise MismatchError(
            f"the recording has {len(samples)} samples, but the drive lasts {drive.size * samples_per_slot:.0f}"
        )
    return samples_per_slot
