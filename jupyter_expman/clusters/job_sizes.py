"""How many workers a job holds, and what it asks for. All are pure functions."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import Any, NamedTuple

from ..model.errors import ExpmanError
from ..model.units import gpu_shares, parse_gpus, parse_size, plural
from .schedulers.batch import Request, Sharing, Site

Settings = dict[str, Any]


class Worker(NamedTuple):
    """What one needs."""

    cores: int  # as the scheduler is asked for them
    megabytes: int
    gpus: int
    sharers: int  # of those GPUs
    gpu_kind: str

    @classmethod
    def of(cls, settings: Settings) -> Worker:
        kind, amount = parse_gpus(settings["gpus"])
        memory = settings.get("job_mem") or settings.get("memory") or 0
        size = memory if isinstance(memory, int) else parse_size("memory", memory)
        gpus, sharers = gpu_shares(amount)
        cores = settings.get("job_cpu") or settings["cores"]
        return cls(cores, math.ceil(size / (1 << 20)), gpus, sharers or 1, kind)


class Wish(NamedTuple):
    pool: int
    may_grow: bool  # the user named no pool
    trials: int
    ranks: int
    is_single: bool


class Size(NamedTuple):
    pool: int
    per_job: int
    fills_node: bool
    request: Request


def _rooms(worker: Worker, site: Site) -> list[int]:
    """Return how many workers fit on each node that is known to take any."""
    counts = [
        min(
            node.cores // worker.cores,
            node.megabytes // worker.megabytes
            if worker.megabytes and site.counts_memory
            else node.cores,
            node.gpus // worker.gpus * worker.sharers if worker.gpus else node.cores,
        )
        for node in site.nodes
    ]
    alike = zip_longest(counts, site.node_counts, fillvalue=1)
    return [room for room, nodes in alike for _ in range(nodes) if room]


def memory_that_fits(settings: Settings, site: Site, ranks: int) -> int:
    """Return a worker's megabytes, or the most that the nodes can give each, if that is less."""
    worker = Worker.of(settings)
    parts = sorted(
        (
            node.megabytes // (each * worker.sharers)
            for node, count in zip(site.nodes, site.node_counts, strict=True)
            if node.gpus >= worker.gpus or not site.counts_gpus
            for each in [*range(1, ranks + 1)] * min(count, ranks)
        ),
        reverse=True,
    )
    return min([worker.megabytes, *filter(None, parts[ranks - 1 : ranks] * site.counts_memory)])


def request_for(settings: Settings, site: Site, workers: int, chunks: int = 0) -> Request:
    worker = Worker.of(settings)
    gpus = worker.gpus * math.ceil(workers / worker.sharers) if site.counts_gpus else 0
    megabytes = worker.megabytes * workers if site.counts_memory else 0
    sizes = worker.cores * workers, megabytes, gpus, worker.gpu_kind
    return Request(settings, chunks, workers, *sizes, site=site)


def _for_ranks(settings: Settings, site: Site, wish: Wish) -> Request:
    """One job for each trial at a time, with its ranks spread evenly over the fewest nodes."""
    worker, ranks = Worker.of(settings), wish.ranks
    if worker.sharers > 1:
        raise ExpmanError(
            f"gpus={settings['gpus']} would put several ranks of one trial on a GPU, which NCCL "
            "refuses. Give each a whole GPU, or let each trial have one rank."
        )
    if wish.is_single and wish.pool > 1:
        raise ExpmanError(
            f'With allocation = "single" a run has one job, but each trial with {ranks} ranks needs its own. '
            "Give pool=1, or take `allocation` out of the profile."
        )
    rooms = sorted(_rooms(worker, site), reverse=True)
    if rooms and sum(rooms) < ranks:
        raise ExpmanError(
            f"ranks={ranks} fits no set of nodes: all of the queue's together have room for {plural(sum(rooms), 'such worker')}. "
            "Lower `ranks`, `gpus`, `cores` or `memory`, or choose another `queue`."
        )
    spreads = ((math.ceil(ranks / nodes), room) for nodes, room in enumerate(rooms, 1))
    fullest = next((each for each, room in spreads if each <= room), int(site.whole_nodes))
    per_node = min(settings.get("per_job") or fullest, ranks)
    return request_for(settings, site, 1, ranks)._replace(per_node=per_node)


def size(settings: Settings, site: Site, wish: Wish, *, cores_are_given: bool) -> Size:
    worker, given = Worker.of(settings), settings.get("per_job")
    rooms = _rooms(worker, site)
    room = min(rooms, default=0) if site.sharing is not Sharing.SHARED else 0
    if wish.ranks > 1:
        return Size(wish.pool, 1, False, _for_ranks(settings, site, wish))
    if wish.is_single:
        pool = min(wish.pool, wish.trials)
        workers = min(worker.sharers, pool)
        request = request_for(settings, site, workers, math.ceil(pool / workers))
        if site.whole_nodes or room:
            per_node = min(max(1, (given or room) // workers), request.chunks)
            request = request._replace(per_node=per_node)
        return Size(pool, pool, False, request)
    if site.whole_nodes and worker.gpus and not site.counts_gpus and not given:
        return Size(wish.pool, wish.pool, True, request_for(settings, site, 1))
    is_sized = bool(worker.gpus) or cores_are_given
    natural = given or (room if is_sized else min(room, wish.pool)) or worker.sharers
    pool = natural if wish.may_grow else wish.pool
    # A whole node's GPUs are paid for, so each gets a worker, ready for a larger pool.
    per_job = (
        natural if site.whole_nodes and worker.gpus else max(1, min(natural, pool, wish.trials))
    )
    if given and rooms and per_job > max(rooms):  # which PBS would accept, and never start
        raise ExpmanError(
            f"per_job={given} fits no node: the largest node has room for {plural(max(rooms), 'such worker')}. "
            "Lower `per_job`, or lower `gpus`, `cores` or `memory`."
        )
    return Size(pool, per_job, False, request_for(settings, site, per_job))
