"""Reads what squeue and sacct say of jobs: their states, and why they wait."""

from __future__ import annotations

import re

from ..base import NAME_PREFIX, Job, JobState
from ..batch import UnknownReplyError, clock_seconds

QUEUE_FORMAT = "%i|%T|%L|%j|%P|%q|%r"
HISTORY_FORMAT = "JobID,JobName,State"

# Any state that is not here (SUSPENDED, CONFIGURING, one yet to be invented) counts as running.
# So such a job is never taken for ended, and is never replaced while it may still work.
_STATES = {
    "PENDING": JobState.PENDING,
    "EXPEDITING": JobState.PENDING,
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

# Reasons to wait that never clear, each with what to change. InvalidAccount is not one: Slurm
# also shows it for sound jobs where accounting is off.
_NEVER = {
    r"PartitionTimeLimit|\w+WallDurationPerJobLimit": "`walltime` or `queue`",
    r"QOSMin\w+": "`gpus`, `cores` or `memory` to the least that this queue takes, or `queue`",
    r"QOSNotAllowed|InvalidQOS|AccountNotAllowed": "`queue`, `account`, or --qos in `job_extra_directives`",
    r"MaxMemPerLimit": "`memory`, `cores` or `per_job`",
    r"BadConstraints|PartitionConfig|\w+Per(Job|Node)(Limit)?": "`per_job`, `gpus`, `cores`, `memory` or `queue`",
    r"ReservationDeleted|Reservation \S+ was deleted": "--reservation in `job_extra_directives`",
}
_LIMIT = re.compile(r"PerUser|PerAccount|(QOS|Assoc)Grp|MaxSubmit")
_ID = r"\d+(_\d+|_\[[\d,%-]+\])?"


def parse_queue(text: str) -> list[Job]:
    """Return our jobs. One that cannot be read must not pass for gone."""
    jobs = []
    for line in text.splitlines():
        fields = line.strip().split("|", 6)
        if len(fields) == 7 and re.fullmatch(_ID, fields[0]):
            if fields[3].startswith(NAME_PREFIX):
                jobs += _jobs_in(*fields)
        elif re.search(rf"\d.*[\s|]{NAME_PREFIX}", line):
            raise UnknownReplyError("squeue", line)
    return jobs


def _jobs_in(
    ids: str, state: str, left: str, name: str, partitions: str, qos: str, reason: str
) -> list[Job]:
    known = _STATES.get(state, JobState.RUNNING)
    why = reason if known is JobState.PENDING and reason != "None" else ""
    # Slurm shows the reason of whichever it tried last, and the job may still start in another.
    for choices in (partitions, qos):
        why += f" in one of {choices}" if why and "," in choices else ""
    return [Job(job_id, name, known, why, clock_seconds(left)) for job_id in _tasks_in(ids)]


def parse_history(text: str) -> list[Job]:
    """A job that was requeued has several records, and the last one counts."""
    found: dict[str, Job] = {}
    for record in (line.split("|") for line in text.splitlines() if line.count("|") == 2):
        state = _STATES.get(record[2].partition(" ")[0], JobState.RUNNING)
        for job_id in _tasks_in(record[0]):
            found[job_id] = Job(job_id, record[1], state)
    return list(found.values())


def why_never(why_pending: str) -> str:
    return next((keys for why, keys in _NEVER.items() if re.fullmatch(why, why_pending)), "")


def names_a_limit(why_pending: str) -> bool:
    return bool(_LIMIT.search(why_pending))


def _tasks_in(ids: str) -> list[str]:
    """Spell out an array's `12_[0-3,7]`."""
    array, bracket, tasks = ids.partition("_[")
    spans = re.findall(r"(\d+)(?:-(\d+))?", tasks.partition("%")[0])
    each = (n for first, last in spans for n in range(int(first), int(last or first) + 1))
    return [f"{array}_{task}" for task in each] if bracket else [ids]
