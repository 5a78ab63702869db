"""Completes an exit record with what the attempt's files say."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import files, shared_disk
from ..files import remove_tree
from ..log import logged
from ..model import events as ev
from ..model.errors import describe_os_error
from ..model.status import WITH_RESULT, Cause, Status
from .layout import Layout, is_own
from .own_files import saved_by

_RETRY_S = 1.0
_FOLDERS = ("figures", "steps")


def summarized(folder: Layout, end: ev.AttemptEnded, restarts: int) -> ev.AttemptEnded:
    """Add all that a table needs, so that it never has to open a finished trial's files."""
    with logged(f"read the files of trial {end.trial}", OSError):
        return _summarized(folder, end, restarts)
    time.sleep(_RETRY_S)
    try:
        return _summarized(folder, end, restarts)
    except OSError as error:
        text = f"The trial's row may lack metrics, because its files could not be read: {describe_os_error(error)} The logged values are still in its curves."
        return replace(end, warnings=[*end.warnings, text])


def _summarized(folder: Layout, end: ev.AttemptEnded, restarts: int) -> ev.AttemptEnded:
    # One listing spares a network disk a look-up for each file that is not there.
    names = []
    if end.may_still_run:  # the driver's host may remember that the folder was missing
        shared_disk.shows(folder.trial_dir(end.trial))
    with suppress(FileNotFoundError, NotADirectoryError):
        names = os.listdir(folder.in_trial(end.trial))
    # Where another attempt may be at work, nothing is removed.
    is_alone = not end.may_still_run and f"{end.attempt + 1}.log" not in names
    for half_written in (
        name for name in names if is_alone and name.startswith(files.TEMPORARY_PREFIX)
    ):
        with logged(f"remove {half_written} of trial {end.trial}", OSError):
            remove_tree(folder.trial_dir(end.trial) / half_written)
    has_failed = end.status not in WITH_RESULT and not end.may_still_run
    if has_failed and f"{end.attempt}.output" in names:
        folder.attempt_file(end.trial, end.attempt, "output").unlink(missing_ok=True)
    sizes = {
        suffix: size
        for suffix in ("metrics", "usage", "log", "middle", "tail", "output", *_FOLDERS)
        if f"{end.attempt}.{suffix}" in names and (size := _size(folder, end, suffix))
    }
    home = folder.home_of(end.trial) if end.attempt > 1 else folder
    # The records of its attempts have names that begin with a digit.
    has_more = home is not folder or any(not name[0].isdigit() or is_own(name) for name in names)
    if has_more and (own := files.entries(home.own_places(end.trial, restarts))):
        sizes["files"] = sum(entry.size for entry in own)
        end = replace(end, files_stamp=max(entry.mtime_ns for entry in own))
    stamp = home.checkpoint_stamp(end.trial, restarts) if has_more else 0
    if (sizes, stamp) != (end.sizes, end.checkpoint):
        end = replace(end, sizes=sizes, checkpoint=stamp)
    is_cut_off = end.status is Status.INTERRUPTED or end.cause == Cause.MEMORY
    if is_cut_off and (saved := saved_by(home, end.trial, restarts, end.wrote)):
        end = replace(end, saved_at=saved[-1].mtime_ns / 1e9)
    if "metrics" in sizes or end.attempt > 1:
        from ..metrics.reader import read_history  # NumPy, which empty trials need not wait for

        history = read_history(folder, end.trial, end.attempt)
        if restored := history.restored:
            earlier = folder.attempt_file(end.trial, restored[0], "metrics")
            if files.size_of(earlier) < restored[1] and shared_disk.may_lag(earlier):
                with logged(f"read all of {earlier}", files.DamagedError):
                    shared_disk.patiently(earlier, lambda: _check_size(earlier, restored[1]))
                history = read_history(folder, end.trial, end.attempt)
        end = replace(
            end,
            metrics=history.summary(),
            returned=history.overridden_by(end.returned, end.averaged),
            stated=[n for n in history.stated if n in end.stated or n not in end.returned],
            info=history.info,
            suggested=history.suggested,
            ignored_checkpoint=history.ignored_checkpoint,
            points=max((len(series.step) for series in history.series.values()), default=0),
            progress=history.progress,
            goes_on_from=restored,
            resumed_from=history.resumed_from if is_cut_off else 0,
            warnings=list(dict.fromkeys(history.warnings + end.warnings)),
        )
        if history.parent:
            end = _of_a_child(folder, home, end, restarts)
    return end


def _of_a_child(
    folder: Layout, home: Layout, end: ev.AttemptEnded, restarts: int
) -> ev.AttemptEnded:
    from ..metrics import going_on

    went_on, _, own = going_on.of_attempt(folder, end.trial, end.attempt)
    saved = [] if end.checkpoint else saved_by(home, end.trial, restarts, end.wrote)
    newest_ns = saved[-1].mtime_ns if saved else end.checkpoint
    # One that failed as it set up, and so never came to its checkpoint, has not started over.
    since = own.noted_at if went_on else own.began
    return replace(end, went_on=went_on, has_saved=newest_ns / 1e9 > since)


def _check_size(path: Path, size: int) -> None:
    if not files.read(path, size - 1, 1):
        raise files.DamagedError(f"{path} ends before the checkpoint that was made from it.")


def _size(folder: Layout, end: ev.AttemptEnded, suffix: str) -> int:
    if suffix in _FOLDERS:  # an empty text counts too
        found = files.entries([folder.attempt_file(end.trial, end.attempt, suffix)])
        return sum(entry.size or 1 for entry in found)
    return files.size_of(folder.in_trial(end.trial, f"{end.attempt}.{suffix}"))
