"""PBS Pro, OpenPBS and Torque, through their commands."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.job_folder import JobFolder
from . import environment
from .base import NAME_PREFIX, Job, JobState, SchedulerError
from .batch import HELD_JOB_NAME, BatchScheduler, Queue, Request, clock_seconds, run, unless_skipped

_SIGTERM_EXIT = 256 + 15
_DELETED_SUBSTATE = "91"  # a job that is deleted while it runs can still have the exit status 0


class Pbs(BatchScheduler):
    name = "pbs"
    found_by: str | None = "qselect"
    commands = ("qsub", "qstat", "qselect", "qdel")

    job_id_variable = "PBS_JOBID"
    job_variables = ("PBS_",)
    site_variables = (
        "PBS_CONF_FILE", "PBS_DEFAULT", "PBS_SERVER", "PBS_EXEC", "PBS_HOME", "PBS_ACCOUNT",
    )  # fmt: skip

    jobqueue_section, jobqueue_cluster = "pbs", "PBSCluster"
    directive_prefix = "#PBS"
    sizing_directives = re.compile(r"\s*(-c|-n|-N|-l\s*(select|nodes|ncpus|n?gpus|p?v?mem|place)=)")
    walltime_directive = "-l walltime="
    job_id_in_shell, job_name_in_shell = '"${PBS_JOBID%%.*}"', '"$PBS_JOBNAME"'
    starter_reports_failure = False  # pbsdsh exits with 0 however its program ended
    no_answer = re.compile("cannot connect to server")

    # These commands go on past a job that is over, and exit with its error: finished, unknown, or exiting.
    _JOB_IS_OVER: Collection[int] = (35, 153, 168)
    _END_OF_OPTIONS: Collection[str] = ("--",)
    _EXITS: dict[int, JobState] = {  # noqa: RUF012
        0: JobState.COMPLETED,
        -4: JobState.NODE_FAILED,
        -14: JobState.NODE_FAILED,
        -20: JobState.NODE_FAILED,
        -26: JobState.OUT_OF_MEMORY,
        -27: JobState.OUT_OF_MEMORY,
        -29: JobState.TIMEOUT,
    }

    def dialect(self) -> str:
        with logged("ask qstat for its version", SchedulerError):
            if "pbs_version" not in (reply := run(["qstat", "--version"])).stdout + reply.stderr:
                return Torque.name
        return Pbs.name

    def header_options(self, request: Request) -> dict[str, Any]:
        given, count = request.settings.get("resource_spec"), request.tasks or 1
        if given:  # it describes one worker
            return {"resource_spec": re.sub(r"\b(select|nodes)=1\b", rf"\1={count}", given)}
        if request.gpu_kind:
            raise ExpmanError(
                f"gpus={request.settings['gpus']!r} names a kind, and each PBS site has its own word for that. "
                "Give a number, and the kind in `resource_spec` or by `queue`."
            )
        spec, parts = self._resources(request, count)
        spec += "".join(part for part, n in parts.items() if n and not request.skips(part))
        return {"resource_spec": spec}

    def _resources(self, request: Request, count: int) -> tuple[str, dict[str, int]]:
        """Return how the request begins, and each further part with the amount that it asks for."""
        gpus, megabytes = request.gpus, request.megabytes
        parts = {f":ngpus={gpus}": gpus, f":mem={megabytes}mb": megabytes}
        return f"select={count}:ncpus={request.cores}", parts

    def first_lines(self, log: str | None) -> list[str]:
        # PBS delivers a job's output only at its end, and starts it in a login shell, which resets PATH.
        return [f"exec >>{log} 2>&1"] * bool(log) + ['export PATH="${PBS_O_PATH:-$PATH}"']

    def never_starts(self, why_pending: str) -> bool:
        return "Can Never Run" in why_pending

    def site(self) -> str:
        name = re.search(r"^Server: ([^.\s]+)", run(["qstat", "-B", "-f"]).stdout, re.MULTILINE)
        return f"{environment.user()}@{name[1] if name else 'pbs'}"

    def own_job_id(self) -> str:
        return _number(os.environ["PBS_JOBID"])

    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, name: str, after: str | None
    ) -> str:
        # Only a driver names a job to wait for, and that is its own. PBS wants the id in full.
        waits = ["-W", f"depend=afterany:{os.environ.get('PBS_JOBID', after)}"] if after else []
        options = [*unless_skipped(launch, "-V", "-r n", "-m n"), *waits]
        return _qsub(name, options, folder.script(launch.chapter, role).read_text("utf-8"))

    def hold(self, script: str) -> str:
        return _qsub(HELD_JOB_NAME, ["-h", "-m", "n"], script)

    def starter(self, launch: ev.Launched, slot: int) -> tuple[list[str], int | None]:
        # The file has a line for each chunk, or on Torque for each core. pbsdsh counts those.
        hosts = Path(os.environ["PBS_NODEFILE"]).read_text("utf-8").split()
        each = max(1, len(hosts) // launch.pool)
        index = slot * each % len(hosts)
        return ["pbsdsh", "-n", str(index), *self._END_OF_OPTIONS], hosts[:index:each].count(
            hosts[index]
        )

    def queues(self) -> list[Queue]:
        return [
            Queue(
                name,
                "up" if fields.get("enabled") == fields.get("started") == "True" else "down",
                fields.get("resources_max.walltime", ""),
                fields.get("resources_max.ngpus", ""),
            )
            for name, fields in _blocks(run(["qstat", "-Q", "-f"]).stdout, "Queue")
        ]

    def jobs(self) -> list[Job]:
        selected = run(["qselect", "-u", environment.user()]).stdout
        ids = re.findall(r"^\d+(?:\.\S+)?$", selected, re.MULTILINE)
        found = self.parse(run(["qstat", "-f", *ids], fine=self._JOB_IS_OVER).stdout) if ids else []
        return [job for job in found if job.name.startswith(NAME_PREFIX)]

    def past(self, job_id: str, name: str) -> Job:
        with logged(f"ask the history, which may be off, about job {job_id}", SchedulerError):
            for job in self.parse(run(["qstat", "-x", "-f", job_id]).stdout):
                if not job.live:
                    return job
        return Job(job_id, name, JobState.GONE)

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            run(["qdel", *job_ids], fine=self._JOB_IS_OVER)

    def parse(self, text: str) -> list[Job]:
        """Read `qstat -f`. Its JSON can be invalid, so this reads the text."""
        jobs = []
        for job_id, fields in _blocks(text, "Job Id"):
            state = self._state(fields)
            why = fields.get("comment", "") if state is JobState.PENDING else ""
            limit = clock_seconds(fields.get("resource_list.walltime", ""))
            used = clock_seconds(fields.get("resources_used.walltime", "")) or 0
            left_s = None if limit is None else limit - used
            jobs.append(Job(_number(job_id), fields.get("job_name", ""), state, why, left_s))
        return jobs

    def _state(self, fields: dict[str, str]) -> JobState:
        letter = fields.get("job_state", "")
        if letter not in ("F", "C"):
            return (
                JobState.PENDING
                if letter in ("Q", "H", "W", "T")
                else JobState.ENDING
                if letter == "E"
                else JobState.RUNNING
            )
        code = fields.get("exit_status")
        # Only a deletion ends a job that never ran.
        state = JobState.CANCELED if code is None else self._EXITS.get(int(code), JobState.FAILED)
        deleted = fields.get("substate") == _DELETED_SUBSTATE and state in (
            JobState.COMPLETED,
            JobState.FAILED,
        )
        return JobState.CANCELED if deleted else state


class Torque(Pbs):
    name, found_by = "torque", None
    _JOB_IS_OVER = (153, 170)
    _END_OF_OPTIONS = ()
    _EXITS = {  # noqa: RUF012
        0: JobState.COMPLETED,
        -4: JobState.NODE_FAILED,
        -10: JobState.OUT_OF_MEMORY,
        -11: JobState.TIMEOUT,
        _SIGTERM_EXIT: JobState.CANCELED,
    }

    def past(self, job_id: str, name: str) -> Job:
        # Torque lists a finished job for as long as it keeps one, and to it `-x` means XML.
        return Job(job_id, name, JobState.GONE)

    def _resources(self, request: Request, count: int) -> tuple[str, dict[str, int]]:
        gpus, megabytes = request.gpus, request.megabytes  # its mem is that of the whole job
        parts = {f":gpus={gpus}": gpus, f",mem={megabytes * count}mb": megabytes}
        return f"nodes={count}:ppn={request.cores}", parts


def _blocks(text: str, heading: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each name in a full listing, with its fields. Long lines go on after a tab."""
    for block in re.split(rf"^{heading}: ", text.replace("\n\t", ""), flags=re.MULTILINE)[1:]:
        pairs = re.findall(r"^ +(\S+) = (.*)$", block, re.MULTILINE)
        yield block.split()[0], {key.lower(): value.strip() for key, value in pairs}


def _number(job_id: str) -> str:
    """The commands spell the server's name, after the dot, in different ways."""
    return job_id.partition(".")[0]


def _qsub(name: str, options: list[str], script: str) -> str:
    # A job's own output arrives only at its end, so the script writes its log itself.
    quiet = ["-j", "oe", "-o", "/dev/null"]
    # -V cannot carry a line break, as in a shell's exported functions.
    env = {key: value for key, value in environment.for_batch_job().items() if "\n" not in value}
    printed = run(["qsub", "-N", name, *quiet, *options], env=env, stdin=script).stdout
    # Sites wrap qsub in scripts that print banners around the id.
    if ids := re.findall(r"^(\d+)(?:\.\S+)?\s*$", printed, re.MULTILINE):
        return str(ids[-1])
    raise SchedulerError(f"qsub printed no job id: {printed.strip()}")
