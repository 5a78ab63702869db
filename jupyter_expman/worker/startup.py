"""What a worker is told on its command line."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..clusters.hardware import visible_gpus
from ..clusters.schedulers import SCHEDULERS
from ..clusters.schedulers.base import slot_in
from ..freezing import restore
from ..freezing.after_import import after_import
from ..model import events as ev
from ..store.job_folder import JobFolder
from ..trial import current, data_wait
from ..trial.trial import RunContext
from .assignment import Assignment
from .health import stacks
from .written_files import Writes, watch_torch


@dataclass(frozen=True)
class Posting:
    work: Assignment
    job_id: str
    slot: int  # of a rank, its number
    place: int | None  # among the workers on its node, where it has to pick its own GPUs
    deadline: float | None  # when an attempt must be over, on the monotonic clock
    leader: str  # of a rank: the address to dial

    @classmethod
    def read(cls, folder: str, chapter: str, *told_and_name: str) -> Posting:
        started = time.monotonic()
        *words, name = told_and_name
        told = dict(word.split("=", 1) for word in words)
        work = Assignment.read(JobFolder(Path(folder)), int(chapter))
        place = int(told["place"]) if "place" in told else None
        deadline = _find_deadline(work.launch, told, started)
        return cls(work, told["job"], slot_in(name) or 0, place, deadline, told.get("leader", ""))


def _find_deadline(launch: ev.Launched, told: dict[str, str], started: float) -> float | None:
    """Return when an attempt must be over, leaving a moment to report it."""
    if "leader" in told:  # whose deadline it is, and who ends the ranks' attempts
        return None
    if "left" in told:
        end = started + float(told["left"])
    # The job's prologue may have used some of the walltime.
    elif (left_s := SCHEDULERS[launch.scheduler].time_left_s(told["job"])) is not None:
        end = time.monotonic() + left_s
    elif launch.walltime_s:
        end = started + launch.walltime_s
    else:
        return None
    return end - min(10, launch.grace_s / 10)


class Groundwork(NamedTuple):
    """Each fork has its own copy."""

    work: Assignment
    context: RunContext
    writes: Writes
    no_input: int


def lay(work: Assignment) -> Groundwork:
    """None of it changes what the worker itself imports or opens."""
    sys.stdout, sys.stderr = (
        open(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for fd in (1, 2)
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable(all_threads=False)
    stacks.answer_when_asked()
    restore.furnish(work.manifest)
    data_wait.check_crowding(work.launch.cores, lambda text: current.current_trial()._warn(text))
    watch_torch()
    folder, launch = work.folder, work.launch
    return Groundwork(
        work,
        current.context(folder, work.spec, launch.version),
        Writes(folder.path, launch.workdir, is_shared=launch.ranks > 1),
        os.open(os.devnull, os.O_RDWR),
    )


# Importing these starts no GPU context and no work in threads, either of which a fork would
# break. Every other library is imported by each attempt for itself.
_FORK_SAFE = {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "PIL", "torch", "torchvision"}
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


def set_up_environment(work: Assignment, slot: int, place: int | None) -> None:
    """`place` counts the workers on this node, where the scheduler shows them all the same GPUs."""
    launch, manifest = work.launch, work.manifest
    share = dict.fromkeys(_THREAD_COUNTS, str(launch.cores))
    devices = launch.devices
    if place is not None and launch.gpus:
        devices, slot = visible_gpus(), place
    if devices:
        mine = (
            devices[(slot * launch.gpus + index) % len(devices)] for index in range(launch.gpus)
        )
        share["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
    os.environ.update({**share, **manifest.variables, **launch.env})
    runtime, *default = sys.path
    sys.path[:] = dict.fromkeys([runtime, *manifest.sys_path, *default])


def prepare(posting: Posting) -> Groundwork:
    if problem := (work := posting.work).wrong_python():
        sys.exit(problem)
    if not work.launch.is_here:
        importlib.import_module("psutil")  # another Python may lack it, which must show at once
    set_up_environment(work, posting.slot, posting.place)
    ground = lay(work)
    after_import("multiprocessing", _start_by_forking)
    gc.disable()  # it would go through a library's many new objects again and again
    if sys.platform == "linux":  # macOS's system libraries are not safe to fork once loaded
        for name in _worth_importing(work):
            with suppress(Exception):  # the attempt meets the same error, and reports it
                importlib.import_module(name)
    sys.stdout.flush()  # or each attempt would print the rest of the line
    gc.freeze()  # or each attempt's first collection would copy every page
    gc.enable()
    return ground


def _start_by_forking(multiprocessing: Any) -> None:
    """Only a forked DataLoader process knows the classes that a notebook defined."""
    if multiprocessing.get_all_start_methods()[0] != "fork":
        multiprocessing.set_start_method("fork")


def _worth_importing(work: Assignment) -> list[str]:
    manifest = work.manifest
    names = [name for name in manifest.libraries if name.partition(".")[0] in _FORK_SAFE]
    texts = [*manifest.texts, *names]
    if any(name.partition(".")[0] == "torch" for name in names) and any(
        "optim" in text or "Training" in text for text in texts
    ):
        names.append("torch._dynamo")  # which an optimizer's first step would import, in 2 s
        if any("Training" in text for text in texts):
            names.append(f"{__name__.partition('.')[0]}.training.loop")
    return names
