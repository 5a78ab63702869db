"""Checks a launch's budget and `confirm`, and works out what its jobs need to know of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...clusters import schedulers
from ...control import allowances
from ...control.pool_size import SUCCESSORS
from ...model import costs
from ...model import events as ev
from ...model.errors import ExpmanError
from ...model.spec import MAX_TRIALS, RunSpec
from ...model.units import plural
from ...search import confirming
from . import first_jobs

_GRACE_SHARE = 1 / 10  # of the time for which the budget pays the pool


def check_confirm(spec: RunSpec, confirm: int | None) -> None:
    if not confirm:
        return
    if len(spec.objectives) != 1:
        raise ExpmanError(
            f"confirm reruns the leading settings, so it needs one objective, and this run has {'two' if spec.objectives else 'none'}. "
            "Name one metric, as in --maximize val_acc."
        )
    if confirm < (least := confirming.seeds_had(spec) + confirming.FEWEST_SEEDS):
        raise ExpmanError(
            f"confirm={confirm} is too low. Each setting has {plural(confirming.seeds_had(spec), 'seed')} already, "
            f"and it takes {confirming.FEWEST_SEEDS} new ones to measure the noise. Give {least} or more."
        )


def applied(launch: ev.Launched, trials: int, spent: Mapping[str, float]) -> ev.Launched:
    """Give a launch the hours that its run has left, or raise if its jobs could do nothing with them."""
    ceilings = costs.ceilings(launch.options)
    sizes = [launch, *map(launch.sized, launch.sizes)]
    is_needed = launch.chapter == 1 or launch.max_trials == MAX_TRIALS
    if "gpu_hours" in ceilings and is_needed and not any(own.gpus for own in sizes):
        raise ExpmanError(
            "max_gpu_hours would limit nothing, as the trials get no GPU. Give `gpus`, or use max_core_hours."
        )
    pool = first_jobs.count(launch, trials)
    others = max(SUCCESSORS, first_jobs.successors(launch)) + launch.has_driver_job
    launch = replace(
        launch,
        budget={unit: hours - spent.get(unit, 0) for unit, hours in ceilings.items()},
        # Each node of a single allocation counts for itself.
        first_jobs=launch.chunks + others if schedulers.is_single(launch) else pool + others,
    )
    graces = {own.size: _grace_s(own, launch, pool) for own in sizes}
    for own in sizes:
        _check_enough(replace(own, grace_s=graces[own.size]), launch, pool, spent)
    return replace(
        launch,
        grace_s=graces[""],
        sizes={
            name: {**size, "fields": {**size["fields"], "grace_s": graces[name]}}
            for name, size in launch.sizes.items()
        },
    )


def _grace_s(own: ev.Launched, launch: ev.Launched, pool: int) -> float:
    """As with a short walltime, a small budget must leave time to train."""
    paid_s = costs.Cost.of_hours(launch.budget).buys(allowances.asked_rate(own)) / pool
    return own.grace_s if "grace" in own.profile else min(own.grace_s, paid_s * _GRACE_SHARE)


def _check_enough(
    own: ev.Launched, launch: ev.Launched, pool: int, spent: Mapping[str, float]
) -> None:
    for_starts_s = 2 * launch.first_jobs * allowances.shortest_start_s(launch)
    for_grace_s = 4 * pool * own.grace_s
    least = allowances.asked_rate(own).times(max(for_starts_s, for_grace_s) / costs.HOUR_S)
    for unit, hours in zip(costs.UNITS, least, strict=True):
        if launch.budget.get(unit, hours) < hours:
            used = spent.get(unit, 0)
            has_used = f"The run has used {costs.in_words({unit: used})}, so " if used else ""
            fewer = "a shorter `grace`" if for_grace_s > for_starts_s else "smaller or fewer jobs"
            raise ExpmanError(
                f"{has_used}max_{unit}={launch.options[f'max_{unit}']:g} leaves too little for {plural(pool, 'job')} to start and stop. "
                f"Give {(used + hours) * 1.01:.3g} or more, or ask for {fewer}."
            )
