"""How long a live run probably still needs."""

from __future__ import annotations

import statistics
from collections.abc import Mapping

from ...model.costs import Cost
from ...model.events import Launched
from ...model.spec import MAX_TRIALS
from ...model.state import RunState
from ...model.units import format_duration

_RECENT = 50  # trials
_LEAST_PROGRESS = 0.02


def seconds(
    state: RunState, now: float | None, progress: Mapping[int, float] | None = None
) -> float | None:
    """From the trials that have ended, and from the share that running ones have done.

    It is None while no trial runs, as nobody knows how long a queue takes, or while nothing tells.
    """
    if not (state.live and state.running and state.launch and now) or state.is_following:
        return None
    spent = {number: state.trials[number].worked_s(now) for number in state.running}
    wholes = {
        n: spent[n] / share
        for n, share in (progress or {}).items()
        if n in spent and share >= _LEAST_PROGRESS
    }
    known = (trial.finished or trial for trial in state.trials)  # as it was before a restart
    ended = sorted((end.time, t.worked_s(now)) for t in known if (end := t.result))[-_RECENT:]
    if not (durations := [duration for _, duration in ended] or [*wholes.values()]):
        return None
    usual_s = statistics.fmean(durations)
    # One that is overdue is not about to end for that reason.
    running = [
        max(wholes.get(n, usual_s) - s, 0 if n in wholes else 0.1 * s) for n, s in spent.items()
    ]
    waiting = len(state.queued) + state.to_draw
    workers = max(
        1, min(state.pool, sum(job.workers for job in state.holders.values())), len(spent)
    )
    # The waiting trials go to the workers in rounds, and the last round ends with its last worker.
    rounds, rest = divmod(waiting, workers)
    free_at = sorted([*running, *[0.0] * (workers - len(running))])
    left_s = max(at + usual_s * (rounds + (place < rest)) for place, at in enumerate(free_at))
    if limit_s := state.launch.max_time_s:
        left_s = min(left_s, max(0, limit_s - state.spent_s(now)) + max(usual_s, *running))
    if state.launch.budget:
        return min(left_s, max(_paid_s(state, state.launch, workers, now), *running))
    is_bounded = limit_s or len(state.trials) + state.to_draw < MAX_TRIALS or not state.to_draw
    return left_s if is_bounded else None


def _paid_s(state: RunState, launch: Launched, workers: int, now: float) -> float:
    """Return for how much longer the budget pays, had these workers been busy since it was given."""
    rate = Cost(launch.cores, launch.gpus / (launch.gpu_sharers or 1)).times(workers * launch.ranks)
    starts = (attempt.start.time for trial in state.trials for attempt in trial.attempts)
    began = min((time for time in starts if time >= launch.time), default=now)
    return Cost.of_hours(launch.budget).buys(rate) - (now - began)


def text(left_s: float | None) -> str:
    if left_s is None:
        return ""
    unit_s = 60 if left_s < 3600 else 600 if left_s < 86400 else 3600
    return (
        "under a minute left"
        if left_s < 60
        else f"about {format_duration(round(left_s / unit_s) * unit_s)} left"
    )
