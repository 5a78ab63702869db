"""How a run stands: which trial or setting leads it, and how many trials have no result.

With seeds, the setting with the best mean leads.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from . import fronts
from .events import AttemptEnded
from .spec import Drawn, Objective, RunSpec, Scalar, shown, value_key
from .state import RunState
from .status import FAILED, LIVE, RESUMABLE, Cause, Status
from .units import first_few, format_value, plural

SEED = "seed"
Scores = Mapping[
    int, Sequence[float | None]
]  # of each trial that has a result, one for each objective


class Spread(NamedTuple):
    mean: float
    deviation: float  # of the sample; NaN for one value
    n: int

    @classmethod
    def of(cls, values: Iterable[Scalar]) -> Spread:
        """Only finite numbers count."""
        finite = [v for v in values if isinstance(v, int | float) and abs(v) < 1e308]
        if not (n := len(finite)):
            return cls(math.nan, math.nan, 0)
        mean = finite[0] if len(set(finite)) == 1 else math.fsum(v / n for v in finite)
        deviation = math.hypot(*(v - mean for v in finite)) / math.sqrt(n - 1 or math.nan)
        return cls(float(mean), deviation, n)

    def text(self) -> str:
        """Return "mean ± standard deviation", rounded as in the view."""
        if self.n < 2:
            return format_value(self.mean)
        if self.deviation >= 1e-4 and abs(self.mean) + self.deviation < 1e7:
            decimals = max(0, 1 - math.floor(math.log10(self.deviation)))
            return f"{self.mean:.{decimals}f} ± {self.deviation:.{decimals}f}"
        return f"{format_value(self.mean)} ± {self.deviation:.2g}"


def groups(spec: RunSpec, state: RunState, over: Sequence[str] = (SEED,)) -> list[list[int]]:
    """Return the trials that are alike in all other parameters. A discarded one is in no group."""
    others = [name for name in spec.swept if name not in over]
    found: dict[tuple[str, ...], list[int]] = {}
    for number, trial in enumerate(state.trials):
        if trial.status is not Status.DISCARDED:
            params = spec.params(number, trial.drawn)
            key = tuple(repr(value_key(params[name])) if name in params else "" for name in others)
            found.setdefault(key, []).append(number)
    return list(found.values())


def repeated(spec: RunSpec, state: RunState) -> list[list[int]]:
    """Return the groups over the seed, or none if no setting has several seeds."""
    found = groups(spec, state) if SEED in spec.swept else []
    return found if any(len(group) > 1 for group in found) else []


def label(spec: RunSpec, number: int, drawn: Drawn | None) -> str:
    """Name a setting by the parameters that set it apart."""
    params = spec.params(number, drawn)
    names = (name for name in spec.swept if name != SEED and name in params)
    return ", ".join(f"{name}={format_value(shown(params[name]))}" for name in names)


def is_ranked(spec: RunSpec, end: AttemptEnded) -> bool:
    """What an Optuna objective reports as it trains need not be on the scale of what it returns."""
    return not (spec.suggests and end.cause == Cause.PRUNED and not end.returned)


def front(objectives: Sequence[Objective], scores: Scores) -> list[int]:
    """Return the trials that no other beats in every objective, from the best in the first on."""
    losses = {
        number: tuple(o.loss(s) for o, s in zip(objectives, own, strict=True) if s is not None)
        for number, own in scores.items()
        if objectives and None not in own
    }
    depths = fronts.depths(list(losses.values()))
    return sorted(
        (n for n, depth in zip(losses, depths, strict=True) if not depth), key=losses.__getitem__
    )


def ranked_settings(
    objective: Objective | None, found: list[list[int]], scores: Scores
) -> list[tuple[list[int], Spread]]:
    """Return each group with its objective, the best mean first and those with none last."""
    scored = [
        (group, Spread.of(scores[n][0] for n in group if objective and n in scores))
        for group in found
    ]
    return sorted(
        scored,
        key=lambda pair: objective.loss(pair[1].mean) if objective and pair[1].n else math.inf,
    )


class Lead(NamedTuple):
    trials: list[int]  # the best one, the seeds of the best setting, or the front
    short: str  # for a list of runs
    text: str
    loss: float | None  # by which runs of one objective compare


def lead(spec: RunSpec, state: RunState, scores: Scores) -> Lead | None:
    if not (best := front(spec.objectives, scores)) or not (objective := spec.objective):
        return None
    if spec.second_objective:
        both = " and ".join(o.label for o in spec.objectives)
        numbers = first_few(best, 8)
        text = f"★ No trial beats {'trials' if best[1:] else 'trial'} {numbers} in both {both}."
        return Lead(best, f"{len(best):,} on the front of {both}", text, None)
    order = ranked_settings(objective, repeated(spec, state), scores)
    if not (order and order[0][1].n):
        score = scores[best[0]][0] or 0
        text = f"★ Best: trial {best[0]}, with {objective.label} = {format_value(score)}."
        return Lead(
            best[:1], f"{objective.label} {format_value(score)}", text, objective.loss(score)
        )
    group, mean = order[0]
    settings, doubts = (
        label(spec, group[0], state.trials[group[0]].drawn),
        _doubts(group, state, scores),
    )
    text = (
        f"★ {'Best mean' if settings else 'Mean'}: {objective.label} = {mean.text()} "
        f"over {plural(mean.n, 'seed')}{settings and f', at {settings}'}."
    )
    return Lead(
        group,
        f"{objective.label} {mean.text()}"
        + f" ({mean.n} of {len(group)} seeds)" * (mean.n < len(group)),
        text + (doubts and f" Of its {plural(len(group), 'seed')}, {doubts}."),
        objective.loss(mean.mean),
    )


def _doubts(group: list[int], state: RunState, scores: Scores) -> str:
    """Word the seeds that a mean leaves out, or has only in part."""
    trials = [state.trials[number] for number in group]
    counts = {
        "failed": sum(trial.status in FAILED for trial in trials),
        "gave NaN or no finite score": sum(
            not Spread.of(scores[n][:1]).n for n in group if n in scores
        ),
        "ended early": sum(
            t.status is Status.CANCELED
            or bool(t.result and t.result.cause in (Cause.PRUNED, Cause.TIMEOUT, Cause.REQUESTED))
            for t in trials
        ),
        "did not finish yet": sum(trial.status in LIVE for trial in trials),
    }
    return ", and ".join(f"{count} {what}" for what, count in counts.items() if count)


def recorded_scores(spec: RunSpec, state: RunState) -> Scores:
    """From the journal alone, as a driver knows them."""
    return {
        number: [objective.score(end.metrics, end.returned) for objective in spec.objectives]
        for number, trial in enumerate(state.trials)
        if (end := trial.result) and is_ranked(spec, end)
    }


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
