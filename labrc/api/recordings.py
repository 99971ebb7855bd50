"""The public function that extracts states from a recording made without labrc."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from labrc.demux.drive_alignment import locate_drive


def demultiplex(
    samples: ArrayLike,
    sample_rate: float,
    drive: ArrayLike,
    theta: float,
    plot: str | Path | None = None,
    start: float | None = None,
    *,
    check_alignment: bool = True,
) -> np.ndarray:
    """Locate a known drive in a recording, and return the states of the virtual nodes.

    Parameters
    ----------
    samples
        One channel, shaped (samples,), which holds the whole drive. A `np.memmap` is read in chunks.
    sample_rate
        The sample rate, in samples per second.
    drive
        The waveform that was played, shaped (N, nodes), in any unit.
    theta
        The nominal duration of one node, in seconds.
    plot
        The path for a figure of the alignment.
    start
        The start time of the first node, in seconds from the first sample, if known. The drive may then be short.
    check_alignment
        With `start`, whether to raise `MismatchError` if the recording does not match the drive there. Set it to False
        for a recording that does not resemble its drive.

    Returns
    -------
    States shaped (N, nodes), in the recording's own units and polarity.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> model = labrc.open_reservoir("ideal", nodes=50, mode="elm", phi=0.8)
    >>> x = np.random.default_rng(0).uniform(-1, 1, 100)
    >>> samples = np.concatenate([np.zeros(1234), np.repeat(model.run(x), 5), np.zeros(99)])
    >>> labrc.demultiplex(samples, 5e6, model.drive(x), theta=1e-6).shape
    (100, 50)
    """
    located_drive = locate_drive(samples, sample_rate, drive, theta, start, check_alignment=check_alignment)
    if plot:
        from labrc.plots.alignment import save_alignment

        save_alignment(located_drive, Path(plot))
    return located_drive.states()
