"""Private Slurms with the rules of real sites.

`python -m tests.support.sites NAME COMMAND…` runs a command beside one.

A site has the default partition `gpu`, with two nodes of 16 CPUs and 4 fake GPUs, and the partition
`cpu`, with one node. It has accounting, unless its name says otherwise.
"""

import getpass
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from . import wrappers
from .slurm import private_slurm, which
from .waiting import until
from .wrappers import counting_calls, wrap_commands, write_script

__all__ = ["SITES", "Site", "counting_calls"]

GPUS_PER_NODE = 4
GRES = [f"NodeName=n[1-2] Name=gpu File=/dev/{d}" for d in ("null", "zero", "full", "urandom")]
URGENT = "urgent"  # the partition, and the job, that preempts the others


class Charge(NamedTuple):
    """What one start of one job held. Slurm records whole seconds."""

    job: str
    name: str
    state: str
    start: float
    end: float
    cores: int  # Slurm's CPUs, so each hyperthread counts
    gpus: int

    @property
    def core_seconds(self):
        return self.cores * (self.end - self.start)

    @property
    def gpu_seconds(self):
        return self.gpus * (self.end - self.start)


class Bill(list[Charge]):
    @property
    def core_seconds(self):
        return sum(charge.core_seconds for charge in self)

    @property
    def gpu_seconds(self):
        return sum(charge.gpu_seconds for charge in self)


class Site:
    """`env` is for the site's user. `slurm` is the administrator's view of the cluster with `gpu`."""

    def __init__(self, folder, slurm, env, has_gres):
        self.folder, self.slurm, self.env, self._has_gres = folder, slurm, env, has_gres

    def jobs(self, states, *options):
        listed = self.slurm.run("squeue", "--noheader", "--format=%A", "-t", states, *options)
        return listed.split()

    def accepts(self, *options):
        command = ["sbatch", "--test-only", *options, "--wrap=true"]
        env = {**os.environ, **self.slurm.env}
        return b"Invalid" not in subprocess.run(command, env=env, capture_output=True).stderr

    def billed(self):
        """Return a `Bill` of the jobs that have run and ended, except those of `preempt`."""
        until(lambda: not self.jobs("COMPLETING"))
        bill = Bill()
        for line in (self.folder / "completed").read_text().splitlines():
            job = dict(word.split("=", 1) for word in line.split() if "=" in word)
            if job["NodeList"] in ("", "(null)") or job["Partition"] == URGENT:
                continue
            start, end = (
                datetime.fromisoformat(job[k]).timestamp() for k in ("StartTime", "EndTime")
            )
            nodes = self.slurm.run("scontrol", "show", "hostnames", job["NodeList"]).split()
            gpus = sum(self._gpus_held(job["JobId"], node) for node in nodes)
            cores = int(job["ProcCnt"])
            bill.append(Charge(job["JobId"], job["Name"], job["JobState"], start, end, cores, gpus))
        return bill

    def _gpus_held(self, job, node):
        if not self._has_gres:
            return 0 if node == "c1" else GPUS_PER_NODE
        return len((self.folder / f"gpus-{job}-{node}").read_text().replace(",", " ").split())

    def preempt(self, hold_s=1):
        """Take all the nodes of `gpu` for `hold_s`. Return the preempted jobs' ids once they end."""
        victims = self.jobs("RUNNING", "--partition=gpu")
        urgent = self.slurm.run(
            "sbatch",
            "--parsable",
            f"--partition={URGENT}",
            f"--job-name={URGENT}",
            "--nodes=2",
            "--exclusive",
            "--output=/dev/null",
            f"--wrap=sleep {hold_s}",
        ).strip()
        until(lambda: urgent not in self.jobs("PENDING"), 300)
        return victims


