"""Looks behind the public interface, to plant faults and to see what is left."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from jupyter_expman import files
from jupyter_expman.clusters import schedulers
from jupyter_expman.clusters.schedulers.base import of_launch
from jupyter_expman.clusters.schedulers.local import Local
from jupyter_expman.manager.guards import folder_of

from .waiting import until

# The tests start no PBS. They use a real one wherever its commands are on PATH.
BATCH_CLUSTERS = ["slurm", *(["pbs"] if shutil.which("qselect") else [])]


def stored(run):
    return run._folder


def state(run):
    return stored(run).snapshot().state


def job_folder(run):
    return folder_of(stored(run), state(run).launch)


def has_ended_unseen(run):
    """Ask the job folder, with no refresh. Any of the run's drivers may have been its last."""
    return any(b"RunEnded" in files.read(path) for path in job_folder(run).segments())


def local_jobs(run):
    return of_launch(Local().jobs(), state(run).launch)


def listed(run):
    launch = state(run).launch
    return of_launch(schedulers.of(launch).jobs(), launch)


def programs(run, name):
    """Return the run's processes that are this program, the oldest first. Forks look like their worker."""
    found = []
    for process in processes_under(job_folder(run).path):
        with suppress(psutil.Error):
            if process.cmdline()[2:3] == [name]:
                found.append(process)
    return sorted(found, key=lambda process: (process.create_time(), process.pid))


def driver_pid(run):
    return until(lambda: programs(run, "driver"))[-1].pid


def kill_everything(run):
    """End a local run as a power cut would: all at once, so that no successor takes over."""
    # A job that the driver was just starting is not listed yet.
    while local_jobs(run) or processes_under(job_folder(run).path):
        for job in local_jobs(run):
            with suppress(ProcessLookupError):
                os.kill(int(job.id), signal.SIGSTOP)
        Local().cancel([job.id for job in local_jobs(run)])


def processes_under(folder):
    """Return the living processes of runs whose job folders lie in this folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = process.cmdline()
            if any(w.endswith("runtime.zip") and Path(w).is_relative_to(folder) for w in words):
                found.append(process)
    return found


def flip_byte(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0xFF
    path.write_bytes(data)
