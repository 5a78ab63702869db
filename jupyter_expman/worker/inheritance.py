"""Gives a continued trial its parent's checkpoint, and sees to it that its result comes of that."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from .. import files, shared_disk
from ..integrations import library_checkpoints
from ..link.messages import Start
from ..log import logged
from ..model import events as ev
from ..model.errors import describe_os_error
from ..model.spec import Parent, parent_of
from ..model.status import WITH_RESULT, Cause, Status
from ..store import file_versions, homes, inheritance
from ..store.layout import Layout, files_name
from . import exit_status
from .assignment import Assignment

_LOOK_EVERY_S = 2.0
_SEEN_WITHIN_S = 5.0  # a read, which another process of this node may be the one to note


def received(work: Assignment, order: Start) -> Start:
    """Before the attempt, on one of its workers. Return the order, with a `fault` if it cannot run."""
    if not (order.legacy and (parent := parent_of(order.drawn))):
        return order
    order = replace(order, home=homes.move(work.folder, order.trial, order.home))
    try:
        lost = order.legacy.get("lost") if order.legacy else ""
        if not lost:
            _copy(work, order, parent)
            return order
    except (files.DamagedError, FileNotFoundError):
        lost = "the job folder no longer has all that that trial saved"
    except OSError as error:
        text = f"The checkpoint of trial {parent.trial} could not be copied: {describe_os_error(error)}"
        return replace(order, fault=f"{text} Once that is mended, resume the run.")
    return replace(
        order,
        fault=f"It cannot continue from the checkpoint of trial {parent.trial}, as {lost}. Discard this trial, and extend the run again.",
    )


def _copy(work: Assignment, order: Start, parent: Parent) -> None:
    legacy, home = order.legacy or {}, work.folder.home(order.home)

    def whole() -> Layout:
        theirs = work.folder.home_of(parent.trial)
        if not inheritance.is_whole(theirs, parent, legacy["checkpoint"], legacy["files"]):
            raise files.DamagedError(str(theirs))
        return theirs

    theirs = shared_disk.patiently(work.folder.trial_dir(parent.trial), whole)
    inheritance.clear(home, order.trial, order.restarts)
    # These come first. A trial that writes over one meanwhile puts it among the parent's files.
    paths = work.paths(order)
    for path in legacy["wrote"]:
        left, owner = paths.claims.left(path), files_name(parent.trial, parent.folder)
        is_theirs = left and (left.owner, left.run) == (owner, work.spec.uid)
        if left and is_theirs and not paths.is_shared(path) and not paths.claims.has(path, "joint"):
            file_versions.copy(path, paths.copy_of(path), left.stamp)
    inheritance.copy(theirs, parent, home, order.trial, order.restarts)
    whole()  # so nothing was deleted or replaced while it was copied
    library_checkpoints.reopen(home.checkpoint_dir(order.trial, order.restarts))


def await_copy(work: Assignment, order: Start) -> None:
    """On a rank, whose leader has just made the copy, perhaps on another host."""
    legacy, home = order.legacy or {}, work.folder.home(order.home)

    def check() -> None:
        found = files.entries(home.own_places(order.trial, order.restarts))
        has_checkpoint = bool(home.checkpoint_stamp(order.trial, order.restarts))
        if (legacy["files"] and not found) or (legacy["checkpoint"] and not has_checkpoint):
            raise files.DamagedError("This node does not see the copy of the parent's checkpoint.")

    with logged("find the copy of the parent's checkpoint", files.DamagedError, OSError):
        shared_disk.patiently(home.trial_dir(order.trial), check)


class Watch:
    """Ends an attempt that trains from the start, before it has spent its hours."""

    def __init__(self, work: Assignment, order: Start) -> None:
        self._work, self._order, self._parent = work, order, parent_of(order.drawn)
        self._due = time.monotonic() + _LOOK_EVERY_S
        self._is_suspect = False

    def fault(self) -> dict[str, Any] | None:
        if not self._parent or self._order.rank or time.monotonic() < self._due:
            return None
        from ..metrics import going_on  # NumPy

        began, found = time.monotonic(), None
        with logged("see whether the trial went on from its parent", OSError):
            found = going_on.of_attempt(self._work.folder, self._order.trial, self._order.attempt)
        if found and found.has_started_over and self._is_suspect:
            return _started_over(self._work, self._parent)
        self._is_suspect = bool(found and found.has_started_over)
        pause_s = _SEEN_WITHIN_S if self._is_suspect else _LOOK_EVERY_S
        self._due = time.monotonic() + max(pause_s, 20 * (time.monotonic() - began))
        self._parent = None if found and found.went_on else self._parent
        return None


def judged(work: Assignment, order: Start, end: ev.AttemptEnded) -> ev.AttemptEnded:
    """Take the result of an attempt that did not go on from its parent's work, or added nothing to it."""
    if not (parent := parent_of(order.drawn)):
        return end
    has_result = end.status in WITH_RESULT
    if not end.went_on and (has_result or (end.status is Status.INTERRUPTED and end.has_saved)):
        fields = _started_over(work, parent)
    elif has_result and end.points and not end.metrics:
        fields = exit_status.of_files(
            f"It loaded the checkpoint of trial {parent.trial}, but logged no new point, so its result would be that trial's. "
            "Give it more to do, such as more epochs, or more patience."
        )
    else:
        return end
    with logged("remove an output that is no result", OSError):
        work.folder.attempt_file(end.trial, end.attempt, "output").unlink(missing_ok=True)
    sizes = {name: size for name, size in end.sizes.items() if name != "output"}
    return replace(end, **fields, returned={}, output="none", output_sha256="", sizes=sizes)


def _started_over(work: Assignment, parent: Parent) -> exit_status.Fields:
    is_program = work.manifest.is_script or work.manifest.is_command
    advice = (
        "If the program needs an argument to go on, resume the run with that as resume_args. Its steps must count on from the checkpoint's."
        if is_program
        else "Let the function go on from trial.restore(), or from its files in trial.checkpoint_dir. Then resume the run with that function."
    )
    return exit_status.of_files(
        f"It was to continue from the checkpoint of trial {parent.trial}, but it started over. {advice}"
    ) | {"cause": Cause.MISMATCH.value}
