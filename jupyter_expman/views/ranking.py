"""Which of a run's trials are the better ones, and which are plotted at first."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable, Sequence

from ..model import standings
from ..model.errors import ExpmanError
from ..model.spec import Objective, RunSpec
from ..model.state import RunState
from ..model.status import WITH_RESULT, Status
from ..model.units import plural
from ..store import rows
from ..store.rows import Row
from ..store.run_folder import RunFolder, Snapshot

PLOTTED_TRIALS = 20
_LOW_IS_GOOD = re.compile(
    r"loss|err|cost|residual|perplex|time|(\b|_)(r?mse|mae|nll|ppl|wer|cer|bpc|bpb|bpd|fid|mape|ece)(\b|_)",
    re.IGNORECASE,
)


def best(objective: Objective | None, known: list[Row]) -> Row | None:
    if objective is None:
        return None
    scores = ((r.score(objective), r) for r in known if r.status in WITH_RESULT)
    ranked = [(objective.loss(score), r.number, r) for score, r in scores if score is not None]
    return min(ranked)[2] if ranked else None


def scores(objectives: Sequence[Objective], known: Iterable[Row]) -> standings.Scores:
    return {r.number: [r.score(o) for o in objectives] for r in known if r.status in WITH_RESULT}


def front(objectives: Sequence[Objective], known: list[Row]) -> list[Row]:
    """Return the trials that no other beats in every objective, from the best in the first on."""
    by_number = {r.number: r for r in known}
    return [by_number[n] for n in standings.front(objectives, scores(objectives, known))]


def lead(spec: RunSpec, state: RunState, known: Iterable[Row]) -> standings.Lead | None:
    return standings.lead(spec, state, scores(spec.objectives, known))


def ranked(objective: Objective | None, known: list[Row]) -> list[Row]:
    """Return the trials with a result first, and among them the best first."""

    def rank(r: Row) -> tuple[bool, bool, float]:
        score = r.score(objective) if objective else None
        loss = objective.loss(score) if objective and score else 0
        return r.status not in WITH_RESULT, score is None, loss

    return sorted(known, key=rank)


def is_better_low(metric: str, objective: Objective | None) -> bool:
    if objective and objective.metric == metric:
        return not objective.maximize
    return bool(_LOW_IS_GOOD.search(metric))


def why_no_best(run: RunFolder, snapshot: Snapshot, known: list[Row]) -> ExpmanError:
    objectives = run.spec.objectives
    objective = next((o for o in objectives if not best(o, known)), run.spec.objective)
    finished = [r for r in known if r.status in WITH_RESULT]
    names = list(dict.fromkeys(name for r in finished for name in r.metrics))
    if objective is None:
        example = names[0] if names else "accuracy"
        return ExpmanError(
            f"{run.id} has no objective, so no trial is best. Give it one, {_by_ranking(run, example, None)}."
        )
    if not finished and snapshot.state.live:
        return ExpmanError(
            f"No trial of {run.id} has finished, as of its last refresh. Refresh it, or wait() for it."
        )
    if not finished:
        return ExpmanError(
            f"No trial of {run.id} is complete or stopped, so none is best. `expman show {shlex.quote(run.id)}` says why."
        )
    if objective.metric in names:
        return ExpmanError(
            f"No finished trial of {run.id} has a number for {objective.metric!r}; NaN does not count."
        )
    meant = next(iter(difflib.get_close_matches(objective.metric, names, cutoff=0)), None)
    return ExpmanError(
        f"No finished trial of {run.id} logged or returned its objective {objective.not_among(names)}"
        + (
            f" No result is lost. Rank the trials again, {_by_ranking(run, meant, objective)}."
            if meant
            else ""
        )
    )


def _by_ranking(run: RunFolder, metric: str, objective: Objective | None) -> str:
    is_low = not objective.maximize if objective else is_better_low(metric, None)
    way = "minimize" if is_low else "maximize"
    return f"as with run.rank({way}={metric!r}), or `expman rank {shlex.quote(run.id)} --{way} {shlex.quote(metric)}`"


def how_to_choose(run: RunFolder, known: list[Row]) -> ExpmanError:
    one, other = run.spec.objectives
    return ExpmanError(
        f"{run.id} has two objectives, so no single trial is best. pareto() has the {plural(len(front([one, other], known)), 'trial')} "
        f"that no other beats in both {one.label} and {other.label}. Choose one of them, as in "
        f"run.trials[run.pareto().index[0]]; or keep one objective, {_by_ranking(run, one.metric, one)}."
    )


def in_chart_order(spec: RunSpec, metrics: Iterable[str]) -> list[str]:
    """Return the objectives first and then the losses, for where only some charts fit."""
    goals = [objective.metric for objective in spec.objectives]
    return sorted(metrics, key=lambda name: ([*goals, name].index(name), "loss" not in name))


def worth_plotting(spec: RunSpec, known: list[rows.Row]) -> list[int]:
    """Choose the trials to plot at first: the running ones, then the best."""
    logged = (r for r in ranked(spec.objective, known) if r.logged)
    first = sorted(logged, key=lambda r: r.status is not Status.RUNNING)[:PLOTTED_TRIALS]
    return sorted(r.number for r in first)
