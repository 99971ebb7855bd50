"""The optics and wiring that all emulated instruments act on, in physical units."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labrc_sim.optics.bench_config import Bench
from labrc_sim.optics.clocks import WallClock
from labrc_sim.optics.detector_signal import DetectorSignal, Playback
from labrc_sim.optics.faults import TRIGGER_FAULT_KINDS, Fault, Faults
from labrc_sim.physics.amplifier import AmplifierLoop
from labrc_sim.physics.loop import Loop
from labrc_sim.physics.response import Response

_AMPLIFIER_FEEDBACK = 0.45
# A drive below RF Vπ divided by this, such as a generator's minimum amplitude, is treated as zero.
_NEGLIGIBLE_DRIVE_DIVISOR = 500


class Plant:
    """The optical path: laser → modulator → detector → digitiser, with feedback through the fibre and the switch."""

    def __init__(self, bench: Bench, clock: WallClock, noise_seed: int = 0) -> None:
        self.bench = bench
        self.clock = clock
        self.lock = threading.RLock()  # held by the instrument that is executing a command
        self.bias_v = self._effective_bias_v = 0.0
        self.switch_state: int = bench.quirks.switch_power_on_state
        self.rf = Playback.from_constant(0.0)
        self.is_sync_periodic = False
        self.sync_listeners: list[Callable[[], None]] = []
        self.interlock_listeners: list[Callable[[], None]] = []
        self.pre_acquisition_hooks: list[Callable[[], None]] = []  # update outputs that change with time
        self.faults = Faults()
        self.transmission = 1.0  # from laser to modulator; each light_step fault reduces it
        self.phase_offset_rad = 0.0  # the sum of all phase_step faults
        self._start_s = clock.now()
        self._laser_mw = 0.0
        self._emission_start_s = 0.0
        self._attenuator_transmission = 1.0
        self._seeds = np.random.SeedSequence([bench.seed, noise_seed])
        self._signal: DetectorSignal | None = None
        self._apply_manual_settings()

    def _apply_manual_settings(self) -> None:
        bench = self.bench
        if bench.instruments.laser == "none":
            default_mw = bench.max_power_mw * (0.5 if bench.instruments.attenuator == "none" else 1.0)
            self.set_laser(default_mw if bench.hand_power_mw is None else bench.hand_power_mw)
        if bench.instruments.bias == "none":
            self._effective_bias_v = bench.hand_bias_v
            self.set_bias(bench.hand_bias_v)
        if bench.instruments.switch == "none":
            self.switch_state = bench.closed_state

    def set_attenuator(self, transmission: float) -> None:
        if transmission == 0 and self._signal:
            self._signal.attenuate_light(0.0, self.clock.now())
        self._attenuator_transmission = transmission

    def set_laser(self, power_mw: float, emission_start_s: float = -math.inf) -> None:
        if power_mw == 0 and self._signal:
            self._signal.attenuate_light(0.0, self.clock.now())
        self._laser_mw = power_mw
        self._emission_start_s = emission_start_s

    def set_bias(self, bias_v: float) -> None:
        """Set the bias.

        The effective bias tracks a rising `bias_v` exactly, and lags a falling one by `hysteresis_v`.
        """
        self.bias_v = bias_v
        self._effective_bias_v = min(max(self._effective_bias_v, bias_v), bias_v + self.bench.hysteresis_v)

    def play_waveform(self, playback: Playback, sync: bool) -> None:
        """Start `playback` at the modulator's RF port. If `sync` is true, send an edge on the trigger line."""
        self.rf = playback
        sync &= self.bench.miswiring != "swapped_digitizer_cables"
        self.is_sync_periodic = sync and math.isinf(playback.cycles)
        for listener in self.sync_listeners if sync else ():
            listener()

    @property
    def elapsed_hours(self) -> float:
        return (self.clock.now() - self._start_s) / 3600

    @property
    def power_mw(self) -> float:
        """The optical power that the laser emits."""
        return self._laser_mw if self.clock.now() >= self._emission_start_s else 0.0

    @property
    def kappa(self) -> float:
        return self.bench.kappa_per_mw * self._build_loop(1.0).kappa

    @property
    def beta(self) -> float:
        miswiring = self.bench.miswiring
        is_closed = miswiring == "switch_stuck_closed" or (
            self.switch_state == self.bench.closed_state and miswiring != "switch_stuck_open"
        )
        if miswiring == "dark_delay_fibre" or not self.bench.has_loop:
            return 0.0
        return 1.0 if is_closed else self.bench.leakage

    @property
    def resting_phase(self) -> float:
        """The modulator's total phase with no input, in [0, π). It is negated if the amplifier inverts."""
        loop = self._build_loop(1.0)
        total_phase = loop.phi + loop.beta * float(loop.compute_steady_feedback(np.array(loop.find_steady_state())))
        return self.bench.amplifier_sign * total_phase % math.pi

    @property
    def phi(self) -> float:
        """The φ in [0, π) for which Eq. 7, with β of 0 or 1, has the same steady state as this plant."""
        total_phase = self.resting_phase
        return (total_phase - round(self.beta) * self.kappa * math.sin(total_phase) ** 2) % math.pi

    def create_detector_signal(
        self, first_s: float, interval_s: float, sample_count: int, shares_clock: bool
    ) -> DetectorSignal | None:
        """Return the signal for a digitiser that is triggered now, or None if it misses the trigger.

        Sampling starts at `first_s`, measured by the digitiser's clock.
        """
        fault = self.faults.take_due_fault(TRIGGER_FAULT_KINDS)
        if fault and fault.kind == "missed_trigger":
            return None
        for hook in self.pre_acquisition_hooks:
            hook()
        rf_playback = (
            Playback.from_constant(self.bias_v) if self.bench.miswiring == "swapped_modulator_cables" else self.rf
        )
        rng = np.random.Generator(np.random.SFC64(self._seeds.spawn(1)[0]))
        loop = self._build_loop(1 / rf_playback.rate_hz)
        if self._can_use_coarse_steps(rf_playback, interval_s):
            rf_playback = replace(Playback.from_constant(rf_playback.idle_v), rate_hz=1 / interval_s)
            loop = _remove_fast_responses(self._build_loop(interval_s))
        signal = DetectorSignal(self.bench, loop, rf_playback, self.clock.now(), rng)
        signal.configure_sampling(first_s, interval_s, shares_clock)
        self._signal = None
        if fault:
            self._apply_fault(
                signal, fault, fault.at * min(rf_playback.table.size / rf_playback.rate_hz, sample_count * interval_s)
            )
        self._signal = signal
        return signal

    def _can_use_coarse_steps(self, rf: Playback, interval_s: float) -> bool:
        """Return whether the loop is stable, undriven and sampled slowly enough for one solver step per sample."""
        if interval_s < 10 * self.bench.response_s or self.kappa * self.beta >= 1:
            return False
        return (
            not self.power_mw * self._attenuator_transmission
            or rf.peak_v * _NEGLIGIBLE_DRIVE_DIVISOR < self.bench.rf_v_pi_v
        )

    def _apply_fault(self, signal: DetectorSignal, fault: Fault, delay_s: float) -> None:
        """Apply `fault` to `signal` after `delay_s`. A step persists after the record, and a dropout does not."""
        fault_time_s = self.clock.now() + delay_s
        if fault.kind == "phase_step":
            signal.shift_phase(fault.size, fault_time_s)
            self.phase_offset_rad += fault.size
        elif fault.kind == "light_step":
            signal.attenuate_light(1 - fault.size, fault_time_s)
            self.transmission *= 1 - fault.size
        elif fault.kind == "dropout":
            signal.attenuate_light(1 - fault.size, fault_time_s, fault_time_s + fault.seconds)
        else:
            signal.attenuate_light(0.0, fault_time_s)
            for listener in self.interlock_listeners:
                listener()

    def _build_loop(self, slot_s: float) -> Loop:
        """Return the loop for the current settings. Its z is in mW, so that a rig with no feedback still has light."""
        bench = self.bench
        transmission = (
            0.0 if bench.miswiring == "dark_laser_fibre" else self.transmission * self._attenuator_transmission
        )
        swing_mw = self.power_mw * math.exp(bench.power_drift_per_h * self.elapsed_hours) * transmission
        drift_rad = bench.drift_rad_per_h * self.elapsed_hours + self.phase_offset_rad
        bias_v = (
            0.0 if bench.miswiring in ("swapped_modulator_cables", "unplugged_bias_cable") else self._effective_bias_v
        )
        loop = Loop(
            kappa=swing_mw,
            phi=math.pi / 2 * (bias_v - bench.null_v) / bench.v_pi_v + drift_rad,
            beta=self.beta * bench.amplifier_sign * bench.kappa_per_mw,
            delay_slots=bench.delay_s / slot_s,
            response_slots=bench.response_s / slot_s,
            floor=swing_mw / (10 ** (bench.extinction_db / 10) - 1) if bench.extinction_db else 0.0,
            coupling_slots=1 / (2 * math.pi * bench.highpass_hz * slot_s) if bench.highpass_hz else math.inf,
            saturation=bench.saturation_rad / bench.kappa_per_mw
            if bench.saturation_rad and bench.kappa_per_mw
            else math.inf,
            harmonics=bench.fringe_harmonics,
            slot_s=slot_s,
            generator=bench.generator,
            loop_filter=bench.loop_filter,
            monitor=bench.monitor,
        )
        if bench.node == "modulator":
            return loop
        amplifier = AmplifierLoop(**vars(loop), pump=1 + bias_v / (4 * bench.v_pi_v))
        return replace(amplifier, phi=0.0, beta=self.beta * _AMPLIFIER_FEEDBACK)


def _remove_fast_responses(loop: Loop) -> Loop:
    monitor = Response(highpass_hz=loop.monitor.highpass_hz if loop.monitor else 0.0)
    delay_slots = max(loop.delay_slots, 1)
    return replace(loop, delay_slots=delay_slots, response_slots=0, generator=None, loop_filter=None, monitor=monitor)
