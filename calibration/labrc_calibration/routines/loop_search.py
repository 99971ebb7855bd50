"""The search for the loop: the rig's time scale, the switch state that closes the loop, and the coarse delay."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labrc_calibration.acquisition.echo import Echo, build_echo_frame, compute_echo
from labrc_calibration.acquisition.frames import PilotLevels
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.time_scale import TIME_CONSTANTS_PER_SLOT
from labrc_calibration.estimates import CalibrationError, UnmeasurableError
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt
from labrc_calibration.routines.shared_steps import get_open_state, iterate_halved_powers_mw, set_power_if_changed
from labrc_calibration.routines.timing import estimate_direct_response_s
from labrc_drivers import Rig

_TIME_SCALE_FACTOR = 16  # ratio between consecutive time scales of the search
_MAX_SLOT_S = 8e-3
_INITIAL_MAX_DELAY_S = 2e-3
_MAX_DELAY_S = 0.1
_MAX_DELAY_SLOTS = 30_000
_MIN_SEARCH_SLOTS = 1000
_RESOLVED_SLOTS = 12
_MIN_DELAY_SLOTS = 5
_PILOT_AMPLITUDE_FRACTIONS = (1.0, 0.43)  # These are fractions of the generator's sweep amplitude.


@dataclass(frozen=True)
class SwitchStates:
    """The result of the loop search. `delay_s` is accurate to about 2 × `slot_s`. At `power_mw` the loop is not chaotic."""

    closed_state: int
    delay_s: float
    slot_s: float
    power_mw: float
    pilot_levels: PilotLevels
    # `echoes` is ordered by switch state. Without a switch, the second echo has zero strengths.
    echoes: tuple[Echo, Echo]

    @property
    def open_state(self) -> int:
        return get_open_state(self.closed_state)

    @property
    def is_weak_when_open(self) -> bool:
        """Whether opening the loop shifted the phase to where the generator modulates the light only weakly."""
        return self.echoes[self.open_state - 1].explained_v2 < self.echoes[self.closed_state - 1].explained_v2 / 2

    def configure_recorder(self, recorder: Recorder) -> Recorder:
        """Return a copy of `recorder` that probes on this rig's time scale."""
        return recorder.knowing(delay_s=self.delay_s, pilot_levels=self.pilot_levels).copy_with_probe_slot(self.slot_s)

    def plot(self, axes: Any) -> None:
        for state, echo in enumerate(self.echoes, start=1):
            plot_slice = slice(1, math.ceil(2.5 * self.delay_s / echo.slot_s))
            delays_us = 1e6 * echo.slot_s * np.arange(echo.strengths.size)
            state_label = "closed" if state == self.closed_state else "open"
            if echo.strengths.any():
                axes.plot(
                    delays_us[plot_slice], echo.strengths[plot_slice], linewidth=1, label=f"{state}: {state_label}"
                )
        axes.legend(loc="upper left")
        axes.set(title="The loop's echo", xlabel="delay (µs)", ylabel="echo / direct signal")


@disable_outputs_on_interrupt
def find_switch_states(recorder: Recorder) -> SwitchStates:
    """Search for the loop's echo in both switch states, and leave the loop open. The laser must be on.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.light.ramp_to(10)
    ...     find_switch_states(Recorder(rig)).closed_state
    1
    """
    switch = recorder.rig.switch  # Reading `rig.switch` raises an error if the rig has no switch.
    _, switch_states = find_loop(recorder)
    assert switch_states
    if switch.state() != switch_states.open_state:
        switch.move_to(switch_states.open_state)
    return switch_states


def find_loop(recorder: Recorder) -> tuple[Recorder, SwitchStates | None]:
    """Return a recorder on the rig's time scale, and the search result.

    The result is None only if there is no echo and the rig has neither a switch nor a delay in its rig file.
    """
    power_mw = recorder.rig.light.commanded_mw
    recorder = _find_responsive_time_scale(recorder.knowing(delay_s=0.0))
    switch_states = _LoopSearch(recorder).find_states()
    if switch_states and recorder.rig.controls_role("switch"):
        recorder.rig.switch.move_to(switch_states.open_state)
    set_power_if_changed(recorder.rig, power_mw)
    return (switch_states.configure_recorder(recorder) if switch_states else recorder), switch_states


