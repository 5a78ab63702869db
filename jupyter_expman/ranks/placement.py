"""Where each rank of a shared trial is, and what torchrun would tell it there."""

from __future__ import annotations

from ..clusters import schedulers
from ..clusters.hardware import Share
from ..model import events as ev

Devices = dict[str, str]  # the variables that list a rank's GPUs


def spots(launch: ev.Launched) -> list[tuple[int, Share]]:
    """Return each rank's node, and its share of that. The leader is on node 0."""
    chunks = enumerate(schedulers.of(launch).chunks(launch))
    every = [(node, Share(place, count)) for node, count in chunks for place in range(count)]
    return every[: launch.ranks]


def variables(rank: int, nodes: list[int], devices: list[Devices]) -> dict[str, str]:
    """Ranks with one GPU each see all of their node's. Any other rank with GPUs is a node by itself."""
    groups = nodes if _are_tasks(nodes, devices) else list(range(len(nodes)))
    beside = [other for other, group in enumerate(groups) if group == groups[rank]]
    every = list(dict.fromkeys(groups))
    return {
        **{
            name: ",".join(filter(None, (devices[other].get(name) for other in beside)))
            for name in devices[rank]
        },
        "RANK": str(rank),
        "WORLD_SIZE": str(len(nodes)),
        "LOCAL_RANK": str(beside.index(rank)),
        "LOCAL_WORLD_SIZE": str(len(beside)),
        "GROUP_RANK": str(every.index(groups[rank])),
        "GROUP_WORLD_SIZE": str(len(every)),
    }


def _are_tasks(nodes: list[int], devices: list[Devices]) -> bool:
    held = [
        (node, *sorted(own.items()))
        for node, own in zip(nodes, devices, strict=True)
        if {*own.values()} - {"", "-1"}
    ]
    has_several = any("," in listed for own in devices for listed in own.values())
    return not has_several and len(set(held)) == len(held)
