"""Python runs this as it starts, in each child of a trial.

The child may be any Python 3, with no library installed.
"""

import importlib.machinery
import importlib.util
import os
import sys


def run_the_sites_own() -> None:
    others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    run_the_sites_own()
    if sys.version_info >= (3, 10):  # noqa: UP036
        from jupyter_expman.worker.patches.children import use_frozen_code

        use_frozen_code("jupyter_expman.programs.frozen_script")
