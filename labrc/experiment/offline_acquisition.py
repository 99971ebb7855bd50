"""Runs on instruments that labrc does not control: it exports a waveform, and later scores the oscilloscope's file."""

import math
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from labrc import __version__
from labrc.backends.settings import BenchSettings, ContinuousSettings
from labrc.config.experiment import Experiment
from labrc.core.drive import Drive, create_mask
from labrc.core.errors import InputError, MismatchError, RecordError
from labrc.core.labels import Labels
from labrc.core.provenance import Export, get_timestamp
from labrc.core.settings import Settings
from labrc.demux.segment_record import SegmentRecord
from labrc.experiment.runner import score_run
from labrc.storage.run import Run
from labrc.storage.run_writer import RunWriter
from labrc_calibration.acquisition.alignment.pilot_alignment import align_record
from labrc_calibration.acquisition.frames import MAX_CLOCK_ERROR, PILOT_SYMBOLS, Frame, FrameLayout, PilotLevels
from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.routines.timing import estimate_direct_response_s
from labrc_calibration.tolerances import Tolerances
from labrc_calibration.validation.dropout_detection import check_no_dropout
from labrc_calibration.validation.swing_check import check_pilots_agree, estimate_pilot_swings_v
from labrc_drivers import Record

RECORDING_RIG_NAME = "recording"
_LEAD_SLOTS = 64
_TOLERANCES = Tolerances()  # A recording has no rig file, so the defaults apply.
_IDLE_INPUT_COUNT = 100  # idle inputs after the first pilot, enough for κ = 0.9
_DRIVE_SETTING_NAMES = ("nodes", "mode", "gamma", "bias_scale", "mask", "seed", "mask_seed", "data_seed")
_MIN_SAMPLES_PER_NODE = 1.9
_SAMPLING_ADVANCE_SLOTS = 0.02  # including a sample of the next slot causes far more error than omitting one
_MAX_EXTREME_FRACTION = 0.01  # fraction of samples at the minimum or maximum that suggests clipping


def export_waveform(experiment: Experiment, labels: Labels) -> tuple[np.ndarray, Run]:
    """Return one value per slot, in the drive's unit, and the unfinished run that a recording of it will complete."""
    loop_settings = experiment.settings
    assert isinstance(loop_settings, ContinuousSettings)
    if experiment.task.free_run_counts:
        raise InputError("free running plays a new waveform at every step, so it needs a generator that labrc drives")
    theta_s = loop_settings.compute_node_time_s(loop_settings.tau, loop_settings.response_time)
    drive_settings = {name: getattr(loop_settings, name) for name in _DRIVE_SETTING_NAMES}
    settings = BenchSettings.parse(drive_settings | {"theta": theta_s, "node": "other"}, "a recording")
    problem = experiment.build_problem()
    frame_body = _compute_frame_body(problem.inputs, settings, _IDLE_INPUT_COUNT)
    peak_rad = float(np.abs(frame_body).max())
    if not peak_rad:
        raise InputError("the drive is zero throughout, so it could not be located in a recording")
    slots_per_symbol = math.ceil(3 * loop_settings.response_time / theta_s)
    layout = FrameLayout(theta_s, 0.0, _LEAD_SLOTS, slots_per_symbol, PILOT_SYMBOLS, (0.0, 0.0))
    pilot_levels = PilotLevels.create_generic(peak_rad / 0.9)
    frame = Frame.from_body(frame_body, layout, pilot_levels, seed=zlib.crc32(frame_body.data))
    symbols = np.abs(frame.pilot_phasors[..., None] - pilot_levels.phasors).argmin(axis=-1)
    frame_description: Export = {
        "lead": _LEAD_SLOTS,
        "hold": slots_per_symbol,
        "rest_inputs": _IDLE_INPUT_COUNT,
        "pilots": symbols.tolist(),
    }
    run = Run(
        replace(experiment, rig=RECORDING_RIG_NAME, settings=settings),
        simulated=False,
        created=get_timestamp(),
        labrc_version=__version__,
        provenance={"theta_s": theta_s, "export": frame_description},
        problem=problem,
        mask=create_mask(settings, problem.inputs.shape[1]),
        labels=labels,
    )
    return frame.volts, run


def _compute_frame_body(inputs: np.ndarray, settings: Settings, rest_inputs: int) -> np.ndarray:
    return Drive.from_inputs(inputs, settings).compute_rows(-rest_inputs, len(inputs)).reshape(-1)


def score_recording(
    plan: Run, samples: np.ndarray, sample_rate: float, source: str, out: Path, theta_s: float | None = None
) -> Run:
    """Score `samples`, a recording of the waveform of `plan`, and save the run to `out`.

    `source` names the recording's file. `theta_s` overrides θ if the generator played at another rate.
    """
    if "export" not in plan.provenance:
        raise InputError(f"{plan.path} is not from labrc drive --run, so it has no description of the waveform")
    theta_s = theta_s or plan.provenance["theta_s"]
    writer = RunWriter(out)
    try:
        segment_record = _build_segment_record(plan, _locate_waveform(plan, samples, sample_rate, theta_s))
        run = replace(
            plan,
            created=get_timestamp(),
            labrc_version=__version__,
            provenance={
                **plan.provenance,
                "theta_s": theta_s,
                "instruments": {"digitizer": f"recording,{source}"},
                "state_noise": segment_record.compute_state_noise(),
            },
            path=out,
        )
        run = score_run(run, segment_record.states())
        writer.finish(run, [segment_record])
    except BaseException:
        writer.abandon()
        raise
    return run


