"""Lets the process groups of a trial meet at its board, where torch would open a port to everyone."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from ..freezing.restore.patching import after_import
from ..trial import seat
from ..trial.seat import Seat

_C10D = "torch.distributed.distributed_c10d"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HAS_CHOSEN = "EXPMAN_CHOSE_GPU"
_OPTIONS = ("timeout", "device_id", "pg_options")


class _Ready:
    """The group that a shared trial's function finds in place."""

    is_there = is_unchanged = is_unused = False


def watch() -> None:
    """Before torch is imported, so that no module holds the plain function."""
    after_import(_C10D, _wrap)


def use_own_gpu() -> None:
    """A rank sees all the GPUs of its node, as under torchrun. Let "cuda" still mean its own.

    That starts CUDA, so the helpers of that process, such as a compiler's, are left alone.
    """

    def choose(torch: Any) -> None:
        if seat.local_rank() < torch.cuda.device_count() and not seat.launched():
            torch.cuda.set_device(seat.local_rank())
            os.environ[_HAS_CHOSEN] = "1"

    if seat.local_rank() and _HAS_CHOSEN not in os.environ:
        after_import("torch", choose)


def form(torch: Any) -> None:
    """Form the group of all ranks."""
    if not torch.distributed.is_available() or not (own := seat.seat()):
        return
    c10d: Any = sys.modules[_C10D]
    c10d.init_process_group(_backend(own), rank=own.rank, world_size=own.ranks)
    c10d.all_reduce(torch.zeros(1, device="cpu"))  # or one could end before all have joined
    _Ready.is_there = _Ready.is_unchanged = _Ready.is_unused = True
    real = c10d.is_initialized

    def note_use() -> Any:
        """Whatever uses the group asks this first."""
        _Ready.is_unused, c10d.is_initialized = False, real
        return real()

    c10d.is_initialized = note_use


def is_unused() -> bool:
    return _Ready.is_unused or not _Ready.is_there


def dissolve() -> None:
    """Make way for a group of more processes than there are workers."""
    if _Ready.is_there and (c10d := sys.modules[_C10D]).is_initialized():
        c10d.destroy_process_group()
    _Ready.is_unchanged = False


def _backend(own: Seat) -> str:
    torch = sys.modules["torch"]
    has_nccl = torch.cuda.is_available() and torch.distributed.is_nccl_available()
    return "cpu:gloo,cuda:nccl" if own.has_own_gpu and has_nccl else "gloo"


def _wrap(c10d: Any) -> None:
    import inspect  # which takes long, for a Python that has no torch

    signature = inspect.signature(real := c10d.init_process_group)

    @functools.wraps(real)
    def init_process_group(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        if not (own := seat.seat()):
            return real(**given)
        if _Ready.is_there and c10d.is_initialized():  # code that was written for torchrun
            options = {name: given[name] for name in _OPTIONS if given.get(name) is not None}
            if not (options and _Ready.is_unchanged):
                return None
            dissolve()
            given = {"backend": _backend(own), "rank": own.rank, "world_size": own.ranks, **options}
        return real(**given | _at_the_board(own, given))

    c10d.init_process_group = init_process_group
    if hasattr(package := sys.modules["torch.distributed"], "init_process_group"):
        vars(package)["init_process_group"] = init_process_group


def _at_the_board(own: Seat, given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments for that, or none for a group that has a meeting place of its own."""
    url, host = given.get("init_method") or "env://", os.environ.get("MASTER_ADDR")
    port = os.environ.get("MASTER_PORT")
    rank, size = (
        given[name] if given.get(name, -1) >= 0 else int(os.environ.get(name.upper()) or -1)
        for name in ("rank", "world_size")
    )
    is_the_trials = own.ranks > 1 or host in _LOOPBACK
    if (
        url not in ("env://", f"tcp://{host}:{port}")
        or given.get("store") is not None
        or given.get("backend") in ("mpi", "fake")
        or min(rank, size) < 0
        or not (is_the_trials and seat.answers(own))
    ):
        return {}
    from .board_store import BoardStore

    os.environ.update(own.network)
    # For that, a thread of NCCL's would call the store each second, also while Python shuts down.
    os.environ.setdefault("TORCH_NCCL_DUMP_ON_TIMEOUT", "0")
    if size == seat.process(own).of:
        place = "all"
    else:
        place = f"{own.nodes[own.rank] if host in _LOOPBACK else host}:{port}"
    name = f"{place}/{size}/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
    nth = own.ask("keys", "add", f"{name}/joined/{rank}", 1)
    store = BoardStore(own, f"{name}/{nth}", given.get("timeout"))
    return {"store": store, "rank": rank, "world_size": size, "init_method": None}
