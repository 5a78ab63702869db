"""The options that would have been enough for a run, and what they would have saved."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...clusters import schedulers
from ...control.trial_sizes import TrialSizes
from ...model import events as ev
from ...model.spec import shares_trials
from ...model.status import Cause, Status
from ...model.units import format_duration, gpu_shares, parse_gpus, parse_size
from ...store import usage
from ...store.run_folder import RunFolder
from ...store.usage import Bill, Sample
from .needs import CORES, GB, GPUS, MEMORY, RESOURCES, WALLTIME, Need, Needs, Resource, Trial, Try


class Group(NamedTuple):
    """The trials that meet one condition of `resources`, or none."""

    where: str
    asked: ev.Launched
    needs: dict[Resource, Need]  # of what was measured


class Advice(NamedTuple):
    groups: list[Group]
    options: dict[str, Any]  # as `run` takes them
    saved: dict[str, float]  # of core_hours, gpu_hours and memory_gb_hours, those above 0


def of_run(run: RunFolder) -> Advice:
    snapshot = run.snapshot()
    state, events = snapshot.state, run.read_events()
    if not (launch := state.launch) or not launch.per_job:  # it had no jobs, or measured nothing
        return Advice([], {}, {})
    had, sizes = usage.launches_by_attempt(events), TrialSizes(snapshot.spec, launch)
    by_rule: dict[int, list[Trial]] = defaultdict(list)
    for number, trial in enumerate(state.trials):
        tries = [
            Try(had.get((number, start.attempt), launch), usage.seconds_of(start, end), end)
            for start, end in trial.counted
            if not (end and end.cause == Cause.NEVER_BEGAN)
        ]
        if trial.status is not Status.DISCARDED:
            by_rule[_rule(launch, sizes.of(number, trial))].append(
                Trial(number, trial.status, tries)
            )
    return advise(
        launch,
        by_rule,
        usage.bills(run, events),
        lambda number: usage.samples(run, state.trials[number]),
        has_more=bool(state.to_draw),
    )


def advise(
    launch: ev.Launched,
    by_rule: dict[int, list[Trial]],
    bills: Sequence[Bill],
    read: Callable[[int], Sequence[Sample]],
    *,
    has_more: bool = False,
) -> Advice:
    """The rules are numbered from 1, and the trials under 0 meet none."""
    groups, saved = [], dict[str, float]()
    for rule, asked in sorted(first_sizes(launch).items()):
        trials, where = by_rule.get(rule, []), condition(asked)
        own = [b for b in bills if b.role != "driver" and condition(b.launch) == where]
        longest_s = max((bill.held.seconds for bill in own), default=0)
        judge, needs = Needs(asked, trials, read), {}
        for resource in RESOURCES:
            if need := judge.of(resource, longest_job_s=longest_s, has_more=has_more):
                needs[resource] = need
        if GPUS in needs:
            share = _share_to_fill(needs[GPUS].amount, asked, len(trials))
            needs[GPUS] = needs[GPUS]._replace(amount=share)
        groups.append((Group(where, asked, needs), own))
    # A rule's trials get the plain option too, unless the rule has a value of its own.
    plain = groups[0][0].needs
    for resource in [*plain]:
        if any(_amount(group, resource) == math.inf for group, _ in groups[1:]):
            del plain[resource]
    for group, own in groups:
        for name, hours in _saved(group, own).items():
            saved[name] = saved.get(name, 0) + hours
    found = [group for group, _ in groups]
    return Advice(found, _options(found), {name: h for name, h in saved.items() if h > 0})


def _rule(launch: ev.Launched, size: str) -> int:
    return int(launch.sizes[size]["rule"]) if size else 0


def first_sizes(launch: ev.Launched) -> dict[int, ev.Launched]:
    """Return, by rule, the size that its trials begin with."""
    return {_rule(launch, size): launch.sized(size) for size in reversed(["", *launch.sizes])}


def condition(sized: ev.Launched) -> str:
    """Return the condition of `resources` that the trials of a size meet, or nothing."""
    return sized.rules[rule - 1]["where"] if (rule := _rule(sized, sized.size)) else ""


def _may_set_pool(asked: ev.Launched) -> bool:
    """A larger local pool might not fit the machine. In a sequential mode, `pool` counts ranks."""
    is_sequential = shares_trials(asked.options.get("mode", ""))
    return schedulers.of(asked).has_queue and not asked.rules and not is_sequential


def _share_to_fill(share: float, asked: ev.Launched, trials: int) -> float:
    """A smaller share saves nothing unless there are workers to fill the GPU."""
    while 0 < share < min(1, GPUS.had(asked)):
        sharers = gpu_shares(share)[1]
        fills_pool = _may_set_pool(asked) or not asked.pool % sharers
        if fills_pool and sharers <= trials and not asked.profile.get("per_job", 0) % sharers:
            break
        share = min(GPUS.more_than(share), GPUS.had(asked))
    return share


def _amount(group: Group, resource: Resource) -> float:
    need = group.needs.get(resource)
    return need.amount if need else resource.had(group.asked)


def as_option(resource: Resource, amount: float, asked: ev.Launched) -> int | float | str:
    if resource is MEMORY:
        return f"{math.ceil(amount / (1 << 20))}MB" if amount % GB else f"{amount / GB:.0f}GB"
    if resource is WALLTIME:
        return format_duration(amount).replace(" ", "")
    number = int(amount) if amount == int(amount) else round(amount, 6)
    kind = parse_gpus(asked.profile.get("gpus", 0))[0] if resource is GPUS and amount else ""
    return f"{kind}:{number}" if kind else number


def _options(groups: list[Group]) -> dict[str, Any]:
    plain, *by_rule = groups
    launch = plain.asked

    def of(group: Group) -> dict[str, Any]:
        named = (r for r in RESOURCES if r in group.needs or r in plain.needs)
        return {
            resource.name: as_option(resource, amount, group.asked)
            for resource in named
            if (amount := _amount(group, resource)) < math.inf
            # A local pool's GPUs need not be asked for, and its next machine may have none.
            and (resource is not GPUS or "gpus" in group.asked.profile or 0 < amount < 1)
        }

    if not any(group.needs for group in groups):
        return {}
    options = of(plain)
    if (sharers := gpu_shares(share := _amount(plain, GPUS))[1]) and share < GPUS.had(launch):
        if launch.pool % sharers:
            options["pool"] = math.ceil(launch.pool / sharers) * sharers
    if limit := launch.options.get("max_memory"):  # which may not be less than `memory`
        most = max(_amount(group, MEMORY) for group in groups)
        if parse_size("max_memory", limit) < most < math.inf:
            options["max_memory"] = as_option(MEMORY, most, launch)
    if by_rule:
        options["resources"] = {
            g.where: launch.sizes[g.asked.size]["asks"] | of(g) for g in by_rule
        }
    return options


def _saved(group: Group, bills: Sequence[Bill]) -> dict[str, float]:
    """Take the jobs to last as long as they did. A whole node costs the same whatever is asked for."""
    saved: dict[str, float] = defaultdict(float)
    for had, _, held in (bill for bill in bills if not bill.launch.whole_nodes):
        hours, workers = held.seconds / 3600, held.cores / had.cores
        for name, resource, amount in (
            ("core_hours", CORES, held.cores),
            ("gpu_hours", GPUS, held.gpus),
            ("memory_gb_hours", MEMORY, workers * (had.memory_bytes or 0) / GB),
        ):
            if (need := group.needs.get(resource)) and amount and need.amount < math.inf:
                saved[name] += hours * amount * (1 - need.amount / (resource.had(had) or math.inf))
    return saved
