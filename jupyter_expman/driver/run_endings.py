"""All the ways that a run can end, each with its status and what to do next.

A driver records most of them. A refresh finds the others, when no driver is left to do so.
"""

from __future__ import annotations

from ..clusters.schedulers.base import Job
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.state import RunState
from ..model.status import Status
from ..model.units import format_duration
from ..store.job_folder import JobFolder
from ..worker import exit_status


def _error(reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=Status.ERROR, reason=reason)


def _interrupted(reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=Status.INTERRUPTED, reason=reason)


# Its work is done, or the user has ended it.


def natural_end(state: RunState) -> ev.RunEnded | None:
    """Return how the run ends, if no trial is left to run."""
    if state.queued or state.running or state.to_draw:
        return None
    if state.asked in ("stop", "cancel"):
        return on_request(state.asked)
    if (end := state.search_end) and end.is_fault:
        return _error(end.reason)
    return ev.RunEnded(status=Status.COMPLETE, reason=end.reason if end else "")


def on_request(action: ev.Action) -> ev.RunEnded:
    return ev.RunEnded(status=Status.CANCELED if action == "cancel" else Status.STOPPED)


def canceled_by_hand(job_id: str) -> ev.RunEnded:
    reason = f"Its driver (job {job_id}) was canceled in the scheduler."
    return ev.RunEnded(status=Status.CANCELED, reason=reason)


# It could not start.


def submission_cut_short() -> ev.RunEnded:
    return _interrupted("Its submission was cut short. Resume to start it.")


def resume_failed(error: Exception) -> ev.RunEnded:
    return _error(f"It could not be resumed. {str(error).partition(chr(10))[0]}")


def driver_cannot_start(job_id: str, log: str) -> ev.RunEnded:
    return _error(
        f"Its driver (job {job_id}) could not start. Fix the cause, then resume. It printed:\n{log}"
    )


def workers_cannot_start(last_failure: str) -> ev.RunEnded:
    return _error(f"Its workers cannot start. Fix the cause, then resume. {last_failure}")


# Its driver could not go on.


def driver_failed(error: ExpmanError) -> ev.RunEnded:
    return _error(str(error))


def drivers_keep_dying(count: int, log: str) -> ev.RunEnded:
    printed = f" The last one printed:\n{log}" if log else ""
    return _error(
        f"Its driver died {count} times in a row with no progress. Resume to try again.{printed}"
    )


def driver_terminated(job_id: str) -> ev.RunEnded:
    """A cancel and a preemption send the same signal."""
    return _interrupted(
        f"Its driver (job {job_id}) was ended by signal SIGTERM, and nothing tells "
        "whether that was meant. Resume to go on."
    )


def out_of_walltime(launch: ev.Launched) -> ev.RunEnded:
    return _interrupted(f"{exit_status.walltime(launch)['reason']} Resume to go on.")


def no_driver_left(job: Job, unseen: JobFolder | None) -> ev.RunEnded:
    hint = f" It left no log: can the nodes see {unseen}?" if unseen else ""
    return _interrupted(
        f"Its driver (job {job.id}) {job.state.value}, and no other took over.{hint} Resume to go on."
    )


def processes_gone(host: str, *, terminated: bool, silent_for_s: float | None) -> ev.RunEnded:
    """With `silent_for_s`, they are another host's, and only their heartbeat can be seen."""
    if silent_for_s is not None:
        what = f"have given no sign of life for {format_duration(silent_for_s)}"
    elif terminated:
        what = "were ended by signal SIGTERM, as at a shutdown, a logout or the end of a job"
    else:
        what = "are gone, as after a reboot or a kill"
    return _interrupted(f"Its processes on {host} {what}. Resume to go on.")


# Its job folder failed it.


def disk_full(folder: JobFolder) -> ev.RunEnded:
    return _error(f"The disk or your quota is full at {folder}. Free some space, then resume.")


def folder_gone(folder: JobFolder) -> ev.RunEnded:
    return _error(
        f"Its job folder {folder} is gone; scratch space may have been purged. "
        "What was refreshed or downloaded is kept. Resume runs the rest."
    )