def _iterate_switch_states(rig: Rig) -> Iterator[int]:
    if "switch" not in rig.instruments:
        yield 1
        return
    for state in (1, 2):
        rig.switch.move_to(state)
        yield state


def _find_responsive_time_scale(recorder: Recorder) -> Recorder:
    """Return a recorder whose slots are long enough for the light to follow the generator."""
    initial_slot_s = recorder.probe_slot_s
    while recorder.probe_slot_s < _MAX_SLOT_S and recorder.compute_max_body_slots() >= 0:
        for _ in _iterate_switch_states(recorder.rig):  # Try both states, because the closed loop may be chaotic.
            if best_pilots := _select_pilot_levels(recorder):
                recorder, aligned_record = best_pilots
                response_s = estimate_direct_response_s(aligned_record)
                slot_s = max(initial_slot_s, TIME_CONSTANTS_PER_SLOT * response_s)
                # A response this much longer than a slot was not measured reliably.
                if slot_s > _TIME_SCALE_FACTOR * recorder.probe_slot_s:
                    break
                if not 0.7 < slot_s / recorder.probe_slot_s < 1.3:
                    recorder = recorder.copy_with_probe_slot(slot_s)
                return recorder.knowing(direct_response_s=min(response_s, recorder.setup.probe.settled_response_s))
        recorder = recorder.copy_with_probe_slot(_TIME_SCALE_FACTOR * recorder.probe_slot_s)
    raise CalibrationError(
        "the light does not follow the generator at any slot duration: its cable to the modulator's RF port may "
        "be unplugged, or swapped with the bias cable"
        + ("" if recorder.rig.light.is_settable else ". Or the light is off")
        + ("" if "switch" in recorder.rig.instruments else ". Or the loop is self-oscillating: reduce its feedback")
    )


def _select_pilot_levels(recorder: Recorder) -> tuple[Recorder, AlignedRecord] | None:
    """Return the recorder and record with the largest pilot swing. Levels of one amplitude may be whole fringes apart."""
    candidates = []
    for amplitude_fraction in _PILOT_AMPLITUDE_FRACTIONS:
        trial_recorder = recorder.knowing(
            pilot_levels=PilotLevels.create_generic(amplitude_fraction * recorder.sweep_amplitude_v)
        )
        if aligned_record := trial_recorder.try_acquire(trial_recorder.frame(np.empty(0))):
            candidates.append((abs(aligned_record.alignment.pilots[0].fit.swing), trial_recorder, aligned_record))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _find_strongest_echo(echoes: tuple[Echo, Echo], first_lag: int) -> tuple[int, int]:
    """Return the index of the record that has an echo absent from the other, and its lag. The lag is 0 if there is none."""
    peaks = [echo.find_exclusive_peak(other_echo, first_lag) for echo, other_echo in (echoes, echoes[::-1])]
    return peaks.index(max(peaks)), max(peaks)[1]


