"""Inside a Slurm job: its nodes, the steps that start programs there, and what a trial is told."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....model import events as ev
from ...hardware import GPU_VARIABLES
from ..batch import UnknownReplyError

Variables = Mapping[str, str]

# srun takes these as a request for GPUs.
_GPU_REQUESTS = ("SLURM_GPUS", "SLURM_TRES_", "SLURM_GPU_BIND", "SLURM_GRES", "SLURM_MEM_PER_GPU")
# A step would take these from its job as its own request, and then see only part of the node.
_STEP_REQUESTS = (
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_", "SLURM_CPU_BIND", "SLURM_MEM_"),
    *("SLURM_HINT", "SLURM_THREADS_PER_CORE", "SLURM_DISTRIBUTION", "SLURM_EXACT"),
    *("SLURM_EXCLUSIVE", "SRUN_", *_GPU_REQUESTS, *GPU_VARIABLES),
)


def tasks_by_node(env: Variables) -> dict[str, int]:
    """Return how many of the job's tasks each node has, with the node of its script first."""
    listed, names = env["SLURM_TASKS_PER_NODE"], host_names(env["SLURM_JOB_NODELIST"])
    spans = re.findall(r"(\d+)(?:\(x(\d+)\))?", listed)
    counts = [int(tasks) for tasks, nodes in spans for _ in range(int(nodes or 1))]
    if len(counts) != len(names):
        raise UnknownReplyError("Slurm", f"SLURM_TASKS_PER_NODE={listed} for {', '.join(names)}")
    pairs = zip(names, counts, strict=True)
    return dict(sorted(pairs, key=lambda pair: pair[0] != env.get("SLURMD_NODENAME")))


def host_names(hostlist: str) -> list[str]:
    """Spell out `a[08-10,12]-ib,r[1-2]n[1-2]`."""

    def spelled_out(pattern: str) -> list[str]:
        if not (found := re.fullmatch(r"(.*?)\[([\d,-]+)\](.*)", pattern)):
            return [pattern]
        return [
            f"{found[1]}{number:0{len(first)}}{rest}"
            for first, last in re.findall(r"(\d+)(?:-(\d+))?", found[2])
            for number in range(int(first), int(last or first) + 1)
            for rest in spelled_out(found[3])
        ]

    patterns = re.findall(r"(?:\[.*?\]|[^,])+", hostlist)
    return [name for pattern in patterns for name in spelled_out(pattern)]


def starter(env: Variables, node: int) -> list[str]:
    """Steps that each ask for a share wait on hyperthreads and on memory, and hide GPUs from NCCL.

    The node is named, as `--relative` picks another in some releases. Unless it is told not to,
    a site may bind the step's one task to one core.
    """
    name, tasks = list(tasks_by_node(env).items())[node]
    step = ["srun", "--overlap", "--whole", "--ntasks=1", "--nodes=1", f"--nodelist={name}"]
    if each := _gpus_per_task(env):  # or the step would get only one task's
        step.append(f"--gres={','.join(f'{kind}:{n * tasks}' for kind, n in each.items())}")
    return [*step, "--cpu-bind=none", "--export=ALL", "--mpi=none"]


def _gpus_per_task(env: Variables) -> dict[str, int]:
    """Releases write `a100:2`, `gres:gpu:a100:2`, `gres/gpu:a100:2` and `gres/gpu:a100=2`."""
    asked = [
        entry
        for entry in re.sub(r"gres[/:]", "", env.get("SLURM_TRES_PER_TASK", "")).split(",")
        if re.match(r"gpu\b", entry)
    ] or [f"gpu:{entry}" for entry in env.get("SLURM_GPUS_PER_TASK", "").split(",") if entry]
    found = {}
    for entry in asked:
        if not (parts := re.fullmatch(r"(.+)[:=](\d+)", entry)):
            raise UnknownReplyError("Slurm", f"{entry} for the GPUs of a task")
        found[parts[1]] = int(parts[2])
    return found


def environment(env: Variables) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not name.startswith(_STEP_REQUESTS)}
    return {**kept, "SLURM_MEM_PER_NODE": "0"}  # all of the job's, and none kept from other steps


def trial_variables(env: Variables, launch: ev.Launched) -> dict[str, str | None]:
    """Describe one worker's share as the job, to a library and to an `srun` in the trial."""
    own: dict[str, str | None] = {name: None for name in env if name.startswith("SLURM_ARRAY_")}
    # Under this name, Lightning neither requeues the job nor resumes from any `hpc_ckpt_*`.
    own["SLURM_JOB_NAME"] = "interactive"
    # Since 23.11 the second repeats the first, and srun refuses to start if they differ.
    own |= {"SLURM_CPUS_PER_TASK": str(launch.cores), "SLURM_TRES_PER_TASK": None}
    if "SLURM_MEM_PER_CPU" in env:  # nor does it take both, which one of our steps has
        own["SLURM_MEM_PER_NODE"] = None
    if launch.per_job > 1 or launch.ranks > 1:
        own = _share_for_srun(env, launch) | own
    if launch.ranks == 1:
        own |= dict.fromkeys(
            ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"), "1"
        )
        own |= dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"), "0")
        own |= dict.fromkeys(("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"), str(launch.cores))
        own |= {"SLURM_TASKS_PER_NODE": "1", "SLURM_NTASKS_PER_NODE": None}
        own["SLURM_GPUS_ON_NODE"] = str(launch.gpus) if launch.gpus else None
    elif "," in (networks := env.get("SLINGSHOT_VNIS", "")):
        # libfabric uses only the first, which is this step's own. The second is the job's.
        own["SLINGSHOT_VNIS"] = networks.split(",")[1]
    return own


def _share_for_srun(env: Variables, launch: ev.Launched) -> dict[str, str | None]:
    """A step that took all of the job would keep the other trials' steps waiting."""
    of_the_job = env.keys() - {"SLURM_GPUS_ON_NODE"}
    own: dict[str, str | None] = {
        name: None for name in of_the_job if name.startswith(("SLURM_CPU_BIND", *_GPU_REQUESTS))
    }
    own["SRUN_CPUS_PER_TASK"] = str(launch.cores)  # all that 22.05 and 23.02 read
    if "SLURM_MEM_PER_NODE" in env:
        own["SLURM_MEM_PER_NODE"] = str((launch.memory_bytes or 0) >> 20)
    if launch.gpu_sharers:
        own["SLURM_OVERLAP"] = "1"
    if "SLURM_GPUS_ON_NODE" in env:
        own["SLURM_GRES"] = f"gpu:{launch.gpus}" if launch.gpus else "none"
    return own
