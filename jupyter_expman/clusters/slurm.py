"""Slurm, through its commands."""

from __future__ import annotations

import os
import re
import socket
import subprocess
from collections.abc import Collection
from contextlib import suppress

from ..model import events as ev
from ..store.job_folder import JobFolder
from . import environment
from .jobs import NAME_PREFIX, Job, JobState, SchedulerError

COMMAND_TIMEOUT_S = 60.0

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


class Slurm:
    poll_s = 20.0

    def own_job_id(self) -> str:
        return os.environ["SLURM_JOB_ID"]

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        slot: int | None = None,
        after: str | None = None,
    ) -> str:
        role: ev.Role = "driver" if slot is None else "worker"
        name = launch.job_name(slot)
        script = folder.script(launch.chapter, role)
        logs = folder.job_logs_dir(launch.chapter)
        # Slurm reads a % anywhere in a log's path as a pattern, even in the part from --chdir.
        log = f"{str(logs).replace('%', '%%')}/{role}-%j.log"
        options = [
            "--parsable",
            "--no-requeue",
            "--export=ALL",
            f"--job-name={name}",
            f"--chdir={logs}",
            f"--output={log}",
            f"--error={log}",
            "--open-mode=append",
        ]
        if role == "driver":
            options.append(f"--dependency={f'afterany:{after},' if after else ''}singleton")
        try:
            reply = _run(
                ["sbatch", *options, str(script), name], env=_sbatch_env(script.read_text("utf-8"))
            )
            # Sites wrap sbatch in scripts that print banners around the id.
            if ids := re.findall(
                r"^(?:Submitted batch job )?(\d+)(?:;\S+)?\s*$", reply.stdout, re.MULTILINE
            ):
                return str(ids[-1])
            raise SchedulerError(f"sbatch printed no job id: {reply.stdout.strip()}")
        except SchedulerError:
            # sbatch can time out although the job was accepted.
            with suppress(SchedulerError):
                for job in self.jobs():
                    if (
                        job.name == name
                        and job.id != after
                        and job.state in (JobState.PENDING, JobState.RUNNING)
                    ):
                        return job.id
            raise

    def check(self, script: str) -> None:
        """Raise if Slurm could never run a script. It would accept some, and leave them pending."""
        _run(["sbatch", "--test-only"], env=_sbatch_env(script), stdin=script)

    def jobs(self) -> list[Job]:
        reply = _run(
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
        with suppress(SchedulerError):  # accounting may be off
            query = [
                "sacct",
                "--noheader",
                "--parsable2",
                "--allocations",
                "--format=JobName,State",
            ]
            for line in reversed(_run([*query, f"--jobs={job_id}"]).stdout.splitlines()):
                found, _, state = line.partition("|")
                job = Job(job_id, name, _STATES.get(state.partition(" ")[0], JobState.GONE))
                if found == name and not job.live:  # ids wrap around, and the records can lag
                    return job
        return Job(job_id, name, JobState.GONE)

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            _run(["scancel", "--quiet", "--", *job_ids])


def parse_queue(text: str) -> list[Job]:
    jobs = []
    for line in text.splitlines():
        fields = line.strip().split("|", 4)
        if len(fields) == 5 and fields[3].startswith(NAME_PREFIX):
            job_id, state, left, name, reason = fields
            known = _STATES.get(state, JobState.RUNNING)
            why = reason if known is JobState.PENDING and reason != "None" else ""
            jobs.append(Job(job_id, name, known, why, _seconds(left)))
    return jobs


def _seconds(clock: str) -> float | None:
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", clock)
    if not match:
        return None  # UNLIMITED, NOT_SET or INVALID
    days, hours, minutes, seconds = (int(part) for part in match.groups(default="0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def node_address() -> str:
    """Return the address under which the other nodes know the one that this job runs on."""
    with suppress(SchedulerError, KeyError):
        reply = _run(["scontrol", "show", "node", os.environ["SLURMD_NODENAME"]])
        if match := re.search(r"\bNodeAddr=(\S+)", reply.stdout):
            return match[1]
    return socket.gethostname()


def _sbatch_env(script: str) -> dict[str, str]:
    def is_default(name: str) -> bool:
        return name in _DEFAULTS and not re.search(
            rf"^#SBATCH\s+({_DEFAULTS[name]})", script, re.MULTILINE
        )

    env = environment.for_slurm()
    return {
        name: value
        for name, value in env.items()
        if not name.startswith("SBATCH_") or is_default(name)
    }


def _run(
    command: list[str], env: dict[str, str] | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env=env or environment.for_slurm(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(
            f"{command[0]} did not answer within {COMMAND_TIMEOUT_S:g} s."
        ) from None
    except OSError as error:
        raise SchedulerError(
            f"{command[0]} could not be run on {socket.gethostname()}: {error.strerror}."
        ) from None
    if done.returncode:
        raise SchedulerError(f"{command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done