class _LoopSearch:
    def __init__(self, recorder: Recorder) -> None:
        self._initial_recorder = recorder
        self._rig = recorder.rig
        self._power_mw = recorder.rig.light.commanded_mw
        self._min_searched_s = math.inf
        self._max_searched_s = 0.0
        self._switch_changes_signal = False

    def find_states(self) -> SwitchStates | None:
        """Search the expected delay range, then shorter delays, then longer delays."""
        recorder = self._initial_recorder
        hint_s = self._rig.file.loop.delay_s
        switch_states = self._search_time_scale(recorder, 2.5 * hint_s if hint_s else _INITIAL_MAX_DELAY_S)
        switch_states = switch_states or self._search_time_scale(
            recorder.copy_with_probe_slot(recorder.probe_slot_s / _TIME_SCALE_FACTOR), 3 * recorder.probe_slot_s
        )
        while not switch_states and self._max_searched_s < _MAX_DELAY_S / 2 and recorder.probe_slot_s < _MAX_SLOT_S:
            if recorder.compute_max_body_slots() < _MIN_SEARCH_SLOTS:
                break
            switch_states = self._search_time_scale(recorder, _MAX_DELAY_S)
            recorder = recorder.copy_with_probe_slot(_TIME_SCALE_FACTOR * recorder.probe_slot_s)
        if switch_states:
            return switch_states
        range_text = f"from {self._min_searched_s:.2g} to {self._max_searched_s:.2g} s"
        if "switch" not in self._rig.instruments:
            if hint_s:
                raise CalibrationError(
                    f"the rig file's [loop] has delay_s = {hint_s:g}, but there is no echo {range_text}: the delay "
                    "fibre may be dark, or the loop's amplifier off"
                )
            return None
        if self._switch_changes_signal:
            raise UnmeasurableError(
                f"the switch changes the signal, so there is a loop, but it has no echo {range_text}, which is the "
                "range that these instruments can search. A shorter delay needs a faster generator"
            )
        raise CalibrationError(
            f"there is no echo {range_text} in either state of the switch: the delay fibre may be dark, the loop's "
            "amplifier off, or the switch stuck open"
        )

    def _search_time_scale(self, recorder: Recorder, max_delay_s: float) -> SwitchStates | None:
        slot_s = recorder.probe_slot_s
        echoes = self._measure_echoes(
            recorder, min(math.ceil(max_delay_s / slot_s) + _RESOLVED_SLOTS, _MAX_DELAY_SLOTS)
        )
        if echoes is None:
            return None
        self._min_searched_s = min(self._min_searched_s, _MIN_DELAY_SLOTS * slot_s)
        self._max_searched_s = max(self._max_searched_s, echoes[0].strengths.size * slot_s)
        self._switch_changes_signal |= echoes[0].differs_from(echoes[1])
        closed_index, lag = _find_strongest_echo(echoes, _MIN_DELAY_SLOTS)
        if not lag:
            if min(echo.sum_rises(_MIN_DELAY_SLOTS) for echo in echoes) > recorder.tolerances.max_open_loop_echo:
                raise CalibrationError(
                    "the loop is closed in both states of the switch: it may be stuck, or bypassed "
                    f"{recorder.tolerances.format_limits('max_open_loop_echo')}"
                )
            # At such a short lag, a peak may also be the tail of the direct response.
            closed_index, lag = _find_strongest_echo(echoes, 1)
        if not lag:
            return None
        if lag < _RESOLVED_SLOTS:
            finer_recorder = recorder.copy_with_probe_slot(
                slot_s * max(lag / (3 * _RESOLVED_SLOTS), 1 / _TIME_SCALE_FACTOR)
            )
            if finer_recorder.probe_slot_s < 0.7 * slot_s and (
                switch_states := self._search_time_scale(finer_recorder, (lag + 3) * slot_s)
            ):
                return switch_states
            if lag < _MIN_DELAY_SLOTS:
                return None
        # An echo that spans many slots indicates a slow filter.
        slot_factor = max(TIME_CONSTANTS_PER_SLOT * (echoes[closed_index].compute_width(lag) - 1.5), 1)
        slot_s *= max(min(slot_factor, lag / _RESOLVED_SLOTS), 1)
        delay_s = lag * recorder.probe_slot_s
        return SwitchStates(
            closed_index + 1, delay_s, slot_s, self._rig.light.commanded_mw, recorder.get_pilot_levels(), echoes
        )

    def _measure_echoes(self, recorder: Recorder, lag_count: int) -> tuple[Echo, Echo] | None:
        """Return the echoes of both states, halving the power while one is chaotic. Return None if no record aligns."""
        frame = build_echo_frame(recorder, lag_count)
        for power_mw in iterate_halved_powers_mw(self._rig, self._power_mw):
            set_power_if_changed(self._rig, power_mw)
            echoes = []
            for _ in _iterate_switch_states(self._rig):
                if aligned_record := recorder.try_acquire(frame):
                    echoes.append(compute_echo(aligned_record, lag_count))
            if not echoes:
                return None
            if "switch" not in self._rig.instruments:
                return echoes[0], replace(echoes[0], strengths=np.zeros(echoes[0].strengths.size))
            quietest_echo, noisiest_echo = (
                min(echoes, key=Echo.compute_residual_variance),
                max(echoes, key=Echo.compute_residual_variance),
            )
            if (
                len(echoes) == 2
                and noisiest_echo.compute_residual_variance() - quietest_echo.compute_residual_variance()
                < 0.6 * max(quietest_echo.explained_v2, noisiest_echo.explained_v2)
            ):
                break
        if len(echoes) < 2:
            raise UnmeasurableError(
                "its closed loop is chaotic even at the lowest power: put an attenuator in the loop"
            )
        return echoes[0], echoes[1]
