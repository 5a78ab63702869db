"""The sizes of job that `resources` and `max_memory` add to a launch. All are pure functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import format_size, gpu_shares, parse_gpus, parse_size
from . import schedulers

# The keys of a profile that would beat a size's own, or that suit only the profile's own size.
_DISPLACED = {
    "cores": ("job_cpu", "per_job"),
    "memory": ("job_mem", "per_job"),
    "gpus": ("per_job",),
    "ranks": ("per_job",),
}


class Wanted(NamedTuple):
    name: str
    rule: int
    asks: dict[str, Any]
    is_limit: bool = False  # its memory is, so it gets less where no node has as much

    def applied_to(self, launch: ev.Launched) -> ev.Launched:
        gone = {"ranks", *(key for asked in self.asks for key in _DISPLACED.get(asked, ()))}
        profile = {k: v for k, v in (launch.profile | self.asks).items() if k not in gone}
        ranks = self.asks.get("ranks", launch.ranks)
        return replace(launch, size=self.name, profile=profile, ranks=ranks)


def wanted(launch: ev.Launched) -> list[Wanted]:
    """`launch` has its own resources filled in."""
    rules: list[dict[str, Any]] = [{}, *launch.options.get("resources", {}).values()]
    found = [size for rule, asks in enumerate(rules) for size in _grown(launch, rule, asks)][1:]
    if "max_memory" in launch.options:
        _check_can_grow(launch, has_grown=len(found) >= len(rules))
    key = "allocation" if schedulers.is_single(launch) else "successors"
    if found and key in launch.profile and schedulers.of(launch).has_queue:
        raise ExpmanError(
            f"`{'resources' if rules[1:] else 'max_memory'}` needs jobs that can queue jobs of another size, "
            f"but the profile's `{key}` says that they queue none. Submit one run for each size, with `where`."
        )
    return found


def _check_can_grow(launch: ev.Launched, *, has_grown: bool) -> None:
    limit = launch.options["max_memory"]
    if (launch.memory_bytes or 0) > parse_size("max_memory", limit):
        raise ExpmanError(
            f"max_memory={limit!r} is less than the {format_size(launch.memory_bytes or 0)} that each trial begins with. "
            "Raise it, or lower `memory`."
        )
    if not (has_grown or launch.memory_bytes):
        raise ExpmanError("max_memory needs `memory`, which is how much each trial begins with.")


def _grown(launch: ev.Launched, rule: int, asks: dict[str, Any]) -> Iterator[Wanted]:
    """Yield a rule's own size, and then those that its trials can grow into."""
    memories, shares = [dict[str, Any]()], [dict[str, Any]()]
    if limit := launch.options.get("max_memory"):
        most = parse_size("max_memory", limit) >> 20
        size = parse_size("memory", asks["memory"]) if "memory" in asks else launch.memory_bytes
        megabytes = math.ceil((size or 0) / (1 << 20))
        while 0 < megabytes < most:
            memories.append({"memory": f"{(megabytes := min(2 * megabytes, most))}MB"})
        kind, amount = parse_gpus(asks.get("gpus", launch.profile.get("gpus", 0)))
        sharers = gpu_shares(amount)[1]
        while sharers := sharers // 2:
            share = round(1 / sharers, 6) if sharers > 1 else 1
            shares.append({"gpus": f"{kind}:{share}" if kind else share})
    for (m, memory), (g, gpus) in itertools.product(enumerate(memories), enumerate(shares)):
        name = f"{rule or ''}" + f"m{m}" * bool(m) + f"g{g}" * bool(g)
        yield Wanted(name, rule, asks | memory | gpus, is_limit=bool(m))


def joined(launch: ev.Launched, others: list[tuple[Wanted, ev.Launched]]) -> ev.Launched:
    """Return the launch with these as its sizes. Each has its resources filled in."""
    base, sizes = vars(launch), {}
    for size, own in others:
        if own.server != launch.server:
            raise ExpmanError(
                f"resources names the queue {size.asks['queue']!r}, which is another server's. All jobs of a run must be on one."
            )
        kept = vars(own).keys() - {"size", "profile", "pool"}
        fields = {name: vars(own)[name] for name in sorted(kept) if vars(own)[name] != base[name]}
        sizes[size.name] = {"rule": size.rule, "asks": size.asks, "fields": fields}
    return replace(launch, sizes=sizes)


def with_slots(launches: list[ev.Launched], *, first_is_used: bool) -> list[ev.Launched]:
    """Let these sizes of a local pool take turns on its GPUs. A slot is the smallest share of one."""
    if not (first := launches[0]).devices or len(launches) == 1:
        return launches
    per_gpu = math.lcm(*(own.gpu_sharers or 1 for own in launches))
    widths = [
        own.per_job * own.ranks * own.gpus * per_gpu // (own.gpu_sharers or 1) for own in launches
    ]
    # A pool may be larger than the machine on purpose.
    asked = math.ceil(first.pool / first.per_job) * widths[0] * first_is_used
    every = max(len(first.devices) * per_gpu, asked, *widths)
    return [
        replace(own, all_slots=every, job_slots=n) for own, n in zip(launches, widths, strict=True)
    ]
