"""Fits Lightning's `Trainer` and `Fabric` to the ranks and GPUs that a trial has, wherever they are."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from ..freezing.restore.patching import after_import
from ..trial import seat
from ..trial.seat import Seat
from . import process_groups

_CLASSES = {
    "lightning.pytorch": "Trainer",
    "pytorch_lightning": "Trainer",
    "lightning.fabric": "Fabric",
    "lightning_fabric": "Fabric",
}
_STARTED_BY_ANOTHER = ("TORCHELASTIC_RUN_ID", "LOCAL_RANK")  # or so Lightning reads these


def watch() -> None:
    for package, name in _CLASSES.items():
        after_import(package, functools.partial(_wrap, name))


def starts_copies(strategy: Any) -> bool:
    """Tell whether it is about to run the whole program again, for each further device."""
    each = getattr(strategy.launcher, "num_processes", 1)
    return each > 1 and not strategy.cluster_environment.creates_processes_externally


def _wrap(name: str, package: Any) -> None:
    kind = getattr(package, name)

    @functools.wraps(real := kind.__init__)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        if not (own := seat.seat()):
            return real(self, *args, **kwargs)  # type: ignore[no-any-return]
        layout = _layout(own, kwargs.get("devices", "auto"), kwargs.get("num_nodes", 1))
        real(self, *args, **kwargs | layout)
        if starts_copies(self.strategy):
            _prepare_copies(self.strategy, own)
        elif (
            "devices" in layout and layout["devices"] * layout["num_nodes"] != seat.process(own).of
        ):
            _allow_unequal_nodes(self.strategy)

    kind.__init__ = init


def _count(devices: Any) -> int:
    """Return 0 for all that there are."""
    if isinstance(devices, str) and "," in devices:
        return len([device for device in devices.split(",") if device.strip()])
    if isinstance(devices, str | int):
        return int(devices) if str(devices).strip().isdecimal() else 0
    return len(devices or ())


def _layout(own: Seat, devices: Any, nodes: int) -> dict[str, Any]:
    """A program cannot know how the scheduler will spread its ranks. So only their number has to match."""
    if own.ranks == 1:
        return {}
    count, started = _count(devices), seat.launched()
    if started:
        fits = count in (0, started.each) or count * nodes == seat.process(own).of
        return {"num_nodes": own.ranks, "devices": started.each} if fits else {}
    has_several = any("," in listed for listed in own.devices.values())
    if (has_several and count != 1) or (count > 1 and nodes == own.ranks):
        process_groups.dissolve()
        os.environ["NODE_RANK"] = str(own.rank)
        for name in _STARTED_BY_ANOTHER:
            os.environ.pop(name, None)
        return {"num_nodes": own.ranks}
    if count and count * nodes != own.ranks:
        return {}
    here, groups = (int(os.environ[f"{kind}_WORLD_SIZE"]) for kind in ("LOCAL", "GROUP"))
    return {"num_nodes": groups, "devices": here}


def _allow_unequal_nodes(strategy: Any) -> None:
    """Lightning takes the number of ranks for that of the nodes, times that of this node's devices."""

    class Unequal(type(strategy)):  # type: ignore[misc]
        @property
        def distributed_sampler_kwargs(self) -> dict[str, int]:
            return {"num_replicas": self.world_size, "rank": self.global_rank}

    if environment := getattr(strategy, "cluster_environment", None):
        strategy.__class__ = Unequal
        environment.validate_settings = lambda *args, **kwargs: None


def _prepare_copies(strategy: Any, own: Seat) -> None:
    @functools.wraps(real := strategy.launcher.launch)
    def launch(*args: Any, **kwargs: Any) -> Any:
        if starts_copies(strategy):
            from ..trial.current import current_trial

            # Each runs the program from its start, and so looks at `should_stop` as often as this one has.
            trial, each = current_trial(), strategy.launcher.num_processes
            trial._is_launched = trial._flags.has_copies = True
            seat.announce(own, seat.Launched(each, 0, are_copies=True))
            os.environ["RANK"] = str(own.rank * each)
            if "OMP_NUM_THREADS" in own.thread_counts:
                sys.modules["torch"].set_num_threads(max(1, own.cores // each))
        return real(*args, **kwargs)

    strategy.launcher.launch = launch
