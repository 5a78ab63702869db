"""Reads what PBS says of a queue's nodes: how large they are, and whether a job gets them whole."""

from __future__ import annotations

import re
from typing import Any

from ...model.units import parse_size
from .batch import Node, Sharing, Site, UnknownReplyError

Fields = dict[str, str]

_HAS = "resources_available."
_SHARING = re.compile(r"default_shared|ignore_excl|(default|force)_excl(host)?")


def survey(
    settings: dict[str, Any], queue: str, rules: list[Fields], vnodes: dict[str, Fields]
) -> Site:
    """`rules` are the attributes of the queue and of its server."""
    if not any(vnode.get(f"{_HAS}ncpus", "").isdecimal() for vnode in vnodes.values()):
        raise UnknownReplyError("pbsnodes", " ".join(vnodes))
    own = [*settings.get("job_extra_directives", []), settings.get("resource_spec") or ""]
    asked = re.findall(r"\bplace=([^\s,]+)", " ".join(own))
    places = [*asked[-1:], *(fields.get("resources_default.place", "") for fields in rules)]
    place = next(filter(None, places), "").split(":")
    hosts = _hosts_of(queue, rules[0], vnodes)
    with_gpus = [host for host in hosts if _size(host).gpus and settings.get("gpus")]
    hosts = with_gpus or hosts
    policies = {vnode.get("sharing", "default_shared") for host in hosts for vnode in host}
    doubts = tuple(
        f"{UnknownReplyError('pbsnodes', f'sharing = {policy}')} "
        "In case a job gets a whole node, it holds as many workers as fit there."
        for policy in sorted(policies)
        if not _SHARING.fullmatch(policy)
    )
    sharing = Sharing.of_any(_sharing(host, place) for host in hosts)
    counts_gpus = sharing is not Sharing.WHOLE or any(_size(host).gpus for host in hosts)
    return Site((), sharing, counts_gpus, doubts=doubts).having(map(_size, hosts))


def _hosts_of(queue: str, rules: Fields, vnodes: dict[str, Fields]) -> list[list[Fields]]:
    """Return the virtual nodes of each host that the queue's jobs can get. A chunk may span them."""
    usable = {name: v for name, v in vnodes.items() if v.get(f"{_HAS}ncpus", "").isdecimal()}
    attached = {name: v for name, v in usable.items() if v.get("queue") == queue}
    free = {name: v for name, v in usable.items() if "queue" not in v}
    # Sites also tie a queue to its nodes with a label, which each chunk asks for by default.
    labels = {
        _HAS + key.removeprefix("default_chunk."): value
        for key, value in rules.items()
        if key.startswith("default_chunk.") and value[:1].isalpha()
    }
    labelled = {
        name: vnode
        for name, vnode in free.items()
        if all(value in vnode.get(key, "").split(",") for key, value in labels.items())
    }
    is_routing = rules.get("queue_type") == "Route"  # its jobs go on to other queues
    hosts: dict[str, list[Fields]] = {}
    for name, vnode in (usable if is_routing else attached or labelled or free or usable).items():
        hosts.setdefault(vnode.get(f"{_HAS}host", name), []).append(vnode)
    return list(hosts.values())


def _sharing(host: list[Fields], place: list[str]) -> Sharing:
    """A node's `force` or `ignore` beats the job's `place`, which beats the node's `default`."""

    def of_vnode(vnode: Fields) -> Sharing:
        policy = vnode.get("sharing", "default_shared")
        if not _SHARING.fullmatch(policy):
            return Sharing.EITHER
        strength, _, kind = policy.partition("_")
        if strength == "default":
            kind = next((word for word in place if word in ("excl", "exclhost", "shared")), kind)
        if strength == "ignore" or kind == "shared":
            return Sharing.SHARED
        # `excl` gives whole virtual nodes, of which a host may have one for each GPU.
        return Sharing.WHOLE if kind == "exclhost" or len(working) == 1 else Sharing.EITHER

    working = [vnode for vnode in host if vnode[f"{_HAS}ncpus"] != "0"] or host
    return max(map(of_vnode, working))


def _size(host: list[Fields]) -> Node:
    def amounts(name: str, pattern: str) -> list[str]:
        given = (vnode.get(_HAS + name, "") for vnode in host)
        return [amount for amount in given if re.fullmatch(pattern, amount)]

    return Node(
        sum(map(int, amounts("ncpus", r"\d+"))),
        sum(parse_size("mem", size) >> 20 for size in amounts("mem", r"[1-9]\d*[kmgt]b")),
        sum(map(int, amounts("ngpus", r"\d+"))),
    )
