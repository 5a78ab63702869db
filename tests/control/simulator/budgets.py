"""A run with a budget, which may or may not pay for all of its trials."""

from dataclasses import replace

from jupyter_expman.control import allowances
from jupyter_expman.manager.launch import budget
from jupyter_expman.model import costs
from jupyter_expman.model.errors import ExpmanError
from jupyter_expman.model.spec import Objective
from jupyter_expman.store.job_folder import STALE_HEARTBEAT_S


def limit(world):
    """Make the run longer, and give it between a third and twice of what its trials need. Some confirm."""
    rng, launch = world.rng, world.launch
    world.work_s = [rng.uniform(0.5, 1) * min(400, launch.walltime_s) for _ in world.work_s]
    launch = replace(launch, cores=2, gpus=1, may_lag=bool(world.site.lag_s))
    if not launch.sizes and rng.random() < 0.3:
        launch = replace(launch, confirm=3)
        world.spec = replace(world.spec, objective=Objective("loss", maximize=False))
    unit = rng.choice(list(costs.UNITS))
    rate = dict(zip(costs.UNITS, allowances.asked_rate(launch), strict=True))[unit]
    hours = rate / launch.per_job * sum(world.work_s) * rng.uniform(0.3, 2) / costs.HOUR_S
    world.extra_cores = rng.choice([1, 1, 2])  # a scheduler may count threads
    while True:
        try:
            given = replace(launch, options={**launch.options, f"max_{unit}": hours})
            world.launch = budget.applied(given, len(world.work_s), {})
            return
        except ExpmanError:
            hours *= 1.5


def rate_of(world, launch, role):
    cores, gpus = allowances.asked_rate(launch, role)
    return costs.Cost(cores * world.extra_cores, gpus)


def share_spent(world):
    """Of the budget. It counts all that was held, also by jobs that died before they could record it."""
    held = costs.total(c.rate.times((c.left_at or world.now) - c.began) for c in world.every_copy)
    return 1 / costs.Cost.of_hours(world.launch.budget).buys(held)


def _last_budget(world):
    machines = [driver.machine for driver in world.drivers.values() if driver.machine]
    return machines[-1]._budget if machines else None


def pays_for_successors(world):
    """Tell whether the last driver could afford to keep two jobs waiting."""
    own, sizes = _last_budget(world), ("", *world.launch.sizes)
    return not own or all(own._available.buys(own.accounts.to_queue(s)) >= 2 for s in sizes)


def is_too_short_for_an_election(copy):
    """A small budget does not pay a job to wait until a silent driver can be replaced."""
    return allowances.start_s(copy.launch, copy.rate) < STALE_HEARTBEAT_S + copy.world.site.lag_s


def awaits_bills(world):
    """The last jobs wait for what others have left unspent, rather than end the run."""
    return bool((own := _last_budget(world)) and any(own._owed))
