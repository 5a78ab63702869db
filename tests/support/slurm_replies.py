"""Records what a real Slurm says, so that `make test` knows the releases that it does not run.

`TEST_SLURM=26.05 python -m tests.support.slurm_replies` writes that release's file.
"""

import getpass
import json
import os
import re
import socket
import sys
from pathlib import Path

from jupyter_expman.clusters.schedulers.slurm import listings

from . import slurm_versions
from .slurm import private_slurm
from .waiting import until

FOLDER = Path(__file__).parents[1] / "data" / "slurm-replies"

_NODE = "CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000 Gres=gpu:a100:4"
_NODES = {"n1": _NODE, "n2": _NODE, "n3": f"{_NODE} CoreSpecCount=2 MemSpecLimit=4000"}
_DEVICES = ("null", "zero", "full", "urandom")
_PARTITIONS = {
    "shared": "Nodes=n1,n2 Default=YES",
    "whole": "Nodes=n1,n2 OverSubscribe=EXCLUSIVE",
    "system": "Nodes=n3 OverSubscribe=EXCLUSIVE",
    "capped": "Nodes=n1 OverSubscribe=EXCLUSIVE MaxCPUsPerNode=8 MaxMemPerNode=32000",
    "user": "Nodes=n1 ExclusiveUser=YES",
    "forced": "Nodes=n1 OverSubscribe=FORCE:2",
    "grace": "Nodes=n1 GraceTime=30",
}


def record():
    """Return the replies by their cases. Some are only of releases from 24.11 on."""
    is_recent = slurm_versions.release() >= "24.11"
    with private_slurm(
        accounting=True,
        settings={"SelectTypeParameters": "CR_Core_Memory"},
        controller={"TaskPlugin": "task/cgroup", "TaskPluginParam": "Cores,OOMKillStep"}
        if is_recent
        else None,
        nodes=_NODES,
        gres=[f"NodeName=n[1-3] Name=gpu Type=a100 File=/dev/{name}" for name in _DEVICES],
        partitions=_PARTITIONS | ({"block": "Nodes=n1 ExclusiveTopo=YES"} if is_recent else {}),
        qos={"short": "MaxWall=1", "busy": "GrpJobs=0 Priority=10"},
    ) as slurm:
        replies = {
            "config": slurm.run("scontrol", "show", "config"),
            "partition": slurm.run("scontrol", "--oneliner", "--all", "show", "partition"),
            "node": slurm.run("scontrol", "--oneliner", "--all", "show", "node"),
            "variables, 1 GPU a task": _variables(slurm, "--ntasks=6", "--gpus-per-task=1"),
            "variables, 2 a100 a task": _variables(slurm, "--ntasks=3", "--gpus-per-task=a100:2"),
            **_listings(slurm, has_choice_of_qos=is_recent),
        }
    text = json.dumps(replies).replace(str(slurm.folder), "/slurm")
    text = text.replace(sys.prefix, "/usr").replace(os.uname().release, "6.1")
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "host", text)
    return json.loads(text)


def _submit(slurm, name, *options, script="true"):
    output = f"--output={slurm.folder}/%j.out"
    options = ["--parsable", f"--job-name={name}", "--time=30", "--chdir=/", output, *options]
    return slurm.run("sbatch", *options, f"--wrap={script}").strip()


def _variables(slurm, *options):
    job = _submit(slurm, "variables", "--wait", "--cpus-per-task=2", *options, script="env")
    pairs = (line.split("=", 1) for line in (slurm.folder / f"{job}.out").read_text().splitlines())
    return {
        pair[0]: pair[1]
        for pair in pairs
        if pair[0].startswith(("SLURM", "SRUN_", "CUDA_V", "ZE_", "ROCR_"))
        and "SUBMIT" not in pair[0]
    }


def _listings(slurm, has_choice_of_qos):
    def queue():
        options = ["--noheader", "--all", "--array", "--states=all"]
        return slurm.run("squeue", *options, f"--format={listings.QUEUE_FORMAT}")

    def history():
        options = ["--noheader", "--parsable2", "--allocations", f"--jobs={','.join(ended)}"]
        return slurm.run("sacct", *options, f"--format={listings.HISTORY_FORMAT}")

    slurm.sacctmgr("modify", "user", getpass.getuser(), "set", "QOS=normal,short,busy")
    until(lambda: "busy" in slurm.run("scontrol", "show", "assoc_mgr", "flags=qos"))
    ended = [
        _submit(slurm, "expman-completed"),
        _submit(slurm, "expman-failed", script="exit 3"),
        _submit(slurm, "expman-canceled", "--hold", "--array=0-1"),
    ]
    slurm.run("scancel", ended[-1])
    running = _submit(slurm, "expman-running", script="sleep 300")
    _submit(slurm, "expman-successor", f"--dependency=afterany:{running}")
    _submit(slurm, "expman-held", "--hold", "--array=0-1")
    _submit(slurm, "expman-limited", "--qos=busy")
    _submit(slurm, "expman-too-long", "--qos=short")
    if has_choice_of_qos:
        _submit(slurm, "expman-either", "--qos=busy,short")
    until(lambda: len({*re.findall(r"expman-\w+\|(COMPLETED|FAILED|CANCELLED)", history())}) == 3)
    until(lambda: queue().count("|QOSMaxWall") == 1 + has_choice_of_qos)
    until(lambda: "|QOSGrpJobs" in queue() and "|RUNNING|" in queue())
    return {"queue": queue(), "history": history()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{slurm_versions.release()}.json"
    path.write_text(json.dumps(record(), indent=1, sort_keys=True) + "\n")
