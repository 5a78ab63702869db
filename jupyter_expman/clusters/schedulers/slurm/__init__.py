"""Slurm. `scheduler` runs its commands, and the other modules read what they print."""

from .scheduler import Slurm

__all__ = ["Slurm"]
