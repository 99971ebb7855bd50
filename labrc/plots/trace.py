"""The figure of an oscilloscope recording."""

from functools import partial
from typing import Any

import numpy as np

from labrc.plots.labels import escape_mathtext
from labrc.plots.layout import Layout
from labrc.readers.traces.trace import Trace

_MAX_POINT_COUNT = 4000


def build_trace_layout(trace: Trace) -> Layout:
    panels = [partial(_draw_channel, trace, name) for name in trace.channels]
    return Layout(f"A recording at {trace.sample_rate:.4g} Sa/s", panels, 1, simulated=False)


def _draw_channel(trace: Trace, name: str, axes: Any) -> None:
    """Plot the channel `name`. A long trace is decimated to the minimum and maximum of each bin, which keeps spikes."""
    samples = np.atleast_2d(trace.channels[name])[0]
    sample_indices = np.arange(min(samples.size, _MAX_POINT_COUNT + 1))
    if samples.size > _MAX_POINT_COUNT:
        bin_starts = np.linspace(0, samples.size, _MAX_POINT_COUNT // 2, endpoint=False).astype(int)
        samples = np.column_stack(
            [np.minimum.reduceat(samples, bin_starts), np.maximum.reduceat(samples, bin_starts)]
        ).ravel()
        sample_indices = bin_starts.repeat(2)
    axes.plot(trace.start_s + sample_indices / trace.sample_rate, samples, linewidth=0.6)
    title = f"The first of {trace.segments} segments" if np.ndim(trace.channels[name]) > 1 else ""
    axes.set(title=title, xlabel="time (s)", ylabel=escape_mathtext(name))
