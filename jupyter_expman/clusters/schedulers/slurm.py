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
from . import environment
from .base import NAME_PREFIX, Job, JobState, SchedulerError
from .batch import HELD_JOB_NAME, BatchScheduler, Queue, Request, clock_seconds, run, unless_skipped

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

# Why a job waits: it is too large by itself, or there are too many at once.
_NEVER = re.compile(
    r"BadConstraints|Partition(Config|NodeLimit|TimeLimit)|PerJob(Limit)?\b|Invalid(Account|QOS)"
)
_LIMIT = re.compile(r"PerUser|(QOS|Assoc)Grp")


class Slurm(BatchScheduler):
    name, found_by = "slurm", "sbatch"
    commands = ("sbatch", "squeue", "scancel", "scontrol")

    job_id_variable, scratch_variable = "SLURM_JOB_ID", "SLURM_TMPDIR"
    job_variables = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_")
    site_variables = ("SLURM_CONF", "SLURM_CONF_SERVER")

    jobqueue_section, jobqueue_cluster = "slurm", "SLURMCluster"
    directive_prefix = "#SBATCH"
    sizing_directives = re.compile(
        r"\s*(--gres|--gpu|-G|--mem|--cpus|-c|--exclusive|--ntasks|-n|--nodes|-N)"
    )
    walltime_directive, walltime_unit_s = "-t ", 60
    job_id_in_shell = '"$SLURM_JOB_ID"'
    no_answer = re.compile("Unable to contact|configuration source|process configuration file")

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        if "\\" in str(folder.path):
            raise ExpmanError(
                f"Slurm cannot write logs under {folder.path.parent}, as the path has a backslash. "
                "Rename the folder, or set `scratch` in the cluster's profile."
            )
        return launch

    def header_options(self, request: Request) -> dict[str, Any]:
        """Memory is asked for in exact MiB, or else left to the site."""
        settings, tasks, megabytes = request.settings, request.tasks, request.megabytes
        gpus = f"{request.gpu_kind}:{request.gpus}".lstrip(":")
        cores = settings.get("job_cpu") or request.cores
        ours = [f"--gpus-per-task={gpus}" if tasks else f"--gres=gpu:{gpus}"] * bool(request.gpus)
        skipped = ["--mem="] if tasks or not megabytes else []
        if tasks:
            skipped.append("-n 1")
            ours.append(f"--ntasks={tasks}")
            ours += [f"--mem-per-cpu={math.ceil(megabytes / cores)}M"] if megabytes else []
        return {
            "job_cpu": cores,
            "job_mem": f"{megabytes}M",
            "job_extra_directives": [
                *(directive for directive in ours if not request.skips(directive)),
                *(settings.get("job_extra_directives") or []),
            ],
            "job_directives_skip": [*(settings.get("job_directives_skip") or []), *skipped],
        }

    def never_starts(self, why_pending: str) -> bool:
        return bool(_NEVER.search(why_pending))

    def is_at_limit(self, why_pending: str) -> bool:
        return super().is_at_limit(why_pending) or bool(_LIMIT.search(why_pending))

    def site(self) -> str:
        name = re.search(
            r"^ClusterName\s*= (\S+)", run(["scontrol", "show", "config"]).stdout, re.MULTILINE
        )
        return f"{environment.user()}@{name[1] if name else 'slurm'}"

    def own_job_id(self) -> str:
        return os.environ[self.job_id_variable]

    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, name: str, after: str | None
    ) -> str:
        script, logs = folder.script(launch.chapter, role), folder.job_logs_dir(launch.chapter)
        # Slurm reads a % anywhere in a log's path as a pattern, even in the part from --chdir.
        log = f"{str(logs).replace('%', '%%')}/{role}-%j.log"
        options = [
            "--parsable",
            *unless_skipped(launch, "--no-requeue", "--export=ALL", "--open-mode=append"),
            f"--job-name={name}",
            f"--chdir={logs}",
            f"--output={log}",
            f"--error={log}",
        ]
        if role == "driver":
            options.append(f"--dependency={f'afterany:{after},' if after else ''}singleton")
        return _sbatch([*options, str(script), name], script.read_text("utf-8"))

    def hold(self, script: str) -> str:
        return _sbatch(["--parsable", "--hold", f"--job-name={HELD_JOB_NAME}"], script)

    def starter(self, launch: ev.Launched, slot: int) -> tuple[list[str], int | None]:
        # Without --exact the first step takes all that the job has on its node.
        step = ["srun", "--exact", "--ntasks=1", "--nodes=1", "--export=ALL", "--mpi=none"]
        cores = os.environ.get("SLURM_CPUS_PER_TASK", launch.cores)
        gpus = [f"--gpus-per-task={launch.gpus}"] if launch.gpus else []
        return [*step, f"--cpus-per-task={cores}", *gpus], None

    def queues(self) -> list[Queue]:
        found: dict[str, Queue] = {}
        for line in run(["sinfo", "--noheader", "--format=%R|%a|%l|%G"]).stdout.splitlines():
            if line.count("|") == 3:
                name, state, limit, gres = line.split("|")
                # A partition has a line for each kind of node.
                kinds = {
                    *re.findall(r"gpu:[^,(]+", gres),
                    *(found[name].gpus.split() if name in found else ()),
                }
                found[name] = Queue(name, state, limit, " ".join(sorted(kinds)))
        return list(found.values())

    def check(self, script: str) -> None:
        # This also refuses what Slurm would accept, and leave pending for ever.
        run(["sbatch", "--test-only"], env=_sbatch_env(script), stdin=script)

    def jobs(self) -> list[Job]:
        reply = run(
            [
                "squeue",
                "--noheader",
                "--all",
                "--states=all",
                f"--user={os.getuid()}",
                "--format=%i|%T|%L|%j|%r",
            ]
        )
        if "error" in reply.stderr.lower():  # squeue can fail with exit code 0
            raise SchedulerError(f"squeue failed: {reply.stderr.strip()}")
        return parse_queue(reply.stdout)

    def past(self, job_id: str, name: str) -> Job:
        with logged(f"ask the accounting, which may be off, about job {job_id}", SchedulerError):
            query = [
                "sacct",
                "--noheader",
                "--parsable2",
                "--allocations",
                "--format=JobName,State",
            ]
            for line in reversed(run([*query, f"--jobs={job_id}"]).stdout.splitlines()):
                found, _, state = line.partition("|")
                job = Job(job_id, name, _STATES.get(state.partition(" ")[0], JobState.GONE))
                if found == name and not job.live:  # ids wrap around, and the records can lag
                    return job
        return Job(job_id, name, JobState.GONE)

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            run(["scancel", "--quiet", "--", *job_ids])

    def node_address(self) -> str:
        with logged("ask for this node's address", SchedulerError, KeyError):
            reply = run(["scontrol", "show", "node", os.environ["SLURMD_NODENAME"]])
            if match := re.search(r"\bNodeAddr=(\S+)", reply.stdout):
                return match[1]
        return super().node_address()


