"""What one worker needs for some trials: cores, memory, GPUs and walltime. All are pure functions.

Only measurements lower a need. A trial that has not shown all that it needs keeps what it had.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from ...metrics.usage_curves import highest
from ...model import events as ev
from ...model.status import Cause, Status
from ...store.usage import Sample

GB = 1 << 30
_HEADROOM, _TIME_HEADROOM = 1.25, 1.5
_TIGHT = 1.1  # what a trial had is enough if it is this much more than it used
_WORKER_BYTES = GB  # the worker's own process, and the driver, are in the job too
_START_S = 600  # for the job's script, before anything is measured
_SHARES = (0.25, 0.5, 1)
_MOST_EXAMPLES = 20  # of finished trials, whose curves are read


class Try(NamedTuple):
    """One attempt, and the resources that it had."""

    had: ev.Launched
    seconds: float
    end: ev.AttemptEnded | None


class Trial(NamedTuple):
    number: int
    status: Status
    tries: Sequence[Try]

    @property
    def end(self) -> ev.AttemptEnded | None:
        return self.tries[-1].end if self.tries else None

    @property
    def is_pruned(self) -> bool:
        return self.status is Status.STOPPED and bool(self.end and self.end.cause == Cause.PRUNED)


class Basis(IntEnum):
    """Why a need is what it is. Of two equal needs, the later basis is the one to tell."""

    MEASURED = 0
    PRUNED = 1  # it would have grown as the finished trials did
    UNMEASURED = 2
    UNFINISHED = 3
    RAN_OUT = 4


class Need(NamedTuple):
    amount: float  # infinity if it is not known, and the trial had no limit
    basis: Basis
    trial: int | None
    used: float = math.nan  # the most that any of the trials was seen to use


class Resource:
    name = ""
    curves: tuple[str, ...] = ()  # which show how its use grows during a trial

    def had(self, launch: ev.Launched) -> float:
        raise NotImplementedError

    def used(self, one: Try) -> float:
        """NaN if it was not measured."""
        raise NotImplementedError

    def roomy(self, used: float, one: Try) -> float:
        """Add headroom, and round up to what a person would ask for."""
        raise NotImplementedError

    def is_tight(self, used: float, one: Try) -> bool:
        return used * _TIGHT > self.had(one.had)

    def ran_out(self, end: ev.AttemptEnded) -> bool:
        return False

    def more_than(self, had: float) -> float:
        return 2 * had


def _figure(one: Try, key: str) -> float:
    return one.end.usage.get(key, math.nan) if one.end else math.nan


class _Cores(Resource):
    name, curves = "cores", ("cores",)

    def had(self, launch: ev.Launched) -> float:
        return launch.cores

    def used(self, one: Try) -> float:
        return _figure(one, "cores")

    def roomy(self, used: float, one: Try) -> float:
        # One thread needs one core. A loader with more workers than cores would be warned of.
        wanted = highest([math.ceil(used * _HEADROOM - 0.35), _figure(one, "children"), 1])
        return min(wanted, max(one.had.cores, math.ceil(used)))  # which a node is known to have

    def is_tight(self, used: float, one: Try) -> bool:
        """A trial that fills its cores is well. One that takes others' cores is not."""
        return used > one.had.cores * _HEADROOM


class _Memory(Resource):
    name, curves = "memory", ("memory_bytes",)

    def had(self, launch: ev.Launched) -> float:
        return launch.memory_bytes or math.inf

    def used(self, one: Try) -> float:
        return _figure(one, "worker_memory_bytes" if one.had.ranks > 1 else "peak_memory_bytes")

    def roomy(self, used: float, one: Try) -> float:
        return math.ceil((used * _HEADROOM + _WORKER_BYTES) / GB) * GB

    def ran_out(self, end: ev.AttemptEnded) -> bool:
        return end.cause == Cause.MEMORY and end.code != ev.GPU_FULL


class _Gpus(Resource):
    """A GPU is measured whole, so on a shared one a trial is charged with its neighbours' use."""

    name, curves = "gpus", ("gpu_percent", "gpu_memory_bytes")

    def had(self, launch: ev.Launched) -> float:
        return launch.gpus / (launch.gpu_sharers or 1)

    def used(self, one: Try) -> float:
        return highest([_figure(one, "gpu_load"), _figure(one, "gpu_memory_share")])

    def roomy(self, used: float, one: Try) -> float:
        if not used and "gpus" in one.had.profile:  # a local pool hands them out unasked
            return 0
        if one.had.gpus > 1 or one.had.ranks > 1:  # NCCL needs a GPU for each process
            return one.had.gpus
        return next((share for share in _SHARES if share >= used * _HEADROOM), 1)

    def is_tight(self, used: float, one: Try) -> bool:
        return False

    def ran_out(self, end: ev.AttemptEnded) -> bool:
        return end.code == ev.GPU_FULL

    def more_than(self, had: float) -> float:
        return max(had, 1 if had > 0.25 else 2 * had)


