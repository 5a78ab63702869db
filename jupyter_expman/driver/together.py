"""Starts a local run's first jobs as forks, so that a pool of any size loads its code once."""

from __future__ import annotations

import gc
import importlib
import os
from pathlib import Path
from types import ModuleType

from ..clusters.schedulers import local
from ..model import events as ev
from ..store.job_folder import JobFolder


def main(path: str, chapter: str, workers: str, driver_name: str) -> None:
    """Print the ids of the driver, its successor and the workers. Each job ends in here too."""
    folder = JobFolder(Path(path))
    launch = folder.read_launch(int(chapter))
    (driver_ends, lifeline), (all_started, say_so) = os.pipe(), os.pipe()
    if not (driver := _detach(folder, launch, None)):
        os.close(say_so)
        program = _load("driver.main")
        importlib.import_module("psutil")
        # It must find the others, or it would start them again.
        if os.read(all_started, 1):
            program.main(path, chapter, driver_name)
        return
    os.close(lifeline)
    program, ids = _load("worker.main"), []
    if not (successor := _detach(folder, launch, None)):
        os.close(say_so)
        os.read(driver_ends, 1)
        _load("driver.main").main(path, chapter, str(driver), driver_name)
        return
    for slot in range(int(workers)):
        try:
            worker = _detach(folder, launch, slot)
        except OSError:
            break  # the driver tries again, and reports it
        if not worker:
            os.close(say_so)
            program.main(path, chapter, f"job={os.getpid()}", launch.job_name(slot))
            return
        ids.append(worker)
    os.write(say_so, b"!")
    print("\n", driver, successor, *ids, flush=True)
    os._exit(0)


def _load(program: str) -> ModuleType:
    gc.disable()  # imports leave little garbage
    module = importlib.import_module(f"..{program}", __package__)
    gc.freeze()
    gc.enable()
    return module


def _detach(folder: JobFolder, launch: ev.Launched, slot: int | None) -> int:
    """Fork. Return 0 in the new job; and here its id, once a listing would show it."""
    outcome, tell = os.pipe()
    if pid := os.fork():
        os.close(tell)
        with open(outcome, "rb") as pipe:
            if failure := pipe.read():
                raise OSError(os.fsdecode(failure))
        return pid
    try:
        local.take_name(launch.job_name(slot))
        os.setsid()
        role: ev.Role = "driver" if slot is None else "worker"
        log = folder.job_log(launch.chapter, role, str(os.getpid()))
        out = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(out, 1)
        os.dup2(out, 2)
    except OSError as error:
        os.write(tell, os.fsencode(str(error)))
        os._exit(1)
    for end in (out, outcome, tell):
        os.close(end)
    return 0
