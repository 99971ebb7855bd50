"""A node without an interference fringe: a semiconductor optical amplifier in a fibre loop (Agrawal and Olsson 1989).

T dh/dt = pump - h - (exp h - 1) × input power / saturation power, and output power = exp h × input power. The input is
the modulated laser plus the delayed output. Their powers add, because the delay exceeds the coherence time.
"""

import math
from dataclasses import dataclass

import numpy as np

from labrc_sim.compiling import compile_cached
from labrc_sim.physics.loop import Loop
from labrc_sim.physics.ports import GeneratorPort, MonitorPort
from labrc_sim.physics.response import Response

_SATURATION_MW = 20.0
_INPUT_COUPLING = 0.1  # fraction of the laser power that is injected at zero drive
_DEPTH_PER_RAD = 2.5  # modulation depth; the input is linear between zero and twice its undriven power
_MONITOR_GAIN = 4.0
_BLOCK_STEP_COUNT = 1 << 15


@dataclass(frozen=True)
class AmplifierLoop(Loop):
    """The parameters of an amplifier loop.

    `kappa` is the laser power, `phi` the drive offset, `beta` the feedback fraction, and T the carrier lifetime.
    """

    pump: float = 1.0

    @property
    def may_oscillate(self) -> bool:
        return False

    def find_steady_state(self) -> float:
        return _MONITOR_GAIN * self.solve_steady_state()[1]

    def solve_steady_state(self) -> tuple[float, float]:
        """Return the steady-state log gain h and the output power in mW."""
        injected_mw = _compute_injected_mw(self.kappa, self.phi)
        lower_bound = min(self.pump, 0.0)
        upper_bound = min(max(self.pump, 0.0), -math.log(self.beta or 1e-99) - 1e-9)
        for _ in range(50):
            log_gain = (lower_bound + upper_bound) / 2
            input_mw = injected_mw / (1 - self.beta * math.exp(log_gain))
            is_too_high = log_gain + math.expm1(log_gain) * input_mw / _SATURATION_MW > self.pump
            lower_bound, upper_bound = (lower_bound, log_gain) if is_too_high else (log_gain, upper_bound)
        return log_gain, math.exp(log_gain) * input_mw

    def create_solver(self, steps_per_response_time: float) -> AmplifierSolver:  # type: ignore[override]
        return AmplifierSolver(self, steps_per_response_time)


@compile_cached(nogil=True)
def _compute_injected_mw(laser_mw: float, drive: float) -> float:
    return _INPUT_COUPLING * laser_mw * min(max(1 + _DEPTH_PER_RAD * drive, 0.0), 2.0)


@compile_cached(nogil=True, fastmath=True)
def _integrate_amplifier(
    drive: np.ndarray,
    laser_mw: np.ndarray,
    out: np.ndarray,
    history_steps: int,
    log_gain: float,
    constants: tuple[float, ...],
) -> float:
    """Fill `out` after its first `history_steps` values with the output power, and return the final log gain h."""
    drive_offset, newer_gain, older_gain, pump, normalised_step = constants
    for step_index in range(drive.size):
        input_mw = (
            _compute_injected_mw(laser_mw[step_index], drive[step_index] + drive_offset)
            + newer_gain * out[step_index + 1]
            + older_gain * out[step_index]
        )
        gain = math.exp(log_gain)
        out[history_steps + step_index] = gain * input_mw
        stiffness = 1 + gain * input_mw / _SATURATION_MW
        residual = pump - log_gain - (gain - 1) * input_mw / _SATURATION_MW
        log_gain += residual / (1 / normalised_step + 0.5 * stiffness + 0.5 * stiffness * (normalised_step > 1))
    return log_gain


class AmplifierSolver:
    """An integrator for `AmplifierLoop`, with the `advance_block` and `sample_monitor` methods of `LoopSolver`."""

    def __init__(self, loop: AmplifierLoop, steps_per_response_time: float) -> None:
        response_slots = loop.response_slots
        self.steps = (
            math.ceil(max(steps_per_response_time / response_slots, 1 / loop.delay_slots)) if response_slots else 1
        )
        step_s = loop.slot_s / self.steps
        lag_steps, lag_fraction = divmod(loop.delay_slots * self.steps, 1)
        self._history_steps = int(lag_steps) + 1
        normalised_step = 1 / (self.steps * response_slots) if response_slots else 1e9
        self._constants = (
            float(loop.phi),
            loop.beta * (1 - lag_fraction),
            loop.beta * lag_fraction,
            float(loop.pump),
            normalised_step,
        )
        self._laser_mw = loop.kappa
        self.block_slots = -(-max(_BLOCK_STEP_COUNT, 4 * self._history_steps) // self.steps)
        block_steps = self.block_slots * self.steps
        self._log_gain, steady_output_mw = loop.solve_steady_state()
        self._output_mw = np.full(self._history_steps + block_steps, steady_output_mw)
        self._generator = GeneratorPort(loop.generator, step_s, self.steps, block_steps)
        monitor = loop.monitor or Response(poles_s=(response_slots * loop.slot_s,))
        self._monitor = MonitorPort(monitor, step_s, normalised_step, block_steps, loop.find_steady_state())

    def advance_block(self, drive: np.ndarray, power: np.ndarray, phase: np.ndarray) -> None:
        step_count = drive.size * self.steps
        laser_mw = self._laser_mw * (np.repeat(power, self.steps) if power.size else np.ones(step_count))
        drive = self._generator.compute_phases(drive, phase)
        self._log_gain = _integrate_amplifier(
            drive, laser_mw, self._output_mw, self._history_steps, self._log_gain, self._constants
        )
        np.multiply(
            self._output_mw[self._history_steps : self._history_steps + step_count],
            _MONITOR_GAIN,
            out=self._monitor.allocate_light_buffer(step_count),
        )
        self._monitor.finish_block(self._output_mw)
        self._output_mw[: self._history_steps] = self._output_mw[step_count : step_count + self._history_steps]

    def sample_monitor(self, first_slot: float, slots_per_sample: float, out: np.ndarray) -> None:
        self._monitor.sample_signal(first_slot * self.steps, slots_per_sample * self.steps, out)