def parse_queue(text: str) -> list[Job]:
    jobs = []
    for line in text.splitlines():
        fields = line.strip().split("|", 4)
        if len(fields) == 5 and fields[3].startswith(NAME_PREFIX):
            job_id, state, left, name, reason = fields
            known = _STATES.get(state, JobState.RUNNING)
            why = reason if known is JobState.PENDING and reason != "None" else ""
            jobs.append(Job(job_id, name, known, why, clock_seconds(left)))
    return jobs


def _sbatch(arguments: list[str], script: str) -> str:
    printed = run(["sbatch", *arguments], env=_sbatch_env(script), stdin=script).stdout
    # Sites wrap sbatch in scripts that print banners around the id.
    if ids := re.findall(r"^(?:Submitted batch job )?(\d+)(?:;\S+)?\s*$", printed, re.MULTILINE):
        return str(ids[-1])
    raise SchedulerError(f"sbatch printed no job id: {printed.strip()}")


def _sbatch_env(script: str) -> dict[str, str]:
    def is_default(name: str) -> bool:
        return name in _DEFAULTS and not re.search(
            rf"^#SBATCH\s+({_DEFAULTS[name]})", script, re.MULTILINE
        )

    env = environment.for_batch_job()
    return {
        name: value
        for name, value in env.items()
        if not name.startswith("SBATCH_") or is_default(name)
    }