@contextmanager
def _site(
    *,
    settings=None,
    cpus="CPUs=16",
    has_gres=True,
    partition_rules="",
    gpu_rules="",
    preemption=False,
    epilogue_s=0,
    prologue=None,
    commands=None,
    far=False,
    qos=None,
    accounting=True,
    controller=None,
    has_default=True,
):
    with tempfile.TemporaryDirectory(prefix="site-") as name:
        folder = Path(name)
        (folder / "completed").touch()
        # Without accounting, only a node's prologue and epilogue are told of a job's GPUs.
        epilogue = f'echo "$SLURM_JOB_GPUS" >"{folder}/gpus-$SLURM_JOB_ID-$SLURMD_NODENAME"'
        # All nodes are one host, so this variable stands for the host's name.
        on_node = 'echo "export ON_COMPUTE_NODE=$SLURM_JOB_ID"'
        usual = {
            "JobCompType": "jobcomp/filetxt",
            "JobCompLoc": folder / "completed",
            "Epilog": write_script(folder / "epilogue", f"{epilogue}\n/bin/sleep {epilogue_s}"),
            "TaskProlog": write_script(folder / "task-prologue", on_node),
            "PrologSlurmctld": prologue and write_script(folder / "prologue", prologue),
        }
        node = f"{cpus} RealMemory=64000"
        gpu_node = f"{node} Gres=gpu:{GPUS_PER_NODE}" if has_gres else node
        layout = {
            "settings": usual | (settings or {}),
            "nodes": {"n1": gpu_node, "n2": gpu_node, "c1": node},
            "partitions": {
                "gpu": f"Nodes=n1,n2 {'Default=YES' * has_default} {partition_rules} {gpu_rules}",
                "cpu": f"Nodes=c1 {partition_rules}",
            },
            "gres": GRES if has_gres else [],
            "qos": qos,
            "controller": controller,
        }
        if preemption:
            layout["settings"]["PreemptType"] = "preempt/partition_prio"
            layout["partitions"][URGENT] = "Nodes=n1,n2 PriorityTier=10 PreemptMode=OFF"
        if far:
            near = {"nodes": {"l1": node}, "partitions": {"main": "Nodes=l1 Default=YES"}}
            layout = {**near, "gres": [], "second": layout}
        with private_slurm(accounting=accounting, **layout) as default:
            env, path = dict(default.env), os.environ["PATH"]
            if commands:
                env["PATH"] = wrap_commands(folder / "bin", commands, path)
            slurm = default.second or default
            slurm.env["PATH"] = path  # the administrator's calls are neither counted nor refused
            yield Site(folder, slurm, env, has_gres)


def friendly(accounting=True):
    """No limits."""
    return _site(accounting=accounting)


@contextmanager
def long_wait(wait_s=3, at_once=1):
    """A job starts only `wait_s` after all the running ones have ended.

    Up to `at_once` jobs that are ready then start together.
    """
    # A limit gives a pending reason that clears by itself. A hold, or a partition that is down,
    # would look like a fault. The limit closes before the job's script starts, so no job slips by.
    limit = ("modify", "qos", "normal", "set")
    close = f"""export SLURM_CONF=$(<"${{0%/*}}/conf")
{which("sacctmgr")} --immediate {" ".join(limit)} GrpJobs=0
: >"${{0%/*}}/closed"
"""
    over = threading.Event()

    def admit(site):
        closed = site.folder / "closed"
        while not over.wait(0.5):
            if not closed.exists():
                continue
            states = {state for _, _, state in site.slurm.queue()}
            if states == {"PENDING"} and not over.wait(wait_s):
                closed.unlink()
                site.slurm.sacctmgr(*limit, f"GrpJobs={at_once}")

    with _site(qos={"normal": "GrpJobs=0"}, prologue=close) as site:
        (site.folder / "conf").write_text(site.env["SLURM_CONF"])
        (site.folder / "closed").touch()
        thread = threading.Thread(target=admit, args=[site])
        thread.start()
        try:
            yield site
        finally:
            over.set()
            thread.join()


def one_slot():
    """One job runs at a time."""
    return _site(qos={"normal": "MaxJobsPerUser=1"})


def two_slots():
    """Two jobs run at a time."""
    return _site(qos={"normal": "MaxJobsPerUser=2"})


def gpu_minimum_denied():
    """`gpu` refuses a job that asks for no GPU."""
    return _site(qos={"gpu": "MinTRESPerJob=gres/gpu=1 Flags=DenyOnLimit"}, gpu_rules="QOS=gpu")


def gpu_minimum_pending():
    """`gpu` accepts a job that asks for no GPU, and never starts it."""
    return _site(qos={"gpu": "MinTRESPerJob=gres/gpu=1"}, gpu_rules="QOS=gpu")


def whole_nodes():
    """A job holds whole nodes, however little it asks for."""
    return _site(partition_rules="OverSubscribe=EXCLUSIVE")


def no_gres():
    """Whole nodes whose GPUs Slurm does not know. `sbatch` needs `-N`, and fails inside a job."""
    return _site(
        settings={"GresTypes": None, "SelectTypeParameters": "CR_CPU", "DefMemPerCPU": None},
        has_gres=False,
        partition_rules="OverSubscribe=EXCLUSIVE",
        commands={
            "sbatch": wrappers.NO_GRES_SBATCH,
            "srun": wrappers.NO_GRES_SRUN,
            "nvidia-smi": wrappers.NVIDIA_SMI,
        },
    )


