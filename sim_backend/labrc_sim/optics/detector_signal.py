"""The detector voltage during one record, computed lazily as its samples are read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labrc_sim.optics.bench_config import Bench
from labrc_sim.optics.disturbances import Tones, convert_light_to_volts, draw_unit_noise
from labrc_sim.physics.loop import Loop, LoopSolver

_SETTLING_ROUND_TRIPS = 600  # lets an oscillation grow from the noise before the record starts
_STEPS_PER_SLOT = 15.9  # a fast monitor resolves single steps, so a slot needs at least this many
_STEPS_PER_RESPONSE_TIME_RANGE = (3.8, 8.0)
_MAX_BLOCK_SAMPLES = 1 << 15


@dataclass(frozen=True)
class Playback:
    """The voltage at the modulator: offset_v + gain_v × table, held at `rate_hz`, and `idle_v` before and after."""

    table: np.ndarray
    gain_v: float
    offset_v: float
    idle_v: float
    rate_hz: float
    cycles: float = 1

    @classmethod
    def from_constant(cls, level_v: float) -> Self:
        return cls(np.zeros(1), 0.0, level_v, level_v, 1e6)

    @property
    def duration_s(self) -> float:
        return self.cycles * self.table.size / self.rate_hz

    @property
    def peak_v(self) -> float:
        """The largest deviation of the voltage from `idle_v`."""
        table_extremes = np.array([self.table.min(), self.table.max()])
        return float(np.abs(self.offset_v + self.gain_v * table_extremes - self.idle_v).max())

    def compute_volts(self, first_slot: int, slot_count: int) -> np.ndarray:
        voltages_v = np.full(slot_count, self.idle_v)
        start_slot = max(first_slot, 0)
        stop_slot = int(min(first_slot + slot_count, self.cycles * self.table.size))
        if start_slot < stop_slot:
            table_codes = (
                self.table[start_slot:stop_slot]
                if stop_slot <= self.table.size
                else self.table[np.arange(start_slot, stop_slot) % self.table.size]
            )
            voltages_v[start_slot - first_slot : stop_slot - first_slot] = self.offset_v + self.gain_v * table_codes
        return voltages_v


class DetectorSignal:
    def __init__(
        self,
        bench: Bench,
        loop: Loop,
        rf: Playback,
        trigger_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._bench = bench
        self._rf = rf
        self._rng = rng
        self._trigger_s = trigger_s
        self._rad_per_v = bench.rf_polarity * math.pi / 2 / bench.rf_v_pi_v
        idle_v = 0.0 if bench.generator.highpass_hz else rf.idle_v
        self._loop = replace(loop, phi=loop.phi + self._rad_per_v * idle_v)
        self._hum = Tones.from_detector_noise(bench, rng)
        self._phase_wander = Tones.from_wander(bench.phase_wander_rad, bench.wander_hz, rng)
        self._power_wander = Tones.from_wander(bench.power_wander, bench.wander_hz, rng)
        self._attenuations: list[tuple[float, float, float]] = []  # (transmission, start slot, end slot)
        self._phase_steps: list[tuple[float, float]] = []  # (step in radians, start slot)

    def configure_sampling(self, first_s: float, interval_s: float, shares_clock: bool) -> None:
        """Set the digitiser's sample times. Unless `shares_clock` is true, they have clock error and trigger jitter."""
        bench = self._bench
        rf_playback = self._rf
        seconds_per_tick = 1.0
        if not shares_clock:
            seconds_per_tick /= 1 + bench.clock_error_ppm * 1e-6
            first_s += interval_s * self._rng.uniform(-0.5, 0.5) + self._rng.normal(0, bench.trigger_jitter_s)
        latency_s = bench.latency_s + sum(port.first_tap_s for port in (bench.generator, bench.monitor) if port)
        self._first_slot = (first_s * seconds_per_tick - latency_s) * rf_playback.rate_hz
        self._slots_per_sample = interval_s * seconds_per_tick * rf_playback.rate_hz

    def attenuate_light(self, transmission: float, start_s: float, end_s: float = math.inf) -> None:
        """Multiply the light by `transmission` from `start_s` to `end_s`. These times may fall within the record."""
        self._attenuations.append(
            (transmission, self._convert_time_to_slot(start_s), self._convert_time_to_slot(end_s))
        )

    def shift_phase(self, step_rad: float, start_s: float) -> None:
        self._phase_steps.append((step_rad, self._convert_time_to_slot(start_s)))

    def _convert_time_to_slot(self, time_s: float) -> float:
        return (time_s - self._trigger_s) * self._rf.rate_hz

    def iter_voltage_blocks(self) -> Iterator[np.ndarray]:
        """Yield the samples of the record in consecutive blocks, indefinitely."""
        min_steps, max_steps = _STEPS_PER_RESPONSE_TIME_RANGE
        solver = self._loop.create_solver(min(max(_STEPS_PER_SLOT * self._loop.response_slots, min_steps), max_steps))
        monitor = self._loop.monitor
        blocked_dc_mw = self._loop.find_steady_state() if monitor and monitor.highpass_hz else 0.0
        slot_index = min(math.floor(self._first_slot), 0) - self._count_settling_slots()
        slot_count = solver.block_slots
        yielded_count = 0
        while True:
            self._advance_solver(solver, slot_index, slot_count)
            available_count = math.ceil((slot_index + slot_count - self._first_slot) / self._slots_per_sample)
            for first_sample in range(yielded_count, available_count, _MAX_BLOCK_SAMPLES):
                samples = np.empty(min(available_count - first_sample, _MAX_BLOCK_SAMPLES))
                first_slot = self._first_slot + first_sample * self._slots_per_sample
                solver.sample_monitor(first_slot - slot_index, self._slots_per_sample, samples)
                convert_light_to_volts(samples, blocked_dc_mw, self._bench, self._rng)
                self._hum.add_to_samples(samples, first_sample, self._slots_per_sample / self._rf.rate_hz)
                yield samples
            yielded_count = max(yielded_count, available_count)
            slot_index += slot_count

    def _count_settling_slots(self) -> int:
        loop = self._loop
        round_trips = _SETTLING_ROUND_TRIPS if loop.may_oscillate else 1
        return math.ceil(round_trips * loop.delay_slots)

    def _advance_solver(self, solver: LoopSolver, slot_index: int, slot_count: int) -> None:
        drive = self._rad_per_v * (self._rf.compute_volts(slot_index, slot_count) - self._rf.idle_v)
        solver.advance_block(
            drive,
            self._compute_relative_power(slot_index, slot_count),
            self._compute_phase_disturbance(slot_index, slot_count),
        )

    def _compute_phase_disturbance(self, slot_index: int, slot_count: int) -> np.ndarray:
        phase_rad = np.multiply(self._bench.loop_noise_rad, draw_unit_noise(slot_count, self._rng), dtype=float)
        self._phase_wander.add_to_samples(phase_rad, slot_index, 1 / self._rf.rate_hz)
        for step_rad, start_slot in self._phase_steps:
            phase_rad[np.arange(slot_index, slot_index + slot_count) >= start_slot] += step_rad
        return phase_rad

    def _compute_relative_power(self, slot_index: int, slot_count: int) -> np.ndarray:
        """Return the relative optical power in each slot, or an empty array if the power is constant."""
        attenuations = [
            (transmission, start_slot, end_slot)
            for transmission, start_slot, end_slot in self._attenuations
            if start_slot < slot_index + slot_count and end_slot > slot_index
        ]
        if not (attenuations or self._bench.intensity_noise or self._power_wander):
            return np.empty(0)
        relative_power = np.ones(slot_count)
        if self._bench.intensity_noise:
            relative_power += self._bench.intensity_noise * draw_unit_noise(slot_count, self._rng)
        self._power_wander.add_to_samples(relative_power, slot_index, 1 / self._rf.rate_hz)
        for transmission, start_slot, end_slot in attenuations:
            slot_indices = np.arange(slot_index, slot_index + slot_count)
            relative_power[(slot_indices >= start_slot) & (slot_indices < end_slot)] *= transmission
        return relative_power
