"""The trial that this process is, or is a child of."""

from __future__ import annotations

import atexit
import functools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..link.messages import Start
from ..metrics.patterns import Pattern
from ..metrics.writer import MetricsWriter
from ..model.scored import without_source
from ..model.spec import RunSpec, readable
from ..receipts import pipe
from ..store.job_folder import JobFolder
from . import run_setup, seat
from .stop_flags import Flags, flags_at
from .trial import RunContext, Trial

_VARIABLE = "EXPMAN_TRIAL"
_WAITS_FOR_ROOM_S = 20.0
_known: list[Trial] = []


def announce(trial: Trial, version: int, flags_path: str) -> None:
    """Let any code in this attempt, or in a process that it starts, find its trial."""
    _known[:] = [trial]
    # A variable's length is limited, and a trial that is scored may have any number of metrics.
    order = {**vars(trial._order), "drawn": without_source(trial._order.drawn)}
    known = [str(trial._folder.path), version, order, flags_path]
    os.environ[_VARIABLE] = json.dumps(known)


def current_trial() -> Trial:
    """Return the running trial. Use it in a script, a helper function or a child process.

    Outside a run, it returns a placeholder. The placeholder is false in an `if`, it logs nothing,
    and its `dir` is the working folder.

    >>> expman.current_trial().log(loss=loss)
    """
    if not _known:
        _known.append(_of_parent() if _VARIABLE in os.environ else _NoTrial())
    return _known[0]


def writer_for(file: str, order: Start, flags: Flags, *, continues: bool) -> MetricsWriter:
    """Of a shared trial's ranks, only the first writes."""
    if order.rank:
        return Silent(flags)
    return MetricsWriter(file, continues=continues, may_go_on=order.may_go_on)


def see_written(writer: MetricsWriter) -> None:
    """As a process ends. Without its last points, the trial has no result."""
    if not writer.finish(_WAITS_FOR_ROOM_S):
        pipe.tell(["unwritten"])


def guest_writer(folder: JobFolder, order: Start, flags: Flags) -> MetricsWriter:
    """For a process that writes in an attempt's metrics file beside it."""
    file = folder.in_trial(order.trial, f"{order.attempt}.metrics")
    writer = writer_for(file, order, flags, continues=False)
    writer.become_guest()
    return writer


def context(folder: JobFolder, spec: RunSpec, version: int) -> RunContext:
    data = (
        None if spec.setup is None else functools.partial(run_setup.data, folder.data_file(version))
    )
    return context_of(spec)._replace(uid=spec.uid, data=data)


def context_of(spec: RunSpec) -> RunContext:
    return RunContext(
        captures=spec.capture,
        parsed={name for text in spec.parse for name in Pattern(text).names},
        objective=spec.objective.metric if spec.objective else "result",
    )


@contextmanager
def standing_in(trial: Trial) -> Iterator[None]:
    """Make a trial the current one in a process that goes on afterwards."""
    before, _known[:] = list(_known), [trial]
    try:
        yield
    finally:
        _known[:] = before


def _of_parent() -> Trial:
    path, version, fields, flags_path = json.loads(os.environ[_VARIABLE])
    folder, order, flags = JobFolder(Path(path)), Start(**fields), flags_at(flags_path)
    spec = folder.read_spec()
    given = spec.arguments(order.trial, order.drawn)
    params = spec.assembled({name: readable(value) for name, value in given.items()})
    started, own = seat.launched(), seat.seat()
    if started and own and not started.are_copies:
        rank, ranks = seat.process(own)
        order = replace(order, rank=rank, ranks=ranks)
    is_copy = bool(started and started.are_copies and seat.local_rank())
    writer = Silent(flags) if is_copy else guest_writer(folder, order, flags)
    atexit.register(see_written, writer)
    trial = Trial(folder, order, params, flags, writer, [], context(folder, spec, version))
    if started:
        trial._is_launched, trial._is_copy, trial._looks = True, is_copy, started.looks
    return trial


class Silent(MetricsWriter):
    is_silent = True

    def __init__(self, flags: Flags) -> None:
        super().__init__(Path(os.devnull), continues=False)
        self._flags = flags

    def _write(self, data: bytes | bytearray) -> None:
        self._flags.beats += 1

    def sync(self) -> int:
        return 0


class _NoTrial(Trial):
    def __init__(self) -> None:
        flags = Flags()
        super().__init__(
            JobFolder(Path()), Start(0, 1, 0, None), {}, flags, Silent(flags), [], RunContext()
        )

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "<No trial: this is not part of a run>"

    @property
    def dir(self) -> Path:
        return Path.cwd()

    @property
    def checkpoint_dir(self) -> Path:
        (path := Path.cwd() / "checkpoints").mkdir(exist_ok=True)
        return path

    def checkpoint(self, state: Any) -> None:
        pass

    def restore(self) -> Any:
        return None
