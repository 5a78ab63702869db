"""A trial's checkpoints: the calls that save and restore them, their file, and how often to save."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..freezing.capture import pickling
from ..freezing.restore import result_pickles
from ..link.messages import Start
from ..log import logged
from ..metrics.writer import MetricsWriter
from ..model.errors import is_disk_full
from ..store.layout import Layout
from . import random_states
from .stop_flags import Flags

_CHECKSUM_BYTES = 64
_RANK_LEAD = 3


class Checkpointing(ABC):
    """The part of `Trial` by which an attempt continues an earlier one."""

    number: int
    _folder: Layout
    _home: Layout
    _order: Start
    _flags: Flags
    _writer: MetricsWriter
    _knows_checkpoint = _counts_on = False
    _checkpoints = 0

    @abstractmethod
    def _warn(self, text: str) -> None: ...

    @property
    def checkpoint_dir(self) -> Path:
        """A folder for a library's own checkpoints. The next attempt finds them there."""
        path = self._checkpoint_folder
        if not self._counts_on and self._order.attempt > 1 and files.names_in(path):
            from ..metrics.reader import read_history

            # Counting from 0 again would replace the earlier attempts' points.
            for name, series in read_history(
                self._folder, self.number, self._order.attempt - 1
            ).series.items():
                self._writer.steps.setdefault(name, int(series.step[-1]) + 1)
        self._counts_on = True
        return path

    @property
    def _checkpoint_folder(self) -> Path:
        """For a command line. Whether the program goes on from it has yet to be seen."""
        self._flags.uses_checkpoints = True
        path = self._home.checkpoint_dir(self.number, self._order.restarts)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def checkpoint(self, state: Any) -> None:
        """Save a checkpoint, which replaces the previous one.

        The step counters and the states of the random generators are saved with it.

        Args:
            state: Any object that can be pickled. `restore` returns it.

        >>> trial.checkpoint({"epoch": epoch, "model": model.state_dict(), "optim": optim.state_dict()})
        """
        self._flags.uses_checkpoints = True
        self._checkpoints += 1
        try:
            if self._order.rank:
                _write_rank(self._rank_file, self._checkpoints, random_states.take())
            else:
                self._write_checkpoint(state)
        except Exception as error:
            if not is_disk_full(error):
                raise
            self._warn(
                "A checkpoint was skipped, as the disk or your quota was full. The previous checkpoint is kept."
            )

    def _write_checkpoint(self, state: Any) -> None:
        if (
            not self._knows_checkpoint
            and self._order.attempt > 1
            and shared_disk.shows(self._checkpoint_file)
        ):
            self._writer.note(ignored_checkpoint=True)
            self._warn(
                "The trial started over, as it saves checkpoints but never calls trial.restore()."
            )
        self._knows_checkpoint = True
        contents = {
            "state": state,
            "steps": dict(self._writer.steps),
            "random": random_states.take(),
            "attempt": self._order.attempt,
            "cells": self._writer.sync(),
            "serial": self._checkpoints,
        }
        write(self._checkpoint_file, contents)

    def restore(self) -> Any:
        """Return the state from the last checkpoint, or None. Call it after building the model.

        >>> state = trial.restore()
        >>> first_epoch = state["epoch"] + 1 if state else 0
        """
        self._flags.uses_checkpoints = self._knows_checkpoint = True
        try:
            contents = read(self._checkpoint_file)
        except files.DamagedError as error:
            self._warn(f"The trial started over, as its checkpoint was damaged ({error}).")
            return None
        if contents is None:
            return None
        self._checkpoints = contents.get("serial", 0)
        own = _read_rank(self._rank_file) if self._order.rank else {}
        random_states.put_back(own.get(self._checkpoints, contents["random"]))
        # Going back to a checkpoint of this same attempt, say after a bad epoch, keeps the curve.
        if contents["attempt"] != self._order.attempt:
            self._writer.steps, self._counts_on = contents["steps"], True
            self._writer.restored(contents["attempt"], contents["cells"])
        return contents["state"]

    @property
    def _checkpoint_file(self) -> Path:
        return self._home.checkpoint_file(self.number, self._order.restarts)

    @property
    def _rank_file(self) -> Path:
        return self._home.ranks_dir(self.number, self._order.restarts) / f"{self._order.rank}.pkl"


def write(path: Path, contents: dict[str, Any]) -> None:
    """The file is a pickle, followed by its checksum."""
    with files.replacing(path) as file:
        result_pickles.dump_checkpoint({"format": files.FORMAT, **contents}, file)
        file.write(files.sha256_of(file).encode())


def _write_rank(path: Path, serial: int, random: dict[str, Any]) -> None:
    """Keep a rank's random states. It may be a few checkpoints ahead of rank 0, whose count decides."""
    kept = {
        n: states for n, states in _read_rank(path).items() if serial - _RANK_LEAD <= n < serial
    }
    write(path, {"states": {**kept, serial: random}})


def _read_rank(path: Path) -> dict[int, Any]:
    with logged("restore this rank's random states", files.DamagedError):
        return dict((read(path) or {}).get("states", {}))
    return {}


def read(path: Path) -> dict[str, Any] | None:
    """Return the last checkpoint, or None. A damaged one raises `DamagedError`."""
    if not shared_disk.shows(path):
        return None

    def check() -> None:
        with path.open("rb") as file:
            size = max(0, file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES)
            if files.sha256_of(file, size).encode() != file.read():
                raise files.DamagedError(f"{path.name} does not match its checksum")

    shared_disk.patiently(path, check)
    contents: dict[str, Any] = pickling.load(path, to_cpu=False)
    if contents["format"] > files.FORMAT:
        raise files.NewerFormatError.of_version(path, contents["format"])
    return contents


class Pace:
    """Decides when a checkpoint is worth its time."""

    def __init__(self, now: float, *, share: float = 0.01, within_epoch_s: float = 60) -> None:
        """Checkpoints get this `share` of the time. Inside an epoch they are at least so far apart."""
        self._share, self._within_epoch_s = share, within_epoch_s
        self._last, self._cost_s = now, 0.0

    def is_due(self, now: float, *, within_epoch: bool) -> bool:
        least_s = self._within_epoch_s if within_epoch else 0
        return now - self._last >= max(least_s, self._cost_s / self._share)

    def took(self, start: float, end: float) -> None:
        self._last, self._cost_s = end, end - start
