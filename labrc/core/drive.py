"""Input masks, and the drive: the masked input that is applied to the nodes."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from labrc.core.settings import Settings
from labrc_drivers import InputError
from labrc_sim.compiling import compile_cached

_MAX_LOOP_COLUMN_COUNT = 16  # with more input columns, a matrix product is faster than the compiled loop
_BLOCK_VALUE_COUNT = 1 << 15
_WRITE_AHEAD_VALUE_COUNT = 1 << 18


def create_mask(settings: Settings, column_count: int) -> np.ndarray:
    """Return the mask, shaped (nodes, column_count + 1). Its last column multiplies a constant 1.

    A generated mask lies within [-1, 1].
    """
    mask_type = settings.mask
    shape = (settings.nodes, column_count + 1)
    if not isinstance(mask_type, str):
        if mask_type.shape != shape:
            raise InputError(f"the mask is shaped {mask_type.shape}, but {column_count} input column(s) need {shape}")
        return mask_type
    rng = np.random.default_rng(settings.get_seed("mask"))
    if mask_type == "uniform":
        return rng.uniform(-1, 1, shape)
    return rng.choice(np.linspace(-1, 1, 2 if mask_type == "binary" else int(mask_type.removesuffix("-level"))), shape)


@compile_cached(nogil=True, fastmath={"contract"})
def _project_inputs(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    column_count = inputs.shape[1]
    node_count = out.shape[1]
    for row in range(inputs.shape[0]):
        value = inputs[row, 0]
        for node in range(node_count):
            out[row, node] = weights[column_count, node] + value * weights[0, node]
        for column in range(1, column_count):
            value = inputs[row, column]
            for node in range(node_count):
                out[row, node] += value * weights[column, node]


@dataclass(frozen=True)
class Drive:
    """The drive γ × mask · [x(n), 1] in radians, with one row per input.

    Rows are computed on demand, to bound memory.
    """

    inputs: np.ndarray
    weights: np.ndarray  # (inputs + 1, nodes)

    @classmethod
    def from_inputs(cls, inputs: np.ndarray, settings: Settings) -> Drive:
        weights = np.multiply(create_mask(settings, inputs.shape[1]).T, settings.gamma, order="C")
        weights[-1] *= settings.bias_scale
        return cls(inputs, weights)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.inputs), self.weights.shape[1]

    def compute_rows(self, start: int, stop_row: int) -> np.ndarray:
        """Return rows `start` to `stop_row`. Rows with negative indices are zero, because the loop starts at rest."""
        output_array = np.empty((stop_row - start, self.shape[1]))
        idle_row_count = max(-start, 0)
        output_array[:idle_row_count] = 0
        self._write_rows(self.inputs[start + idle_row_count : stop_row], output_array[idle_row_count:])
        return output_array

    def iterate_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield all rows with their slices, in blocks that fit the processor's cache."""
        row_count, node_count = self.shape
        block_row_count = max(
            _BLOCK_VALUE_COUNT // node_count, 1 if self.inputs.shape[1] <= _MAX_LOOP_COLUMN_COUNT else 256
        )
        for start_row in range(0, row_count, block_row_count):
            stop_row = min(start_row + block_row_count, row_count)
            yield slice(start_row, stop_row), self.compute_rows(start_row, stop_row)

    def find_peak_row(self) -> np.ndarray:
        """Return the row that contains the value of largest magnitude."""
        peak_rows = (block[np.abs(block).max(axis=1).argmax()] for _, block in self.iterate_blocks())
        return max(peak_rows, key=lambda row: np.abs(row).max())

    def fill_blocks(self, out: np.ndarray) -> Iterator[np.ndarray]:
        """Write the drive into `out`, and yield each consecutive block when it is complete.

        Another thread writes ahead, because the page faults of new memory take as long as solving Eq. 5.
        """
        block_row_count = max(
            _WRITE_AHEAD_VALUE_COUNT // self.shape[1], 1 if self.inputs.shape[1] <= _MAX_LOOP_COLUMN_COUNT else 256
        )
        start_rows = range(block_row_count, len(out), block_row_count)
        inputs = np.split(self.inputs, start_rows)
        blocks = np.split(out, start_rows)
        with ThreadPoolExecutor(1) as executor:
            map_function: Callable[..., Iterator[np.ndarray]]
            # a pool rejects work after the main thread ends
            map_function = executor.map if threading.main_thread().is_alive() else map
            later_blocks = map_function(self._write_rows, inputs[1:], blocks[1:])
            yield self._write_rows(inputs[0], blocks[0])
            yield from later_blocks

    def _write_rows(self, inputs: np.ndarray, out: np.ndarray) -> np.ndarray:
        if inputs.shape[1] <= _MAX_LOOP_COLUMN_COUNT:
            _project_inputs(inputs, self.weights, out)
        else:
            np.add(inputs @ self.weights[:-1], self.weights[-1], out=out)
        return out
