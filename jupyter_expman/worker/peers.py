"""The other workers on a trial, as an attempt sees them."""

from __future__ import annotations

import functools
import json
import os

from ..clusters import hardware
from ..integrations import lightning_ranks, process_groups
from ..link import addresses
from ..link.addresses import LOOPBACK, free_port
from ..link.messages import Start
from ..model import events as ev
from ..trial.seat import VARIABLE, Seat

_INTERFACES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # what joblib's n_jobs=-1 comes to
)


class Peers:
    """This base class is for a worker that has its trials to itself."""

    desk = ""  # its address

    def prepare(self, launch: ev.Launched) -> None:
        """In the worker, before it imports any library."""
        process_groups.watch()
        lightning_ranks.watch()
        self._network = self._choose_network(launch)

    def _choose_network(self, launch: ev.Launched) -> dict[str, str]:
        loopback = addresses.interface_of(LOOPBACK)
        return {name: loopback for name in _INTERFACES if loopback and name not in launch.env}

    @functools.cached_property
    def devices(self) -> dict[str, str]:
        return hardware.own_variables()

    def seat(self, launch: ev.Launched, order: Start, flags_path: str) -> Seat:
        host, _, port = (order.meet or f"{LOOPBACK}:{free_port()}").rpartition(":")
        return Seat(
            desk=self.desk,
            attempt=[order.trial, order.attempt],
            chapter=launch.chapter,
            flags=flags_path,
            seed=order.seed,
            rank=order.rank,
            nodes=order.nodes or [0],
            host=host,
            port=int(port),
            cores=launch.cores,
            gpus=launch.gpus,
            devices=self.devices,
            # NCCL refuses two ranks on one GPU, which a local pool larger than the machine has.
            has_own_gpu=not launch.gpu_sharers
            and (not launch.devices or len(launch.devices) >= order.ranks * launch.gpus),
            network=self._network,
            thread_counts=[
                name
                for name in THREAD_COUNTS
                if name not in launch.env and os.environ.get(name) == str(launch.cores)
            ],
        )

    def variables(self, launch: ev.Launched, order: Start, own: Seat) -> dict[str, str]:
        """A trial that starts ranks of its own gets a free port."""
        meet = {"MASTER_ADDR": own.host, "MASTER_PORT": str(own.port)}
        meet = {name: launch.env.get(name, value) for name, value in meet.items()}
        return {**meet, VARIABLE: json.dumps(own)}

    def join(self) -> None:
        """Meet them, just before the function is called."""

    def were_ignored(self) -> bool:
        """Tell whether the function did not talk to them."""
        return False
