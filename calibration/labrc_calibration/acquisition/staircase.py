"""Measurement of the settled signal at many generator voltages in one record.

The voltages repeat in random order, so mains hum, drift and droop affect all of them equally.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.estimates import UnmeasurableError, estimate_parameters

_LEVEL_COUNT = 24
_PLATEAU_SYMBOLS = 6  # The first two symbols of a plateau are for settling.
SETTLED_SYMBOLS = 3.7  # This is the time from a step to the centre of the averaged interval.
_DROOP_SIGMAS = 2.0
_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2


def generate_nonuniform_grid(point_count: int) -> np.ndarray:
    """Return `point_count` values from 0 to nearly 1, spaced unevenly to prevent aliasing."""
    return (np.arange(point_count) + 0.5 * (np.arange(point_count) * _GOLDEN_RATIO_CONJUGATE % 1)) / (point_count - 0.5)


@dataclass(frozen=True)
class Staircase:
    frame: Frame
    levels_v: np.ndarray
    order: np.ndarray

    @classmethod
    def create(cls, recorder: Recorder, repeat_count: int) -> Self:
        """Return a staircase with `repeat_count` repeats, or fewer if the instruments' memories require it."""
        plateau_slots = _PLATEAU_SYMBOLS * recorder.build_layout().slots_per_symbol
        repeat_count = min(repeat_count, recorder.compute_max_body_slots() // (_LEVEL_COUNT * plateau_slots))
        if repeat_count < 2:
            raise UnmeasurableError(
                "the instruments' memories are too small for a sweep of the RF port: they hold "
                f"{max(repeat_count, 0)} of the 2 required repeats"
            )
        levels_v = 0.98 * recorder.sweep_amplitude_v * (2 * generate_nonuniform_grid(_LEVEL_COUNT) - 1)
        level_order = (
            np.random.default_rng(0).permuted(np.tile(np.arange(_LEVEL_COUNT), (repeat_count, 1)), axis=1).ravel()
        )
        return cls(recorder.frame(np.repeat(levels_v[level_order], plateau_slots)), levels_v, level_order)

    def compute_level_means(self, aligned_record: AlignedRecord) -> np.ndarray:
        """Return the mean detector voltage at each of `levels_v`."""
        slots_per_symbol = self.frame.layout.slots_per_symbol
        symbols_v = compute_slot_means(
            aligned_record, -0.3 * slots_per_symbol, self.order.size * _PLATEAU_SYMBOLS, slots_per_symbol
        ).astype(float)
        integral_v = np.cumsum(symbols_v - symbols_v.mean()) - (symbols_v - symbols_v.mean()) / 2
        plateaus_v, plateau_integrals_v = (
            symbol_values.reshape(-1, _PLATEAU_SYMBOLS)[:, 2:].mean(axis=1) for symbol_values in (symbols_v, integral_v)
        )
        plateaus_v += self._estimate_droop(plateaus_v, plateau_integrals_v) * (
            plateau_integrals_v - plateau_integrals_v.mean()
        )
        return np.bincount(self.order, plateaus_v) / np.bincount(self.order)

    def _estimate_droop(self, plateaus_v: np.ndarray, plateau_integrals_v: np.ndarray) -> float:
        """Return the fraction of the signal that an AC-coupled monitor loses per symbol, or zero if it is not
        significant.

        Uncorrected droop biases each level differently, which a fit over a small generator range attributes to the
        fringe shape.
        """
        is_level = self.order[:, None] == np.arange(1, _LEVEL_COUNT)
        # Differencing suppresses mains hum.
        design_matrix = np.diff(np.column_stack([-plateau_integrals_v, is_level]), axis=0)
        differences_v = np.diff(plateaus_v)
        weights = np.linalg.lstsq(design_matrix, differences_v)[0]
        droop = estimate_parameters(weights, design_matrix, differences_v - design_matrix @ weights)[0]
        return droop.value if droop.value > _DROOP_SIGMAS * droop.error else 0.0
