"""What a run has cost."""

from __future__ import annotations

from collections.abc import Iterable

from ...model import events as ev
from ...model.state import RunState
from ...model.status import Status
from ...model.units import format_duration


def usage(state: RunState, events: Iterable[ev.Event], refreshed: float | None) -> str:
    """Count the time that attempts held their workers' cores and GPUs."""
    wall_s = core_s = gpu_s = 0.0
    launches = [e for e in events if isinstance(e, ev.Launched)]
    for trial in state.trials:
        for attempt in trial.attempts:
            start, end = attempt
            launch = next((e for e in reversed(launches) if e.time <= start.time), launches[0])
            is_running = trial.status is Status.RUNNING and attempt is trial.attempts[-1]
            until = end.time if end else refreshed if is_running else None
            seconds = max(0.0, (until or 0) - start.time)
            wall_s += seconds
            core_s += seconds * launch.cores * launch.ranks
            gpu_s += seconds * launch.gpus * launch.ranks
    hours = f"{core_s / 3600:,.2f} core hours and {gpu_s / 3600:,.2f} GPU hours"
    return f"{hours}, in {format_duration(wall_s)} of trials{' so far' * state.live}"
