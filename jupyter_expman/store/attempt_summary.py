"""Completes an exit record with what the attempt's files say."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from dataclasses import replace

from .. import files
from ..files import remove_tree
from ..log import logged
from ..model import events as ev
from ..model.errors import describe_os_error
from ..model.status import WITH_RESULT
from .layout import Layout

_RETRY_S = 1.0


def summarized(folder: Layout, end: ev.AttemptEnded, restarts: int) -> ev.AttemptEnded:
    """Add all that a table needs, so that it never has to open a finished trial's files."""
    with logged(f"read the files of trial {end.trial}", OSError):
        return _summarized(folder, end, restarts)
    time.sleep(_RETRY_S)
    try:
        return _summarized(folder, end, restarts)
    except OSError as error:
        text = (
            f"Its row may lack metrics, as its files could not be read: {describe_os_error(error)} "
            "What it logged is in its curves."
        )
        return replace(end, warnings=[*end.warnings, text])


def _summarized(folder: Layout, end: ev.AttemptEnded, restarts: int) -> ev.AttemptEnded:
    # One listing spares a network disk a look-up for each file that is not there.
    names = []
    with suppress(FileNotFoundError, NotADirectoryError):
        names = os.listdir(folder.in_trial(end.trial))
    for half_written in (name for name in names if name.startswith(files.TEMPORARY_PREFIX)):
        with logged(f"remove {half_written} of trial {end.trial}", OSError):
            remove_tree(folder.trial_dir(end.trial) / half_written)
    if end.status not in WITH_RESULT:
        folder.attempt_file(end.trial, end.attempt, "output").unlink(missing_ok=True)
    sizes = {
        suffix: size
        for suffix in ("metrics", "log", "tail", "output", "figures")
        if f"{end.attempt}.{suffix}" in names and (size := _size(folder, end, suffix))
    }
    has_more = any(not name[0].isdigit() for name in names)  # than its attempts' own files
    if has_more and (own := files.entries([folder.files_dir(end.trial)])):
        sizes["files"] = sum(entry.size for entry in own)
    stamp = folder.checkpoint_stamp(end.trial, restarts) if has_more else 0
    if (sizes, stamp) != (end.sizes, end.checkpoint):
        end = replace(end, sizes=sizes, checkpoint=stamp)
    if "metrics" in sizes or end.attempt > 1:
        from ..metrics.reader import read_history  # NumPy, which empty trials need not wait for

        history = read_history(folder, end.trial, end.attempt)
        end = replace(
            end,
            metrics=history.summary(),
            info=history.info,
            ignored_checkpoint=history.ignored_checkpoint,
            points=max((len(series.step) for series in history.series.values()), default=0),
            progress=history.progress,
            warnings=list(dict.fromkeys(history.warnings + end.warnings)),
        )
    return end


def _size(folder: Layout, end: ev.AttemptEnded, suffix: str) -> int:
    if suffix == "figures":
        return files.total_size(folder.attempt_file(end.trial, end.attempt, suffix))
    return files.size_of(folder.in_trial(end.trial, f"{end.attempt}.{suffix}"))
