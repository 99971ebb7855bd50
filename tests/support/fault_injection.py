"""Runs with random faults, each checked against the simulator's state."""

import math
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import labrc
from labrc_drivers import Rig, RigFile, UnsafeStateError
from labrc_sim import Bench, Quirks, VirtualBench
from labrc_sim.optics.faults import BLOCK_FAULT_KINDS, DEFAULT_OPTICAL_FAULT_SIZES, FAULT_KINDS, TRIGGER_FAULT_KINDS

TIMEOUT_S = 0.15
# A DAQ card plays nodes of 1 µs. With an integer node count per delay, a state is the end of its slot on any instrument set.
DELAY_S = 247e-6
INSTRUMENT_SETS = [
    {},
    {"laser": "n7711a", "bias": "e3631a", "switch": "n7731a", "digitizer": "ds1000z"},
    {"digitizer": "mso5", "bias": "ni"},
    {"digitizer": "infiniivision", "awg": "ni"},
]
WIRING = {"generator": Bench().generator, "monitor": Bench().monitor}
INPUTS = np.random.default_rng(0).uniform(-1, 1, 250)
TASK_OPTIONS = {"train": 200, "validation": 50, "test": 50, "repeats": 2}
FILE_FAULTS = ["cleaned_locks"] if sys.platform == "win32" else ["cleaned_locks", "full_disk"]


def draw_log_uniform(rng, lower_bound, high):
    return math.exp(rng.uniform(math.log(lower_bound), math.log(high)))


class RejectionCounter(labrc.Observer):
    """Counts the records acquired before any fault occurred, and how many of those were rejected."""

    def __init__(self, faults):
        self.faults, self.healthy_count, self.rejected_healthy_count = faults, 0, 0

    def taken(self, take):
        self.healthy_count += not self.has_fault_occurred()

    def rejected(self, record, reason):
        self.healthy_count += not self.has_fault_occurred()
        self.rejected_healthy_count += not self.has_fault_occurred()

    def has_fault_occurred(self):
        return any(fault.count for fault in self.faults)


def inject_random_fault(simulator, rng, opportunity_count):
    fault_kind = rng.choice(list(DEFAULT_OPTICAL_FAULT_SIZES) if rng.random() < 0.3 else FAULT_KINDS)
    role = "digitizer" if fault_kind in BLOCK_FAULT_KINDS + TRIGGER_FAULT_KINDS else rng.choice(list(simulator.servers))
    skip_count = rng.randrange(6 if fault_kind in BLOCK_FAULT_KINDS + TRIGGER_FAULT_KINDS else opportunity_count)
    occurrence_count = 1 if fault_kind == "interlock" else rng.choice([1, 1, 1, 1, 2, math.inf])
    if fault_kind in DEFAULT_OPTICAL_FAULT_SIZES:
        fault_size = draw_log_uniform(rng, 0.01, 1) * (1 if fault_kind == "dropout" else rng.choice([1, 1, -0.5]))
        # A calibration acquires about 60 records.
        skip_count = rng.randrange(opportunity_count if opportunity_count > 12 else 6)
        return simulator.inject(
            fault_kind,
            after=skip_count,
            times=occurrence_count,
            size=fault_size,
            at=rng.random(),
            seconds=draw_log_uniform(rng, 1e-6, 1e-2),
        )
    return simulator.inject(fault_kind, role, after=skip_count, times=occurrence_count, seconds=rng.choice([0.05, 0.3]))


def has_wrong_states(states, inputs, theta_s):
    expected = labrc.open_reservoir("continuous", theta=theta_s, tau=DELAY_S, **WIRING).run(inputs)
    return np.sqrt(np.mean((states - expected) ** 2, axis=1)).max() > 0.015


