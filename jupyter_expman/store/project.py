"""A project's store, `expman_runs/`: its experiments and their runs."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from .. import files
from ..files import remove_tree
from ..log import logged
from ..model.errors import NotFoundError, suggest
from ..model.names import Id, check_experiment
from . import leases, leftovers
from .layout import STORE_NAME, TOMBSTONE, Layout
from .run_folder import RunFolder

CONFIG_NAME = "expman.toml"
JOBS_DIR = ".jobs"


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.store = root / STORE_NAME
        self._format_file = self.store / ".store.json"

    @classmethod
    def find(cls, start: Path | None = None) -> Project:
        """Return the nearest folder upward with an `expman.toml`, or else `start` itself."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            with suppress(PermissionError):
                if (folder / CONFIG_NAME).is_file():
                    return cls(folder)
        return cls(start)

    def _check_format(self) -> None:
        with logged(
            "read the store's format", files.DamagedError
        ):  # each run carries the version too
            files.read_json(self._format_file)

    def experiments(self) -> list[str]:
        self._check_format()
        names = (name for name in files.names_in(self.store) if not name.startswith("."))
        return sorted(name for name in names if self._numbers(name))

    def _numbers(self, experiment: str) -> list[int]:
        folder = self.store / experiment
        return [
            n for n in files.numbers_in(folder) if not os.path.lexists(f"{folder}/{n}/{TOMBSTONE}")
        ]

    def numbered(self, experiment: str | None = None) -> list[tuple[str, int]]:
        """Return each run's experiment and number, without opening it."""
        names = self.experiments() if experiment is None else [self._known(experiment)]
        return [(name, number) for name in names for number in self._numbers(name)]

    def runs(self, experiment: str | None = None) -> list[RunFolder]:
        """Return runs, by experiment and then oldest first."""
        return [self.open(name, number) for name, number in self.numbered(experiment)]

    def run(self, named: Id) -> RunFolder:
        numbers = self._numbers(self._known(named.experiment))
        if named.run is not None and named.run not in numbers:
            raise NotFoundError(
                f"There is no run {named.experiment}/{named.run}. "
                f"The latest is {named.experiment}/{numbers[-1]}; `expman list` shows them all."
            )
        return self.open(named.experiment, numbers[-1] if named.run is None else named.run)

    @property
    def attached_dir(self) -> Path:
        """It has a file for each attached cluster."""
        return self.store / ".attached"

    def output_path(self, experiment: str) -> str | None:
        """Return that of an experiment: "" for the store itself, and None if it is new."""
        for number in reversed(self._numbers(experiment)):
            # A listing shows such a run.
            with suppress(files.DamagedError, files.NewerFormatError, OSError):
                if not (run := self.open(experiment, number)).origin:
                    return run.submitted.output_path
        return None

    def _known(self, experiment: str) -> str:
        self._check_format()
        experiment = check_experiment(experiment)
        if not self._numbers(experiment):
            names = self.experiments()
            advice = suggest(experiment, names) or (
                f" It has: {', '.join(names)}."
                if names
                else " Is this the folder that you ran it in?"
            )
            raise NotFoundError(f"There is no experiment {experiment!r} in {self.root}.{advice}")
        return experiment

    def open(self, experiment: str, number: int) -> RunFolder:
        path = self.store / experiment / str(number)
        try:
            stat = Layout(path).spec_file.stat()
        except OSError:
            return RunFolder(path)
        return _shared(path, stat.st_ino, stat.st_mtime_ns)

    def create_store(self) -> None:
        self._check_format()
        if not self._format_file.exists():
            self.store.mkdir(exist_ok=True)
            files.write(self.store / ".gitignore", b"*\n")
            (self.store / leases.FOLDER).mkdir(exist_ok=True)
            files.write_json(self._format_file, {})

    @contextmanager
    def staging(self) -> Iterator[Layout]:
        """Lend a folder in which to build a run out of sight."""
        self.create_store()
        leftovers.remove_in(self.store)
        staged = files.temporary_in(self.store)
        staged.mkdir()
        try:
            yield Layout(staged)
        finally:
            remove_tree(staged)

    def add_run(self, staged: Layout, experiment: str) -> RunFolder:
        """Give a staged run the experiment's next number."""
        folder = self.store / experiment
        folder.mkdir(exist_ok=True)
        number = max(files.numbers_in(folder), default=0) + 1
        while not files.claim(staged.path, folder / str(number)):
            number += 1
        return self.open(experiment, number)

    def withdraw(self, run: RunFolder) -> None:
        """Remove a run whose submission failed, and whose id nobody was given."""
        remove_tree(run.path)
        with suppress(OSError):
            run.path.parent.rmdir()


@lru_cache(maxsize=4096)
def _shared(path: Path, *identity: int) -> RunFolder:
    """Share one object per run, so that its journal is not folded again for each request."""
    return RunFolder(path)
