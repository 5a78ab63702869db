"""The GPUs and cores that this process may use."""

from __future__ import annotations

import math
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import plural

GPU_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
)
_CUDA, _HIP, _ROCR, _, _LEVEL_ZERO = GPU_VARIABLES
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_RENDER_NODES = Path("/sys/class/drm")
_INTEL, _INTELS_BUILT_IN_GPU = "0x8086", "0000:00:02.0"


class Share(NamedTuple):
    """One worker's part of a node."""

    place: int
    of: int


def _amd_gpus() -> int:
    """The driver lists the CPUs too, with the id 0."""
    with logged("count AMD's GPUs", OSError):
        return sum(path.read_text().strip() != "0" for path in _AMD_NODES.glob("*/gpu_id"))
    return 0


def _intel_gpus() -> int:
    """Count them as Level Zero does, to which each tile of a card is a device by default."""
    count = 0
    with logged("count Intel's GPUs", OSError):
        for vendor in _RENDER_NODES.glob("renderD*/device/vendor"):
            card = vendor.parent.resolve()
            if vendor.read_text().strip() == _INTEL and card.name != _INTELS_BUILT_IN_GPU:
                tiles = [*card.glob("tile[0-9]*")] or [*card.glob("drm/card*/gt/gt[0-9]*")]
                is_whole = os.environ.get("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE"
                count += 1 if is_whole else max(1, len(tiles))
    return count


def _variable_in_use() -> str:
    """Return the one that decides, if any. Slurm sets all, and on AMD HIP's chooses among ROCR's."""
    order = (_HIP, _ROCR, _CUDA) if _amd_gpus() else (_CUDA, _HIP, _ROCR)
    return next((name for name in (*order, _LEVEL_ZERO) if name in os.environ), "")


def _variable_for(devices: list[str]) -> str:
    """NVIDIA's are known by their ids, and the other makers' by number."""
    if not devices[0].isdecimal():
        return _CUDA
    return _ROCR if _amd_gpus() else _LEVEL_ZERO if _intel_gpus() else _CUDA


def _listed_in(name: str) -> list[str]:
    devices = map(str.strip, os.environ.get(name, "").split(","))
    return [device for device in devices if device not in ("", "-1")]


def visible_gpus() -> list[str]:
    if name := _variable_in_use():
        return _listed_in(name)
    return ask_nvidia("uuid") or [str(number) for number in range(_amd_gpus() or _intel_gpus())]


def take_gpus(launch: ev.Launched, share: Share) -> None:
    """Let this process see only its own. If none were asked for, all that are there are divided."""
    if not (devices := launch.devices or visible_gpus()):
        return
    count = (
        launch.gpus if launch.gpus or "gpus" in launch.profile else max(1, len(devices) // share.of)
    )
    first = share.place // (launch.gpu_sharers or 1) * count
    # Only a local pool, which lists its devices, may be larger than the machine.
    if launch.gpus and not launch.devices and first + count > len(devices):
        needed = math.ceil(share.of / (launch.gpu_sharers or 1)) * count
        raise ExpmanError(
            f"The workers on this node need {plural(needed, 'GPU')}, but the scheduler gave them {len(devices)}. "
            "Check that `job_extra_directives` or `resource_spec` does not ask for fewer, or lower `per_job`."
        )
    name = _variable_in_use() or _variable_for(devices)
    lists = {name: devices}
    if name != _LEVEL_ZERO and len(intel := _listed_in(_LEVEL_ZERO)) == len(devices):
        lists[_LEVEL_ZERO] = intel  # whose library reads no other
    if name == _ROCR:  # the others would count within these, from 0
        for other in {*GPU_VARIABLES} - {*lists}:
            os.environ.pop(other, None)
    for variable, every in lists.items():
        os.environ[variable] = ",".join(every[(first + n) % len(every)] for n in range(count))


def own_variables() -> dict[str, str]:
    """Return those that list this worker's GPUs. Slurm also sets other makers', which list the job's."""
    if not (name := _variable_in_use()):
        return {}
    has_intel = _LEVEL_ZERO in os.environ and len(_listed_in(_LEVEL_ZERO)) == len(_listed_in(name))
    return {own: os.environ[own] for own in (name, *[_LEVEL_ZERO] * has_intel)}


def gpus_of_trial(launch: ev.Launched, place: int) -> list[str]:
    """Return those of a local pool's GPUs that the ranks at this place in the pool divide."""
    sharers, every = launch.gpu_sharers or 1, launch.devices
    first = place * launch.ranks // sharers * launch.gpus
    count = math.ceil(launch.ranks / sharers) * launch.gpus
    own = ((first + number) % len(every) for number in range(count))
    return [every[number] for number in dict.fromkeys(own)] or every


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
