"""The schedulers, by name."""

from __future__ import annotations

from .base import Scheduler
from .batch import BatchScheduler
from .local import Local
from .pbs import Pbs, Torque
from .slurm import Slurm

BATCH: dict[str, BatchScheduler] = {"slurm": Slurm(), "pbs": Pbs(), "torque": Torque()}
SCHEDULERS: dict[str, Scheduler] = {"local": Local(), **BATCH}
