"""In words: the resources that a run had, what it used of them, and what to ask for next time."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...metrics.usage_curves import highest
from ...model import costs
from ...model import events as ev
from ...model.state import RunState
from ...model.status import Status
from ...model.units import format_duration, format_size, format_value, plural
from ...store import usage as stored
from ...store.layout import Layout
from ..analysis.advice import Advice, Group, as_option, first_sizes
from ..analysis.needs import CORES, GPUS, MEMORY, WALLTIME, Basis, Need, Resource
from ..protocol import reply_types as rt

_SAVED = {
    "core_hours": "core hours",
    "gpu_hours": "GPU hours",
    "memory_gb_hours": "GB hours of memory",
}
_MOST_ROWS = 20


def of_worker(launch: ev.Launched) -> str:
    """Word one worker's resources, such as "4 cores, 1 GPU, 16 GB, 4h"."""
    parts: list[Any] = [
        plural(launch.cores, "core"),
        launch.gpus
        and (f"1/{launch.gpu_sharers} GPU" if launch.gpu_sharers else plural(launch.gpus, "GPU")),
        launch.memory_bytes and format_size(launch.memory_bytes),
        launch.walltime_s and format_duration(launch.walltime_s),
    ]
    return ", ".join(filter(None, parts))


def of_trial(launch: ev.Launched) -> str:
    ranks = f"{launch.ranks} ranks, each with " * (launch.ranks > 1)
    queue = launch.profile.get("queue")
    return ranks + of_worker(launch) + f", in the queue {queue}" * bool(queue)


def sharing(state: RunState) -> str:
    """Word how ranks share the trials, such as "3 trials at once, each on 4 ranks". Else nothing."""
    counts = {own.ranks for own in first_sizes(state.launch).values()} if state.launch else {1}
    if counts == {1}:
        return ""
    ranks = " or ".join(map(str, sorted(counts)))
    return f"{plural(state.pool, 'trial')} at a time, each on {ranks} ranks"


def by_trials(state: RunState, events: Iterable[ev.Event], refreshed: float | None) -> str:
    """Count the time that attempts held their workers' cores and GPUs."""
    wall_s = core_s = gpu_s = 0.0
    launches = stored.launches_by_attempt(events)
    for trial in state.trials:
        for attempt in trial.attempts:
            start, end = attempt
            is_running = trial.status is Status.RUNNING and attempt is trial.attempts[-1]
            until = end.time if end else refreshed if is_running else None
            wall_s += (seconds := max(0.0, (until or 0) - start.time))
            if had := launches.get((start.trial, start.attempt)):
                core_s += seconds * had.cores * had.ranks
                gpu_s += seconds * GPUS.had(had) * had.ranks
    hours = f"{core_s / 3600:,.2f} core hours and {gpu_s / 3600:,.2f} GPU hours"
    return f"{hours}, in {format_duration(wall_s)} of trials{' so far' * state.live}"


def held(total: Mapping[str, float]) -> str:
    hours = f"{total['core_hours']:,.2f} core hours and {total['gpu_hours']:,.2f} GPU hours"
    return f"{hours} held by its jobs, {total['busy_share']:.0%} of that in trials"


def budget(run: Layout, state: RunState, refreshed: float | None) -> list[rt.Spent]:
    """Return how much the run has used of each of its limits, such as "1.2 of 50 GPU hours"."""
    if not (launch := state.launch):
        return []
    ceilings = costs.ceilings(launch.options)
    total = stored.total(run) if ceilings else {}
    found: list[rt.Spent] = [
        {
            "text": f"{_hours(total[unit])} of {costs.in_words({unit: hours})}",
            "share": total[unit] / hours,
        }
        for unit, hours in ceilings.items()
    ]
    if limit_s := launch.max_time_s:
        spent_s = max(0.0, state.spent_s(refreshed if state.live else None))
        text = f"{format_duration(spent_s)} of {format_duration(limit_s)}"
        found.append({"text": text, "share": spent_s / limit_s})
    return found


def _hours(hours: float) -> str:
    """With two decimals, or with two digits where those would show nothing."""
    return format_value(round(hours, 2) if hours >= 0.1 else float(f"{round(hours, 4):.2g}"))


