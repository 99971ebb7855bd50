"""The worker process, which holds the instruments.

A separate process lets "All off" interrupt a ramp or a download as Ctrl-C does. It also turns the laser off if the
window crashes.
"""

import _thread
import contextlib
import multiprocessing
import queue
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from labrc.backends.settings import BenchSettings
from labrc.panel.events import WorkerEvent

_FRAME_PERIOD_S = 1 / 30
_URGENT_ACTIONS = ("turn_all_off", "quit")


class Worker:
    """The window's handle on the worker process. No method blocks on an instrument."""

    def __init__(self, rig: str, settings: BenchSettings) -> None:
        self._arguments = rig, settings
        self._spawn_process()

    def _spawn_process(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=_run_server, args=(child_pipe, *self._arguments))
        self.process.start()
        child_pipe.close()

    def send_request(self, action: str, *arguments: Any) -> None:
        if not self.process.is_alive() and action != "quit":
            self._spawn_process()
        with contextlib.suppress(OSError):
            self._pipe.send((action, arguments))

    def read_events(self) -> Iterator[tuple[WorkerEvent, Any]]:
        try:
            while not self._pipe.closed and self._pipe.poll():
                yield self._pipe.recv()
        except EOFError, OSError:
            self._pipe.close()
            yield WorkerEvent.ENDED, None


def _run_server(pipe: Any, rig: str, settings: BenchSettings) -> None:
    _Server(pipe).serve_requests(rig, settings)


class _Server:
    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._may_interrupt = False
        self._requests: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[tuple[WorkerEvent, Any] | None] = queue.SimpleQueue()
        self._urgent_requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def serve_requests(self, rig: str, settings: BenchSettings) -> None:
        signal.signal(signal.SIGINT, self._handle_interrupt)
        from labrc.panel.actions import PanelActions

        actions = PanelActions(rig, settings, self._emit_event)
        sender_thread = threading.Thread(target=self._send_events, daemon=True)
        threading.Thread(target=self._receive_requests, daemon=True).start()
        sender_thread.start()
        try:
            while self._process_next_request(actions):
                pass
        finally:
            self._run_action(actions, actions.stop)
            self._events.put(None)
            sender_thread.join(2)

    def _process_next_request(self, actions: Any) -> bool:
        if not self._urgent_requests.empty():
            if self._urgent_requests.get() == "quit":
                return False
            self._run_action(actions, actions.turn_all_off)
            return True
        start_s = time.monotonic()
        if actions.reservoir and self._requests.empty():
            self._run_action(actions, actions.acquire_view, interruptible=True)
        with contextlib.suppress(queue.Empty):
            action_name, arguments = self._requests.get(timeout=max(start_s + _FRAME_PERIOD_S - time.monotonic(), 0))
            self._run_action(actions, lambda: getattr(actions, action_name)(*arguments), interruptible=True)
        return True

    def _run_action(self, actions: Any, function: Any, interruptible: bool = False) -> None:
        try:
            try:
                self._may_interrupt = interruptible
                if not interruptible or self._urgent_requests.empty():
                    function()
            finally:
                self._may_interrupt = False
        except (Exception, KeyboardInterrupt) as error:
            actions.handle_error(error)

    def _handle_interrupt(self, signal_number: int, frame: object) -> None:
        if self._may_interrupt:
            self._may_interrupt = False  # a second interrupt must not abort the shutdown
            raise KeyboardInterrupt

    def _receive_requests(self) -> None:
        action_name = ""
        while action_name != "quit":
            try:
                action_name, arguments = self._pipe.recv()
            except EOFError, OSError:  # the window's process has exited
                action_name = "quit"
            if action_name not in _URGENT_ACTIONS:
                self._requests.put((action_name, arguments))
                continue
            with contextlib.suppress(queue.Empty):
                while self._requests.get_nowait():  # an earlier request must not turn the laser on again
                    pass
            self._urgent_requests.put(action_name)
            if hasattr(signal, "pthread_kill"):  # a real signal also interrupts a blocking read
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            else:
                _thread.interrupt_main()

    def _emit_event(self, event_type: WorkerEvent, payload: Any) -> None:
        # drop views while the window is stalled, to bound memory
        if event_type is not WorkerEvent.VIEW or self._events.qsize() < 3:
            self._events.put((event_type, payload))

    def _send_events(self) -> None:
        with contextlib.suppress(OSError):
            while event := self._events.get():
                self._pipe.send(event)
