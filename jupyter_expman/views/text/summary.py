"""Runs in words: their standing, what a request has done, and their use of resources."""

from __future__ import annotations

from collections import Counter
from datetime import datetime

from ...log import logger
from ...manager.masks import Masks
from ...manager.steer.jobs_list import Holding
from ...model.errors import ExpmanError
from ...model.events import AttemptEnded
from ...model.standings import shortfall
from ...model.state import RunState
from ...model.status import Status
from ...model.units import format_duration, format_size, plural
from ...store import rows
from ...store.run_folder import RunFolder, Snapshot
from ..analysis import time_left
from . import problems


def counts(state: RunState) -> dict[Status, int]:
    counted = Counter(trial.status for trial in state.trials)
    return {status: counted[status] for status in Status if counted[status]}


def tally(state: RunState) -> str:
    return (
        ", ".join(f"{count:,} {status}" for status, count in counts(state).items())
        or "no trial yet"
    )


def _is(status: Status) -> str:
    return "has failed" if status is Status.ERROR else f"is {status}"


def standing(state: RunState) -> str:
    """Return a run's status, as people are to read it."""
    return f"ended, {lacks}" if (lacks := shortfall(state)) else state.status.value


def headline(run: RunFolder, state: RunState) -> str:
    how = f"has {standing(state)}" if shortfall(state) else _is(state.status)
    return f"{run.id} {how} ({tally(state)})"


def unreadable(run: RunFolder) -> str:
    """Return why a run cannot be read, or "" if it can."""
    try:
        _ = run.snapshot().spec
    except Exception as error:
        return why_unreadable(run, error)
    return ""


def why_unreadable(run: RunFolder, error: Exception) -> str:
    """Word the failure to read one run, for a caller that goes on with the others."""
    if isinstance(error, ExpmanError):
        return str(error)
    logger.error("Could not read %s.", run.id, exc_info=error)
    return f"{run.id} could not be read, and may be damaged. {type(error).__name__}: {error}"


def reason(snapshot: Snapshot) -> str:
    return snapshot.refreshed.note if snapshot.state.live else snapshot.state.reason


def format_time(seconds: float | None) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}" if seconds else "never"


def after_request(run: RunFolder, action: str, trial: int | None, *, answered: bool) -> str:
    """Say what a stop, a cancel, a restart or a discard has done so far."""
    snapshot = run.snapshot()
    if not answered:
        return f"The request to {action} is waiting. It takes effect as soon as a job of {run.id} reads it."
    if stopping := problems.stopping(run, snapshot.state):
        return stopping
    if trial is not None:
        known = rows.row(run, snapshot, trial)
        if action == "restart":
            return f"{run.id}:{trial} starts over, with the run's frozen function. If that gives no result, it keeps the one that it had."
        return f"{run.id}:{trial} {_is(known.status)}. {Masks([run]).message(known.reason)}".strip()
    running = [rows.row(run, snapshot, number) for number in sorted(snapshot.state.running)]
    remarks = map(Masks([run]).message, problems.remarks(running))
    return "\n".join([headline(run, snapshot.state) + ".", *remarks])


def usage(end: AttemptEnded, elapsed_s: float) -> str:
    """Word what an attempt used, such as "3m of CPU (1.9 cores), 2.1 GB of memory"."""
    used, parts = end.usage, []
    if (cpu_s := used.get("cpu_s")) is not None:
        cores = f" ({cpu_s / elapsed_s:.1f} cores)" if elapsed_s >= 1 else ""
        parts.append(f"{format_duration(cpu_s)} of CPU{cores}")
    if memory := used.get("peak_memory_bytes"):
        parts.append(f"{format_size(memory)} of memory")
    if (percent := used.get("gpu_percent")) is not None:
        parts.append(f"GPU {percent:.0f}% busy")
    if memory := used.get("gpu_memory_bytes"):
        parts.append(f"{format_size(memory)} of GPU memory")
    if (wait_s := used.get("data_wait_s")) is not None:
        parts.append(f"{format_duration(wait_s)} waiting for data")
    return ", ".join(parts)


def holding(held: Holding) -> str:
    """Word what a run holds, such as "slurm: 3 jobs running (12m left), 1 queued (Resources); 4 GB"."""
    left = f" ({format_duration(held.time_left_s)} left)" if held.time_left_s is not None else ""
    why = f" ({held.why_pending})" if held.why_pending else ""
    jobs = [
        f"{plural(count, 'job')} {state}"
        for count, state in (
            (held.running_jobs, f"running{left}"),
            (held.queued_jobs, f"queued{why}"),
        )
        if count
    ]
    return f"{held.cluster}: {', '.join(jobs) or 'no job'}; {format_size(held.size)}"


def time_needed(snapshot: Snapshot, known: list[rows.Row]) -> str:
    shares = {r.number: r.fraction for r in known if r.fraction is not None}
    return time_left.text(time_left.seconds(snapshot.state, snapshot.refreshed.time, shares))
