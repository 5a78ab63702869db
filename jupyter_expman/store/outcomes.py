"""Completes an exit record with what the attempt's files say."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..model import events as ev
from ..model.status import WITH_RESULT
from . import files
from .job_folder import remove_tree
from .layout import Layout


def summarized(folder: Layout, end: ev.AttemptEnded, restarts: int) -> ev.AttemptEnded:
    """Add all that a table needs, so that it never has to open a finished trial's files."""
    with suppress(OSError):
        for half_written in folder.trial_dir(end.trial).glob(f"{files.TEMPORARY_PREFIX}*"):
            remove_tree(half_written)
    with suppress(OSError):
        if end.status not in WITH_RESULT:
            folder.attempt_file(end.trial, end.attempt, "output").unlink(missing_ok=True)
        sizes = {
            suffix: size
            for suffix in ("metrics", "log", "tail", "output")
            if (size := files.size_of(folder.attempt_file(end.trial, end.attempt, suffix)))
        }
        if own := [entry.size for entry in files.entries([folder.files_dir(end.trial)])]:
            sizes["files"] = sum(own)
        if drawn := files.total_size(folder.attempt_file(end.trial, end.attempt, "figures")):
            sizes["figures"] = drawn
        end = replace(end, sizes=sizes, checkpoint=folder.checkpoint_stamp(end.trial, restarts))
        if "metrics" in sizes or end.attempt > 1:
            from .history import read_history  # NumPy, which empty trials need not wait for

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
