"""Serves the run's frozen code to a Python that a trial starts, as a command, joblib or `spawn` does.

That Python may have no library installed, so this imports none.
"""

from __future__ import annotations

import atexit
import os
import sys
from pathlib import Path

from ...freezing.programs import parsers
from ...freezing.restore import included, relocation
from ...freezing.restore.importer import FrozenImporter
from ...freezing.restore.patching import import_first_with
from ...integrations import launching, trackers
from ...receipts import pipe, surroundings
from ...store.frozen_code import Code
from ..own_files import paths
from . import file_calls, library_opens, reads, started_programs

VARIABLE, CAPTURES, STAMPS = "EXPMAN_CODE", "EXPMAN_CAPTURE", "EXPMAN_STAMPS"
SWEPT = "EXPMAN_SWEPT"  # the file that stands for the run's `config_file`


def use_frozen_code(runner: str) -> None:
    """`runner` is the module that runs a frozen script."""
    if VARIABLE not in os.environ:
        return
    path, workdir = os.environ[VARIABLE].split("\n")
    manifest = relocation.moved((code := Code(Path(path))).manifest(), workdir)
    copies = code.copies(manifest)
    stamps = dict(
        zip(manifest.guessed_files, map(int, os.environ.get(STAMPS, "").split()), strict=False)
    )
    script = os.path.abspath(sys.argv[0])
    is_rewritten = script in stamps and included.stamp(script) not in (stamps[script], 0)
    if script in copies and not is_rewritten and included.changed({script: copies[script]}):
        # Python opens a script itself, where nothing can stand in for the file.
        start = sys.orig_argv[: -len(sys.argv)]
        os.execv(sys.executable, [*start, "-m", runner, *sys.argv])
    import_first_with(FrozenImporter(manifest.modules))
    if copies:
        included.redirect(copies, stamps, is_changed=not all(map(os.path.exists, copies)))
    if manifest.config_path:
        included.sweep(manifest.config_path, os.environ.get(SWEPT))
    if given := os.environ.get(paths.VARIABLE):
        library_opens.watch()
        started_programs.watch()
        view = file_calls.install(
            paths.Paths.of_text(given), reads.watch(workdir), is_in_child=True
        )
        file_calls.begin(view, may_have_copies=True)
    if pipe.VARIABLE in os.environ:
        surroundings.watch_variables()
        atexit.register(surroundings.tell_packages)
        atexit.register(surroundings.tell_failure)
    launching.begin_in_child()
    if parsers.VARIABLE in os.environ:
        from ...freezing.programs.parsers import known  # which takes long, and only a command needs

        known.begin_in_child()
    if os.environ.get(CAPTURES):
        trackers.watch()
