"""Serves the run's frozen modules to a Python that a trial starts, as joblib and `spawn` do."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..freezing import relocation
from ..freezing.importer import FrozenImporter
from ..store.frozen_code import Code

VARIABLE = "EXPMAN_CODE"


def use_frozen_modules() -> None:
    """That Python may have no library installed, so this imports none."""
    if VARIABLE in os.environ:
        code, workdir = os.environ[VARIABLE].split("\n")
        manifest = relocation.moved(Code(Path(code)).manifest(), workdir)
        sys.meta_path.insert(0, FrozenImporter(manifest.modules))