def run_with_random_faults(seed):
    """Return (verdict, seconds, healthy records, rejected healthy records). A verdict in upper case is a failure."""
    rng, start_s = random.Random(seed), time.monotonic()
    quirks = rng.choice([Quirks(), Quirks().invert_fields()])
    bench = Bench(instruments=rng.choice(INSTRUMENT_SETS), quirks=quirks, awg_points=60_000, delay_s=DELAY_S).with_snr(
        55
    )
    faults, states, is_laser_unreachable = [], None, False
    rejections = RejectionCounter(faults)
    with VirtualBench(bench) as simulator:
        if rng.random() < 0.3:
            simulator.leave_untidy()
        rig_tables = simulator.rig()
        for role in simulator.servers:
            rig_tables[role]["timeout_s"] = TIMEOUT_S
        rig = Rig(RigFile.parse(rig_tables), simulator.clock)
        if rng.random() < 0.3:  # inject the fault during calibration
            faults.append(inject_random_fault(simulator, rng, 60))
        try:
            with rig, labrc.open_reservoir(rig, observer=rejections) as reservoir:
                faults += [inject_random_fault(simulator, rng, 12) for _ in range(rng.choice([1, 1, 2, 3]))]
                reservoir.configure(repeats=2)
                states = reservoir.run(INPUTS)
        except labrc.LabrcError as error:
            is_laser_unreachable = isinstance(error, UnsafeStateError) and "LASER MAY STILL BE ON" in str(error)
        has_laser_link_failed = sum(fault.count for fault in faults if fault.role == "laser") >= 2 or any(
            fault.role == "laser" and fault.kind == "closed_port" and fault.count for fault in faults
        )
        if simulator.plant.power_mw and not (is_laser_unreachable and has_laser_link_failed):
            verdict = "LASER LEFT ON"
        elif states is None:
            verdict = "refused" if any(fault.count for fault in faults) else "UNEXPECTED ERROR"
        else:
            is_wrong = has_wrong_states(states, INPUTS, reservoir.plan.layout.slot_s)
            verdict = (
                "WRONG STATES" if is_wrong else "correct" if any(fault.count for fault in faults) else "not triggered"
            )
    return verdict, time.monotonic() - start_s, rejections.healthy_count, rejections.rejected_healthy_count


@contextmanager
def limit_file_size(size_bytes):
    """Emulate a full disk: every write of this process beyond `size_bytes` of a file is truncated or fails."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def has_output_on(simulator):
    return bool(simulator.plant.power_mw or simulator.devices["awg"].channels[1].output)


def run_with_file_fault(kind, seed):
    """Save a run while the fault `kind` occurs at a random record, and resume it if it fails.

    Return the verdict. Only "correct", "resumed" and "restarted" (it failed before its first record was saved) pass.
    """
    rng = random.Random(seed)
    bench = Bench(instruments=rng.choice(INSTRUMENT_SETS[:3]), awg_points=60_000, delay_s=DELAY_S).with_snr(55)
    fault_index = rng.randrange(4)  # the index of the record at which the fault occurs
    # The second limit may exceed the size of a record.
    size_bytes = int(rng.choice([draw_log_uniform(rng, 1e3, 1e6), rng.uniform(1e6, 4e6)]))
    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.dict(os.environ, LABRC_LOCK_DIRECTORY=str(Path(directory, "locks"))),
        VirtualBench(bench) as simulator,
        Rig(RigFile.parse(simulator.rig()), simulator.clock) as rig,
    ):
        path = Path(directory, "run.h5")
        full_disk = ExitStack()
        injected_indices = []

        def inject_fault(stage, done=0, total=0):
            if stage != "recording" or done < min(fault_index, total - 1):
                return
            injected_indices.append(done)
            if kind == "full_disk":
                full_disk.enter_context(limit_file_size(size_bytes))
            else:
                shutil.rmtree(Path(directory, "locks"), ignore_errors=True)

        verdict = "correct"
        try:
            with full_disk:
                labrc.run_task("memory", rig, out=path, progress=inject_fault, **TASK_OPTIONS)
        except labrc.LabrcError as error:
            if kind != "full_disk" or not isinstance(error, labrc.StorageError):
                return "UNEXPECTED ERROR"
            verdict = "resumed" if path.exists() else "restarted"
        if not injected_indices:
            return "FAULT NOT INJECTED"
        if has_output_on(simulator):
            return "OUTPUT LEFT ON"
        if verdict == "resumed":
            labrc.resume_run(path, rig)
        elif verdict == "restarted":
            labrc.run_task("memory", rig, out=path, **TASK_OPTIONS)
        if has_output_on(simulator):
            return "OUTPUT LEFT ON"
        run = labrc.load_run(path)
        if has_wrong_states(run.states, run.inputs, run.provenance["theta_s"]):
            return "WRONG STATES"
        record_input_count = sum(record.inputs for record in run.takes())
        return verdict if record_input_count == TASK_OPTIONS["repeats"] * len(run.inputs) else "RECORD LOST"
