"""The GPUs and cores that this process may use."""

from __future__ import annotations

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..log import logged
from ..model import events as ev
from ..model.units import plural

GPU_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
)
_CUDA, _HIP, _ROCR, _ = GPU_VARIABLES
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")


class Share(NamedTuple):
    """One worker's part of a node."""

    place: int
    of: int


def _amd_gpus() -> int:
    """The driver lists the CPUs too, with the id 0."""
    with logged("count AMD's GPUs", OSError):
        return sum(path.read_text().strip() != "0" for path in _AMD_NODES.glob("*/gpu_id"))
    return 0


def _gpu_variable() -> str:
    """Return the one that decides. Slurm sets both makers', and on AMD HIP's chooses among ROCR's."""
    order = (_HIP, _ROCR, _CUDA) if _amd_gpus() else (_CUDA, _HIP, _ROCR)
    return next((name for name in order if name in os.environ), _ROCR if _amd_gpus() else _CUDA)


def visible_gpus() -> list[str]:
    if (given := os.environ.get(_gpu_variable())) is not None:
        return [device.strip() for device in given.split(",") if device.strip() not in ("", "-1")]
    return ask_nvidia("uuid") or [str(number) for number in range(_amd_gpus())]


def take_gpus(launch: ev.Launched, share: Share) -> None:
    """Let this process see only its own. If none were asked for, all that are there are divided."""
    if not (devices := launch.devices or visible_gpus()):
        return
    count = (
        launch.gpus if launch.gpus or "gpus" in launch.profile else max(1, len(devices) // share.of)
    )
    first = share.place // (launch.gpu_sharers or 1) * count
    name = _gpu_variable()
    os.environ[name] = ",".join(devices[(first + n) % len(devices)] for n in range(count))
    if name == _ROCR:  # the others would count within these, from 0
        for other in {*GPU_VARIABLES} - {name}:
            os.environ.pop(other, None)


def take_cores(share: Share, allocated: int) -> None:
    """Keep to this worker's cores, if the job is kept to its own. Else other jobs' would be picked."""
    if hasattr(os, "sched_setaffinity") and share.of <= usable_cores() <= allocated:
        cpus = sorted(os.sched_getaffinity(0), key=_siblings)
        each = len(cpus) // share.of
        with logged("keep to this worker's cores", OSError):
            os.sched_setaffinity(0, cpus[share.place * each :][:each])


def _siblings(cpu: int) -> tuple[int, int]:
    """Sort the threads of one core together."""
    with suppress(OSError):
        listed = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
        return int(re.split("[,-]", listed)[0]), cpu
    return cpu, cpu


def ask_nvidia(field: str, *options: str) -> list[str]:
    with (
        logged("ask nvidia-smi", OSError, subprocess.SubprocessError),
        suppress(FileNotFoundError),  # on a machine with no such GPU
    ):
        query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits", *options]
        done = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
        return done.stdout.strip().splitlines()
    return []


def describe_share(launch: ev.Launched) -> str:
    """In a worker: word what its trials compute on."""
    cores = plural(launch.cores, "core")
    if not launch.gpus or not (gpus := ",".join(visible_gpus())):
        return f"CPU, {cores}"
    return f"{', '.join(ask_nvidia('name', f'--id={gpus}')) or f'GPU {gpus}'}, {cores}"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
