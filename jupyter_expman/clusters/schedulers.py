"""The schedulers, by name."""

from __future__ import annotations

from .jobs import Scheduler
from .local import Local
from .slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {"local": Local(), "slurm": Slurm()}
