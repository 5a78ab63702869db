"""Bayesian search: asks Optuna for promising trials, from a new study that is told the results so far."""

from __future__ import annotations

import bisect
import importlib.util
import itertools
import math
import random
import statistics
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..log import logger
from ..model import standings
from ..model.spec import Drawn, RunSpec
from ..parameters.combinations import Space
from . import thrift
from .axes import Axis

Losses = tuple[float, ...]  # one for each objective
_Result = tuple[Drawn, Losses | None]  # None while it is open

DRAWN_FIRST = 4  # trials, before a model chooses
_FEWEST_SCORES = 3
_MOST_FOR_GP = 150  # results. Its cost grows with their cube.
_MOST_FOR_TPE = 300
_MOST_OPEN = 64
_FENCE_DRAWS = 30
_FENCE_POINTS = 12
_STEPS_BACK = 100
_GP_ASKS = 3
_TPE_ASKS = 10
_OUTLIER = 20  # times as far behind the median as the best is ahead of it


def lacking() -> str:
    """Say what this Python lacks for a search, if anything."""
    if importlib.util.find_spec("optuna"):
        return ""
    return (
        f"A Bayesian search needs Optuna, and the driver's Python ({sys.executable}) lacks it. "
        f"Run `{sys.executable} -m pip install optuna` there, then resume."
    )


@cache
def has_gaussian_process() -> bool:
    """Optuna's needs SciPy and torch, which it does not install."""
    try:
        for name in ("scipy.optimize", "torch"):
            importlib.import_module(name)
    except Exception as error:  # a CUDA build can fail in many ways on a node with no GPU
        logger.warning("The search uses TPE, as a Gaussian process needs %s: %s", name, error)
        return False
    sys.modules["torch"].set_num_threads(1)
    return True


class Tried(NamedTuple):
    drawn: Drawn | None  # None if its record is damaged
    score: float | None  # NaN if it failed; None if it says nothing, as a canceled one does
    is_open: bool  # it is queued or running
    second_score: float = math.nan
    is_pruned: bool = False


def results(spec: RunSpec, tried: Sequence[Tried], source: random.Random) -> list[_Result]:
    """Return what a model is to be told. That is nothing while too little is known."""
    ended = [
        (t.drawn, standings.losses_for_search(spec.objectives, (t.score, t.second_score)))
        for t in tried
        if t.drawn and t.score is not None
    ]
    finite = [losses for _, losses in ended if all(map(math.isfinite, losses))]
    if len(tried) < DRAWN_FIRST or len(finite) < _FEWEST_SCORES:
        return []
    if len(finite) == len(ended) and min(finite) == max(finite):
        return []
    scales = [(_rank if spec.prune else _scale)(column) for column in zip(*finite, strict=True)]
    told: list[_Result] = [
        (drawn, tuple(scale(loss) for scale, loss in zip(scales, losses, strict=True)))
        for drawn, losses in _telling(ended, source)
    ]
    return told + [(t.drawn, None) for t in tried if t.drawn and t.is_open][-_MOST_OPEN:]


def suits_gaussian_process(told: list[_Result]) -> bool:
    return sum(losses is not None for _, losses in told) <= _MOST_FOR_GP and has_gaussian_process()


def proposals(spec: RunSpec, space: Space, tried: Sequence[Tried], seed: str) -> Iterator[Drawn]:
    """Yield proposals until one is taken."""
    source = random.Random(seed)
    inside = [t._replace(drawn=t.drawn and space.own(t.drawn)) for t in tried]
    if not (told := results(spec, inside, source)):
        return
    if spec.prune != "auto":
        yield from _modelled(space, told, source)
        return
    ended = [(drawn, losses) for drawn, losses in told if losses]
    ranked = [ended[n][0] for n in standings.best_first([losses for _, losses in ended])]
    costly = [t.drawn for t in inside if t.drawn and not t.is_pruned and t.score == t.score]
    varied = [thrift.near(space, ranked, source)] if len(tried) % 2 else []
    for drawn in itertools.chain(varied, _modelled(space, told, source)):
        if space.allows(drawn):
            yield thrift.adjusted(space, drawn, ranked, costly, source)
        yield drawn


def _modelled(space: Space, told: list[_Result], source: random.Random) -> Iterator[Drawn]:
    samplers = optuna_module().samplers
    if suits_gaussian_process(told):
        try:
            sampler = samplers.GPSampler(seed=source.getrandbits(32), n_startup_trials=1)
            fence = _fence(space, told, source)
            yield from _ask(sampler, space, told + fence, source, _GP_ASKS)
        except Exception:  # a fit can fail on its numbers, which must not end the search
            logger.exception("Could not fit the Gaussian process, so TPE chooses this trial.")
    sampler = samplers.TPESampler(
        seed=source.getrandbits(32), n_startup_trials=1, multivariate=True, constant_liar=True
    )
    yield from _ask(sampler, space, told, source, _TPE_ASKS)