def linear():
    """Whole nodes, by the plugin that knows no other way. It takes GPUs only by the node."""
    return _site(settings={"SelectType": "select/linear", "SelectTypeParameters": "CR_Memory"})


def system_share():
    """Whole nodes, of which the system keeps 4 CPUs and 4,000 MB."""
    return _site(
        settings={"SelectTypeParameters": "CR_Core_Memory"},
        cpus="CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=2 MemSpecLimit=4000",
        partition_rules="OverSubscribe=EXCLUSIVE",
    )


def routed_jobs():
    """No partition is the default. The site's `sbatch` sends every job to `gpu`."""
    return _site(has_default=False, commands={"sbatch": 'exec "$REAL" --partition=gpu "$@"'})


def bound_cores():
    """A node is two of this machine's cores, and a task is bound to one unless it says otherwise."""
    return _site(
        settings={
            "SelectTypeParameters": "CR_Core_Memory",
            "TaskPlugin": "task/affinity",
            "TaskPluginParam": "Cores",
        },
        cpus="CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1",
    )


def oom_kills_step():
    """Nodes are told to end a whole step if one of its processes runs out of memory. Needs 24.11."""
    return _site(controller={"TaskPlugin": "task/cgroup", "TaskPluginParam": "OOMKillStep"})


@contextmanager
def two_qos():
    """The QOS `short` takes jobs of one minute. `busy` takes any, but starts none for now."""
    with _site(qos={"short": "MaxWall=1", "busy": "GrpJobs=0 Priority=10"}) as site:
        site.slurm.sacctmgr("modify", "user", getpass.getuser(), "set", "QOS=normal,short,busy")
        until(lambda: site.accepts("--qos=busy", "--hold"))
        yield site


def hyperthreads():
    """Two CPUs make a core, and each step is rounded up to whole cores."""
    return _site(
        settings={"SelectTypeParameters": "CR_Core_Memory"},
        cpus="CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2",
    )


def memory_by_node():
    """Memory is given by node, so a step takes all of its job's unless it asks for less."""
    return _site(settings={"DefMemPerCPU": None, "DefMemPerNode": 8000})


def two_clusters():
    """`gpu` is on the cluster `far`, which needs `-M far`. The default cluster is `test`."""
    return _site(far=True)


def grace_time(grace_s=10, mode="REQUEUE"):
    """A preempted job has `grace_s` before it is ended."""
    return _site(settings={"PreemptMode": mode}, gpu_rules=f"GraceTime={grace_s}", preemption=True)


def preemption_without_accounting(mode="REQUEUE"):
    """A job is preempted with no warning, and Slurm soon forgets a job that has ended."""
    return _site(settings={"PreemptMode": mode, "MinJobAge": 10}, preemption=True, accounting=False)


@contextmanager
def drained_nodes():
    """The nodes of `gpu` are drained for maintenance. `Slurm.drained` does so for a while."""
    with _site() as site:
        site.slurm.run("scontrol", "update", "NodeName=n1,n2", "State=DRAIN", "Reason=maintenance")
        yield site


def submit_limit(jobs=3, epilogue_s=5):
    """`sbatch` refuses more than `jobs` jobs. A job that ends stays listed for `epilogue_s`."""
    return _site(qos={"normal": f"MaxSubmitJobsPerUser={jobs}"}, epilogue_s=epilogue_s)


def slow_controller(delay_s=5):
    """`squeue` takes `delay_s` to answer. `Slurm.stopped_controller` stops all answers."""
    return _site(commands={"squeue": f'sleep {delay_s}\nexec "$REAL" "$@"'})


def no_arrays():
    """`sbatch` refuses job arrays."""
    return _site(settings={"MaxArraySize": 0})


SITES = {
    site.__name__: site
    for site in (
        friendly,
        long_wait,
        one_slot,
        two_slots,
        gpu_minimum_denied,
        gpu_minimum_pending,
        whole_nodes,
        no_gres,
        linear,
        system_share,
        routed_jobs,
        bound_cores,
        oom_kills_step,
        two_qos,
        hyperthreads,
        memory_by_node,
        two_clusters,
        grace_time,
        preemption_without_accounting,
        drained_nodes,
        submit_limit,
        slow_controller,
        no_arrays,
    )
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in SITES:
        sys.exit(f"Usage: python -m tests.support.sites NAME COMMAND…\nNames: {', '.join(SITES)}")
    with SITES[sys.argv[1]]() as started:
        code = subprocess.call(sys.argv[2:], env={**os.environ, **started.env})
    sys.exit(code)
