"""All the ways that a run can end, each with its status and what to do next.

A driver records most of them. A refresh finds the others, when no driver is left to do so.
"""

from __future__ import annotations

from ..clusters import schedulers
from ..clusters.schedulers.base import Job
from ..model import costs
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.state import RunState
from ..model.status import Status
from ..model.units import format_duration
from ..worker import exit_status


def _error(reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=Status.ERROR, reason=reason)


def _interrupted(reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=Status.INTERRUPTED, reason=reason)


def _named(job: Job) -> str:
    return f"The driver (job {job.id})" if job.role == "driver" else f"Job {job.id}"


def refusal_from_node(said: str) -> str:
    return (
        f"{said}\nIf jobs may not submit jobs at this site, set `successors` in the cluster's profile. "
        "That many extra jobs are then queued with the run. "
        "Each one takes over when an earlier job ends."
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


def budget_spent(launch: ev.Launched) -> ev.SearchEnded:
    """Then no trial is left to run, except the reruns that `confirm` has kept hours for."""
    ceilings = costs.ceilings(launch.options)
    return ev.SearchEnded(
        reason=f"The run reached its budget of {costs.in_words(ceilings)}: too little was left for another trial to finish. "
        f"To go on, resume it with a higher {costs.options_of(ceilings)}.",
        is_spent=True,
    )


def followed_run_ended(launch: ev.Launched, *, is_whole: bool) -> ev.SearchEnded:
    reason = f"{launch.follows['run']} ended before all its trials had. If you resume it, evaluate it again."
    return ev.SearchEnded(reason="" if is_whole else reason)


def cannot_follow(launch: ev.Launched, refusal: str) -> ev.SearchEnded:
    return ev.SearchEnded(
        reason=f"It could not queue a job to wait for further trials of {launch.follows['run']}. "
        f"Evaluate that run again. {refusal}".strip(),
        is_fault=True,
    )


def on_request(action: ev.Action) -> ev.RunEnded:
    return ev.RunEnded(status=Status.CANCELED if action == "cancel" else Status.STOPPED)


def canceled_by_hand(job: Job) -> ev.RunEnded:
    reason = f"{_named(job)} was canceled in the scheduler."
    return ev.RunEnded(status=Status.CANCELED, reason=reason)


# It could not start.


def submission_cut_short() -> ev.RunEnded:
    return _interrupted("The run's submission was cut short. Resume to start it.")


def resume_failed(error: Exception) -> ev.RunEnded:
    return _error(f"The run could not be resumed. {str(error).partition(chr(10))[0]}")


def never_starts(reasons: str, settings: str) -> ev.RunEnded:
    return _error(
        f"The run's jobs were waiting in the queue ({reasons}). "
        f"That request can never be met, so the jobs were canceled. Change {settings}, then resume."
    )


def job_cannot_start(job: Job, log: str) -> ev.RunEnded:
    return _error(f"{_named(job)} could not start. Fix the cause, then resume. It printed:\n{log}")


def workers_cannot_start(last_failure: str) -> ev.RunEnded:
    return _error(f"The workers cannot start. Fix the cause, then resume. {last_failure}")


# Its driver could not go on.


def driver_failed(error: ExpmanError) -> ev.RunEnded:
    return _error(str(error))


def drivers_keep_dying(count: int, log: str) -> ev.RunEnded:
    printed = f" The last one printed:\n{log}" if log else ""
    return _error(
        f"The driver died {count} times in a row with no progress. Resume to try again.{printed}"
    )


def driver_terminated(job_id: str) -> ev.RunEnded:
    """A cancel and a preemption send the same signal."""
    return _interrupted(
        f"The driver (job {job_id}) was ended by signal SIGTERM. The job may have been canceled or preempted. Resume to continue."
    )


def out_of_walltime(launch: ev.Launched, refusal: str) -> ev.RunEnded:
    """Its last job is over, and could queue no other."""
    reason = f"{exit_status.walltime(launch)['reason']} Resume to continue."
    if schedulers.is_single(launch):
        return _interrupted(reason)
    if "successors" in launch.profile:
        return _interrupted(
            f"{reason} The run has used all its `successors`. Raise that number to let it run longer."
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
        f"{reason} To continue automatically, set `successors` in the cluster's profile."
    )


def no_driver_left(job: Job, unseen: str) -> ev.RunEnded:
    hint = f" It left no log. Check that the nodes can see {unseen}." if unseen else ""
    return _interrupted(
        f"{_named(job)} {job.state.value}, and no other job took over.{hint} Resume to continue."
    )


def processes_gone(host: str, *, terminated: bool, silent_for_s: float | None) -> ev.RunEnded:
    """With `silent_for_s`, they are another host's, and only their heartbeat can be seen."""
    if silent_for_s is not None:
        what = f"have given no sign of life for {format_duration(silent_for_s)}"
    elif terminated:
        what = "were ended by signal SIGTERM, perhaps by a shutdown, a logout or the end of a job"
    else:
        what = "are gone, perhaps after a reboot or a kill"
    return _interrupted(f"The run's processes on {host} {what}. Resume to continue.")


# It was tracked in the user's own process.


def tracked(status: Status, reason: str) -> ev.RunEnded:
    return ev.RunEnded(status=status, reason=reason)


def tracked_process_gone() -> ev.RunEnded:
    return _interrupted(
        "The kernel or process that ran it is gone, perhaps after a restart or a crash. Everything it logged is kept."
    )


# Its job folder failed it.


def disk_full(folder: str) -> ev.RunEnded:
    return _error(f"The disk or your quota is full at {folder}. Free some space, then resume.")


def folder_moved() -> ev.RunEnded:
    return _interrupted(
        "The run's jobs lost their job folder. "
        "That folder or the project was moved, renamed or deleted while they ran. "
        "To continue, resume the run from the project's new location."
    )


def folder_gone(folder: str) -> ev.RunEnded:
    return _error(
        f"The job folder {folder} is gone. The scratch space may have been purged. "
        "Everything that was refreshed or downloaded is kept. Resume to run the remaining trials."
    )
