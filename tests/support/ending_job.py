"""A job that job_endings.py terminates:  python ending_job.py RIG_FILE STYLE

A line on standard input names the termination method.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
import time

import labrc

TASK_SIZES = {"train": 1000, "validation": 200, "test": 200}


def run_tasks(rig_file, task_count=1000):
    with labrc.open_rig(rig_file) as rig:
        for _ in range(task_count):
            labrc.run_task("memory", rig, **TASK_SIZES)


def run_without_context_manager(rig_file):
    reservoir = labrc.open_reservoir(rig_file)
    while True:
        labrc.run_task("memory", reservoir, **TASK_SIZES)


def run_with_forked_child(rig_file):
    """Run tasks after forking a child, which inherits the owner's descriptors and outlives it."""
    with labrc.open_rig(rig_file) as rig:
        if os.fork() == 0:
            time.sleep(40)
            os._exit(0)
        while True:
            labrc.run_task("memory", rig, **TASK_SIZES)


def run_sweep(rig_file):
    labrc.sweep("memory", {"gamma": [0.1, 0.2, 0.3]}, rig_file, seeds=100, **TASK_SIZES)


def run_in_thread(rig_file, exit_requested):
    worker = threading.Thread(target=run_tasks, args=[rig_file], daemon=True)
    worker.start()
    while worker.is_alive() and not exit_requested.wait(0.05):
        pass


def run_in_child_process(rig_file, exit_requested):
    """Run tasks in a `multiprocessing` child, which exits by `os._exit`, so no `atexit` function runs."""
    context = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
    child_exit_requested = context.Event()
    child = context.Process(target=run_in_thread, args=[rig_file, child_exit_requested])
    child.start()
    exit_requested.wait()
    child_exit_requested.set()
    child.join()


def wait_for_exit_command(exit_requested):
    exit_command = os.read(0, 100).strip()
    if exit_command == b"os._exit":
        os._exit(0)
    if exit_command == b"crash":
        ctypes.memset(0, 0, 1)
        os.abort()  # on Windows, ctypes turns the fault into an exception
    exit_requested.set()


if __name__ == "__main__":
    rig_file, style = sys.argv[1:]
    exit_requested = threading.Event()
    threading.Thread(target=wait_for_exit_command, args=[exit_requested], daemon=True).start()
    {
        "block": lambda: run_tasks(rig_file),
        "twice": lambda: run_tasks(rig_file, task_count=2),
        "no block": lambda: run_without_context_manager(rig_file),
        "fork": lambda: run_with_forked_child(rig_file),
        "sweep": lambda: run_sweep(rig_file),
        "thread": lambda: run_in_thread(rig_file, exit_requested),
        "child": lambda: run_in_child_process(rig_file, exit_requested),
    }[style]()
