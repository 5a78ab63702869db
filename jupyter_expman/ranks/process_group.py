"""Has torch.distributed ready for a shared trial."""

from __future__ import annotations

import functools
import os
import re
import socket
import sys
from datetime import timedelta
from typing import Any

from ..freezing.restore.patching import after_import
from ..link import addresses
from ..link.messages import Start
from ..model import events as ev
from ..model.manifest import Manifest
from ..worker.peers import Peers

_MEET_WITHIN = timedelta(minutes=30)
_ASKS_FOR_RANK = re.compile(r"get_rank\(|\bRANK\b|DistributedSampler")


class ProcessGroup(Peers):
    _listener: socket.socket | None = None  # rank 0's, for as long as its worker lives
    _calls_at_start: int | None = None

    def prepare(self, launch: ev.Launched, rank: int) -> str:
        """In a rank's worker: choose the network. Return where rank 0 can be met."""
        listen_on, known_as = addresses.hosts(launch)
        if interface := addresses.interface_of(listen_on):
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ.setdefault(name, interface)
        if rank:
            return ""
        # Left to open its own socket, torch's store would listen on every interface.
        family = socket.AF_INET6 if ":" in listen_on else socket.AF_INET
        self._listener = socket.create_server((listen_on, 0), family=family, backlog=1024)
        return f"{known_as}:{self._listener.getsockname()[1]}"

    def variables(self, launch: ev.Launched, order: Start) -> dict[str, str]:
        """Return what torchrun would set for an attempt."""
        host, _, port = order.meet.rpartition(":")
        # Each rank sees its own GPUs alone, so to a library each is a node with one process.
        return {
            "MASTER_ADDR": host,
            "MASTER_PORT": port,
            "RANK": str(order.rank),
            "WORLD_SIZE": str(order.ranks),
            "GROUP_RANK": str(order.rank),
            "LOCAL_RANK": "0",
            "LOCAL_WORLD_SIZE": "1",
            "TORCHELASTIC_RUN_ID": launch.name,
        }

    def join(self, launch: ev.Launched, order: Start) -> None:
        """Form the group now, or as soon as the trial imports torch."""
        after_import("torch", lambda torch: self._join(torch, launch, order))

    def _join(self, torch: Any, launch: ev.Launched, order: Start) -> None:
        dist, (host, _, port) = torch.distributed, order.meet.rpartition(":")
        if not dist.is_available():
            return
        own: dict[str, Any] = {}
        if self._listener:
            own["master_listen_fd"] = os.dup(self._listener.fileno())
        # From 2.4 to 2.7, the default server takes no socket. Before, there was no other.
        if (2, 4) <= tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) <= (2, 7):
            own["use_libuv"] = False
        store = dist.TCPStore(
            host,
            int(port),
            order.ranks,
            order.rank == 0,
            _MEET_WITHIN,
            wait_for_workers=False,
            **own,
        )
        # NCCL refuses two ranks on one GPU, which a local pool larger than the machine has.
        has_own_gpu = (
            torch.cuda.is_available()
            and not launch.gpu_sharers
            and (not launch.devices or len(launch.devices) >= order.ranks * launch.gpus)
        )
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if has_own_gpu and dist.is_nccl_available() else "gloo",
            store=dist.PrefixStore(f"{order.trial}.{order.attempt}", store),
            rank=order.rank,
            world_size=order.ranks,
        )
        dist.all_reduce(
            torch.zeros(1, device="cpu")
        )  # or rank 0 could end, with its store, before all have joined
        self._calls_at_start = _collective_calls(torch)

        @functools.wraps(real := dist.init_process_group)
        def init_unless_ready(*args: Any, **kwargs: Any) -> None:
            """Code that was written for torchrun calls it."""
            if not dist.is_initialized():
                real(*args, **kwargs)

        dist.init_process_group = dist.distributed_c10d.init_process_group = init_unless_ready

    def were_ignored(self, manifest: Manifest) -> bool:
        """Tell whether the ranks neither talked to each other, nor asked torchrun's way who they are."""
        if any(_ASKS_FOR_RANK.search(text) for text in manifest.texts):
            return False
        try:
            torch: Any = sys.modules.get("torch")
            return self._calls_at_start is None or (
                _collective_calls(torch) <= self._calls_at_start
                and torch.distributed.get_pg_count() <= 1
            )
        except (AttributeError, RuntimeError):  # it has destroyed the group, say
            return False


def _collective_calls(torch: Any) -> int:
    group = torch.distributed.group.WORLD
    return sum(
        int(group._get_backend(device)._get_sequence_number_for_group())
        for device in group._device_types
    )
