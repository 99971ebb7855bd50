"""The compiled inner loops of the solvers.

They are in one file because numba's disk cache is invalidated only by changes to the file that defines a kernel.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from labrc_sim.compiling import compile_cached

compile_kernel = compile_cached(nogil=True, fastmath={"contract"}, error_model="numpy")

SUBSTEP_BITS = 8  # the monitor is interpolated at 256 positions within a step
_FRACTION_BITS = 36  # fractional bits of a fixed-point position
_CACHE_BLOCK_SLOTS = 1024
_MAX_PARALLEL_SLOTS = 256  # a larger block would not fit in the L1 cache
_FIXED_POINT_SCALE = 2.0**_FRACTION_BITS
# These offsets are unsigned because numba checks every signed index for negative wraparound.
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)

# This approximates sin(x)/x as a polynomial in x² for |x| <= π/2: the Taylor series, economised to eight terms. The
# highest power comes first.
_SINE_TAYLOR = Polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(12)])
_SINE_SERIES = tuple(
    _SINE_TAYLOR.convert([0, math.pi**2 / 4], Chebyshev).truncate(8).convert(kind=Polynomial).coef[::-1]
)
# This approximates cos(πx) to 2e-12 as a polynomial in x² for |x| <= 1/2. It is exactly zero at both ends. Otherwise
# the slope of cos² would be discontinuous at the fringe maximum, which affects a readout of noise-free states.
_COSINE_TAYLOR = Polynomial([(-(math.pi**2)) ** k / math.factorial(2 * k) for k in range(12)])
_COSINE_POLYNOMIAL = _COSINE_TAYLOR.convert([0, 1 / 4], Chebyshev).truncate(7).convert(kind=Polynomial)
_COSINE_SERIES = tuple((_COSINE_POLYNOMIAL - _COSINE_POLYNOMIAL(1 / 4)).coef[::-1])


@compile_kernel
def _evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    polynomial_value = coefficients[0]
    for coefficient in coefficients[1:]:
        polynomial_value = polynomial_value * x + coefficient
    return polynomial_value


@compile_kernel
def _compute_reduced_square(x: float) -> float:
    """Return the squared distance from `x` to the nearest multiple of π."""
    return (x - math.pi * np.rint(x * (1 / math.pi))) ** 2


@compile_kernel
def _compute_sin_squared_from_square(x_squared: float) -> float:
    series_value = _evaluate_polynomial(_SINE_SERIES, x_squared)
    return x_squared * series_value * series_value


@compile_kernel
def compute_sin_squared(x: float) -> float:
    """Return sin²(x) to 1e-15 by range reduction and a polynomial, because a libm call prevents vectorisation."""
    return _compute_sin_squared_from_square(_compute_reduced_square(x))


@compile_kernel
def _apply_zero_order_hold(values: np.ndarray, steps_per_slot: int, out: np.ndarray) -> None:
    for slot_index in range(values.size):
        slot_values = out[slot_index * steps_per_slot : (slot_index + 1) * steps_per_slot]
        for step_index in range(slot_values.size):
            slot_values[step_index] = values[slot_index]


@compile_kernel
def _convolve_pulses(drive: np.ndarray, pulses: np.ndarray, out: np.ndarray) -> None:
    """Write the convolution of `drive` with `pulses` to `out`.

    Row m of `pulses` is the contribution of a slot to each step m slots later. `drive` starts with len(pulses) - 1
    slots of history.
    """
    memory_slots, steps_per_slot = pulses.shape
    for slot_index in range(drive.size - memory_slots + 1):
        slot_values = out[slot_index * steps_per_slot : (slot_index + 1) * steps_per_slot]
        current_drive = drive[slot_index + memory_slots - 1]
        pulse = pulses[0]
        for step_index in range(steps_per_slot):
            slot_values[step_index] = current_drive * pulse[step_index]
        for lag_slots in range(1, memory_slots):
            delayed_drive = drive[slot_index + memory_slots - 1 - lag_slots]
            pulse = pulses[lag_slots]
            for step_index in range(steps_per_slot):
                slot_values[step_index] += delayed_drive * pulse[step_index]


@compile_kernel
def _apply_modulator(
    out: np.ndarray, drive: np.ndarray, newer_feedback: np.ndarray, older_feedback: np.ndarray, gains: tuple[float, ...]
) -> None:
    kappa, floor, phi, newer_gain, older_gain = gains
    for step_index in range(out.size):  # two short loops run faster than one combined loop
        out[step_index] = _compute_reduced_square(
            drive[step_index] + phi + newer_gain * newer_feedback[step_index] + older_gain * older_feedback[step_index]
        )
    for step_index in range(out.size):
        out[step_index] = floor + kappa * _compute_sin_squared_from_square(out[step_index])


@compile_kernel
def _approximate_sine(x: np.float32) -> np.float32:
    """Return sin(2πx) to 1e-4, which is accurate enough for the small harmonics of the fringe."""
    reduced_phase = x - np.rint(x)
    folded_phase = max(min(reduced_phase, np.float32(0.5) - reduced_phase), np.float32(-0.5) - reduced_phase)
    phase_squared = folded_phase * folded_phase
    return folded_phase * (
        np.float32(6.281280) + phase_squared * (np.float32(-41.09522) + phase_squared * np.float32(73.58548))
    )


@compile_kernel
def _add_harmonics(
    out: np.ndarray,
    drive: np.ndarray,
    newer_feedback: np.ndarray,
    older_feedback: np.ndarray,
    gains: tuple[float, ...],
    harmonics: np.ndarray,
) -> None:
    kappa, _, phi, newer_gain, older_gain = gains
    for harmonic_index in range(len(harmonics)):
        amplitude, shift_rad = harmonics[harmonic_index]
        cycles_per_rad = (harmonic_index + 2) / math.pi
        offset_cycles = phi * cycles_per_rad + shift_rad / (2 * math.pi)
        null_offset = math.sin(shift_rad)
        for step_index in range(out.size):
            phase_cycles = offset_cycles + cycles_per_rad * (
                drive[step_index] + newer_gain * newer_feedback[step_index] + older_gain * older_feedback[step_index]
            )
            out[step_index] += kappa * amplitude * (_approximate_sine(np.float32(phase_cycles)) - null_offset)


@compile_kernel
def _apply_low_pass(block: np.ndarray, state: float, decay: float) -> None:
    """Filter `block` in place with a first-order low-pass that starts from `state`.

    The loop is unrolled by four, so that only every fourth step has a data dependency on `state`.
    """
    gain = 1 - decay
    decay_squared = decay * decay
    unrolled_size = block.size - block.size % 4
    for group_index in range(unrolled_size // 4):
        sample_group = block[4 * group_index : 4 * group_index + 4]
        output_0 = gain * sample_group[0]
        output_1 = decay * output_0 + gain * sample_group[1]
        output_2 = decay * output_1 + gain * sample_group[2]
        output_3 = decay * output_2 + gain * sample_group[3]
        sample_group[0] = output_0 + decay * state
        sample_group[1] = output_1 + decay_squared * state
        sample_group[2] = output_2 + decay_squared * decay * state
        state = output_3 + decay_squared * decay_squared * state
        sample_group[3] = state
    for step_index in range(unrolled_size, block.size):
        state = decay * state + gain * block[step_index]
        block[step_index] = state


@compile_kernel
def apply_high_pass(block: np.ndarray, coupling_level: float, leak: float) -> float:
    """Apply AC coupling to `block` in place, and return the new level of the coupling capacitor."""
    for step_index in range(block.size):
        coupling_level = (1 - leak) * coupling_level + leak * block[step_index]
        block[step_index] -= coupling_level
    return coupling_level


@compile_kernel
def _apply_amplifier(z: np.ndarray, taps: np.ndarray, out: np.ndarray, amplifier: np.ndarray) -> None:
    """Apply the FIR `taps`, AC coupling and soft saturation to `z`, and write the result to `out`.

    `z` starts with taps.size - 1 steps of history.
    """
    out[:] = 0
    for tap_index in range(taps.size):
        delayed_z = z[taps.size - 1 - tap_index :]
        tap_weight = taps[tap_index]
        for step_index in range(out.size):
            out[step_index] += tap_weight * delayed_z[step_index]
    coupling_level, leak, saturation = amplifier
    if leak:
        amplifier[0] = apply_high_pass(out, coupling_level, leak)
    if saturation < math.inf:
        for step_index in range(out.size):
            out[step_index] /= math.sqrt(1 + (out[step_index] / saturation) ** 2)


@compile_kernel
def expand_slots(values: np.ndarray, pulses: np.ndarray, steps_per_slot: int, out: np.ndarray) -> None:
    """Expand `values` from one per slot to one per step, with `pulses` or, if it is empty, a zero-order hold."""
    if pulses.size:
        _convolve_pulses(values, pulses, out)
    else:
        _apply_zero_order_hold(values, steps_per_slot, out)


@compile_kernel
def advance_loop(
    drive: np.ndarray,
    power: np.ndarray,
    light: np.ndarray,
    z: np.ndarray,
    feedback: np.ndarray,
    history_steps: int,
    lag_steps: int,
    gains: tuple[float, ...],
    harmonics: np.ndarray,
    decay: float,
    taps: np.ndarray,
    amplifier: np.ndarray,
) -> None:
    """Integrate one step for each value of `drive`, filling `z` after `history_steps` and `light` from its start.

    The feedback is at least one delay old, so a whole round trip is computed as one block. `power` (relative), `light`,
    `harmonics` and `amplifier` (coupling level, leak, saturation) may be empty. If `amplifier` is empty, `feedback` is
    the same array as `z`.
    """
    # A multiple of 16 fills the vector registers and leaves no scalar remainder.
    block_size = lag_steps - lag_steps % 16 if lag_steps > 16 else lag_steps
    for start_step in range(0, drive.size, block_size):
        stop_step = min(start_step + block_size, drive.size)
        block = z[history_steps + start_step : history_steps + stop_step]
        newer_feedback = feedback[history_steps - lag_steps + start_step :]
        older_feedback = feedback[history_steps - lag_steps - 1 + start_step :]
        _apply_modulator(block, drive[start_step:stop_step], newer_feedback, older_feedback, gains)
        _add_harmonics(block, drive[start_step:stop_step], newer_feedback, older_feedback, gains, harmonics)
        if power.size:
            relative_power = power[start_step:stop_step]
            for step_index in range(block.size):
                block[step_index] *= relative_power[step_index]
        if light.size:
            light_block = light[start_step:stop_step]
            for step_index in range(block.size):
                light_block[step_index] = block[step_index]
        if decay > 0:
            _apply_low_pass(block, z[history_steps + start_step - 1], decay)
        if amplifier.size:
            _apply_amplifier(
                z[history_steps + start_step + 1 - taps.size :],
                taps,
                feedback[history_steps + start_step : history_steps + stop_step],
                amplifier,
            )


@compile_kernel
def advance_in_place(z: np.ndarray, lag_steps: int, gains: tuple[float, ...]) -> None:
    """Integrate Eq. 5 in place, as `advance_loop` does with no filter or amplifier.

    `z` starts with lag_steps + 1 values of history. The remaining values are the drive, and are overwritten with z.
    """
    kappa, floor, phi, newer_gain, older_gain = gains
    block_size = lag_steps - lag_steps % 16 if lag_steps > 16 else lag_steps
    for start_step in range(lag_steps + 1, z.size, block_size):
        block = z[start_step : start_step + block_size]
        newer_feedback = z[start_step - lag_steps :]
        older_feedback = z[start_step - lag_steps - 1 :]
        for step_index in range(block.size):
            block[step_index] = _compute_reduced_square(
                block[step_index]
                + phi
                + newer_gain * newer_feedback[step_index]
                + older_gain * older_feedback[step_index]
            )
        for step_index in range(block.size):
            block[step_index] = floor + kappa * _compute_sin_squared_from_square(block[step_index])


@compile_kernel
def advance_parallel_slots(
    drive: np.ndarray,
    zero_state_response: np.ndarray,
    initial_state: np.ndarray,
    history_slots: int,
    lag_steps: int,
    gains: tuple[float, ...],
    decay: float,
    out: np.ndarray,
) -> None:
    """Integrate Eq. 7 for one value of `drive` per slot, and write z at the end of each slot to `out`.

    The light that the modulator blocks (cos²) is filtered for the slots of a round trip in parallel, each from a zero
    initial state. After k steps of a slot, z = floor + κ - κ (1 - decay) × (zero_state_response[k, slot] + decay**k ×
    initial_state[slot]). Both arrays start with `history_slots` slots, and on return hold the history for the next
    call.
    """
    kappa, floor, phi, newer_gain, older_gain = gains
    steps_per_slot, row_size = len(zero_state_response) - 1, np.uint64(zero_state_response.shape[1])
    flat_response = zero_state_response.reshape(-1)
    max_z = floor + kappa
    z_scale = -kappa * (1 - decay)
    phase_at_max_z = phi + (newer_gain + older_gain) * max_z
    newer_weight = newer_gain * z_scale / math.pi
    older_weight = older_gain * z_scale / math.pi
    slot_offsets = (np.arange(steps_per_slot) - lag_steps) // steps_per_slot
    older_rows = (np.arange(steps_per_slot) - lag_steps) % steps_per_slot
    initial_state_weights = (newer_weight * decay + older_weight) * decay ** older_rows.astype(np.float64)
    slot_decay = decay**steps_per_slot
    block_size = min(lag_steps // steps_per_slot, _MAX_PARALLEL_SLOTS)
    block_size -= block_size % 16 if block_size > 16 else 0
    drive_cycles = np.empty(block_size)
    squared_phases = np.empty(block_size)
    cosines = np.empty(block_size)
    for start_slot in range(0, drive.size, block_size):
        slot_count = np.uint64(min(block_size, drive.size - start_slot))
        first_slot = np.uint64(history_slots + start_slot)
        for slot_index in range(slot_count):
            drive_cycles[slot_index] = (drive[np.uint64(start_slot) + slot_index] + phase_at_max_z) * (1 / math.pi)
        for step_index in range(steps_per_slot):
            delayed_slot = np.uint64(history_slots + start_slot + slot_offsets[step_index])
            older_index = np.uint64(older_rows[step_index]) * row_size + delayed_slot
            newer_index = older_index + row_size
            initial_state_weight = initial_state_weights[step_index]
            for slot_index in range(slot_count):
                phase_cycles = (
                    drive_cycles[slot_index]
                    + newer_weight * flat_response[newer_index + slot_index]
                    + older_weight * flat_response[older_index + slot_index]
                )
                phase_cycles += initial_state_weight * initial_state[delayed_slot + slot_index]
                squared_phases[slot_index] = (phase_cycles - np.rint(phase_cycles)) ** 2
            for slot_index in range(slot_count):
                cosines[slot_index] = _evaluate_polynomial(_COSINE_SERIES, squared_phases[slot_index])
            previous_index = np.uint64(step_index) * row_size + first_slot
            next_index = previous_index + row_size
            for slot_index in range(slot_count):
                flat_response[next_index + slot_index] = (
                    decay * flat_response[previous_index + slot_index] + cosines[slot_index] ** 2
                )
        filter_state = initial_state[first_slot]
        for slot_index in range(slot_count):
            filter_state = slot_decay * filter_state + zero_state_response[steps_per_slot, first_slot + slot_index]
            initial_state[first_slot + slot_index + _ONE] = filter_state
            out[np.uint64(start_slot) + slot_index] = max_z + z_scale * filter_state
    for step_index in range(steps_per_slot + 1):
        _shift_history(zero_state_response[step_index], drive.size, history_slots)
    _shift_history(initial_state, drive.size, history_slots + 1)


@compile_kernel
def _shift_history(values: np.ndarray, start: int, value_count: int) -> None:
    history = values[start:]
    for step_index in range(value_count):
        values[step_index] = history[step_index]


@compile_kernel
def _compute_dot4(weights: np.ndarray, weight_index: np.uint64, values: np.ndarray, value_index: np.uint64) -> float:
    first_pair = weights[weight_index] * values[value_index] + weights[weight_index + _ONE] * values[value_index + _ONE]
    return first_pair + (
        weights[weight_index + _TWO] * values[value_index + _TWO]
        + weights[weight_index + _THREE] * values[value_index + _THREE]
    )


@compile_cached(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def resample_trace(
    trace: np.ndarray, weights: np.ndarray, first_position: float, stride: float, out: np.ndarray
) -> None:
    """Interpolate `trace` at the positions first_position + sample_index × stride, and write the results to `out`.

    `weights` has one row of FIR coefficients for each fractional position within a step.
    """
    substep_count, tap_count = weights.shape
    flat_weights = weights.reshape(-1)
    max_start = np.uint64(trace.size - tap_count)
    position = np.uint64(first_position * _FIXED_POINT_SCALE)
    position_increment = np.uint64(stride * _FIXED_POINT_SCALE)
    for sample_index in range(out.size):
        start_index = min(position >> np.uint64(_FRACTION_BITS), max_start)
        row_start = ((position >> np.uint64(_FRACTION_BITS - SUBSTEP_BITS)) & np.uint64(substep_count - 1)) * np.uint64(
            tap_count
        )
        weighted_sum = _compute_dot4(flat_weights, row_start, trace, start_index)
        if tap_count == 8:  # the common case is unrolled, because the loop overhead would dominate
            weighted_sum += _compute_dot4(flat_weights, row_start + _FOUR, trace, start_index + _FOUR)
        elif tap_count > 8:
            for tap_index in range(_FOUR, np.uint64(tap_count)):
                weighted_sum += flat_weights[row_start + tap_index] * trace[start_index + tap_index]
        out[sample_index] = weighted_sum
        position += position_increment


@compile_cached(nogil=True, fastmath=True, error_model="numpy")
def compute_phase_slopes(
    out: np.ndarray,
    drive: np.ndarray,
    newer_feedback: np.ndarray,
    older_feedback: np.ndarray,
    gains: tuple[float, ...],
    harmonics: np.ndarray,
) -> None:
    """Write the derivative of the light with respect to the phase at each step of `advance_loop` to `out`.

    Single precision is sufficient for a gradient.
    """
    kappa, _, phi, newer_gain, older_gain = gains
    for step_index in range(out.size):
        phase_cycles = np.float32(
            (
                drive[step_index]
                + phi
                + newer_gain * newer_feedback[step_index]
                + older_gain * older_feedback[step_index]
            )
            * (1 / math.pi)
        )
        out[step_index] = np.float32(kappa) * _approximate_sine(phase_cycles)
    for harmonic_index in range(len(harmonics)):
        amplitude, shift_rad = harmonics[harmonic_index]
        cycles_per_rad = (harmonic_index + 2) / math.pi
        offset_cycles = phi * cycles_per_rad + shift_rad / (2 * math.pi) + 0.25
        slope_amplitude = np.float32(kappa * amplitude * 2 * (harmonic_index + 2))
        for step_index in range(out.size):
            phase_cycles = np.float32(
                offset_cycles
                + cycles_per_rad
                * (
                    drive[step_index]
                    + newer_gain * newer_feedback[step_index]
                    + older_gain * older_feedback[step_index]
                )
            )
            out[step_index] += slope_amplitude * _approximate_sine(phase_cycles)


@compile_cached(nogil=True, fastmath=True, error_model="numpy")
def gather_steps(values: np.ndarray, pulses: np.ndarray, slot_steps: tuple[int, ...], out: np.ndarray) -> None:
    """Reduce `values` from one per step to one per slot. Row m of `pulses` weights the steps m slots later.

    `slot_steps` has one item per step, which makes the step count a compile-time constant and the loop three times
    faster.
    """
    steps_per_slot = len(slot_steps)
    for start_slot in range(0, out.size, _CACHE_BLOCK_SLOTS):
        slot_sums = out[start_slot : start_slot + _CACHE_BLOCK_SLOTS]
        slot_sums[:] = 0
        for slot_offset in range(len(pulses)):
            pulse = pulses[slot_offset]
            segment = values[(start_slot + slot_offset) * steps_per_slot :]
            for slot_index in range(slot_sums.size):
                weighted_sum = np.float32(0)
                for step_index in range(steps_per_slot):
                    weighted_sum += pulse[step_index] * segment[np.uint64(slot_index * steps_per_slot + step_index)]
                slot_sums[slot_index] += weighted_sum


@compile_cached(nogil=True, fastmath=True, error_model="numpy")
def scatter_slots(values: np.ndarray, pulses: np.ndarray, slot_steps: tuple[int, ...], out: np.ndarray) -> None:
    """Apply the adjoint of `gather_steps`, which expands `values` from one per slot to one per step."""
    steps_per_slot = len(slot_steps)
    out[:] = 0
    for start_slot in range(0, values.size, _CACHE_BLOCK_SLOTS):
        slot_sums = values[start_slot : start_slot + _CACHE_BLOCK_SLOTS]
        for slot_offset in range(len(pulses)):
            pulse = pulses[slot_offset].copy()
            segment = out[(start_slot + slot_offset) * steps_per_slot :]
            for slot_index in range(slot_sums.size):
                value = np.float32(slot_sums[slot_index])
                for step_index in range(steps_per_slot):
                    segment[np.uint64(slot_index * steps_per_slot + step_index)] += value * pulse[step_index]


@compile_cached(nogil=True, fastmath=True, error_model="numpy")
def integrate_adjoint(
    monitor_gradient: np.ndarray,
    observes_z: bool,
    slopes: np.ndarray,
    light: np.ndarray,
    feedback: np.ndarray,
    lag_steps: int,
    gains: tuple[float, ...],
    decay: float,
    taps: np.ndarray,
    leak: float,
    saturation: float,
) -> tuple[float, float, float]:
    """Integrate the adjoint of `advance_loop`.

    All arrays are in reverse time order, which makes each filter its own adjoint. `monitor_gradient` is the gradient of
    a loss with respect to the monitor signal at each step. `slopes` is overwritten with the gradient with respect to
    the phase. Return the gradients with respect to the scale of the light, the bias phase, and the delay in steps.
    """
    _, _, _, newer_gain, older_gain = gains
    phase_gradient = np.zeros(lag_steps + 1)  # holds the lag_steps + 1 steps that follow the block in time
    amplifier_gradient = np.zeros(taps.size - 1 + lag_steps)
    z_gradient = np.empty(lag_steps)
    scale_gradient = phi_gradient = delay_gradient = low_pass_state = coupling_level = 0.0
    for start_step in range(0, monitor_gradient.size, lag_steps):
        step_count = min(lag_steps, monitor_gradient.size - start_step)
        feedback_block = feedback[start_step:]
        block = amplifier_gradient[taps.size - 1 : taps.size - 1 + step_count]
        for step_index in range(step_count):
            block[step_index] = newer_gain * phase_gradient[step_index + 1] + older_gain * phase_gradient[step_index]
            delay_gradient += (
                (newer_gain + older_gain)
                * feedback_block[step_index]
                * (phase_gradient[step_index] - phase_gradient[step_index + 1])
            )
        if saturation < math.inf:
            for step_index in range(step_count):
                saturation_factor = 1 - (feedback_block[step_index] / saturation) ** 2
                block[step_index] *= saturation_factor * math.sqrt(saturation_factor)
        if leak:
            coupling_level = apply_high_pass(block, coupling_level, leak)
        light_gradient = z_gradient[:step_count]
        monitor_block = monitor_gradient[start_step:]
        for step_index in range(step_count):
            light_gradient[step_index] = observes_z * monitor_block[step_index] + taps[0] * block[step_index]
        for tap_index in range(1, taps.size):
            shifted_gradient = amplifier_gradient[taps.size - 1 - tap_index :]
            for step_index in range(step_count):
                light_gradient[step_index] += taps[tap_index] * shifted_gradient[step_index]
        for step_index in range(taps.size - 1):
            amplifier_gradient[step_index] = amplifier_gradient[step_count + step_index]
        if decay > 0:
            _apply_low_pass(light_gradient, low_pass_state, decay)
            low_pass_state = light_gradient[step_count - 1]
        phase_gradient[0] = phase_gradient[lag_steps]
        phase_block = phase_gradient[1:]
        slope_block = slopes[start_step:]
        light_block = light[start_step:]
        for step_index in range(step_count):
            total_gradient = light_gradient[step_index] + (1 - observes_z) * monitor_block[step_index]
            scale_gradient += total_gradient * light_block[step_index]
            phase_block[step_index] = total_gradient * slope_block[step_index]
            slope_block[step_index] = phase_block[step_index]
            phi_gradient += phase_block[step_index]
    return scale_gradient, phi_gradient, delay_gradient


@compile_kernel
def copy_reversed(values: np.ndarray, out: np.ndarray) -> None:
    last_index = np.uint64(values.size - 1)
    for step_index in range(np.uint64(values.size)):
        out[step_index] = values[last_index - step_index]
