"""Reads what scontrol says of a site: whether jobs get whole nodes, and what else they need."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from ..batch import Node, Sharing, Site, UnknownReplyError
from . import directives

Fields = dict[str, str]

_SELECTS_PARTS = ("select/cons_tres", "select/cons_res")
# Up to 25.11 a partition has the first two keys, and since 26.05 the first and the last.
_SHARING = {
    "OverSubscribe": {
        "NO": Sharing.SHARED,
        "YES": Sharing.SHARED,
        "FORCE": Sharing.SHARED,
        "EXCLUSIVE": Sharing.WHOLE,
    },
    "ExclusiveTopo": {"NO": Sharing.SHARED, "YES": Sharing.EITHER},
    "Exclusive": {
        "NO": Sharing.SHARED,
        "USER": Sharing.SHARED,
        "NODE": Sharing.WHOLE,
        "TOPO": Sharing.WHOLE,
    },
}
_ASKED_SHARING = {"--exclusive": Sharing.WHOLE, "--exclusive=topo": Sharing.EITHER}
_VNIS = ("single_node_vni", "job_vni")


def parse_config(text: str) -> Fields:
    return {key: value.strip() for key, value in re.findall(r"(?m)^(\w+) += (.*)$", text)}


def _records(text: str, first_key: str) -> list[Fields]:
    """A line ends in free text, such as a node's reason, so the first value of a key counts."""
    lines = (line for line in text.splitlines() if line.startswith(f"{first_key}="))
    return [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line))) for line in lines]


def partitions_for(settings: dict[str, Any], text: str) -> list[Fields]:
    """Return those that the jobs can go to. If Slurm cannot tell, a plugin of the site chooses."""
    named = (
        directives.option(settings, "-p|--partition")
        or settings.get("queue")
        or os.environ.get("SBATCH_PARTITION")
    )
    every = _records(text, "PartitionName")
    if named:
        chosen = [p for p in every if p["PartitionName"] in str(named).split(",")]
    else:
        chosen = [p for p in every if p.get("Default") == "YES"]
    with_gpus = [p for p in every if "gres/gpu" in p.get("TRES", "") and settings.get("gpus")]
    return chosen or with_gpus or every


def read(settings: dict[str, Any], show: Callable[[str], str]) -> Site:
    """`show` runs `scontrol show`. The nodes are asked for only where a job's size depends on them."""
    partitions = partitions_for(settings, listed := show("partition"))
    config, doubts = parse_config(show("config")), list[str]()
    if not partitions:
        raise UnknownReplyError("scontrol show partition", listed)
    policy = _policy(config, partitions, doubts)
    asked = [_ASKED_SHARING.get(word, Sharing.SHARED) for word in directives.words(settings)]
    sharing = max([policy, *asked])
    site = Site(
        sharing=sharing,
        warns_steps=config.get("PreemptType") == "preempt/qos"
        or any(p.get("GraceTime") != "0" for p in partitions),
        directives=(*_spare_the_step(settings, config), *_network(settings, config, doubts)),
        doubts=tuple(doubts),
    )
    if sharing is Sharing.SHARED and not settings.get("needs_nodes"):
        return site
    nodes = _records(listed := show("node"), "NodeName")
    rooms = [
        _room(node, partition, config, settings)
        for partition in partitions
        for node in nodes
        if partition["PartitionName"] in node.get("Partitions", "").split(",")
    ]
    if not any("Partitions" in node for node in nodes):
        raise UnknownReplyError("scontrol show node", listed)
    site = site.having(rooms)
    if policy is not Sharing.WHOLE:
        return site
    return site._replace(
        gpus_by_node=config.get("SelectType") == "select/linear",
        counts_gpus=any("gpu" in node.get("Gres", "") for node in nodes)
        or "gpu" in config.get("GresTypes", ""),
        counts_memory=any(
            "MEMORY" in rules.get("SelectTypeParameters", "").upper()
            for rules in (config, *partitions)
        ),
    )


def _policy(config: Fields, partitions: list[Fields], doubts: list[str]) -> Sharing:
    """Return how the site shares nodes, whatever a job asks for."""

    def unknown(command: str, key: str, value: str | None) -> Sharing:
        said = f"no {key}" if value is None else f"{key}={value}"
        doubts.append(
            f"{UnknownReplyError(f'scontrol show {command}', said)} "
            "In case a job gets a whole node, it holds as many workers as fit there."
        )
        return Sharing.EITHER

    def of_partition(partition: Fields) -> Sharing:
        keys = {"OverSubscribe", *(partition.keys() & _SHARING)}
        keys |= set() if "ExclusiveUser" in partition else {"Exclusive"}  # which has replaced it
        return max(
            _SHARING[key].get(partition.get(key, "").partition(":")[0])
            or unknown("partition", key, partition.get(key))
            for key in sorted(keys)
        )

    select = config.get("SelectType")
    if select == "select/cray_aries":  # which hands the choice on
        selects_parts = "OTHER_CONS" in config.get("SelectTypeParameters", "").upper()
        select = _SELECTS_PARTS[0] if selects_parts else "select/linear"
    if select == "select/linear":
        return Sharing.WHOLE
    policy = Sharing.of_any(map(of_partition, partitions))
    if select in _SELECTS_PARTS:
        return policy
    return max(policy, unknown("config", "SelectType", select))


