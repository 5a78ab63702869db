"""The GPUs and cores that this process may use."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress

from ..log import logged
from ..model import events as ev
from ..model.units import plural


def visible_gpus() -> list[str]:
    if (given := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [device.strip() for device in given.split(",") if device.strip() not in ("", "-1")]
    return ask_nvidia("uuid")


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