def as_json(advice: Advice) -> rt.Advice | None:
    if not advice.options:
        return None
    has_rules = len(advice.groups) > 1
    return {
        "groups": [
            {
                "title": f"Each worker, where {group.where}"
                if group.where
                else "Each worker" + " of the other trials" * has_rules,
                "needs": [(r.name, _need(group, r, need)) for r, need in group.needs.items()],
            }
            for group in (*advice.groups[1:], advice.groups[0])
            if group.needs
        ],
        "options": " ".join(_words(advice.options)),
        "saving": _saving(advice),
    }


def lines(advice: Advice) -> Iterator[str]:
    if told := as_json(advice):
        for group in told["groups"]:
            yield from ("", f"{group['title']}:")
            yield from (f"  {name:<10}{text}" for name, text in group["needs"])
        yield from ("", "Next time, ask for:", f"  {told['options']}")
        yield from filter(None, [told["saving"]])


def _need(group: Group, resource: Resource, need: Need) -> str:
    now, then = (
        as_option(resource, amount, group.asked) if amount < math.inf else None
        for amount in (need.amount, resource.had(group.asked))
    )
    change = "" if then is None else ", as before" if now == then else f" in place of {then}"
    amount = "Not known" if now is None else f"{now}{change}"
    return " ".join(filter(None, [f"{amount}.", _used(resource, need), _why(resource, need)]))


def _used(resource: Resource, need: Need) -> str:
    if math.isnan(used := need.used):
        return ""
    if resource is CORES:
        has_spare = need.basis is Basis.MEASURED and need.amount > 2 * used + 1
        return (
            f"The busiest trial used {used:.1f}." + " Each child process gets a core." * has_spare
        )
    if resource is MEMORY:
        return f"The peak was {format_size(used)}."
    if resource is WALLTIME:
        return f"The longest job or trial took {format_duration(used)}."
    if not used:
        return "No trial used a GPU."
    return f"The most used was {max(used, 0.01):.0%} of a GPU's time or memory."


def _why(resource: Resource, need: Need) -> str:
    trial = f"Trial {need.trial}"
    match need.basis:
        case Basis.PRUNED:
            return "This allows for the pruned trials to run to their end."
        case Basis.UNMEASURED:
            return f"{trial} was not measured throughout, and may need more."
        case Basis.UNFINISHED if need.trial is None:
            return "The trials that are still to come may need more."
        case Basis.UNFINISHED:
            return f"{trial} has not run to its end, and may need more."
        case Basis.RAN_OUT if resource is WALLTIME:
            return f"{trial} did not fit in its job, and may need even more."
        case Basis.RAN_OUT if resource is GPUS:
            return f"{trial} ran out of GPU memory, and may need a larger GPU."
        case Basis.RAN_OUT:
            return f"{trial} ran out of memory, and may need even more."
    return ""


def rules(resources: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """Write the option `resources` as a command line takes it."""
    for where, asks in resources.items():
        yield f"{where}: {' '.join(f'{name}={value}' for name, value in asks.items())}"


def _words(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name != "resources":
            yield f"--{name.replace('_', '-')} {shlex.quote(str(value))}"
    for rule in rules(options.get("resources", {})):
        is_plain = not set(rule) & set('"$`\\!')  # conditions often have single quotes
        yield "--resources " + (f'"{rule}"' if is_plain else shlex.quote(rule))


def _saving(advice: Advice) -> str:
    saved = advice.saved
    parts = [
        f"{saved[key]:,.2f} {noun}" for key, noun in _SAVED.items() if saved.get(key, 0) >= 0.005
    ]
    if parts:
        listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        return f"That would have saved about {listed}."
    if any(group.asked.whole_nodes for group in advice.groups):
        return "The queue bills whole nodes, so this saves only if more workers then fit on a node."
    return "That would have saved next to nothing." if saved else "That would have saved nothing."


def curves_table(samples: Sequence[stored.Sample]) -> list[str]:
    """Show a trial's usage curves in a few rows. Each has the highest values since the row before."""
    width = math.ceil(len(samples) / _MOST_ROWS) or 1
    rows = [("time", "attempt", "cores", "memory", "GPU", "GPU memory")]
    for start in range(0, len(samples), width):
        last = (own := samples[start : start + width])[-1]
        cores, memory, percent, on_gpu = map(highest, zip(*(s.point[2:] for s in own), strict=True))
        gpu = ("", "") if math.isnan(percent) else (f"{percent:.0f}%", format_size(on_gpu))
        when = format_duration(last.seconds)
        rows.append((when, str(last.attempt), f"{cores:.1f}", format_size(memory), *gpu))
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
