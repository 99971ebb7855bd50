"""Estimation of the start and clock error of a known drive in a recording without pilots.

The signal is a function of the drive plus feedback from earlier inputs, and the inputs may be smooth or nearly
periodic. The input index is therefore identifiable only after whitening, which isolates the direct response. The clock
error is estimated best before whitening, while the mask pattern still contributes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft

from labrc_calibration.acquisition.alignment.drive_features import (
    DriveFeatures,
    average_slots,
    fit_feature_weights,
    read_samples,
)
from labrc_calibration.acquisition.alignment.pattern import Pattern
from labrc_calibration.acquisition.alignment.slot_grid import SlotGrid
from labrc_calibration.acquisition.frames import MAX_CLOCK_ERROR
from labrc_calibration.estimates import fit_curve

# The coarse search covers this relative clock error. Tracking may then refine it to at most MAX_CLOCK_ERROR.
CLOCK_SEARCH_RANGE = MAX_CLOCK_ERROR / 2
_SEARCH_CHUNK_SIZE = 1 << 18
_MIN_PEAK_RATIO = 0.8  # A peak of at least this fraction of the highest is also a candidate.
_MAX_CHECKED_BLOCK_COUNT = 16
TYPICAL_RESPONSE_SLOTS = 0.24  # This is the assumed response time, in node slots.


@dataclass(frozen=True)
class DriveLocation(SlotGrid):
    """The slot grid of a drive in a recording. Slot 0 is the first node of the first input, and times are in samples."""

    clock_error_ppm: float
    response_samples: float
    checkpoints: np.ndarray  # `checkpoints` holds the input indices at which the timing was measured.
    # `offsets` holds the timing residuals at `checkpoints` from the fitted line, in nodes.
    offsets: np.ndarray


@dataclass(frozen=True)
class DriveMatch:
    """The correlation of the whitened signal with a whitened function of the drive, in blocks across the whole drive."""

    block_starts: np.ndarray  # `block_starts` holds the indices of each block's first input.
    correlations: np.ndarray
    quality: float  # `quality` is the correlation over all blocks.
    # `significance` is a z-score. Each input counts once, because its nodes are correlated.
    significance: float
    # `principal_correlation` is the correlation along the mask's principal component, which averages out most noise.
    principal_correlation: float
    weights: np.ndarray


def find_start_candidates(
    samples: Any, features: DriveFeatures, samples_per_slot: float, release_memory: Callable[[], None]
) -> list[tuple[float, float]]:
    """Return the most likely (start, samples per node) pairs, best first, accurate to about a third of a node."""
    whitened_features = features.whiten_rows(features.compute_block(0))
    feature_matrix = whitened_features.reshape(-1, whitened_features.shape[-1])
    eigenvalues, eigenvectors = np.linalg.eigh(feature_matrix.T @ feature_matrix)
    is_retained = eigenvalues > 1e-3 * eigenvalues[-1]
    template = features.build_template(
        whitened_features @ (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]))
    ).T.astype(np.float32)
    slot_count = template.shape[1]
    step_count = math.ceil(CLOCK_SEARCH_RANGE * slot_count / 0.5)
    clock_ratios = 1 + np.linspace(-1, 1, 2 * step_count + 1)[1::2] * CLOCK_SEARCH_RANGE
    half_slot_positions = np.arange(2 * slot_count) + 0.5
    offset_count = 2 * math.ceil(len(samples) / samples_per_slot - features.drive.size * (1 - CLOCK_SEARCH_RANGE)) + 8
    fft_size = fft.next_fast_len(min(offset_count, _SEARCH_CHUNK_SIZE) + 2 * slot_count, real=True)
    template_spectra = [
        fft.rfft(
            template[:, np.minimum(half_slot_positions / 2 / clock_ratio, slot_count - 1).astype(int)], fft_size
        ).conj()
        for clock_ratio in clock_ratios
    ]
    peaks = []
    for chunk_start in range(-4, offset_count - 4, fft_size - 2 * slot_count):
        signal = average_slots(samples, chunk_start * samples_per_slot / 2, samples_per_slot / 2, fft_size)
        spectrum = fft.rfft((signal - signal.mean()).astype(np.float32))
        valid_count = min(fft_size - 2 * slot_count, offset_count - 4 - chunk_start)
        scores = np.array(
            [
                np.square(fft.irfft(spectrum * template_spectrum, fft_size)[:, :valid_count]).sum(axis=0)
                for template_spectrum in template_spectra
            ]
        )
        best_scores = scores.max(axis=0)
        for _ in range(3):
            peak_index = int(best_scores.argmax())
            peaks.append(
                (
                    math.sqrt(best_scores[peak_index]),
                    (chunk_start + peak_index) * samples_per_slot / 2,
                    samples_per_slot * clock_ratios[scores[:, peak_index].argmax()],
                )
            )
            best_scores[max(peak_index - 4, 0) : peak_index + 5] = 0
        release_memory()
    peaks.sort(reverse=True)
    return [
        (start_sample, samples_per_node)
        for score, start_sample, samples_per_node in peaks[:4]
        if score >= _MIN_PEAK_RATIO * peaks[0][0]
    ]


def track_timing(
    samples: Any, features: DriveFeatures, start: float, samples_per_slot: float, nominal_samples_per_slot: float
) -> DriveLocation:
    """Refine the coarse `start` by fitting a line to the timing of blocks at increasing distances along the drive."""
    input_count, node_count = features.drive.shape
    block_size = features.block_size
    raw_features = features.compute_block(0)
    signal = features.read_block(0, samples, start, samples_per_slot)
    weights = fit_feature_weights(raw_features - raw_features.mean(axis=(0, 1)), signal - signal.mean())
    last_block_start = input_count - block_size
    block_starts = sorted(
        {
            0,
            *(min(block_size * 4**exponent, last_block_start) for exponent in range(16)),
            last_block_start // 2,
            3 * last_block_start // 4,
        }
    )
    centre_slots = []
    measured_centres = []
    for block_start in block_starts:
        pattern = Pattern(
            (features.compute_block(block_start) @ weights).ravel() + 0j,
            samples_per_slot,
            TYPICAL_RESPONSE_SLOTS * samples_per_slot,
        )
        segment_offset = math.floor(start + (block_start * node_count - 3) * samples_per_slot)
        segment = read_samples(
            samples, segment_offset, segment_offset + math.ceil(pattern.length + 6 * samples_per_slot)
        )
        coarse_start = (
            max(
                np.arange(0, 6 * samples_per_slot, samples_per_slot / 2),
                key=lambda candidate_start: _compute_covariance(pattern, segment, candidate_start),
            )
            - 0.2 * samples_per_slot
        )
        centre_slots.append(node_count * (block_start + block_size / 2))
        measured_centres.append(
            segment_offset + pattern.refine_start(segment, coarse_start, precision=5e-3).start + pattern.length / 2
        )
        if centre_slots[-1] - centre_slots[0] >= block_size * node_count / 2:
            samples_per_slot = float(np.polyfit(centre_slots, measured_centres, 1)[0])
        start = float(np.mean(measured_centres - samples_per_slot * np.array(centre_slots)))
    timing_residuals = (np.array(measured_centres) - start) / samples_per_slot - centre_slots
    return DriveLocation(
        start,
        samples_per_slot,
        1e6 * (samples_per_slot / nominal_samples_per_slot - 1),
        TYPICAL_RESPONSE_SLOTS * samples_per_slot,
        np.array(centre_slots) / node_count,
        timing_residuals,
    )


def _compute_covariance(pattern: Pattern, samples: np.ndarray, start: float) -> float:
    """Return the covariance of `pattern` with the centre sample of each of its slots."""
    centre_samples = samples[(start + pattern.samples_per_slot * np.arange(0.5, pattern.phasors.size)).astype(int)]
    return float(np.einsum("n,n", centre_samples - centre_samples.mean(), pattern.phasors.real))


def refine_location(samples: Any, features: DriveFeatures, location: DriveLocation) -> tuple[DriveLocation, DriveMatch]:
    """Determine the input index and the exact start from many blocks, using the clock rate in `location`."""
    input_count, node_count = features.drive.shape
    samples_per_slot = location.samples_per_slot
    block_starts = np.linspace(
        0,
        input_count - features.block_size,
        min(math.ceil(input_count / features.block_size), _MAX_CHECKED_BLOCK_COUNT),
    ).astype(int)
    whitened_blocks = np.array(
        [features.whiten_rows(features.compute_block(block_start)) for block_start in block_starts]
    )
    # Read each block with a margin of two inputs on each side, so that a shift needs no further read.
    margin_slots = 2 * node_count + 2
    block_slot_count = features.block_size * node_count
    read_positions = (
        location.start + location.response_samples + samples_per_slot * (block_starts * node_count - margin_slots)
    )
    slot_means = np.array(
        [
            average_slots(samples, start_sample, samples_per_slot, block_slot_count + 2 * margin_slots)
            for start_sample in read_positions
        ]
    )

    def compute_match(shift: int) -> DriveMatch:
        shifted_means = slot_means[:, margin_slots + shift : margin_slots + shift + block_slot_count].reshape(
            block_starts.size, -1, node_count
        )
        signal = np.array([features.whiten_rows(block) for block in shifted_means])
        weights = fit_feature_weights(whitened_blocks, signal)
        fitted_signal = whitened_blocks @ weights
        products = np.einsum("bnd,bnd->bn", fitted_signal, signal)
        norm_products = (
            np.sqrt(np.einsum("bnd,bnd->b", fitted_signal, fitted_signal) * np.einsum("bnd,bnd->b", signal, signal))
            + 1e-300
        )
        significance = float(products.sum() / (np.linalg.norm(products) + 1e-300))
        return DriveMatch(
            block_starts,
            products.sum(axis=1) / norm_products,
            float(products.sum() / norm_products.sum()),
            significance,
            _correlate_principal_component(fitted_signal, signal),
            weights,
        )

    # Feedback arrives one round trip late.
    matches_by_shift = {shift: compute_match(shift) for shift in (0, -node_count - 1, -node_count, node_count, -1)}
    shift = max(matches_by_shift, key=lambda shift: matches_by_shift[shift].quality)
    best_match = matches_by_shift[shift]
    start_sample = location.start + shift * samples_per_slot
    block_indices = range(0, block_starts.size, 8 if best_match.quality > 0.6 else 2)
    direct_responses = [
        (
            start_sample + block_starts[block_index] * node_count * samples_per_slot,
            features.build_template(whitened_blocks[block_index] @ best_match.weights),
        )
        for block_index in block_indices
    ]
    start_shift, response_samples = _fit_shift_and_response(samples, direct_responses, samples_per_slot)
    return replace(location, start=start_sample + start_shift, response_samples=response_samples), best_match


def _correlate_principal_component(fitted_signal: np.ndarray, signal: np.ndarray) -> float:
    fitted_signal, signal = (
        fitted_signal.reshape(-1, fitted_signal.shape[-1]),
        signal.reshape(-1, fitted_signal.shape[-1]),
    )
    principal_component = fitted_signal[np.einsum("nd,nd->n", fitted_signal, fitted_signal).argmax()]
    for _ in range(3):  # Power iteration finds the principal component.
        principal_component = (fitted_signal @ principal_component) @ fitted_signal
        principal_component /= np.linalg.norm(principal_component) + 1e-300
    expected_projection = fitted_signal @ principal_component
    observed_projection = signal @ principal_component
    return float(
        expected_projection
        @ observed_projection
        / (np.linalg.norm(expected_projection) * np.linalg.norm(observed_projection) + 1e-300)
    )


def _fit_shift_and_response(
    samples: Any, direct_responses: list[tuple[float, np.ndarray]], samples_per_slot: float
) -> tuple[float, float]:
    """Fit the start shift and the response time jointly, because an error in the response time biases the start."""
    segments = []
    for start_sample, direct_response in direct_responses:
        # The imaginary part is a second regressor, delayed by one node, which is where an ESN feeds back a smooth
        # input.
        pattern = Pattern(direct_response + 1j * np.roll(direct_response, 1), samples_per_slot, 1.0)
        segment_offset = math.floor(start_sample)
        segments.append(
            (
                pattern,
                read_samples(samples, segment_offset, math.ceil(start_sample + pattern.length)),
                start_sample - segment_offset,
            )
        )

    def unpack_parameters(parameters: Any) -> tuple[float, float]:
        return 0.6 * samples_per_slot * math.tanh(
            parameters[0] - 1
        ), samples_per_slot * TYPICAL_RESPONSE_SLOTS * math.exp(3 * math.tanh(parameters[1] - 1))

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        time_shift, response_samples = unpack_parameters(parameters)
        pattern_fits = (
            replace(segment_pattern, response_samples=response_samples).fit(
                signal, segment_start + time_shift, segment_pattern.get_interior_slice(segment_start)
            )
            for segment_pattern, signal, segment_start in segments
        )
        return np.concatenate([fit.residuals for fit in pattern_fits])

    return unpack_parameters([estimate.value for estimate in fit_curve(compute_residuals, [1.0, 1.0], tolerance=1e-5)])
