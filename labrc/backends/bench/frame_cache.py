"""A cache of played frames. A new frame has new pilots, so only a reused frame avoids an upload."""

from collections import deque

import numpy as np

from labrc_calibration import Recorder
from labrc_calibration.acquisition.frames import Frame, FrameLayout

_MAX_CACHED_SLOTS = 16_000_000  # The limit equals 128 MB.
_MAX_FRAME_COUNT = 64


class FrameCache:
    """Holds the last frame or, while the generator keeps its waveforms, as many recent frames as fit its memory."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque(maxlen=_MAX_FRAME_COUNT)

    def get_frame(self, body_v: np.ndarray, layout: FrameLayout, recorder: Recorder) -> Frame:
        """Return the cached frame with `body_v` and `layout`, or build and cache a new one."""
        for frame in self._frames:
            if frame.layout == layout and np.array_equal(frame.body_v, body_v):
                return frame
        self._frames.append(recorder.frame(body_v, layout))
        awg = recorder.rig.awg
        capacity_slots = min(awg.max_points(), _MAX_CACHED_SLOTS) if awg.keeps_waveforms else 0
        while len(self._frames) > 1 and sum(frame.volts.size for frame in self._frames) > capacity_slots:
            self._frames.popleft()
        return self._frames[-1]