def _locate_waveform(plan: Run, samples: np.ndarray, sample_rate: float, theta_s: float) -> AlignedRecord:
    """Return the first complete playback of the waveform of `plan` in `samples`, aligned."""
    if samples.ndim != 1:
        raise InputError(f"the recording has {len(samples)} segments: choose one")
    if not theta_s * sample_rate >= _MIN_SAMPLES_PER_NODE:
        raise InputError(
            f"the recording has {theta_s * sample_rate:.2g} samples in a node of {theta_s:.4g} s, and 2 are needed"
        )
    frame_description = plan.provenance["export"]
    layout = FrameLayout(
        theta_s,
        sample_rate,
        frame_description["lead"],
        frame_description["hold"],
        len(frame_description["pilots"][0]),
        (0.0, 0.0),
    )
    slot_count = layout.count_slots((frame_description["rest_inputs"] + len(plan.inputs)) * len(plan.mask))
    phasors = PilotLevels.create_generic(1.0).phasors[np.array(frame_description["pilots"])]
    waveform_sample_count = math.ceil(slot_count * theta_s * sample_rate)
    spare_sample_count = len(samples) - math.floor(
        (slot_count - layout.lead_slots) * theta_s * sample_rate * (1 - MAX_CLOCK_ERROR)
    )
    if spare_sample_count <= 0:
        raise MismatchError(
            f"the recording lasts {len(samples) / sample_rate:.4g} s, and the whole waveform {slot_count * theta_s:.4g} s"
        )
    search_step = waveform_sample_count // 2  # shorter than one playback, so that both pilots belong to the same one
    for start_index in range(0, spare_sample_count, search_step):
        window_s = (-layout.lead_slots * theta_s, min(search_step, spare_sample_count - start_index) / sample_rate)
        frame = Frame(replace(layout, latencies_s=window_s), np.broadcast_to(0.0, slot_count), phasors)
        window_samples = np.asarray(
            samples[
                start_index : start_index + search_step + math.ceil(waveform_sample_count * (1 + 2 * MAX_CLOCK_ERROR))
            ]
        )
        if aligned_record := _align_samples(window_samples, frame):
            return aligned_record
    raise MismatchError(
        "the recording does not show both pilots of this waveform at the expected interval. Check the channel, that it is "
        f"this run's waveform, and that it was played at {1 / theta_s:.9g} Sa/s to {1e6 * MAX_CLOCK_ERROR:.0f} ppm, or "
        "give the true --theta"
    )


def _align_samples(samples: np.ndarray, frame: Frame) -> AlignedRecord | None:
    """Return `samples` aligned to `frame`, or None if they do not contain both pilots."""
    layout = frame.layout
    if not np.isfinite(samples).all():
        raise InputError("the recording has samples that are not numbers")
    record = Record(samples, 1.0, 0.0, 1 / layout.sample_rate_hz, 0.0, -math.inf, math.inf)
    coarse_alignment = align_record(record, frame, layout.slots_per_symbol * layout.slot_s / 8, None, _TOLERANCES)
    if isinstance(coarse_alignment, Rejection):
        return None
    response_s = estimate_direct_response_s(AlignedRecord(frame, record, coarse_alignment))
    alignment = align_record(record, frame, response_s, None, _TOLERANCES)
    return None if isinstance(alignment, Rejection) else AlignedRecord(frame, record, alignment)


def _build_segment_record(plan: Run, aligned_record: AlignedRecord) -> SegmentRecord:
    frame_body = _compute_frame_body(plan.inputs, plan.settings_to_repeat(), plan.provenance["export"]["rest_inputs"])
    if rejection := check_pilots_agree(aligned_record, _TOLERANCES) or check_no_dropout(
        aligned_record, frame_body, _TOLERANCES
    ):
        raise RecordError(rejection.reason)
    alignment = aligned_record.alignment
    node_count = len(plan.mask)
    rest_slots = plan.provenance["export"]["rest_inputs"] * node_count
    resting_v = aligned_record.record.volts(
        round(alignment.get_sample_position(rest_slots / 2)), round(alignment.get_sample_position(rest_slots - 1))
    )
    frame = aligned_record.frame
    codes = aligned_record.record.codes
    _warn_if_clipped(
        codes[round(alignment.get_sample_position(rest_slots)) : round(alignment.get_sample_position(frame.body_slots))]
    )
    start_index = max(math.floor(alignment.get_sample_position(-frame.layout.pilot_slots)), 0)
    record = replace(
        aligned_record.record,
        codes=codes[
            start_index : math.ceil(alignment.get_sample_position(frame.body_slots + frame.layout.pilot_slots))
        ],
    )
    return SegmentRecord(
        record,
        first_input=0,
        inputs=len(plan.inputs),
        repeat=0,
        nodes=node_count,
        start_sample=alignment.get_sample_position(rest_slots - _SAMPLING_ADVANCE_SLOTS) - start_index,
        samples_per_node=alignment.samples_per_slot,
        response_s=alignment.pilots[0].pattern.response_samples * record.interval_s,
        noise_v=float(np.diff(resting_v).std()) / math.sqrt(2),
        state_per_v=1.0,
        state_zero_v=0.0,
        alignment_quality=alignment.quality,
        phase_error_rad=0.0,
        kappa_error=0.0,
        time_s=0.0,
        state_scale=estimate_pilot_swings_v(aligned_record)[0].value,
    )


def _warn_if_clipped(samples: np.ndarray) -> None:
    """Warn if many `samples` equal their minimum or maximum. A recording does not store the oscilloscope's range."""
    extreme_fraction = max(np.mean(samples == samples.min()), np.mean(samples == samples.max()))
    if extreme_fraction > _MAX_EXTREME_FRACTION:
        warnings.warn(
            f"{extreme_fraction:.0%} of the samples equal the recording's minimum or maximum: the scope may have clipped",
            stacklevel=1,
        )
