"""All the ways that a run can end, each with its status and what to do next.

A driver records most of them. A refresh finds the others, when no driver is left to do so.
"""

from __future__ import annotations

from ..clusters import schedulers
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


def _named(job: Job) -> str:
    return f"Its driver (job {job.id})" if job.role == "driver" else f"Its job {job.id}"


def refusal_from_node(said: str) -> str:
    return (
        f"{said}\nIf jobs may not submit jobs at this site, set `successors` in the cluster's "
        "profile. That many jobs are then queued with the run, and each takes over from one that ends."
    )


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


def canceled_by_hand(job: Job) -> ev.RunEnded:
    reason = f"{_named(job)} was canceled in the scheduler."
    return ev.RunEnded(status=Status.CANCELED, reason=reason)


# It could not start.


def submission_cut_short() -> ev.RunEnded:
    return _interrupted("Its submission was cut short. Resume to start it.")


def resume_failed(error: Exception) -> ev.RunEnded:
    return _error(f"It could not be resumed. {str(error).partition(chr(10))[0]}")


def never_starts(reasons: str, settings: str) -> ev.RunEnded:
    return _error(
        f"Its jobs were waiting in the queue ({reasons}). That request can never be met, so they "
        f"were taken out. Change {settings}, then resume."
    )


def job_cannot_start(job: Job, log: str) -> ev.RunEnded:
    return _error(f"{_named(job)} could not start. Fix the cause, then resume. It printed:\n{log}")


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


def out_of_walltime(launch: ev.Launched, refusal: str) -> ev.RunEnded:
    """Its last job is over, and could queue no other."""
    reason = f"{exit_status.walltime(launch)['reason']} Resume to go on."
    if schedulers.is_single(launch):
        return _interrupted(reason)
    if "successors" in launch.profile:
        return _interrupted(
            f"{reason} All its `successors` are used: more of them carry it further."
        )
    if schedulers.of(launch).is_at_limit(refusal):
        return _interrupted(
            f"{reason} No further job could be queued: {refusal}\nA run needs room for one waiting job "
            "beside a running one. Ask for a longer `walltime`, or another `queue`."
        )
    if refusal:
        return _interrupted(
            f"{reason} No further job could be queued: {refusal_from_node(refusal)}"
        )
    return _interrupted(
        f"{reason} With `successors` in the cluster's profile, it goes on by itself."
    )


def no_driver_left(job: Job, unseen: JobFolder | None) -> ev.RunEnded:
    hint = f" It left no log: can the nodes see {unseen}?" if unseen else ""
    return _interrupted(
        f"{_named(job)} {job.state.value}, and no other took over.{hint} Resume to go on."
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


# It was tracked in the user's own process.


def tracked(status: Status, reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=status, reason=reason)


def tracked_process_gone() -> ev.RunEnded:
    return _interrupted(
        "The kernel or process that ran it is gone, as after a restart or a crash. What it had logged is kept."
    )


# Its job folder failed it.


def disk_full(folder: JobFolder) -> ev.RunEnded:
    return _error(f"The disk or your quota is full at {folder}. Free some space, then resume.")


def folder_moved() -> ev.RunEnded:
    return _interrupted(
        "Its jobs lost their job folder, as that or the project was moved, renamed or deleted "
        "while they ran. Resume to go on from where the project is now."
    )


def folder_gone(folder: JobFolder) -> ev.RunEnded:
    return _error(
        f"Its job folder {folder} is gone; scratch space may have been purged. "
        "What was refreshed or downloaded is kept. Resume runs the rest."
    )