def _telling(
    ended: list[tuple[Drawn, Losses]], source: random.Random
) -> list[tuple[Drawn, Losses]]:
    """Of very many results, keep the best and a sample of the others."""
    if len(ended) <= _MOST_FOR_TPE:
        return ended
    ranked = [ended[n] for n in standings.best_first([losses for _, losses in ended])]
    best = _MOST_FOR_TPE // 3
    return ranked[:best] + source.sample(ranked[best:], _MOST_FOR_TPE - best)


def _scale(finite: Sequence[float]) -> Callable[[float], float]:
    """A failure counts as the worst result, and a diverged loss may not flatten all the others."""
    best, median, worst = min(finite), statistics.median_low(finite), max(finite)
    if median > best:
        worst = min(worst, median + _OUTLIER * (median - best))
    span = worst / 2 - best / 2 or 1  # halves cannot overflow
    return lambda loss: (min(loss, worst) / 2 - best / 2) / span if math.isfinite(loss) else 1.0


def _rank(finite: Sequence[float]) -> Callable[[float], float]:
    """Scores from different stages of training have an order, but no common scale."""
    known = sorted(finite)

    def share(loss: float) -> float:
        return (bisect.bisect_left(known, loss) + bisect.bisect_right(known, loss)) / len(known) / 2

    return lambda loss: share(loss) if math.isfinite(loss) else 1.0


def study_of(
    sampler: Any, told: Iterable[tuple[dict[str, Any], dict[str, Any], Losses | None]]
) -> Any:
    """Each result has its values, their distributions and its losses."""
    optuna, known = optuna_module(), list(told)
    states = optuna.trial.TrialState
    count = max(len(losses or ()) for _, _, losses in known)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * count)
    study.add_trials(
        optuna.trial.create_trial(
            params=values,
            distributions=distributions,
            values=losses and list(losses),
            state=states.COMPLETE if losses else states.RUNNING,
        )
        for values, distributions, losses in known
    )
    return study


def _fence(space: Space, told: list[_Result], source: random.Random) -> list[_Result]:
    """A Gaussian process is drawn to what it has not seen, and it never sees what `where` excludes.

    So it is told some such points, each with the loss of the nearest trial: a bad loss there
    would also keep it from the border, where the best trial often lies.
    """
    draws = (space.draw(source) for _ in range(_FENCE_DRAWS))
    excluded = [drawn for drawn in draws if not space.allows(drawn)][:_FENCE_POINTS]
    if not excluded:
        return []
    axes = {name: Axis(choices) for name, choices in space.choices.items()}

    def point(drawn: Drawn) -> list[float]:
        return [axis.position(drawn, name, source) / axis.length for name, axis in axes.items()]

    known = [(point(drawn), loss) for drawn, loss in told if loss is not None]
    return [
        (drawn, min((math.dist(here, there), loss) for there, loss in known)[1])
        for drawn, here in zip(excluded, map(point, excluded), strict=True)
    ]


def _ask(
    sampler: Any, space: Space, told: list[_Result], source: random.Random, asks: int
) -> Iterator[Drawn]:
    """A proposal that is not taken stays open in the study, which steers the next one away.

    For half of the trials, one that `where` excludes is moved towards the best trial, up to the
    border. Always doing so would neglect the inside, and never doing so the border.
    """
    axes = {name: Axis(choices) for name, choices in space.choices.items()}
    distributions = {name: axis.distribution() for name, axis in axes.items()}
    study = study_of(
        sampler,
        (
            (
                {name: axis.position(drawn, name, source) for name, axis in axes.items()},
                distributions,
                losses,
            )
            for drawn, losses in told
        ),
    )
    best = (
        source.choice(study.best_trials).params if len(study.directions) > 1 else study.best_params
    )
    steps = source.choice([1, _STEPS_BACK])
    for _ in range(asks):
        positions = study.ask(distributions).params
        for step in range(steps):
            yield (drawn := space.kept(_between(axes, positions, best, step / steps)))
            if space.allows(drawn):
                break


def _between(
    axes: dict[str, Axis], start: dict[str, float], end: dict[str, float], share: float
) -> Drawn:
    return {n: axis.value(axis.between(start[n], end[n], share)) for n, axis in axes.items()}


@cache
def optuna_module() -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    return optuna
