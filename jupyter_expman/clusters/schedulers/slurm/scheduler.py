"""Slurm, through its commands."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from typing import Any

from ....log import logged
from ....model import events as ev
from ....model.errors import ExpmanError
from ....store.job_folder import JobFolder
from .. import environment
from ..base import Job, SchedulerError
from ..batch import HELD_JOB_NAME, BatchScheduler, Queue, Request, Site, run, unless_skipped
from . import directives, listings, steps, survey


class Slurm(BatchScheduler):
    name, found_by = "slurm", "sbatch"
    commands = ("sbatch", "squeue", "scancel", "scontrol")

    job_id_variable, scratch_variable = "SLURM_JOB_ID", "SLURM_TMPDIR"
    job_variables = (
        "SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SCONTROL_",
        "SLINGSHOT_",
    )  # fmt: skip
    site_variables = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_SACK_SOCKET")

    jobqueue_section, jobqueue_cluster = "slurm", "SLURMCluster"
    directive_prefix, directives_for = "#SBATCH", directives.FOR_KEYS
    walltime_directive, walltime_unit_s = "-t ", 60
    job_id_in_shell = (
        '"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"'
    )
    job_name_in_shell = '"$SLURM_JOB_NAME"'
    has_arrays = True
    no_answer = (
        "Unable to contact|configuration source|process configuration file|Zero Bytes"
        "|missing socket|Communication connection failure|Message (send|receive) failure"
        "|Connection (rejected|forced closed)|Rate limit exceeded"
    )

    # What a job asks for.

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        if "\\" in str(folder.path):
            raise ExpmanError(
                f"Slurm cannot write logs under {folder.path.parent}, as the path has a backslash. "
                "Rename the folder, or set `scratch` in the cluster's profile."
            )
        return launch

    def header_options(self, request: Request) -> dict[str, Any]:
        return directives.header_options(request)

    def without_sizes(self, directive: str) -> str:
        return directives.without_sizes(directive)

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
        server = directives.option(settings, "-M|--clusters?") or by_default
        if "," in server or server == "all":
            raise ExpmanError(
                f"The jobs could go to any of the Slurm clusters {server}, but all jobs of a run must be on one cluster. "
                'Name one in the profile, as in job_extra_directives = ["--clusters=NAME"].'
            )
        return server

    def _show(self, what: str) -> str:
        # `--all` adds hidden partitions and their nodes.
        options = [] if what == "config" else ["--oneliner", "--all"]
        return self._run("scontrol", *options, "show", what)

    def site(self) -> str:
        name = survey.parse_config(self._show("config")).get("ClusterName", "slurm")
        return f"{environment.user()}@{name}"

    def survey(self, settings: dict[str, Any]) -> Site:
        return survey.read(settings, self._show)

    def running_limit(self, settings: dict[str, Any]) -> int | None:
        def show(*words: str) -> list[list[str]]:
            printed = run(["sacctmgr", "--noheader", "--parsable2", "show", *words]).stdout
            return [line.split("|") for line in printed.splitlines() if "|" in line]

        with logged("ask the accounting, which may be off, about limits", SchedulerError):
            whose = [f"user={environment.user()}", f"cluster={self.site().partition('@')[2]}"]
            whose += [f"account={settings['account']}"] if settings.get("account") else []
            own = show("association", *whose, "format=MaxJobs,DefaultQOS")[:1] or [["", ""]]
            by_qos = dict(row[:2] for row in show("qos", "format=Name,MaxJobsPerUser"))
            asked = directives.option(settings, "-q|--qos") or os.environ.get("SBATCH_QOS")
            choices = [by_qos.get(name, "") for name in (asked or own[0][1] or "normal").split(",")]
            partitions = survey.partitions_for(settings, self._show("partition"))
            ways = choices, [by_qos.get(partition.get("QoS", ""), "") for partition in partitions]
            # Jobs that have a choice run under each of its limits at once.
            limits = [
                sum(map(int, way))
                for way in ([own[0][0]], *ways)
                if way and all(map(str.isdecimal, way))
            ]
            return min(limits, default=None)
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
        script, logs = (
            folder.script(launch.chapter, role, launch.size),
            folder.job_logs_dir(launch.chapter),
        )
        if ":" in after:  # an array's own id stands for all its tasks
            waits_for = ":".join(dict.fromkeys(job.partition("_")[0] for job in ev.awaited(after)))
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
        printed = run(command, env=directives.sbatch_environment(script), stdin=script).stdout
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
                ["sbatch", "--test-only", *self._on_server()],
                env=directives.sbatch_environment(script),
                stdin=script,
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
        printed = self._run("squeue", *options, f"--format={listings.QUEUE_FORMAT}")
        return listings.parse_queue(printed)

    def past(self, names: dict[str, str]) -> list[Job]:
        with logged("ask the accounting, which may be off, about past jobs", SchedulerError):
            ids = ",".join({job_id.partition("_")[0] for job_id in names})
            options = ["--noheader", "--parsable2", "--allocations", f"--jobs={ids}"]
            printed = self._run("sacct", *options, f"--format={listings.HISTORY_FORMAT}")
            # Ids wrap around, and the records can lag.
            found = listings.parse_history(printed)
            return [job for job in found if names.get(job.id) == job.name and not job.live]
        return []

    def cancel(self, job_ids: Collection[str]) -> None:
        # Slurm takes the tasks of one array in one request, if they are written as one word.
        arrays: dict[str, list[str]] = {}
        for job_id in job_ids:
            array, _, task = job_id.partition("_")
            arrays.setdefault(array, []).extend([task] if task else [])
        if words := [f"{a}_[{','.join(tasks)}]" if tasks else a for a, tasks in arrays.items()]:
            self._run("scancel", "--quiet", "--", *words)

    def release(self, job_id: str) -> None:
        self._run("scontrol", "update", f"JobId={job_id}", "Dependency=")

    def why_never(self, why_pending: str) -> str:
        return listings.why_never(why_pending)

    def is_at_limit(self, why_pending: str) -> bool:
        if re.search(self.no_answer, why_pending):  # a limit on calls is none on jobs
            return False
        return super().is_at_limit(why_pending) or listings.names_a_limit(why_pending)

    # Inside a job.

    def chunks(self, launch: ev.Launched) -> list[int]:
        return list(steps.tasks_by_node(os.environ).values())

    def starter(self, launch: ev.Launched, node: int) -> list[str]:
        return steps.starter(os.environ, node)

    def step_environment(self) -> dict[str, str]:
        return steps.environment(os.environ)

    def cores_here(self) -> int | None:
        return int(os.environ.get("SLURM_CPUS_ON_NODE", 0)) or None

    @staticmethod
    def trial_variables(launch: ev.Launched) -> dict[str, str | None]:
        return steps.trial_variables(os.environ, launch)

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
