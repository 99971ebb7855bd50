"""The compiled kernel of `RigModel.predict`. It uses single precision for speed, because it runs between acquisitions."""

import math

import numpy as np

from labrc_calibration.compiling import compile_cached

_CHUNK_BINS = 4096  # A chunk of this size fits in the CPU cache.
_FAST_PATH_BIN_COUNT = 4  # Long records typically have this many bins per slot.

_compile_kernel = compile_cached(nogil=True, fastmath=True, error_model="numpy")


@_compile_kernel
def _apply_fir_filter(values: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Filter `values`, which begin with their history, into `out`. `taps` are oldest first, and a multiple of four long."""
    out[:] = 0
    for tap_index in range(0, taps.size, 4):
        tap_0, tap_1, tap_2, tap_3 = taps[tap_index : tap_index + 4]
        values_0, values_1, values_2, values_3 = (
            values[tap_index:],
            values[tap_index + 1 :],
            values[tap_index + 2 :],
            values[tap_index + 3 :],
        )
        for bin_offset in range(out.size):
            out[bin_offset] += (
                tap_0 * values_0[bin_offset]
                + tap_1 * values_1[bin_offset]
                + tap_2 * values_2[bin_offset]
                + tap_3 * values_3[bin_offset]
            )


@_compile_kernel
def _apply_highpass(values: np.ndarray, state: float, coefficient: float) -> float:
    if coefficient:
        for bin_offset in range(values.size):
            state += coefficient * (values[bin_offset] - state)
            values[bin_offset] -= state
    return state


@_compile_kernel
def _compute_double_angle(phase: np.float32) -> tuple[np.float32, np.float32]:
    """Return cos and sin of 2 × `phase`, accurate to 2e-4. A libm call would prevent vectorisation of the loop."""
    x = phase - np.float32(math.pi) * np.rint(phase * np.float32(1 / math.pi))
    phase_squared = x * x
    sine = x * (
        np.float32(0.9996968) + phase_squared * (np.float32(-0.1656731) + phase_squared * np.float32(0.0075144))
    )
    cosine = np.float32(0.9999933) + phase_squared * (
        np.float32(-0.4999124) + phase_squared * (np.float32(0.0414877) + phase_squared * np.float32(-0.0012712))
    )
    return np.float32(1) - np.float32(2) * sine * sine, np.float32(2) * sine * cosine


@_compile_kernel
def _apply_modulator(
    drive: np.ndarray, feedback_light: np.ndarray, node_parameters: np.ndarray, light: np.ndarray, slopes: np.ndarray
) -> None:
    phase, gain, floor, compression, cos_4, sin_4, cos_6, sin_6 = node_parameters
    for bin_offset in range(light.size):
        feedback = gain * (feedback_light[bin_offset] + floor)
        nonlinearity = compression * feedback * feedback
        feedback *= (np.float32(15) + nonlinearity) / (np.float32(15) + np.float32(6) * nonlinearity)
        cosine, sine = _compute_double_angle(phase + drive[bin_offset] + feedback)
        cosine_2, sine_2 = cosine * cosine - sine * sine, np.float32(2) * cosine * sine
        cosine_3, sine_3 = cosine_2 * cosine - sine_2 * sine, sine_2 * cosine + cosine_2 * sine
        harmonics = cos_4 * cosine_2 + sin_4 * sine_2 + cos_6 * cosine_3 + sin_6 * sine_3 - (cos_4 + cos_6)
        light[bin_offset] = np.float32(0.5) - np.float32(0.5) * cosine + harmonics
        slopes[bin_offset] = sine


@_compile_kernel
def _average_bins(values: np.ndarray, bins_per_slot: int, out: np.ndarray) -> None:
    if bins_per_slot == _FAST_PATH_BIN_COUNT:  # A compile-time constant length is several times faster.
        for slot_index in range(out.size):
            out[slot_index] = np.float32(0.25) * (
                values[4 * slot_index]
                + values[4 * slot_index + 1]
                + values[4 * slot_index + 2]
                + values[4 * slot_index + 3]
            )
        return
    for slot_index in range(out.size):
        bin_sum = np.float32(0)
        for bin_offset in range(np.uint64(slot_index * bins_per_slot), np.uint64((slot_index + 1) * bins_per_slot)):
            bin_sum += values[bin_offset]
        out[slot_index] = bin_sum / np.float32(bins_per_slot)


@_compile_kernel
def _add_to_bins(values: np.ndarray, bins_per_slot: int, out: np.ndarray) -> None:
    if bins_per_slot == _FAST_PATH_BIN_COUNT:
        for slot_index in range(values.size):
            slot_value = values[slot_index]
            for bin_index in range(_FAST_PATH_BIN_COUNT):
                out[4 * slot_index + bin_index] += slot_value
        return
    for slot_index in range(values.size):
        slot_value = values[slot_index]
        for bin_offset in range(np.uint64(slot_index * bins_per_slot), np.uint64((slot_index + 1) * bins_per_slot)):
            out[bin_offset] += slot_value


@_compile_kernel
def _copy_values(values: np.ndarray, out: np.ndarray) -> None:
    """Copy `values` into `out`. This is faster than numba's slice assignment."""
    for bin_offset in range(out.size):
        out[bin_offset] = values[bin_offset]


@_compile_kernel
def simulate_loop(
    drive_rad: np.ndarray,
    bins_per_slot: int,
    taps: tuple[np.ndarray, np.ndarray, np.ndarray],
    highpass_coefficients: np.ndarray,
    lag: int,
    monitor_lag: int,
    node_parameters: np.ndarray,
    equilibrium_light: float,
    highpass_states: np.ndarray,
    measured_light: np.ndarray,
    output: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Fill `output` and `slopes` per slot or, if `slopes` is empty, fill `output` per bin.

    `taps`, `highpass_coefficients` and `highpass_states` are ordered generator, loop, monitor. Slot k outputs the light
    of `monitor_lag` bins earlier. Where `measured_light` has a value for that slot, the measured value is fed back.
    """
    generator_taps, loop_taps, monitor_taps = taps
    block_slots = min(max((lag - monitor_lag) // bins_per_slot, 1), _CHUNK_BINS // bins_per_slot + 1)
    history_bins = max(lag + loop_taps.size, monitor_taps.size, monitor_lag, generator_taps.size)
    chunk_slots = block_slots * (max(_CHUNK_BINS, 2 * history_bins) // (block_slots * bins_per_slot) + 1)
    held_drive = np.zeros(history_bins + chunk_slots * bins_per_slot, np.float32)
    light = np.full(held_drive.size, equilibrium_light, np.float32)
    feedback_light = light.copy()
    bin_slopes = np.zeros(held_drive.size, np.float32)
    # `drive` and `scratch` are separate arrays, because rows unpacked from one array would not vectorise.
    drive = np.empty(block_slots * bins_per_slot, np.float32)
    scratch = np.empty_like(drive)
    slot_means = np.empty(block_slots, np.float32)
    block_offset = history_bins
    for first_slot in range(0, drive_rad.size, block_slots):
        slot_count = min(block_slots, drive_rad.size - first_slot)
        bin_count = slot_count * bins_per_slot
        if block_offset + bin_count > held_drive.size:
            for history_buffer in (held_drive, light, feedback_light, bin_slopes):
                _copy_values(history_buffer[block_offset - history_bins :], history_buffer[:history_bins])
            block_offset = history_bins
        held_drive[block_offset : block_offset + bin_count] = 0
        _add_to_bins(drive_rad[first_slot : first_slot + slot_count], bins_per_slot, held_drive[block_offset:])
        _apply_fir_filter(held_drive[block_offset + 1 - generator_taps.size :], generator_taps, drive[:bin_count])
        highpass_states[0] = _apply_highpass(drive[:bin_count], highpass_states[0], highpass_coefficients[0])

        for start_bin in range(0, bin_count, lag):
            feedback = scratch[: min(lag, bin_count - start_bin)]
            buffer_index = block_offset + start_bin
            _apply_fir_filter(feedback_light[buffer_index - lag + 1 - loop_taps.size :], loop_taps, feedback)
            highpass_states[1] = _apply_highpass(feedback, highpass_states[1], highpass_coefficients[1])
            _apply_modulator(
                drive[start_bin:],
                feedback,
                node_parameters,
                light[buffer_index : buffer_index + feedback.size],
                bin_slopes[buffer_index:],
            )
            _copy_values(light[buffer_index:], feedback_light[buffer_index : buffer_index + feedback.size])

        _apply_fir_filter(light[block_offset + 1 - monitor_taps.size :], monitor_taps, scratch[:bin_count])
        highpass_states[2] = _apply_highpass(scratch[:bin_count], highpass_states[2], highpass_coefficients[2])
        measured_block = measured_light[first_slot : first_slot + slot_count]
        if slopes.size or measured_block.size:
            _average_bins(scratch, bins_per_slot, slot_means[:slot_count])
        if slopes.size:
            _copy_values(slot_means, output[first_slot : first_slot + slot_count])
            _average_bins(
                bin_slopes[block_offset - monitor_lag :], bins_per_slot, slopes[first_slot : first_slot + slot_count]
            )
        else:
            _copy_values(scratch, output[first_slot * bins_per_slot : first_slot * bins_per_slot + bin_count])
        for slot_index in range(measured_block.size):
            slot_means[slot_index] = measured_block[slot_index] - slot_means[slot_index]
        _add_to_bins(slot_means[: measured_block.size], bins_per_slot, feedback_light[block_offset - monitor_lag :])
        block_offset += bin_count
