"""Sweep a training function from a notebook, on this machine or on a cluster.

>>> import jupyter_expman as expman
>>> run = expman.run(train, {"lr": [1e-3, 1e-2]}, maximize="accuracy")
>>> run.best.output()
"""

from __future__ import annotations

import importlib
import os
import sys
import zipimport

__version__ = "0.2.0"
__all__ = [
    "ExpmanError",
    "Run",
    "Training",
    "Trial",
    "TrialResult",
    "command",
    "compare",
    "current_trial",
    "fixed",
    "get",
    "jobs",
    "lognormal",
    "loguniform",
    "normal",
    "randint",
    "run",
    "runs",
    "script",
    "track",
    "uniform",
]

# Each name is imported when it is first used, which keeps this import, and a worker, light.
_HOMES = {
    "ExpmanError": "model.errors",
    "Run": "api.run",
    "Training": "training.plan",
    "Trial": "trial.trial",
    "TrialResult": "api.trial_result",
    "command": "freezing.programs.commands",
    "compare": "api.comparison",
    "current_trial": "trial.current",
    "fixed": "parameters.grid",
    "lognormal": "parameters.distributions",
    "loguniform": "parameters.distributions",
    "normal": "parameters.distributions",
    "randint": "parameters.distributions",
    "script": "freezing.programs.scripts",
    "track": "manager.launch.track",
    "uniform": "parameters.distributions",
    "get": "api.entry",
    "jobs": "api.entry",
    "run": "api.entry",
    "runs": "api.entry",
}

# With the annotation, editors that use Jedi read the imports below as well.
TYPE_CHECKING: bool = False
if TYPE_CHECKING:
    from typing import Any

    from .api.comparison import compare
    from .api.entry import get, jobs, run, runs
    from .api.run import Run
    from .api.trial_result import TrialResult
    from .freezing.programs.commands import command
    from .freezing.programs.scripts import script
    from .manager.launch.track import track
    from .model.errors import ExpmanError
    from .parameters.distributions import lognormal, loguniform, normal, randint, uniform
    from .parameters.grid import fixed
    from .training.plan import Training
    from .trial.current import current_trial
    from .trial.trial import Trial
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if _HOMES[name].startswith("api.") and "ipykernel" in sys.modules:
            importlib.import_module(".notebook.live", __name__).install()
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


class _MovedModules:
    """Finds the modules that stored pickles name, and that have moved since."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> Any:
        if not name.startswith(f"{__name__}."):
            return None
        return importlib.import_module(".store.migrations", __name__).moved_module(name)


class _OwnArchive(zipimport.zipimporter):
    """Imports this package's modules from `runtime.zip`. Python's own class reads each one twice."""

    def __init__(self, path: str) -> None:
        if not f"{path}{os.sep}".startswith(f"{__path__[0]}{os.sep}"):
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        stem = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(stem, "__init__.py") if self.is_package(fullname) else f"{stem}.py"


sys.meta_path.append(_MovedModules)
if __spec__ and isinstance(__spec__.loader, zipimport.zipimporter):
    sys.path_hooks.insert(0, _OwnArchive)


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext jupyter_expman`."""
    importlib.import_module(".notebook.magic", __name__).install(shell)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": f"{__name__}.server"}]


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "jupyter-expman"}]
