"""Gives an attempt its own copy of the run's `config_file`, and sees whether it is opened."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import files
from ..freezing.programs.config_files.config_file import ConfigFile
from ..freezing.restore.patching import unpatched
from ..link.messages import Start
from ..log import logged
from ..receipts import pipe
from ..store.layout import CONFIG_DIR, Layout
from ..trial.trial import CONFIG_VARIABLE, Trial
from . import inotify
from .assignment import Assignment


def of_run(work: Assignment) -> ConfigFile | None:
    path = work.manifest.config_path
    return ConfigFile(path, work.code.copies(work.manifest).get(path)) if path else None


def _passing(original: Path, folder: Path, run: str, order: Start) -> Path:
    owner = f"{run}-{order.trial}-{order.attempt}-{order.rank}"
    return folder / f".{original.stem}.{owner}{original.suffix}"


def remove_passing_copies(original: str, job_folder: Layout, run: str, order: Start) -> None:
    """In the worker, as the attempt may have been killed."""
    for folder in (Path(original).parent, job_folder.trial_dir(order.trial)) if original else ():
        with logged("remove a copy of the configuration file", OSError):
            _passing(Path(original), folder, run, order).unlink(missing_ok=True)


class ConfigCopy:
    def __init__(self, config: ConfigFile, function: Callable[..., Any], trial: Trial) -> None:
        self._name, order = config.path.name, trial._order
        self.only_here = config.only_here(function, trial._params)
        data = config.patched(function, trial._params, trial)
        mode = files.as_closed_as(config.source.stat().st_mode)

        def write(path: Path) -> Path:
            unpatched.is_on = True
            try:
                files.write(path, data, mode=mode)
            finally:
                unpatched.is_on = False
            return path

        def passing(folder: Path) -> Path:
            return write(_passing(config.path, folder, trial._run.uid, order))

        # On a shared disk, a rank may not see what another has just written.
        in_trial = trial._folder.trial_dir(order.trial)
        path = passing(in_trial) if order.rank else write(trial.dir / CONFIG_DIR / self._name)
        if config.names_a_neighbour(v for v in trial._params.values() if isinstance(v, str)):
            # Only there do the paths that are relative to the file mean what they did.
            with logged(f"put the trial's copy of {self._name} beside that file", OSError):
                path = passing(config.path.parent)
        os.environ[CONFIG_VARIABLE] = self._path = str(path)
        self._opens: inotify.Inotify | None = None

    def watch(self) -> None:
        """Only the opens on this node are seen."""
        if self.only_here and (opens := inotify.Inotify()).watch(self._path, inotify.OPEN):
            self._opens = opens

    def check(self) -> None:
        """Once the program has ended well."""
        if self._opens and not any(True for _ in self._opens.events()):
            text = (
                f"The trial never opened its copy of {self._name}, so it ran without {self.only_here[0]}. "
                "Give it {trial.config} in place of that file's path, or read expman.current_trial().config."
            )
            pipe.tell(["mismatch", text])
