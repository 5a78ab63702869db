"""Serves the run's frozen code to a Python that a trial starts, as a command, joblib or `spawn` does.

That Python may have no library installed, so this imports none.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..freezing import included, relocation
from ..freezing.importer import FrozenImporter
from ..integrations import trackers
from ..store.frozen_code import Code

VARIABLE, CAPTURES = "EXPMAN_CODE", "EXPMAN_CAPTURE"


def use_frozen_code(runner: str) -> None:
    """`runner` is the module that runs a frozen script."""
    if VARIABLE not in os.environ:
        return
    path, workdir = os.environ[VARIABLE].split("\n")
    manifest = relocation.moved((code := Code(Path(path))).manifest(), workdir)
    copies = code.copies(manifest)
    script = os.path.abspath(sys.argv[0])
    if script in copies and included.changed({script: copies[script]}):
        # Python opens a script itself, where nothing can stand in for the file.
        start = sys.orig_argv[: -len(sys.argv)]
        os.execv(sys.executable, [*start, "-m", runner, *sys.argv])
    sys.meta_path.insert(0, FrozenImporter(manifest.modules))
    if copies:
        included.redirect(copies, is_changed=not all(map(os.path.exists, copies)))
    if os.environ.get(CAPTURES):
        trackers.watch()
