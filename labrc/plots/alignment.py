"""The figure that shows the alignment of a drive with a recording."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from labrc.core.files import refuse_existing
from labrc.demux.drive_alignment import LocatedDrive
from labrc.plots.layout import Layout, check_figure_path, write_figure
from labrc.plots.summary import draw_slots
from labrc_calibration.acquisition.alignment.drive_features import read_samples


def save_alignment(located_drive: LocatedDrive, path: Path) -> None:
    refuse_existing(check_figure_path(path))
    location = located_drive.location
    title = f"Start at sample {location.start:.2f}, clock error {location.clock_error_ppm:+.2f} ppm, "
    title += f"quality {located_drive.quality:.2f}"
    panels = [partial(draw_function, located_drive) for draw_function in (_draw_first_nodes, _draw_timing, _draw_match)]
    write_figure(Layout(title, panels, 3, simulated=False).draw(), path)


def _draw_first_nodes(located_drive: LocatedDrive, axes: Any) -> None:
    start_index = located_drive.location.start
    samples_per_slot = located_drive.location.samples_per_slot
    states = located_drive.states(2 + 20 // located_drive.shape[1]).ravel()[:20]
    first_sample = math.ceil(start_index)
    draw_slots(
        axes,
        read_samples(located_drive.samples, first_sample, first_sample + round(20 * samples_per_slot)),
        (first_sample - start_index) / samples_per_slot,
        samples_per_slot,
        states,
    )
    axes.set(title="The first nodes", ylabel="recording")


def _draw_timing(located_drive: LocatedDrive, axes: Any) -> None:
    axes.plot(located_drive.location.checkpoints, located_drive.location.offsets, "o")
    axes.set(title="Timing, less the fitted line", xlabel="input n", ylabel="offset (nodes)", ylim=(-0.25, 0.25))


def _draw_match(located_drive: LocatedDrive, axes: Any) -> None:
    if located_drive.match:
        axes.plot(located_drive.match.block_starts, located_drive.match.correlations, "o-")
    axes.set(title="Match with the drive", xlabel="input n", ylabel="correlation", ylim=(0, 1.05))
