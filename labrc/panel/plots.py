"""The panel's six plots."""

from collections import deque
from typing import Any

import numpy as np
import pyqtgraph as pg

from labrc.panel.live_view import PLOTTED_NODE_COUNT, LiveView

_HISTORY_LENGTH = 600  # the number of readings in the strip charts
_BLUE = "#1f77b4"
_ORANGE = "#ff7f0e"


class Plots(pg.GraphicsLayoutWidget):
    def __init__(self) -> None:
        pg.setConfigOptions(background="w", foreground="k")
        super().__init__()
        trace = self._add_plot(0, 0, "Trace and node slots", "node")
        for boundary_index in range(PLOTTED_NODE_COUNT + 1):
            trace.addLine(x=boundary_index, pen="#e0e0e0")
        self._signal_curve = trace.plot(pen=_BLUE)
        self._node_markers = trace.plot(pen=None, symbolBrush=_ORANGE, symbolPen=None, symbolSize=7)
        transfer_plot = self._add_plot(0, 1, "Operating point: set (ring) and measured", "modulator phase / π")
        self._transfer_curve = transfer_plot.plot(pen=_BLUE)
        self._setpoint_marker = transfer_plot.plot(pen=None, symbolBrush=None, symbolPen="k", symbolSize=15)
        self._measured_marker = transfer_plot.plot(pen=None, symbolBrush=_ORANGE, symbolPen=None, symbolSize=9)
        self._state_image = pg.ImageItem(colorMap=pg.colormap.get("CET-D1"))
        self._add_plot(0, 2, "States by node, less their mean", "input").addItem(self._state_image)
        titles = ("SNR (dB)", "Phase error (rad)", "Digitiser range used (%); 100 is clipping")
        history_plots = [self._add_plot(1, column, title, "readings ago") for column, title in enumerate(titles)]
        for history_plot, min_span in zip(history_plots, (2, 0.02, 1), strict=True):
            history_plot.setXRange(-_HISTORY_LENGTH, 0)
            history_plot.setLimits(minYRange=min_span)
        history_plots[2].setYRange(0, 100)
        self._history_curves = [history_plot.plot(pen=_BLUE) for history_plot in history_plots]
        self.history: deque[tuple[float, float, float]] = deque(maxlen=_HISTORY_LENGTH)
        self._has_clipped = False

    def _add_plot(self, row: int, column: int, title: str, x_label: str) -> Any:
        plot = self.addPlot(row, column, title=title, labels={"bottom": x_label})
        self.ci.layout.setColumnStretchFactor(column, 1)
        plot.getAxis("left").setWidth(48)
        return plot

    def mark_clipping(self) -> None:
        """Show the next reading as clipped.

        A clipped record is re-acquired with a wider range, so it yields no view.
        """
        self._has_clipped = True

    def show_view(self, live_view: LiveView) -> None:
        states = live_view.states
        kappa = live_view.kappa
        rest_rad = live_view.rest_rad % np.pi
        self._signal_curve.setData(live_view.sample_nodes, live_view.signal)
        self._node_markers.setData(
            np.arange(1, states[0, :PLOTTED_NODE_COUNT].size + 1), states[0, :PLOTTED_NODE_COUNT]
        )
        phases = np.linspace(0, np.pi, 100)
        measured_rad = rest_rad + live_view.phase_error_rad
        self._transfer_curve.setData(phases / np.pi, kappa * np.sin(phases) ** 2)
        self._setpoint_marker.setData([rest_rad / np.pi], [kappa * np.sin(rest_rad) ** 2])
        self._measured_marker.setData(
            [measured_rad / np.pi], [kappa * (1 + live_view.kappa_error) * np.sin(measured_rad) ** 2]
        )
        centred_states = states - states.mean(axis=0)
        self._state_image.setImage(centred_states, levels=np.array([-1, 1]) * (3 * centred_states.std() + 1e-9))
        self.history.append(
            (live_view.snr_db, live_view.phase_error_rad, 100 * max(live_view.range_fraction, self._has_clipped))
        )
        self._has_clipped = False
        for curve, history_values in zip(self._history_curves, np.array(self.history).T, strict=True):
            curve.setData(np.arange(1 - history_values.size, 1), history_values)
