"""The figure of an oscilloscope recording."""

import numpy as np

import labrc


def test_plot_long_trace_keeps_spike():
    samples = np.zeros(100_001)
    samples[77_777] = 3
    assert labrc.plot(labrc.Trace(1e6, {"CH1": samples})).axes[0].lines[0].get_ydata().max() == 3
