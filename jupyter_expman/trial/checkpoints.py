"""A trial's checkpoints: the calls that save and restore them, their file, and how often to save."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..freezing.capture import pickling
from ..freezing.restore import result_pickles
from ..link.messages import Start
from ..log import logged
from ..metrics.format import FIGURES
from ..metrics.writer import MetricsWriter
from ..model.errors import ExpmanError, is_disk_full
from ..store.checkpoint_index import Index, Shelf
from ..store.layout import Layout
from . import fingerprint, random_states, seat
from .seat import Seat
from .stop_flags import Flags

_CHECKSUM_BYTES = 64
_BOARD = "checkpoints"


class Checkpointing(ABC):
    """The part of `Trial` by which an attempt continues an earlier one."""

    number: int
    _folder: Layout
    _home: Layout
    _order: Start
    _flags: Flags
    _writer: MetricsWriter
    _knows_checkpoint = _counts_on = False
    _looks = 0  # at `should_stop`
    _is_copy = False  # of a process that saves the checkpoints

    @abstractmethod
    def _warn(self, text: str) -> None: ...

    @property
    def checkpoint_dir(self) -> Path:
        """A folder for a library's own checkpoints. The next attempt finds them there."""
        path = self._checkpoint_folder
        if not self._counts_on and self._order.attempt > 1 and files.names_in(path):
            from ..metrics.reader import read_history

            # Counting from 0 again would replace the earlier attempts' points.
            for only in (None, FIGURES):
                history = read_history(self._folder, *self._order.before, only)
                for name, series in history.series.items():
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
        In a shared trial, call it equally often on all ranks, or only on rank 0.

        Args:
            state: Any object that can be pickled. `restore` returns it.

        >>> trial.checkpoint({"epoch": epoch, "model": model.state_dict(), "optim": optim.state_dict()})
        """
        self._flags.uses_checkpoints = True
        if self._is_copy:
            return
        self._notice_earlier_checkpoint()
        try:
            if own := self._seat:
                self._write_part(own, state)
            else:
                write(self._shelf.file, {"state": state, **self._note()})
                if self._order.attempt > 1:
                    self._shelf.keep_only_the_file()
        except Exception as error:
            if not is_disk_full(error):
                raise
            self._warn(
                "A checkpoint was skipped, as the disk or your quota was full. The previous checkpoint is kept."
            )

    def _notice_earlier_checkpoint(self) -> None:
        is_first = not (self._knows_checkpoint or self._order.rank)
        self._knows_checkpoint = True
        if is_first and self._order.attempt > 1:
            with logged("look for an earlier checkpoint", files.DamagedError):
                if (index := self._shelf.read()) and index.attempt < self._order.attempt:
                    self._writer.note(ignored_checkpoint=True)
                    self._warn(
                        "The trial started over, as it saves checkpoints but never calls trial.restore()."
                    )

    def _note(self) -> dict[str, Any]:
        return {
            "steps": dict(self._writer.steps),
            "random": random_states.take(),
            "attempt": self._order.attempt,
            "cells": self._writer.sync(),
        }

    def _write_part(self, own: Seat, state: Any) -> None:
        shelf, rank = self._shelf, self._order.rank
        if not (serial := own.ask(_BOARD, "begin", rank, self._order.ranks, self._looks)):
            return
        name, part = f"{self._order.attempt}-{serial}", ""
        try:
            if state is not None or not rank:
                part = shelf.part(f"{name}-{fingerprint.of(state)}")
                if own.ask(_BOARD, "claim", serial, part, seat.local_rank()):
                    write(shelf.folder / part, {"state": state})
            write(shelf.folder / (note := shelf.part(f"{name}-rank{rank}")), self._note())
        except Exception:
            own.ask(_BOARD, "give_up", serial)
            raise
        shelf.remove(own.ask(_BOARD, "wrote", rank, serial, part, note))

    def restore(self) -> Any:
        """Return the state from the last checkpoint, or None. Call it after building the model.

        >>> state = trial.restore()
        >>> first_epoch = state["epoch"] + 1 if state else 0
        """
        self._flags.uses_checkpoints = self._knows_checkpoint = True
        own, (rank, ranks) = self._seat, (self._order.rank, self._order.ranks)
        if own and not self._is_copy:
            fields, damage = own.ask(_BOARD, "restore", rank)
            contents, harm = self._load(lambda: fields and Index.of(fields))
            own.ask(_BOARD, "restored", rank, ranks, harm)
        else:
            contents, damage = self._load(self._shelf.read)
        if damage:
            self._warn(f"The trial started over, as its checkpoint was damaged ({damage}).")
        if contents is None:
            return None
        random_states.put_back(contents["random"])
        # Going back to a checkpoint of this same attempt, say after a bad epoch, keeps the curve.
        if contents["attempt"] != self._order.attempt:
            self._writer.steps, self._counts_on = contents["steps"], True
            self._writer.restored(contents["attempt"], contents["cells"])
        return contents["state"]

    def _load(self, find: Callable[[], Index | None]) -> tuple[dict[str, Any] | None, str]:
        """Return what this rank goes on from, or else the damage."""
        try:
            if not (index := find()):
                return None, ""
            return _assembled(self._shelf.folder, index, self._order.rank, self._order.ranks), ""
        except (files.DamagedError, FileNotFoundError) as error:
            return None, str(error)

    @property
    def _shelf(self) -> Shelf:
        return Shelf(self._home, self.number, self._order.restarts)

    @property
    def _seat(self) -> Seat | None:
        """Where several ranks have to agree."""
        return seat.seat() if self._order.ranks > 1 else None


def _assembled(folder: Path, index: Index, rank: int, ranks: int) -> dict[str, Any]:
    """A rank that has saved nothing gets what rank 0 has saved."""
    if index.is_sharded and len(index.states) != ranks:
        raise ExpmanError(
            f"The checkpoint has a state for each of {len(index.states)} ranks, but the trial now has {ranks}. "
            "Resume with the earlier `ranks`, or use restart() to begin again."
        )
    state, note = (
        "".join(each[rank : rank + 1]) or each[0] for each in (index.states, index.notes)
    )
    if index.serial:
        return _read_part(folder / note) | _read_part(folder / state, index.gpus[state])
    contents = _read_part(folder / state, 0)
    if note != state:
        with logged("restore this rank's random states", files.DamagedError):
            by_serial = _read_part(folder / note)["states"]
            contents["random"] = by_serial.get(contents.get("serial"), contents["random"])
    return contents


def write(path: Path, contents: dict[str, Any]) -> None:
    """The file is a pickle, followed by its checksum."""
    with files.replacing(path) as file:
        result_pickles.dump_checkpoint({"format": files.FORMAT, **contents}, file)
        file.write(files.sha256_of(file).encode())


def read(path: Path) -> dict[str, Any] | None:
    """Return the last checkpoint, or None. A damaged one raises `DamagedError`."""
    return _read_part(path) if shared_disk.shows(path) else None


def _read_part(path: Path, gpu: int | None = None) -> dict[str, Any]:
    """What was on the writer's `gpu` goes to this rank's."""

    def check() -> None:
        with path.open("rb") as file:
            size = max(0, file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES)
            if files.sha256_of(file, size).encode() != file.read():
                raise files.DamagedError(f"{path.name} does not match its checksum")

    shared_disk.patiently(path, check)
    devices = None if gpu is None else {f"cuda:{gpu}": f"cuda:{seat.local_rank()}"}
    contents: dict[str, Any] = pickling.load(path, to_cpu=False, devices=devices)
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
