"""The schedulers, by name."""

from __future__ import annotations

from .batch import BatchScheduler
from .jobs import Scheduler
from .local import Local
from .pbs import Pbs, Torque
from .slurm import Slurm

BATCH: dict[str, BatchScheduler] = {"slurm": Slurm(), "pbs": Pbs(), "torque": Torque()}
SCHEDULERS: dict[str, Scheduler] = {"local": Local(), **BATCH}
