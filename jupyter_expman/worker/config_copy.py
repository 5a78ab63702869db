"""Gives an attempt its own copy of the run's `config_file`, and sees whether it is opened."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..freezing.programs.config_files.config_file import ConfigFile
from ..freezing.restore import included
from ..freezing.restore.patching import unpatched
from ..link.messages import Start
from ..log import logged
from ..receipts import parameters, pipe
from ..store import permissions
from ..store.file_versions import OF_A_JOB
from ..store.layout import CONFIG_DIR, Layout, files_name
from ..trial.trial import CONFIG_VARIABLE, Trial
from . import inotify
from .assignment import Assignment
from .patches import children


def of_run(work: Assignment) -> ConfigFile | None:
    path = work.manifest.config_path
    return ConfigFile(path, work.code.copies(work.manifest).get(path)) if path else None


def _passing(original: Path, folder: Path, run: str, order: Start) -> Path:
    """A program may name its checkpoints' folder after it, so a later attempt has the same name."""
    owner = f"{run}-{order.trial}-{order.restarts}-{order.rank}"
    return folder / f".{original.stem}.{owner}{original.suffix}"


def remove_passing_copies(original: str, job_folder: Layout, run: str, order: Start) -> None:
    """In the worker, as the attempt may have been killed."""
    for folder in (Path(original).parent, job_folder.trial_dir(order.trial)) if original else ():
        with logged("remove a copy of the configuration file", OSError):
            _passing(Path(original), folder, run, order).unlink(missing_ok=True)


@functools.cache
def _opens() -> inotify.Inotify:
    """An attempt inherits it from its worker, which so hears of an attempt that is killed too."""
    return inotify.Inotify()


class ConfigCopy:
    def __init__(self, config: ConfigFile, params: Mapping[str, Any], trial: Trial) -> None:
        self._config, name, order = config, config.path.name, trial._order
        data = config.patched(params, trial)
        mode = files.as_closed_as(config.source.stat().st_mode)
        if not permissions.is_closed(mode, beside=trial._folder.spec_file):
            values = config.values_beside(params).items()
            parameters.tell_defaults({k.replace("-", "_"): v for k, v in values}, are_keys=True)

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
        path = passing(in_trial) if order.rank else write(trial.dir / CONFIG_DIR / name)
        if config.names_a_neighbour(v for v in params.values() if isinstance(v, str)):
            # Only there do the paths that are relative to the file mean what they did.
            with logged(f"put the trial's copy of {name} beside that file", OSError):
                path = passing(config.path.parent)
        os.environ[CONFIG_VARIABLE] = self._path = str(path)
        # Only the opens on this node are seen. The first rank may read it for all.
        self._watch = (
            None if order.rank else _opens().watch(self._path, inotify.OPEN | inotify.ONCE)
        )

    def stand_in(self, *, is_on: bool = True) -> None:
        """For a program that opens the file by its own path."""
        os.environ[children.SWEPT] = self._path * is_on
        included.sweep(str(self._config.path), self._path * is_on)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """What a setup makes is for all trials, so it reads the file as it was submitted."""
        self.stand_in(is_on=False)
        try:
            yield
        finally:
            self.stand_in()

    def expect(self, function: Callable[..., Any], params: Mapping[str, Any]) -> list[str]:
        """Return the parameters that the program gets only if it opens the copy."""
        names = self._config.only_here(function, params)
        if self._watch is not None:
            pipe.tell(["config", self._watch, self._config.path.name, *names[:1]])
        return names


class Check:
    """The worker's part. It is made before the attempt's process is."""

    def __init__(self, work: Assignment, order: Start) -> None:
        # A later attempt may take its settings from its checkpoint.
        owner = files_name(order.trial, order.restarts)
        self._mark, self._attempt = work.folder.path / OF_A_JOB / "opened" / owner, order.attempt
        self._opens = _opens() if work.manifest.config_path else None
        self._expected: tuple[int, str, str] | None = None

    def hear(self, watch: int, file: str, parameter: str = "") -> None:
        self._expected = watch, file, parameter

    def unopened(self, *, is_last: bool) -> str:
        """Once the attempt has ended. Say which parameter it has run without, if any."""
        if not (self._opens and self._expected):
            return ""
        watch, file, parameter = self._expected
        opened = {event.watch for event in self._opens.events() if event.kind & inotify.OPEN}
        self._opens.forget(watch)
        if watch in opened and not is_last:
            with logged("note that the trial has opened its configuration", OSError):
                files.write(self._mark, b"")
        if (
            watch in opened
            or not parameter
            or (self._attempt > 1 and shared_disk.shows(self._mark))
        ):
            return ""
        return (
            f"The trial never opened its copy of {file}, so it ran without {parameter}. "
            "Give the program {trial.config}, or read expman.current_trial().config."
        )