class _Walltime(Resource):
    name = "walltime"

    def had(self, launch: ev.Launched) -> float:
        return launch.walltime_s or math.inf

    def used(self, one: Try) -> float:
        return one.seconds if one.end and one.had.walltime_s else math.nan

    def roomy(self, used: float, one: Try) -> float:
        seconds = used * _TIME_HEADROOM + _START_S + one.had.grace_s
        unit_s = 600 if seconds < 7200 else 3600
        return math.ceil(seconds / unit_s) * unit_s

    def is_tight(self, used: float, one: Try) -> bool:
        """A trial that saves checkpoints goes on in the next job."""
        is_in_one_piece = one.end is not None and not one.end.checkpoint and used == one.seconds
        return is_in_one_piece and super().is_tight(used, one)

    def ran_out(self, end: ev.AttemptEnded) -> bool:
        return end.cause == Cause.WALLTIME and end.status is Status.ERROR


RESOURCES: Sequence[Resource] = _Cores(), _Memory(), _Gpus(), _Walltime()
CORES, MEMORY, GPUS, WALLTIME = RESOURCES


class Needs:
    """Of trials that ask for the same resources."""

    def __init__(
        self, asked: ev.Launched, trials: Sequence[Trial], read: Callable[[int], Sequence[Sample]]
    ) -> None:
        self._asked, self._trials, self._read = asked, trials, cache(read)
        finished = [t for t in trials if t.status is Status.COMPLETE and t.end]
        self._lengths = {trial.end.points for trial in finished if trial.end}
        self._examples = sorted(finished, key=lambda t: -highest([0, *map(MEMORY.used, t.tries)]))
        del self._examples[_MOST_EXAMPLES:]
        self._growth = cache(self._find_growth)

    def of(self, resource: Resource, *, longest_job_s: float, has_more: bool) -> Need | None:
        """Return None if no trial was measured. `has_more` says that more trials may be drawn."""
        needs = [self._of_trial(resource, trial) for trial in self._trials]
        used = highest(need.used for need in needs)
        if math.isnan(used) and all(need.basis is not Basis.RAN_OUT for need in needs):
            return None
        had = resource.had(self._asked)
        if has_more:
            needs.append(Need(had, Basis.UNFINISHED, None))
        if resource is WALLTIME:  # a job runs one trial after another
            whole = resource.roomy(longest_job_s, Try(self._asked, longest_job_s, None))
            needs.append(Need(min(had, whole), Basis.MEASURED, None))
            used = highest([used, longest_job_s])
        return max(needs, key=lambda need: need[:2])._replace(used=used)

    def _of_trial(self, resource: Resource, trial: Trial) -> Need:
        if not trial.tries:
            return Need(resource.had(self._asked), Basis.UNFINISHED, trial.number)
        last, each = trial.tries[-1], [resource.used(one) for one in trial.tries]
        had, seen = resource.had(last.had), sum(each) if resource is WALLTIME else highest(each)
        if last.end and resource.ran_out(last.end):
            return Need(resource.more_than(had), Basis.RAN_OUT, trial.number, seen)
        # What it ran out of, it has used, though no look may have caught that.
        short = [resource.had(o.had) for o in trial.tries if o.end and resource.ran_out(o.end)]
        least = min(had, max(map(resource.more_than, short), default=0)) if short else 0
        used = highest([0, seen])
        roomy = max(resource.roomy(used, one) for one in trial.tries)
        enough = max(least, roomy if resource.is_tight(used, last) else min(had, roomy))
        kept = max(enough, had, resource.had(self._asked))
        if trial.status is not Status.COMPLETE and not trial.is_pruned:
            return Need(kept, Basis.UNFINISHED, trial.number, seen)
        if any(map(math.isnan, each)):
            return Need(kept, Basis.UNMEASURED, trial.number, seen)
        if not trial.is_pruned:
            return Need(enough, Basis.MEASURED, trial.number, seen)
        if (growth := self._growth_after(resource, trial)) == math.inf:
            return Need(kept, Basis.UNFINISHED, trial.number, seen)
        grown = min(had, resource.roomy(used * growth, last))
        return Need(max(enough, grown), Basis.PRUNED, trial.number, seen)

    def _growth_after(self, resource: Resource, pruned: Trial) -> float:
        """Return the factor by which its use may have grown by its end. Infinity if nothing tells."""
        assert pruned.end
        done, total = pruned.end.progress or (pruned.end.points, max(self._lengths, default=0))
        if not 0 < done < total:
            return math.inf
        if resource is WALLTIME:
            return total / done if pruned.end.progress or len(self._lengths) == 1 else math.inf
        return self._growth(resource, int(100 * done / total))

    def _find_growth(self, resource: Resource, percent: int) -> float:
        """Return the most that a finished trial's use has grown, after this much of its time."""
        factors = []
        for trial in self._examples:
            samples = self._read(trial.number)
            until_s = sum(one.seconds for one in trial.tries) * percent / 100
            for name in resource.curves:
                early = highest(getattr(s.point, name) for s in samples if s.seconds <= until_s)
                whole = highest(getattr(sample.point, name) for sample in samples)
                if resource is MEMORY:  # whose record has the peaks between the looks too
                    whole = highest([whole, *map(resource.used, trial.tries)])
                factors.append(1 if whole == early else whole / early if early > 0 else math.inf)
        return max(factors, default=math.inf)
