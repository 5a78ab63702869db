"""A run whose trials need jobs of several sizes: more ranks, a longer walltime, or more memory."""

from dataclasses import replace

from jupyter_expman.clusters import other_sizes
from jupyter_expman.model.units import parse_size
from jupyter_expman.parameters import rules

GB = 1 << 30


def mix(world):
    """Give the launch up to two rules, and each trial the memory that it will turn out to need."""
    rng, launch = world.rng, world.launch
    choices = [{"ranks": 4}, {"walltime": "600s"}, {"memory": "2GB", "ranks": 2}]
    asks = dict(zip(["n % 3 == 1", "n % 3 == 2"], rng.sample(choices, 2), strict=True))
    asks = dict(list(asks.items())[: rng.randint(0, 2)])
    options = {"resources": asks, "max_memory": "4GB"}
    stored = [rules.stored(where, world.spec.grid, {}) for where in asks]
    launch = replace(launch, memory_bytes=GB, options=options, rules=stored)

    def settled(size):
        own = replace(
            size.applied_to(launch), per_job=1 if "ranks" in size.asks else launch.per_job
        )
        own = replace(own, walltime_s=600, grace_s=60) if "walltime" in size.asks else own
        return replace(own, memory_bytes=parse_size("", size.asks.get("memory", "1GB")))

    sizes = other_sizes.wanted(launch)
    world.launch = other_sizes.joined(launch, [(size, settled(size)) for size in sizes])
    world.needs_bytes = [rng.choice([1, 1, 1, 1, 2, 3, 5]) * GB for _ in world.work_s]


def is_right_for(world, trial, size):
    """Tell whether a job has what its rule gives the trial, and no memory that could be halved."""
    launch, rule = world.launch, trial % 3 if trial % 3 <= len(world.launch.rules) else 0
    first, own = launch.sized(str(rule or "")), launch.sized(size)
    is_alike = (own.ranks, own.walltime_s) == (first.ranks, first.walltime_s)
    most = max(first.memory_bytes, 2 * world.needs_bytes[trial] - 1)
    return is_alike and first.memory_bytes <= own.memory_bytes <= most
