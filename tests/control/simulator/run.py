"""One simulated run, from its submission until nothing is left of it."""

from collections import Counter
from dataclasses import replace

from jupyter_expman.model.spec import Objective, RunSpec

from ...support.events import launched
from . import budgets, sizes
from .disk import Disk
from .faults import FAULTS
from .followed import Followed
from .processes import JobCopy
from .referee import Referee
from .scheduler import Scheduler
from .user import User
from .world import Site, Violation, World

_WALLTIMES_S = 120, 300, 3600
_LONGEST_S = 20_000
_LEFT_S = 400  # after the run has been shown as over


def _furnish(world, walltimes_s, is_mixed, has_budget, follows, keep_best):
    rng = world.rng
    per_job, jobs = rng.choice([1, 1, 2]), rng.choice([1, 2, 2, 3])
    lag_s = rng.choice([0, 10, 60])
    world.site = Site(
        lag_s=lag_s,
        hides_names=bool(lag_s) and rng.random() < 0.5,
        answers_s=rng.choice([0.5, 0.5, 5]),
        remembers_s=rng.choice([0, 300, 1e9, 1e9]),
        notices_s=rng.choice([20, 60, 300]),
        requeues=rng.random() < 0.5,
        slots=rng.choice([1, 2, 99, 99, 99]),
        submit_limit=rng.choice([jobs + 1, jobs + 2, *[99] * 6]),
        queue_wait_s=rng.choice([0, 5, 100]),
    )
    walltime_s = rng.choice(walltimes_s)
    world.launch = launched(
        mode="batch-simultaneous",
        cluster="slurm",
        scheduler="slurm",
        pool=per_job * jobs,
        per_job=per_job,
        walltime_s=walltime_s,
        grace_s=walltime_s / 10,
        has_driver_job=rng.random() < 0.15,
        driver_walltime_s=600,
    )
    count = rng.randint(1, 5 * per_job * jobs)
    count *= rng.choice([1, 5]) if has_budget else 1
    world.spec = RunSpec("uid", 0, "train", {"n": list(range(count))}, 0)
    world.work_s = [rng.choice([3, 20, 20, 60, 150]) * rng.uniform(0.5, 1) for _ in range(count)]
    world.needs_bytes = None
    if is_mixed:
        sizes.mix(world)
    world.extra_cores, world.every_copy = 1, []
    if has_budget:
        budgets.limit(world)
    world.deleted = set()
    if keep_best:
        world.launch = replace(
            world.launch, options={**world.launch.options, "keep_best": keep_best}
        )
        world.spec = world.spec.ranked_by([Objective("loss", maximize=False)])
    world.copies, world.drivers, world.struck = [], {}, Counter()
    world.lossy_until = world.late_until = -1e9
    world.disk = Disk(world)
    world.scheduler = Scheduler(world, lambda entry: JobCopy(world, entry))
    world.followed = Followed(world) if follows else None
    world.user = User(world)
    world.referee = Referee(world)
    world.user.submit()


def _strike(world, kinds, left):
    """Faults come in bursts, with calm between them."""
    if not left or not world.referee.state.live:
        return
    kind = world.rng.choice(kinds)
    if world.copies and (hit := FAULTS[kind](world)):
        world.say("FAULT", f"{kind} {getattr(hit, 'name', '')}")
        world.struck[kind] += 1
        world.referee.note_trouble(world.now)
        left -= 1
    world.after(world.rng.choice([1, 5, 20, 60]) * world.rng.random(), _strike, world, kinds, left)


def _watch(world):
    world.referee.check_queue()
    if not world.copies or world.rng.random() < 0.2:
        world.user.refresh()
    world.after(world.rng.uniform(5, 25), _watch, world)


def _play(world, kinds, faults):
    rng = world.rng
    world.say("site", world.site)
    world.say(
        "run", (world.launch.pool, world.launch.per_job, world.launch.walltime_s, world.work_s)
    )
    world.say("sizes", (world.launch.options, world.needs_bytes))
    world.say("budget", world.launch.budget)
    # Each run has a few kinds of fault, so that those meet each other often.
    kinds = kinds or rng.sample(sorted(FAULTS), rng.randint(1, 6))
    world.after(rng.uniform(0, 60), _strike, world, kinds, faults or rng.randint(2, 20))
    _watch(world)
    over_at, longest_s = None, _LONGEST_S + (world.followed.ends_at if world.followed else 0)
    while over_at is None or world.copies or world.scheduler.live:
        world.advance()
        world.referee.check()
        if world.followed:
            world.followed.check()
        world.require(world.now < longest_s, "the run never ends")
        if over_at is None and world.user.shown and not world.user.shown.live:
            over_at = world.now
        if over_at is not None:
            world.require(
                world.now < max(over_at, world.referee.calm_at) + _LEFT_S, "a job is left"
            )
    for _ in range(2):  # until the cache hides nothing
        world.now += 200
        world.user.refresh()
    world.referee.check_end(world.user.shown)
    if world.followed:
        world.followed.check_end(world.user.shown)


def play(
    seed,
    *,
    kinds=(),
    faults=0,
    walltimes_s=_WALLTIMES_S,
    budget=False,
    follows=False,
    keep_best=0,
    verbose=False,
):
    """Return the world after the run. A `Violation` names the seed that replays it."""
    world = World(seed, verbose)
    try:
        _furnish(
            world,
            walltimes_s,
            is_mixed=seed % 4 == 2,
            has_budget=budget,
            follows=follows,
            keep_best=keep_best,
        )
        _play(world, list(kinds), faults)
    except Violation as violation:
        how = (
            f"play({seed}, {kinds=}, {faults=}, {walltimes_s=}, {budget=}, {follows=}, {keep_best=})"
            if kinds or budget or follows or keep_best or walltimes_s != _WALLTIMES_S
            else f"python -m {__package__} {seed}"
        )
        raise Violation(f"Seed {seed}, {violation}. To replay it: {how}") from None
    return world
