"""Has the torchrun of each rank meet the others at the trial's board. `accelerate launch` uses it too."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import torch.distributed as dist
from torch.distributed.elastic import rendezvous

from ..link.addresses import LOOPBACK, free_port
from ..trial import seat
from . import launchers
from .board_store import BoardStore

_BACKEND = "expman"


class _Meeting(rendezvous.RendezvousHandler):  # type: ignore[misc]
    """With no seat, the program is only being checked before it is queued, and meets nobody."""

    use_agent_store = False

    def __init__(self, parameters: Any) -> None:
        self._run_id, self._own = str(parameters.run_id), seat.seat()

    def next_rendezvous(self) -> Any:
        if own := self._own:
            nth = own.ask("keys", "add", f"torchrun/joined/{own.rank}", 1)
            if nth > 1:
                own.ask("checkpoints", "realign")
            found, meet = (
                (BoardStore(own, f"torchrun/{nth}"), own.rank, own.ranks),
                (own.host, own.port),
            )
        else:
            found, meet = (dist.HashStore(), 0, 1), (LOOPBACK, free_port())
        if not hasattr(rendezvous, "RendezvousInfo"):  # before torch 2.4
            return found
        return rendezvous.RendezvousInfo(*found, rendezvous.RendezvousStoreInfo(*meet))

    def get_backend(self) -> str:
        return _BACKEND

    def get_run_id(self) -> str:
        return self._run_id

    def is_closed(self) -> bool:
        return False

    def set_closed(self) -> None:
        """A trial's ranks never change."""

    def num_nodes_waiting(self) -> int:
        return 0

    def shutdown(self) -> bool:
        return True


def wrap(api: Any) -> None:
    rendezvous.rendezvous_handler_registry.register(_BACKEND, _Meeting)

    @functools.wraps(real := api.launch_agent)
    def launch_agent(config: Any, *args: Any, **kwargs: Any) -> Any:
        if own := seat.seat():
            if not seat.answers(own):
                return real(config, *args, **kwargs)
            launchers.check_nodes(launchers.TORCHRUN, config.min_nodes, own.ranks)
            launchers.check_processes(launchers.TORCHRUN, config.nproc_per_node, own.gpus)
            seat.announce(own, seat.Launched(config.nproc_per_node, own.looks()))
        nodes = own.ranks if own else 1
        ours = replace(config, rdzv_backend=_BACKEND, min_nodes=nodes, max_nodes=nodes)
        return real(ours, *args, **kwargs)

    api.launch_agent = launch_agent
