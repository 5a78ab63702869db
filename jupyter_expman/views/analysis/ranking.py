"""Why a run has no best trial, and which trials and metrics are plotted at first."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterable

from ...model.errors import ExpmanError
from ...model.spec import Objective, RunSpec
from ...model.standings import Standings
from ...model.status import WITH_RESULT, Status
from ...model.units import plural
from ...store.rows import Row
from ...store.run_folder import RunFolder, Snapshot
from .directions import direction

PLOTTED_TRIALS = 20


def has_score(objective: Objective, known: list[Row]) -> bool:
    return any(r.status in WITH_RESULT and r.score(objective) is not None for r in known)


def why_no_best(run: RunFolder, snapshot: Snapshot, known: list[Row]) -> ExpmanError:
    objectives = snapshot.spec.objectives
    objective = next((o for o in objectives if not has_score(o, known)), snapshot.spec.objective)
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
            f"No finished trial of {run.id} has a number for {objective.metric!r}; NaN does not count, nor does an infinity in a mean."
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
    if objective:
        way = "maximize" if objective.maximize else "minimize"
    else:
        way = "minimize" if direction(metric, (), ()).is_low else "maximize"
    return f"as with run.rank({way}={metric!r}), or `expman rank {shlex.quote(run.id)} --{way} {shlex.quote(metric)}`"


def how_to_choose(run: RunFolder, standings: Standings) -> ExpmanError:
    one, other = standings.spec.objectives
    front = plural(len(standings.starred), "setting" if standings.groups else "trial")
    return ExpmanError(
        f"{run.id} has two objectives, so no single trial is best. pareto() has the {front} "
        f"that no other beats in both {one.label} and {other.label}. Choose one of them, as in "
        f"run.trials[run.pareto().index[0]]; or keep one objective, {_by_ranking(run, one.metric, one)}."
    )


def in_chart_order(spec: RunSpec, metrics: Iterable[str]) -> list[str]:
    """Return the objectives first and then the losses, for where only some charts fit."""
    goals = [objective.metric for objective in spec.objectives]
    return sorted(metrics, key=lambda name: ([*goals, name].index(name), "loss" not in name))


def worth_plotting(standings: Standings, known: list[Row]) -> list[int]:
    """Choose the trials to plot at first: the running ones, then the best."""
    logged = (known[number] for number in standings.trials if known[number].logged)
    first = sorted(logged, key=lambda r: r.status is not Status.RUNNING)[:PLOTTED_TRIALS]
    return sorted(r.number for r in first)
