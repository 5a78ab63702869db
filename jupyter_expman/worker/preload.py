"""Prepares the worker's process, so that each fork of it starts training at once."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from contextlib import suppress
from typing import Any

from ..clusters.hardware import visible_gpus
from ..freezing.after_import import after_import
from . import groundwork
from .assignment import Assignment
from .posting import Posting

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


def prepare(posting: Posting) -> groundwork.Groundwork:
    if problem := (work := posting.work).wrong_python():
        sys.exit(problem)
    if not work.launch.is_here:
        importlib.import_module("psutil")  # another Python may lack it, which must show at once
    set_up_environment(work, posting.slot, posting.place)
    ground = groundwork.lay(work)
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
