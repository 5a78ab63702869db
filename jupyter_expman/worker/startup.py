"""A worker's start: its environment, and the imports that each fork inherits."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from ..clusters import hardware, schedulers
from ..clusters.hardware import Share
from ..clusters.schedulers import environment
from ..freezing.capture.process_settings import OF_THE_KERNEL
from ..freezing.restore import restore
from ..freezing.restore.patching import after_import, lending_open
from ..integrations import trackers
from ..log import logged
from ..model.errors import ExpmanError
from ..model.manifest import Manifest
from ..trial import current
from ..trial.trial import RunContext
from .assignment import Arguments, Assignment
from .health import loaders, stacks
from .patches import library_opens, started_programs
from .peers import THREAD_COUNTS, Peers

# Importing these starts no GPU context and no work in threads, either of which a fork would
# break. Every other library is imported by each attempt for itself.
_FORK_SAFE = {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "PIL", "torch", "torchvision"}
_FORK_SAFE |= {"seaborn", "plotly", "tqdm", "optuna"}


class Preloaded(NamedTuple):
    """What a worker prepares once, for every attempt. Each fork has its own copy."""

    work: Assignment
    context: RunContext
    peers: Peers


def _watch_attempts(work: Assignment, peers: Peers) -> Preloaded:
    """None of it changes what the worker itself imports or opens."""
    sys.stdout, sys.stderr = (
        open(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for fd in (1, 2)
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    faulthandler.enable(all_threads=False)
    stacks.answer_when_asked()
    restore.furnish(work.manifest)
    loaders.check_crowding(work.launch.cores, lambda text: current.current_trial()._warn(text))
    library_opens.watch()
    started_programs.watch()
    if work.spec.capture:
        trackers.watch()
    folder, launch = work.folder, work.launch
    return Preloaded(
        work,
        current.context(folder, work.spec, launch.version),
        peers,
    )


def set_up_environment(work: Assignment, share: Share | None) -> None:
    launch, manifest = work.launch, work.manifest
    if share:
        hardware.take_gpus(launch, share)
        scheduler = schedulers.of(launch)
        if scheduler.has_queue:
            hardware.take_cores(share, scheduler.cores_here() or launch.cores * share.of)
    environment.show_only_own_share(launch)
    threads = dict.fromkeys(THREAD_COUNTS, str(launch.cores))
    # The manifest of an earlier format may have some that were the kernel's own.
    kept = {k: v for k, v in manifest.variables.items() if not OF_THE_KERNEL.fullmatch(k)}
    os.environ.update({**threads, **kept, **launch.env})
    runtime, *default = sys.path
    own = manifest.sys_path[: manifest.is_script]  # a script's folder is first, as under `python`
    sys.path[:] = dict.fromkeys([*own, runtime, *manifest.sys_path, *default])


def prepare(arguments: Arguments, peers: Peers) -> Preloaded:
    if problem := (work := arguments.work).wrong_python():
        sys.exit(problem)
    try:
        set_up_environment(work, arguments.share)
        peers.prepare(work.launch)
    except ExpmanError as error:
        sys.exit(str(error))
    preloaded = _watch_attempts(work, peers)
    after_import("multiprocessing", _start_by_forking)
    gc.disable()  # it would go through a library's many new objects again and again
    if sys.platform == "linux":  # macOS's system libraries are not safe to fork once loaded
        with lending_open():
            _import_libraries(work.manifest)
    sys.stdout.flush()  # or each attempt would print the rest of the line
    gc.freeze()  # or each attempt's first collection would copy every page
    if "triton" in sys.modules:  # torch's CUDA build; it reports all that is left at exit as a leak
        atexit.register(gc.unfreeze)
    gc.enable()
    return preloaded


def _start_by_forking(multiprocessing: Any) -> None:
    """Only a forked DataLoader process knows the classes that a notebook defined."""
    if multiprocessing.get_all_start_methods()[0] != "fork":
        multiprocessing.set_start_method("fork")


def _import_libraries(manifest: Manifest) -> None:
    """An attempt meets any failure again, and reports it."""
    if manifest.is_command:
        return
    reached = (name for name in manifest.libraries if name not in manifest.unreached)
    wanted = [*reached, *manifest.notebook_imports]
    safe = _FORK_SAFE - manifest.modules.keys()
    names = [name for name in wanted if name.partition(".")[0] in safe]
    texts = [*manifest.texts, *names]
    has_torch = any(name.partition(".")[0] == "torch" for name in names)
    if has_torch and any("optim" in text or "Training" in text for text in texts):
        names.append("torch._dynamo")  # which an optimizer's first step would import, in 2 s
    for name in names:
        # Of `from a import b`, it is not known whether b is a module.
        with logged(f"preload {name}", Exception), suppress(ModuleNotFoundError):
            importlib.import_module(name)
    if has_torch and any("Training" in text for text in texts):
        with logged("preload the built-in trainer", Exception):
            from ..training import loop  # noqa: F401
