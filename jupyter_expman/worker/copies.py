"""A further process of a function, which Lightning starts for each device after the first."""

from __future__ import annotations

import sys

from ..freezing.restore import restore
from ..freezing.restore.patching import after_import
from ..store.job_folder import JobFolder
from ..trial import random_states
from ..trial.current import current_trial
from ..trial.seat import Seat
from . import startup
from .assignment import Assignment
from .calling import bound


def run(own: Seat) -> None:
    """Call the function as the attempt has. What it returns is dropped."""
    trial = current_trial()
    work = Assignment.read(JobFolder(trial._folder.path), own.chapter)
    sys.path[:] = dict.fromkeys([*work.manifest.sys_path, *sys.path])
    after_import("multiprocessing", startup._start_by_forking)
    restore.furnish(work.manifest)
    restore.enter(work.manifest, work.launch.workdir, {}, {}, is_changed=False)
    restore.import_as_the_notebook_did(work.manifest)
    stored = work.spec.arguments(trial.number, trial._order.drawn)
    function, params = restore.load(work.code.function_file, work.folder.objects_file, stored)
    trial._params.update(work.spec.assembled(params))
    random_states.seed(trial.seed)
    bound(function, trial, work.manifest)()
