"""The panel's update rate and memory on the virtual bench, over two minutes:  python -m benchmarks.panel"""

import os
import time

import psutil
import pyqtgraph as pg

from labrc.backends.bench.virtual import VirtualSettings
from labrc.panel.window import Panel

from benchmarks.measuring import print_heading, print_row

if __name__ == "__main__":
    print_heading("After", "Updates per second", "Window", "Worker")
    application, panel = pg.mkQApp(), Panel("virtual", VirtualSettings())
    panel.show()
    for interval_index in range(1, 5):
        initial_count, deadline_s = panel.reading_count, time.monotonic() + 30
        while time.monotonic() < deadline_s:
            application.processEvents()
            time.sleep(0.002)
        memory = (
            f"{psutil.Process(pid).memory_info().rss / 1e6:.0f} MB" for pid in (os.getpid(), panel.worker.process.pid)
        )
        print_row(f"{30 * interval_index} s", f"{(panel.reading_count - initial_count) / 30:.0f}", *memory)
    panel.close()
