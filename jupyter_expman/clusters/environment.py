"""The environment variables that a job inherits."""

from __future__ import annotations

import os

from ..model.deferred import psutil

# Jupyter's tokens and its inline plotting backend must not reach a job.
_JUPYTER = ("JUPYTER", "JPY_", "MPLBACKEND")
# Jupyter, and the driver, may run in a job, whose variables would reshape the jobs it submits.
_ENCLOSING_JOB = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_", "PBS_")
_SITE = (
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "PBS_CONF_FILE",
    "PBS_DEFAULT",
    "PBS_SERVER",
    "PBS_EXEC",
    "PBS_HOME",
    "PBS_ACCOUNT",
)
_ENCLOSING_GPUS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


def for_local_job() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_JUPYTER)}
    return {**kept, "MPLBACKEND": "Agg"}


def for_batch_job() -> dict[str, str]:
    env = {
        name: value
        for name, value in for_local_job().items()
        if name in _SITE or not name.startswith(_ENCLOSING_JOB + _ENCLOSING_GPUS)
    }
    if (job_id := enclosing_job()) and job_id in env.get("TMPDIR", ""):
        del env["TMPDIR"]  # it goes when that job ends
    return env


def user() -> str:
    """Return this process's user, whatever $USER says."""
    return psutil.Process().username()


def enclosing_job() -> str | None:
    """Return the id of the scheduler's job that this process runs in, if any."""
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")
