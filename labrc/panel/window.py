"""The panel's window: controls, the laser indicator and messages."""

import signal
import sys
from typing import Any

import pyqtgraph as pg
from pyqtgraph.Qt import QtCore, QtWidgets

from labrc.backends.settings import BenchSettings, VirtualSettings
from labrc.panel.controls import build_number_controls
from labrc.panel.events import LaserState, WorkerEvent
from labrc.panel.plots import Plots
from labrc.panel.worker import Worker
from labrc.tasks import TASKS
from labrc.tasks.task import GeneratedTask

_GENERATED_TASK_NAMES = [name for name, task in TASKS.items() if issubclass(task, GeneratedTask)]
_LASER_STYLES = {
    LaserState.ON: ("LASER ON", "#c62828"),
    LaserState.OFF: ("laser off", "#2e7d32"),
    LaserState.UNKNOWN: ("LASER STATE UNKNOWN", "#e65100"),
    LaserState.UNSAFE: ("COULD NOT TURN OFF", "#c62828"),
}


class Panel(QtWidgets.QWidget):
    """The panel's window. On a real rig, the laser stays off until Start is pressed."""

    def __init__(self, rig: str, settings: BenchSettings) -> None:
        super().__init__()
        self.setWindowTitle(f"labrc panel: {rig}")
        self.resize(1200, 680)
        if "trim" not in settings.model_fields_set:  # automatic trimming would mask manual adjustments
            settings = settings.with_changes({"trim": False}, "the panel")
        self.worker = Worker(rig, settings)
        self.plots = Plots()
        self.reading_count = 0
        self.laser_state = LaserState.UNKNOWN
        self.laser_indicator = QtWidgets.QLabel(alignment=QtCore.Qt.AlignmentFlag.AlignCenter)
        self.message = QtWidgets.QLabel("Press Start to turn the laser on.", wordWrap=True)
        self.message.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        layout = QtWidgets.QVBoxLayout(self)
        layout.addLayout(self._build_controls())
        layout.addWidget(self.plots, stretch=1)
        layout.addWidget(self.message)
        self._show_settings(settings)
        self._show_laser(LaserState.UNKNOWN)
        self._timer = QtCore.QTimer(self, interval=10, timeout=self._poll_events)
        self._timer.start()
        if isinstance(settings, VirtualSettings):  # a virtual bench has no laser hazard
            self.worker.send_request("start")

    @property
    def is_unsafe(self) -> bool:
        return self.laser_state is LaserState.UNSAFE

    def shut_down_worker(self) -> None:
        """Wait for the worker to turn the outputs off and exit, and process its remaining events."""
        self.worker.send_request("quit")
        while self.worker.process.is_alive():
            self._poll_events()
            self.worker.process.join(0.02)
        self._poll_events()

    def _build_controls(self) -> Any:
        row = QtWidgets.QHBoxLayout()
        send_request = self.worker.send_request
        self.spin_boxes = {}
        self.buttons = {}
        for control in build_number_controls():
            spin_box = QtWidgets.QDoubleSpinBox(
                decimals=3, singleStep=0.01, keyboardTracking=False, toolTip=control.tooltip
            )
            spin_box.setRange(control.minimum, control.maximum)
            spin_box.valueChanged.connect(
                lambda value, control=control: send_request("change_settings", {control.name: value * control.scale})
            )
            self.spin_boxes[control.name] = spin_box
            row.addWidget(QtWidgets.QLabel(control.label))
            row.addWidget(spin_box)
        self.mode = QtWidgets.QComboBox()
        self.task = QtWidgets.QComboBox()
        self.trim = QtWidgets.QCheckBox("Hold κ and φ")
        self.mode.addItems(["ESN", "ELM"])
        self.mode.currentTextChanged.connect(lambda text: send_request("change_settings", {"mode": text.lower()}))
        self.trim.toggled.connect(lambda is_checked: send_request("change_settings", {"trim": is_checked}))
        self.task.addItems(_GENERATED_TASK_NAMES)
        for label, action in {
            "Start": lambda: send_request("start"),
            "Calibrate": lambda: send_request("calibrate"),
            "Run": lambda: send_request("run_task", self.task.currentText()),
            "All off (Esc)": lambda: send_request("turn_all_off"),
        }.items():
            self.buttons[label.partition(" (")[0]] = QtWidgets.QPushButton(label, clicked=action)
        start_button, calibrate_button, run_button, off_button = self.buttons.values()
        off_button.setShortcut("Esc")
        off_button.setStyleSheet("font-weight: bold; padding: 6px 14px")
        for widget in (self.mode, self.trim, start_button, calibrate_button, self.task, run_button):
            row.addWidget(widget)
        row.addWidget(self.laser_indicator, stretch=1)
        row.addWidget(off_button)
        return row

    def _poll_events(self) -> None:
        live_view = None
        for event_type, payload in self.worker.read_events():
            match event_type:
                case WorkerEvent.VIEW:
                    live_view = payload  # only the latest view is drawn
                case WorkerEvent.LASER:
                    self._show_laser(payload)
                case WorkerEvent.MESSAGE:
                    self.message.setText(payload)
                case WorkerEvent.SETTINGS:
                    self._show_settings(payload)
                case WorkerEvent.CLIPPED:
                    self.plots.mark_clipping()
                case WorkerEvent.ENDED:
                    self._handle_worker_exit()
        if live_view:
            self.plots.show_view(live_view)
            self.reading_count += 1

    def _handle_worker_exit(self) -> None:
        self.worker.process.join()
        if self.is_unsafe:  # keep the window open, so that the operator sees the error
            return
        if self.worker.process.exitcode:
            self._show_laser(LaserState.UNKNOWN)
            self.message.setText("The process that held the instruments has died. Press All off.")
        else:
            self.close()

    def _show_laser(self, state: LaserState) -> None:
        self.laser_state = state
        text, colour = _LASER_STYLES[state]
        self.laser_indicator.setText(text)
        self.laser_indicator.setStyleSheet(f"background: {colour}; color: white; font-weight: bold; padding: 6px")

    def _show_settings(self, settings: BenchSettings) -> None:
        widgets = [*self.spin_boxes.values(), self.mode, self.trim]
        for widget in widgets:
            widget.blockSignals(True)
        for control in build_number_controls():
            self.spin_boxes[control.name].setValue(getattr(settings, control.name) / control.scale)
        self.mode.setCurrentText(settings.mode.upper())
        self.trim.setChecked(settings.trim)
        for widget in widgets:
            widget.blockSignals(False)

    def closeEvent(self, event: Any) -> None:
        """Defer closing until the worker has turned the laser off and exited."""
        if self.worker.process.is_alive():
            self.message.setText("Turning off…")
            self.worker.send_request("quit")
            event.ignore()
        else:
            self._timer.stop()


def show_panel(rig: str, settings: BenchSettings) -> None:
    """Run the panel until it closes.

    SIGINT or SIGTERM closes it in any state, even if the worker received the same signal first.
    """
    received_signals: list[int] = []
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda signal_number, frame: received_signals.append(signal_number))
    application = pg.mkQApp("labrc")
    panel = Panel(rig, settings)
    try:
        signal_timer = QtCore.QTimer(
            panel, interval=50, timeout=lambda: application.exit() if received_signals else None
        )
        signal_timer.start()
        panel.show()
        application.exec()
    finally:
        panel.shut_down_worker()
    if panel.is_unsafe:
        sys.exit(f"error: {panel.message.text()}")
    if received_signals:
        sys.exit(128 + received_signals[0])