def _room(node: Fields, partition: Fields, config: Fields, settings: dict[str, Any]) -> Node:
    """Return the most that a job can ask of a node. The system keeps some cores and memory."""

    def number(key: str, default: str = "") -> int:
        if not (digits := re.match(r"\d+", node.get(key, default))):
            said = f"{key}={node[key]}" if key in node else f"no {key}"
            raise UnknownReplyError("scontrol show node", said)
        return int(digits[0])

    def limit(key: str, times: int = 1) -> list[int]:
        """A partition's limit replaces the cluster's."""
        given = (rules.get(key, "") for rules in (partition, config))
        return [int(value) * times for value in given if value.isdecimal() and int(value)][:1]

    threads, gres = number("ThreadsPerCore"), node.get("Gres")
    if gres is None:
        raise UnknownReplyError("scontrol show node", "no Gres")
    kept = number("CoreSpecCount", "0")  # CPUEfctv, which is new in 22.05, leaves these out
    cores = number("CPUEfctv") if "CPUEfctv" in node else number("CPUTot") - kept * threads
    if not settings.get("gpus"):
        cores -= number("RestrictedCoresPerGPU", "0") * _gpus_in(gres, "") * threads
    sockets = number("Sockets", "1")
    cores = min([cores, *limit("MaxCPUsPerNode"), *limit("MaxCPUsPerSocket", sockets)])
    megabytes = number("RealMemory") - number("MemSpecLimit", "0")
    megabytes = min([megabytes, *limit("MaxMemPerNode"), *limit("MaxMemPerCPU", cores)])
    if (
        directives.option(settings, "--hint") == "nomultithread"
        or directives.option(settings, "--threads-per-core") == "1"
    ):
        cores //= threads
    return Node(cores, megabytes, _gpus_in(gres, str(settings.get("gpu_kind") or "")))


def _gpus_in(gres: str, kind: str) -> int:
    """Read a node's `gpu:a100:4(S:0-1),shard:16`."""
    count = 0
    for entry in re.sub(r"\(.*?\)|:no_consume", "", gres).split(","):
        if entry.partition(":")[0] == "gpu":
            if not (found := re.fullmatch(r"gpu:(?:([^:]+):)?(\d+)", entry)):
                raise UnknownReplyError("scontrol show node", f"Gres={gres}")
            count += int(found[2]) if kind in ("", found[1]) else 0
    return count


def _spare_the_step(settings: dict[str, Any], config: Fields) -> list[str]:
    """Under OOMKillStep, a trial that runs out of memory would end its neighbours and the driver."""
    is_chosen = any(word.startswith("--oom-kill-step") for word in directives.words(settings))
    kills = "oomkillstep" in config.get("TaskPluginParam", "").lower()
    return ["--oom-kill-step=0"] if kills and not is_chosen else []


def _network(settings: dict[str, Any], config: Fields, doubts: list[str]) -> list[str]:
    """Each rank is a step on one node. On Slingshot such steps need a network id of the job's.

    Slurm fails a job that asks for an id which the site does not offer.
    """
    own = list(filter(None, directives.option(settings, "--network").split(",")))
    is_slingshot = config.get("SwitchType") == "switch/hpe_slingshot"
    if not is_slingshot or not settings.get("has_ranks") or "no_vni" in own:
        return []
    parts = (part.partition("=") for part in config.get("SwitchParameters", "").lower().split(","))
    offered = {name: to_whom or "all" for name, _, to_whom in parts}
    if lacking := [name for name in _VNIS if offered.get(name) not in ("all", "user")]:
        doubts.append(
            f"The site's SwitchParameters do not offer {' or '.join(lacking)}, so Slurm gives the ranks no common Slingshot network. "
            'If NCCL fails, ask the site to offer that, or use TCP with env = { NCCL_NET = "Socket" }.'
        )
        return []
    wanted = [name for name in _VNIS if offered[name] == "user" and name not in own]
    return [f"--network={','.join([*own, *wanted])}"] if wanted else []
