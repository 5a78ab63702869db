"""The options of sbatch: those that a job needs, and those that a profile gives."""

from __future__ import annotations

import math
import re
from typing import Any

from .. import environment
from ..batch import Request

# SBATCH_* variables beat a script's directives. These are the ones that people set as defaults.
_DEFAULTS = {
    "SBATCH_ACCOUNT": r"-A|--account",
    "SBATCH_PARTITION": r"-p|--partition",
    "SBATCH_QOS": r"-q|--qos",
    "SBATCH_CONSTRAINT": r"-C|--constraint",
    "SBATCH_RESERVATION": r"--reservation",
}
FOR_KEYS = {
    key: rf"(?<!\S)({options})"
    for key, options in {
        "cores": "-c|--cpus-per",
        "memory": r"--mem(-per|[= ])",
        "gpus": r"-G|--gpus|--gres[= ]\S*gpu",
        "ranks": "-[nN]|--ntasks|--nodes",
        "queue": "-p|--partition",
        "walltime": r"-t|--time[= ]",
    }.items()
}
_SIZES = re.compile(
    r"(?<!\S)(--(gres|gpu|mem|cpus|ntasks|nodes|tres|mincpus|segment)[\w-]*[= ]\S+|-[GcnN] ?\S+|--exclusive\S*)"
)


def words(settings: dict[str, Any]) -> list[str]:
    """Return those of the profile's own directives."""
    return " ".join(settings.get("job_extra_directives") or []).split()


def option(settings: dict[str, Any], names: str) -> str:
    """Return the value that the profile's own directives give an option."""
    text = " ".join(words(settings))
    values: list[str] = re.findall(rf"(?<!\S)(?:{names})(?:[= ]+|(?<!\w\w))(\S+)", text)
    return values[-1] if values else ""


def header_options(request: Request) -> dict[str, Any]:
    """Memory is asked for in exact MiB, or else left to the site."""
    settings, chunks, megabytes = request.settings, request.chunks, request.megabytes
    by_task = chunks and not request.site.gpus_by_node
    count = request.gpus * (1 if by_task else request.per_node or 1)
    gpus = f"{request.gpu_kind}:{count}".lstrip(":")
    ours = []
    if count and by_task:
        ours.append(f"--gpus-per-task={gpus}")
    elif count and not option(settings, "--gpus-per-node"):  # 26.05 refuses the two together
        ours.append(f"--gres=gpu:{gpus}")
    skipped = ["--mem="] if chunks or not megabytes else []
    if chunks:
        skipped.append("-n 1")
        ours.append(f"--ntasks={chunks}")
        ours += [f"--mem-per-cpu={math.ceil(megabytes / request.cores)}M"] if megabytes else []
    is_placed = option(settings, "-N|--nodes|--ntasks-per-node") and not request.site.whole_nodes
    if request.per_node and not is_placed:
        ours.append(f"--nodes={math.ceil(chunks / request.per_node)}")
        ours.append(f"--ntasks-per-node={request.per_node}")
    elif not chunks:
        ours.append("--nodes=1")
    return {
        "job_cpu": request.cores,
        "job_mem": f"{megabytes}M",
        "job_extra_directives": [
            *(directive for directive in ours if not request.skips(directive)),
            *(settings.get("job_extra_directives") or []),
            *(directive for directive in request.site.directives if not request.skips(directive)),
        ],
        "job_directives_skip": [*(settings.get("job_directives_skip") or []), *skipped],
    }


def without_sizes(directive: str) -> str:
    return _SIZES.sub("", directive).strip()


def sbatch_environment(script: str) -> dict[str, str]:
    def is_default(name: str) -> bool:
        return name in _DEFAULTS and not re.search(
            rf"^#SBATCH\b.* ({_DEFAULTS[name]})", script, re.MULTILINE
        )

    return {
        name: value
        for name, value in environment.for_batch_job().items()
        if not name.startswith("SBATCH_") or is_default(name)
    }
