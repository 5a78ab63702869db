"""The other ranks, as an attempt of a shared trial sees them."""

from __future__ import annotations

import json
import os

from ..freezing.restore.patching import after_import
from ..integrations import process_groups
from ..link import addresses
from ..link.addresses import LOOPBACK, free_port
from ..link.messages import Start
from ..model import events as ev
from ..trial import seat
from ..worker.peers import Peers
from . import placement


class Fellows(Peers):
    def __init__(self, *, is_on_one_node: bool) -> None:
        self._is_on_one_node, self._host = is_on_one_node, LOOPBACK

    def _choose_network(self, launch: ev.Launched) -> dict[str, str]:
        on_loopback = super()._choose_network(launch)
        if self._is_on_one_node:
            return on_loopback
        listen_on, self._host = addresses.hosts(launch)
        interface = addresses.interface_of(listen_on)
        return {name: interface for name in on_loopback if interface and name not in os.environ}

    @property
    def meet(self) -> str:
        """For a program that does not come to the board."""
        return f"{self._host}:{free_port()}"

    def variables(self, launch: ev.Launched, order: Start, own: seat.Seat) -> dict[str, str]:
        return {
            **own.network,
            **placement.variables(own.rank, own.nodes, order.devices),
            "MASTER_ADDR": own.host,
            "MASTER_PORT": str(own.port),
            "TORCHELASTIC_RUN_ID": launch.name,
            # For a torchrun that is out of our reach, as in a container with its own variables.
            "PET_NNODES": str(own.ranks),
            "PET_NODE_RANK": str(own.rank),
            "PET_MASTER_ADDR": own.host,
            "PET_MASTER_PORT": str(own.port),
            seat.VARIABLE: json.dumps(own),
        }

    def join(self) -> None:
        """Form the group now, or as soon as the trial imports torch."""
        after_import("torch", process_groups.form)

    def were_ignored(self) -> bool:
        return process_groups.is_unused()
