"""As a Python starts inside a trial: if it is a launcher, or one of a launcher's processes, fit it in."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..freezing.restore.patching import after_import
from ..model.errors import ExpmanError
from ..receipts import pipe
from ..trial import seat
from ..trial.seat import Seat
from . import launchers, lightning_ranks, process_groups

# A process's rank on its node, and their number there: of Open MPI, and of MPICH and Intel MPI.
_OF_MPI = (
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
)


def begin_in_child() -> None:
    process_groups.watch()
    lightning_ranks.watch()
    after_import("torch.distributed.launcher.api", _wrap_torchrun)
    if not (own := seat.seat()):
        return
    program = sys.orig_argv[-len(sys.argv)]
    # Its own arguments do not make a program a launcher.
    if launchers.find([program, "launch"]) and (
        launcher := launchers.find([program, *sys.argv[1:]])
    ):
        return _fit(launcher, own)
    for rank, size in _OF_MPI:
        if own.ranks == 1 and size in os.environ and seat.LAUNCHED not in os.environ:
            os.environ["LOCAL_RANK"] = os.environ[rank]
            seat.announce(own, seat.Launched(int(os.environ[size]), 0))
    if not (started := seat.launched()):
        return process_groups.use_own_gpu()
    rank, size = map(str, seat.process(own))
    os.environ.update(RANK=rank, WORLD_SIZE=size)
    if started.are_copies:  # they must split their data as the first does
        from ..trial import random_states

        random_states.seed(own.seed)


def _wrap_torchrun(api: Any) -> None:
    from . import torchrun

    torchrun.wrap(api)


def _fit(launcher: launchers.Launcher, own: Seat) -> None:
    os.environ.update(own.as_a_node())
    try:
        launchers.check(launcher, own.ranks, own.gpus)
        if launcher.name == launchers.DEEPSPEED_ON_A_NODE:
            each = len(launchers.deepspeeds_gpus(launcher))
            launchers.check_processes(launchers.DEEPSPEED, each, own.gpus)
            seat.announce(own, seat.Launched(each, own.looks()))
    except ExpmanError as error:  # Python would print it, and go on
        print(error, file=sys.stderr, flush=True)
        pipe.tell(["failed", str(error)])
        os._exit(1)
    for words in (sys.argv, sys.orig_argv):
        words[len(words) - len(launcher.words) :] = launchers.fitted(launcher, own)
