"""Runs in words: their standing, problems, use of resources and next steps, and which trials to plot."""

from __future__ import annotations

import shlex
from collections import Counter
from datetime import datetime

from ..log import logger
from ..manager.jobs_list import Holding
from ..metrics import patterns
from ..model.errors import ExpmanError
from ..model.events import AttemptEnded
from ..model.secrets import redacted
from ..model.spec import UNSEEN, RunSpec
from ..model.state import RunState
from ..model.status import FAILED, LIVE, RESUMABLE, WITH_RESULT, Status
from ..model.units import format_duration, format_size, plural
from ..store import evaluations, rows
from ..store.logs import read_log
from ..store.run_folder import RunFolder, Snapshot
from . import ranking, seeds, time_left

DRAWN_TRIALS = 20
_READ_FOR_A_PATTERN = 50_000  # characters, from the end of a log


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


def shortfall(state: RunState) -> str:
    """Of a run whose status is complete: word the trials that have no result, if there are any."""
    lacking = (
        sum(trial.status in RESUMABLE for trial in state.trials)
        if state.status is Status.COMPLETE
        else 0
    )
    if not lacking:
        return ""
    return "no result" if lacking == len(state.trials) else f"{lacking:,} without a result"


def standing(state: RunState) -> str:
    """Return a run's status, as people are to read it."""
    return f"ended, {lacks}" if (lacks := shortfall(state)) else state.status.value


def headline(run: RunFolder, state: RunState) -> str:
    how = f"has {standing(state)}" if shortfall(state) else _is(state.status)
    return f"{run.id} {how} ({tally(state)})"


def unreadable(run: RunFolder) -> str:
    """Return why a run cannot be read, or "" if it can."""
    try:
        _ = run.spec, run.snapshot()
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


