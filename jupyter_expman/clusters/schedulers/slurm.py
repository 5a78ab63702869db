"""Slurm, through its commands."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection
from typing import Any

from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.job_folder import JobFolder
from ..hardware import GPU_VARIABLES
from . import environment
from .base import NAME_PREFIX, Job, JobState, SchedulerError
from .batch import (
    HELD_JOB_NAME,
    BatchScheduler,
    Node,
    Queue,
    Request,
    Site,
    clock_seconds,
    run,
    unless_skipped,
)

# Any state that is not here (SUSPENDED, CONFIGURING, one yet to be invented) counts as running.
_STATES = {
    "PENDING": JobState.PENDING,
    "REQUEUED": JobState.PENDING,
    "REQUEUE_HOLD": JobState.PENDING,
    "REQUEUE_FED": JobState.PENDING,
    "RESV_DEL_HOLD": JobState.PENDING,
    "SPECIAL_EXIT": JobState.PENDING,
    "COMPLETING": JobState.ENDING,
    "STAGE_OUT": JobState.ENDING,
    "COMPLETED": JobState.COMPLETED,
    "FAILED": JobState.FAILED,
    "CANCELLED": JobState.CANCELED,
    "TIMEOUT": JobState.TIMEOUT,
    "DEADLINE": JobState.TIMEOUT,
    "NODE_FAIL": JobState.NODE_FAILED,
    "BOOT_FAIL": JobState.NODE_FAILED,
    "OUT_OF_MEMORY": JobState.OUT_OF_MEMORY,
    "PREEMPTED": JobState.PREEMPTED,
}
# SBATCH_* variables beat a script's directives. These are the ones that people set as defaults.
_DEFAULTS = {
    "SBATCH_ACCOUNT": r"-A|--account",
    "SBATCH_PARTITION": r"-p|--partition",
    "SBATCH_QOS": r"-q|--qos",
    "SBATCH_CONSTRAINT": r"-C|--constraint",
    "SBATCH_RESERVATION": r"--reservation",
}

# Reasons to wait that never clear, each with what to change. InvalidAccount is not one: Slurm
# also shows it for sound jobs where accounting is off.
_NEVER = {
    r"PartitionTimeLimit|\w+WallDurationPerJobLimit": "`walltime` or `queue`",
    r"QOSMin\w+": "`gpus`, `cores` or `memory` to the least that this queue takes, or `queue`",
    r"QOSNotAllowed|InvalidQOS|AccountNotAllowed": "`queue`, `account`, or --qos in `job_extra_directives`",
    r"MaxMemPerLimit": "`memory`, `cores` or `per_job`",
    r"BadConstraints|PartitionConfig|\w+Per(Job|Node)(Limit)?": "`per_job`, `gpus`, `cores`, `memory` or `queue`",
}
_LIMIT = re.compile(r"PerUser|PerAccount|(QOS|Assoc)Grp|MaxSubmit")
_SIZES = re.compile(
    r"(?<!\S)(--(gres|gpu|mem|cpus|ntasks|nodes|tres|mincpus)[\w-]*[= ]\S+|-[GcnN] ?\S+|--exclusive\S*)"
)
# A step would take these from its job as its own request, and then see only part of the node.
_STEP_REQUESTS = (
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_", "SLURM_CPU_BIND", "SLURM_MEM_PER_"),
    *("SLURM_GPUS", "SLURM_GPU_BIND", "SLURM_TRES_", "SLURM_GRES", "SRUN_", *GPU_VARIABLES),
)


class Slurm(BatchScheduler):
    name, found_by = "slurm", "sbatch"
    commands = ("sbatch", "squeue", "scancel", "scontrol")

    job_id_variable, scratch_variable = "SLURM_JOB_ID", "SLURM_TMPDIR"
    job_variables = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_")
    site_variables = ("SLURM_CONF", "SLURM_CONF_SERVER")

    jobqueue_section, jobqueue_cluster = "slurm", "SLURMCluster"
    directive_prefix = "#SBATCH"
    walltime_directive, walltime_unit_s = "-t ", 60
    job_id_in_shell = (
        '"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"'
    )
    job_name_in_shell = '"$SLURM_JOB_NAME"'
    has_arrays = True
    no_answer = "Unable to contact|configuration source|process configuration file|Zero Bytes"

    # What a job asks for.

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        if "\\" in str(folder.path):
            raise ExpmanError(
                f"Slurm cannot write logs under {folder.path.parent}, as the path has a backslash. "
                "Rename the folder, or set `scratch` in the cluster's profile."
            )
        return launch

    def header_options(self, request: Request) -> dict[str, Any]:
        """Memory is asked for in exact MiB, or else left to the site."""
        settings, chunks, megabytes = request.settings, request.chunks, request.megabytes
        gpus = f"{request.gpu_kind}:{request.gpus}".lstrip(":")
        ours = [f"--gpus-per-task={gpus}" if chunks else f"--gres=gpu:{gpus}"] * bool(request.gpus)
        skipped = ["--mem="] if chunks or not megabytes else []
        if chunks:
            skipped.append("-n 1")
            ours.append(f"--ntasks={chunks}")
            ours += [f"--mem-per-cpu={math.ceil(megabytes / request.cores)}M"] if megabytes else []
        if request.per_node:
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
            ],
            "job_directives_skip": [*(settings.get("job_directives_skip") or []), *skipped],
        }

    def without_sizes(self, directive: str) -> str:
        return _SIZES.sub("", directive).strip()

    # The site.

    def _run(self, command: str, *arguments: str) -> str:
        done = run([command, *self._on_server(), *arguments])
        if command == "squeue" and "error" in done.stderr.lower():  # it can fail with exit code 0
            raise SchedulerError(f"squeue failed: {done.stderr.strip()}")
        return done.stdout

    def _on_server(self) -> list[str]:
        return [f"--clusters={self.server}"] if self.server else []

    def server_in(self, settings: dict[str, Any]) -> str:
        by_default = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")
        server = _option(settings, "-M|--clusters?") or by_default
        if "," in server or server == "all":
            raise ExpmanError(
                f"The jobs could go to any of the Slurm clusters {server}, but all jobs of a run must be on one cluster. "
                'Name one in the profile, as in job_extra_directives = ["--clusters=NAME"].'
            )
        return server

    def _config(self) -> dict[str, str]:
        return dict(
            re.findall(r"^(\w+) += (.*)$", self._run("scontrol", "show", "config"), re.MULTILINE)
        )

    def site(self) -> str:
        return f"{environment.user()}@{self._config().get('ClusterName', 'slurm')}"

    def _partitions(self, settings: dict[str, Any]) -> list[dict[str, str]]:
        """Return those that the jobs can go to."""
        named = (
            _option(settings, "-p|--partition")
            or settings.get("queue")
            or os.environ.get("SBATCH_PARTITION")
        )
        lines = self._run("scontrol", "--oneliner", "--all", "show", "partition").splitlines()
        return [
            partition
            for partition in (dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines)
            if (
                partition.get("PartitionName") in str(named).split(",")
                if named
                else partition.get("Default") == "YES"
            )
        ]

    def survey(self, settings: dict[str, Any]) -> Site:
        if not (partitions := self._partitions(settings)):
            return Site()
        config = self._config()
        has_grace = any(p.get("GraceTime", "0") != "0" for p in partitions)
        site = Site(warns_steps=has_grace or config.get("PreemptType") == "preempt/qos")
        is_policy = config.get("SelectType") == "select/linear" or all(
            p.get("OverSubscribe") == "EXCLUSIVE" for p in partitions
        )
        if (
            not is_policy
            and "--exclusive" not in " ".join(settings.get("job_extra_directives", [])).split()
        ):
            return site
        names = ",".join(p["PartitionName"] for p in partitions)
        listed = self._run(
            "sinfo", "--noheader", "--exact", f"--partition={names}", "--format=%c|%m|%G"
        )
        kind = str(settings.get("gpu_kind") or "")
        nodes = tuple(
            Node(int(cores), int(megabytes), _gpus_in(gres, kind))
            for cores, megabytes, gres in re.findall(
                r"^(\d+)\+?\|(\d+)\+?\|(.*)$", listed, re.MULTILINE
            )
        )
        return site._replace(
            nodes=nodes,
            whole_nodes=True,
            counts_gpus=not is_policy or "gpu" in listed or "gpu" in config.get("GresTypes", ""),
            counts_memory=not is_policy
            or "MEMORY" in config.get("SelectTypeParameters", "").upper(),
        )

    def running_limit(self, settings: dict[str, Any]) -> int | None:
        def show(*words: str) -> list[list[str]]:
            printed = run(["sacctmgr", "--noheader", "--parsable2", "show", *words]).stdout
            return [line.split("|") for line in printed.splitlines() if "|" in line]

        with logged("ask the accounting, which may be off, about limits", SchedulerError):
            whose = [f"user={environment.user()}", f"cluster={self.site().partition('@')[2]}"]
            whose += [f"account={settings['account']}"] if settings.get("account") else []
            own = show("association", *whose, "format=MaxJobs,DefaultQOS")[:1] or [["", ""]]
            applying = {_option(settings, "-q|--qos") or own[0][1] or "normal"}
            applying |= {partition.get("QoS", "") for partition in self._partitions(settings)}
            limits = [
                row[1] for row in show("qos", "format=Name,MaxJobsPerUser") if row[0] in applying
            ]
            return min((int(n) for n in (own[0][0], *limits) if n.isdecimal()), default=None)
        return None

    def queues(self) -> list[Queue]:
        found: dict[str, Queue] = {}
        for line in self._run("sinfo", "--noheader", "--format=%R|%a|%l|%G").splitlines():
            if line.count("|") == 3:
                name, state, limit, gres = line.split("|")
                # A partition has a line for each kind of node.
                kinds = {
                    *re.findall(r"gpu:[^,(]+", gres),
                    *(found[name].gpus.split() if name in found else ()),
                }
                found[name] = Queue(name, state, limit, " ".join(sorted(kinds)))
        return list(found.values())

    # Submitting.

    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, count: int, after: str
    ) -> list[str]:
        script, logs = folder.script(launch.chapter, role), folder.job_logs_dir(launch.chapter)
        if ":" in after:  # an array's own id stands for all its tasks
            waits_for = ":".join(dict.fromkeys(job.partition("_")[0] for job in after.split(":")))
        else:
            waits_for = after
        # Slurm reads a % anywhere in a log's path as a pattern, even in the part from --chdir.
        log = f"{str(logs).replace('%', '%%')}/{role}-{'%A_%a' if count > 1 else '%j'}.log"
        options = [
            *unless_skipped(launch, "--no-requeue", "--export=ALL", "--open-mode=append"),
            f"--job-name={launch.job_name(role, after=after)}",
            f"--chdir={logs}",
            f"--output={log}",
            f"--error={log}",
            *([f"--array=0-{count - 1}"] if count > 1 else []),
            *([f"--dependency=afterany:{waits_for}"] if after else []),
        ]
        job_id = self._sbatch([*options, str(script)], script.read_text("utf-8"))
        return [f"{job_id}_{task}" for task in range(count)] if count > 1 else [job_id]

    def _sbatch(self, arguments: list[str], script: str) -> str:
        command = ["sbatch", "--parsable", *self._on_server(), *arguments]
        printed = run(command, env=_sbatch_env(script), stdin=script).stdout
        # Sites wrap sbatch in scripts that print banners around the id.
        with_id = r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*$"
        if ids := re.findall(with_id, printed, re.MULTILINE):
            return str(ids[-1])
        raise SchedulerError(f"sbatch printed no job id: {printed.strip()}")

    def hold(self, script: str, name: str = HELD_JOB_NAME) -> str:
        return self._sbatch(["--hold", f"--job-name={name}"], script)

    def check(self, script: str) -> str:
        """The dry run also refuses what Slurm would leave pending for ever, or until nodes are back."""
        try:
            run(
                ["sbatch", "--test-only", *self._on_server()], env=_sbatch_env(script), stdin=script
            )
        except SchedulerError as error:
            if "not available" not in str(error) or not (why := self._why_nodes_are_out()):
                raise
            super().check(script)
            return f"Its jobs must wait for nodes that are drained or down ({why})."
        return ""

    def _why_nodes_are_out(self) -> str:
        reasons = self._run("sinfo", "--noheader", "--list-reasons", "--format=%E").splitlines()
        return ", ".join(
            sorted({line.strip() for line in reasons if not line.startswith("CLUSTER:")})[:3]
        )

    # Its jobs.

    def jobs(self) -> list[Job]:
        options = ["--noheader", "--all", "--array", "--states=all", f"--user={os.getuid()}"]
        return parse_queue(self._run("squeue", *options, "--format=%i|%T|%L|%j|%P|%r"))

    def past(self, names: dict[str, str]) -> list[Job]:
        found: dict[str, Job] = {}
        with logged("ask the accounting, which may be off, about past jobs", SchedulerError):
            ids = ",".join({job_id.partition("_")[0] for job_id in names})
            options = ["--noheader", "--parsable2", "--allocations", "--format=JobID,JobName,State"]
            printed = self._run("sacct", *options, f"--jobs={ids}")
            for record in (
                line.split("|") for line in printed.splitlines() if line.count("|") == 2
            ):
                state = _STATES.get(record[2].partition(" ")[0], JobState.RUNNING)
                for job_id in _tasks_in(record[0]):
                    found[job_id] = Job(job_id, record[1], state)
        # Ids wrap around, and the records can lag.
        return [job for job in found.values() if names.get(job.id) == job.name and not job.live]

    def cancel(self, job_ids: Collection[str]) -> None:
        # Slurm takes the tasks of one array in one request, if they are written as one word.
        arrays: dict[str, list[str]] = {}
        for job_id in job_ids:
            array, _, task = job_id.partition("_")
            arrays.setdefault(array, []).extend([task] if task else [])
        if words := [f"{a}_[{','.join(tasks)}]" if tasks else a for a, tasks in arrays.items()]:
            self._run("scancel", "--quiet", "--", *words)

    def why_never(self, why_pending: str) -> str:
        return next((keys for why, keys in _NEVER.items() if re.fullmatch(why, why_pending)), "")

    def is_at_limit(self, why_pending: str) -> bool:
        return super().is_at_limit(why_pending) or bool(_LIMIT.search(why_pending))

    # Inside a job.

    def chunks(self, launch: ev.Launched) -> list[int]:
        counts = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_TASKS_PER_NODE"])
        return [int(tasks) for tasks, nodes in counts for _ in range(int(nodes or 1))]

    def starter(self, launch: ev.Launched, node: int) -> list[str]:
        """Steps that each ask for a share wait on hyperthreads and on memory, and hide GPUs from NCCL."""
        step = ["srun", "--overlap", "--whole", "--ntasks=1", "--nodes=1", f"--relative={node}"]
        kind, _, each = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")
        if each.isdecimal():  # or the step would get only one task's
            gpus = f"{kind}:{int(each) * self.chunks(launch)[node]}".lstrip(":")
            step.append(f"--gres=gpu:{gpus}")
        return [*step, "--export=ALL", "--mpi=none"]

    def step_environment(self) -> dict[str, str]:
        kept = {
            name: value for name, value in os.environ.items() if not name.startswith(_STEP_REQUESTS)
        }
        return {
            **kept,
            "SLURM_MEM_PER_NODE": "0",
        }  # all of the job's, and none kept from other steps

    def cores_here(self) -> int | None:
        return int(os.environ.get("SLURM_CPUS_ON_NODE", 0)) or None

    @staticmethod
    def trial_variables(launch: ev.Launched) -> dict[str, str | None]:
        # Under this name, Lightning neither requeues the job nor resumes from any `hpc_ckpt_*`.
        own: dict[str, str | None] = {"SLURM_JOB_NAME": "interactive"}
        own |= {name: None for name in os.environ if name.startswith("SLURM_ARRAY_")}
        own["SLURM_CPUS_PER_TASK"] = str(launch.cores)
        if launch.ranks == 1:
            own |= dict.fromkeys(
                ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"), "1"
            )
            own |= dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"), "0")
            own |= dict.fromkeys(
                ("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"), str(launch.cores)
            )
            own |= {"SLURM_TASKS_PER_NODE": "1", "SLURM_NTASKS_PER_NODE": None}
            own["SLURM_GPUS_ON_NODE"] = str(launch.gpus) if launch.gpus else None
        return own

    def is_preempted(self, job_id: str) -> bool:
        with logged("ask whether this job was preempted", SchedulerError):
            return bool(
                re.search(r"\bPreemptTime=\d", self._run("scontrol", "show", "job", job_id))
            )
        return False

    def node_address(self) -> str:
        with logged("ask for this node's address", SchedulerError, KeyError):
            reply = self._run("scontrol", "show", "node", os.environ["SLURMD_NODENAME"])
            if match := re.search(r"\bNodeAddr=(\S+)", reply):
                return match[1]
        return super().node_address()


def parse_queue(text: str) -> list[Job]:
    jobs = []
    for line in text.splitlines():
        fields = line.strip().split("|", 5)
        if len(fields) == 6 and fields[3].startswith(NAME_PREFIX):
            ids, state, left, name, partitions, reason = fields
            known = _STATES.get(state, JobState.RUNNING)
            why = reason if known is JobState.PENDING and reason != "None" else ""
            if why and "," in partitions:  # the job may still start in another
                why += f" in one of {partitions}"
            jobs += [
                Job(job_id, name, known, why, clock_seconds(left)) for job_id in _tasks_in(ids)
            ]
    return jobs


def _tasks_in(ids: str) -> list[str]:
    """Spell out an array's `12_[0-3,7]`."""
    array, bracket, tasks = ids.partition("_[")
    spans = re.findall(r"(\d+)(?:-(\d+))?", tasks.partition("%")[0])
    each = (n for first, last in spans for n in range(int(first), int(last or first) + 1))
    return [f"{array}_{task}" for task in each] if bracket else [ids]


def _gpus_in(gres: str, kind: str) -> int:
    found = re.findall(r"\bgpu:(?:([^:,(]+):)?(\d+)(?=[,(]|$)", gres)
    return sum(int(count) for its_kind, count in found if kind in ("", its_kind))


def _option(settings: dict[str, Any], names: str) -> str:
    """Return the value that the profile's own directives give an option."""
    text = " ".join(settings.get("job_extra_directives") or [])
    values: list[str] = re.findall(rf"(?<!\S)(?:{names})(?:[= ]+|(?<!\w\w))(\S+)", text)
    return values[-1] if values else ""


def _sbatch_env(script: str) -> dict[str, str]:
    def is_default(name: str) -> bool:
        return name in _DEFAULTS and not re.search(
            rf"^#SBATCH\b.* ({_DEFAULTS[name]})", script, re.MULTILINE
        )

    env = environment.for_batch_job()
    return {
        name: value
        for name, value in env.items()
        if not name.startswith("SBATCH_") or is_default(name)
    }
