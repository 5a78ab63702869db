"""The environment variables that a job inherits."""

from __future__ import annotations

import os

# Jupyter's tokens and its inline plotting backend must not reach a job.
_JUPYTER = ("JUPYTER", "JPY_", "MPLBACKEND")
# Jupyter, and the driver, may run in a job, whose variables would reshape the jobs it submits.
_ENCLOSING_JOB = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_")
_ENCLOSING_GPUS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


def for_local_job() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_JUPYTER)}
    return {**kept, "MPLBACKEND": "Agg"}


def for_slurm() -> dict[str, str]:
    return {
        name: value
        for name, value in for_local_job().items()
        if name == "SLURM_CONF" or not name.startswith(_ENCLOSING_JOB + _ENCLOSING_GPUS)
    }


def enclosing_job() -> str | None:
    """Return the id of the scheduler's job that this process runs in, if any."""
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")