def problems(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> list[str]:
    """Return what is wrong with the run as a whole, besides its reason."""
    state = snapshot.state
    note = snapshot.refreshed.note if not state.live and not state.cleaned else ""
    return [
        *filter(None, [snapshot.refreshed.error, note]),
        *lasting_problems(run, snapshot, known),
        *filter(None, [how_to_get_metrics(run, snapshot, known)]),
        *(
            f"{one.id} is evaluating this run. Refresh to get its scores."
            for one in evaluations.live(run, snapshot.changes)
        ),
    ]


def how_to_get_metrics(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> str:
    """Say so if whole trials gave no metric and no output, with a pattern for what they printed."""
    ends = [t.result for t in snapshot.state.trials if t.result and t.status is Status.COMPLETE]
    is_tracked = snapshot.state.launch and snapshot.state.launch.is_tracked
    if (
        not ends
        or is_tracked
        or run.spec.parse
        or any(r.logged or r.returned or r.info for r in known)
    ):
        return ""
    printed = read_log(run, ends[0].trial, ends[0].attempt)[-_READ_FOR_A_PATTERN:]
    if offer := patterns.made_from(redacted(printed)):
        return f"The run has no metric. To read lines such as {offer.line!r}, run it with --parse {offer.pattern!r}"
    if ends[0].output != "none":
        return ""
    return (
        "The run has no metric. Return a number or a dict, call trial.log, wandb.log or a SummaryWriter, "
        "or print a line such as 'loss 0.25' and add --parse 'loss {loss}'."
    )


def lasting_problems(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> list[str]:
    """Return those that do not come and go with a refresh."""
    found = list(snapshot.state.warnings)
    if snapshot.damaged:
        found.append(
            "Part of its journal is damaged, so a trial may show an earlier status than it reached. The rest of the run is intact."
        )
    if snapshot.state.versions > 1:
        found += filter(
            None, [seeds.mixed_versions(seeds.repeated(run.spec, snapshot.state), known)]
        )
    found += snapshot.changes.warnings
    state, unread = snapshot.state, snapshot.changes.unread.items()
    if any(
        request not in state.requests and key not in state.extensions for request, key in unread
    ):
        found.append(
            "An extension is pending. Its trials are added when one of the run's jobs reads it."
            if state.live
            else "The run ended before an extension was read, so those trials were not added. Extend the run again."
        )
    found += [
        f"{one.run} could not evaluate this run. {one.refusal}"
        for one in snapshot.changes.evaluations[-1:]
        if one.refusal
    ]
    if any(r.status in WITH_RESULT for r in known):
        # This says the same in more detail, and goes once the run is ranked by a metric that it has.
        found = [text for text in found if not text.startswith(UNSEEN)]
        if not all(ranking.best(objective, known) for objective in run.spec.objectives):
            found.append(str(ranking.why_no_best(run, snapshot, known)))
    return found


def remarks(known: list[rows.Row], limit: int = 10) -> list[str]:
    """Return the trials' failures and warnings. Trials with the same text share a line."""
    by_text: dict[str, list[int]] = {}
    for r in known:
        reasons = [r.reason] if r.reason and (r.status in FAILED or r.status in LIVE) else []
        for text in (*reasons, *r.warnings):
            by_text.setdefault(text, []).append(r.number)
    lines = [f"{trial_list(numbers)}: {text}" for text, numbers in by_text.items()]
    return lines if len(lines) <= limit else [*lines[:limit], f"…and {len(lines) - limit} more."]


def trial_list(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 8:,} more" if len(numbers) > 8 else ""
    return f"Trial{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers[:8]))}{more}"


def worth_drawing(spec: RunSpec, known: list[rows.Row]) -> list[int]:
    """Choose the trials to plot at first: the running ones, then the best."""
    logged = (r for r in ranking.ranked(spec.objective, known) if r.logged)
    first = sorted(logged, key=lambda r: r.status is not Status.RUNNING)[:DRAWN_TRIALS]
    return sorted(r.number for r in first)


def colors_taken(size: int) -> int:
    """In a comparison, each run's colours start this far after those of the run before."""
    return min(size, 10)


def format_time(seconds: float | None) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}" if seconds else "never"


def after_request(run: RunFolder, action: str, trial: int | None, *, answered: bool) -> str:
    """Say what a stop, a cancel, a restart or a discard has done so far."""
    snapshot = run.snapshot()
    if not answered:
        return f"The request to {action} is waiting for the driver of {run.id}, which acts on it when it next runs."
    if trial is not None:
        known = rows.row(run, snapshot, trial)
        if action == "restart":
            kept = run.shown(run.kept.trial_dir(trial))
            return f"{run.id}:{trial} starts over, with the run's frozen function. Its earlier downloads stay in {kept}."
        return f"{run.id}:{trial} {_is(known.status)}. {known.reason}".strip()
    running = [rows.row(run, snapshot, number) for number in sorted(snapshot.state.running)]
    return "\n".join([headline(run, snapshot.state) + ".", *remarks(running)])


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
    shares = {
        r.number: min(1.0, r.progress[0] / r.progress[1])
        for r in known
        if r.progress and r.progress[1] > 0
    }
    return time_left.text(time_left.seconds(snapshot.state, snapshot.refreshed.time, shares))


def after_errors(run: RunFolder, state: RunState) -> str:
    if (
        state.live
        or (state.launch and state.launch.is_tracked)
        or not (numbers := state.failed_by_code())
    ):
        return ""
    first = shlex.quote(f"{run.id}:{numbers[0]}")
    return (
        f"`expman show {first}` has the traceback. {mending(run, state.trials[numbers[0]].reason)}"
    )


def mending(run: RunFolder, reason: str) -> str:
    if scored := run.submitted.evaluates:
        return f"Once the cause is fixed, evaluate {scored['run']} again."
    advice = (
        f"Fix the code, then run `expman resume {shlex.quote(run.id)} FUNCTION`. "
        "That runs the failed trials with the fixed function."
    )
    if "'list'" in reason and (name := _list_given(run.spec)):
        advice += f" If {name} was meant to be swept, submit a new run without its brackets."
    return advice


def _list_given(spec: RunSpec) -> str | None:
    for name, (value, *others) in spec.grid.items():
        if isinstance(value, dict) and not others and str(value["show"]).startswith("["):
            return name
    return None
