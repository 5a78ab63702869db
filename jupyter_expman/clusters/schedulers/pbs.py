"""PBS Pro, OpenPBS and Torque, through their commands."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.job_folder import JobFolder
from . import environment, pbs_nodes
from .base import NAME_PREFIX, Job, JobState, SchedulerError
from .batch import (
    HELD_JOB_NAME,
    BatchScheduler,
    Queue,
    Request,
    Site,
    UnknownReplyError,
    clock_seconds,
    run,
    unless_skipped,
)

_SIGTERM_EXIT = 256 + 15
_FOR_KEYS = {
    **dict.fromkeys(("cores", "memory", "gpus"), r"\b(select|nodes|ncpus|n?gpus|mem)="),
    "ranks": r"-l.*\b(select|nodes)=",  # a `resource_spec` is multiplied by them
    "queue": r"(?<!\S)-q",
    "walltime": r"\bwalltime=",
}
_SIZES = re.compile(r"(select|nodes|procs|ncpus|n?gpus|p?v?mem|place)=")
# PBS also says "Can Never Run" while a file system, a licence or a queue's nodes are away.
# Only the total of the nodes' hardware is lasting, as it counts nodes that are down.
_NEVER = re.compile(r"Can Never Run: Insufficient amount of resource: (ncpus|ngpus|v?mem) \(R:")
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
    directive_prefix, directives_for = "#PBS", _FOR_KEYS
    walltime_directive = "-l walltime="
    job_id_in_shell, job_name_in_shell = '"${PBS_JOBID%%.*}"', '"$PBS_JOBNAME"'
    no_answer = "cannot connect to server"

    # These commands go on past a job that is over, and exit with its error: finished, unknown, or exiting.
    _JOB_IS_OVER: Collection[int] = (35, 153, 168)
    _END_OF_OPTIONS: Collection[str] = ("--",)
    # Or qstat connects once for each job. Each connection holds one of a host's 512 reserved ports
    # for a minute, and when those are used up, every PBS command on that host hangs.
    _IN_ONE_REQUEST: Collection[str] = ("-E",)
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

    # What a job asks for.

    def header_options(self, request: Request) -> dict[str, Any]:
        given, count = request.settings.get("resource_spec"), request.chunks or 1
        if given:
            return {"resource_spec": _multiplied(given, count, request)}
        if request.gpu_kind:
            raise ExpmanError(
                f"gpus={request.settings['gpus']!r} names a kind of GPU, but each PBS site has its own syntax for that. "
                "Give `gpus` only a number. Choose the kind with `resource_spec` or `queue`."
            )
        return {"resource_spec": self._resources(request, count)}

    def _resources(self, request: Request, count: int) -> str:
        """The chunks that are to be on one node are asked for as one, with a process for each."""

        def chunks(nodes: int, each: int) -> str:
            gpus, megabytes = request.gpus * each, request.megabytes * each
            parts = {f":ngpus={gpus}": gpus, f":mem={megabytes}mb": megabytes}
            processes = f":mpiprocs={each}" * (each > 1)
            return f"{nodes}:ncpus={request.cores * each}{processes}{_wanted(parts, request)}"

        full, rest = divmod(count, each := request.per_node or 1)
        return f"select={chunks(full, each)}" + (f"+{chunks(1, rest)}" if rest else "")

    def without_sizes(self, directive: str) -> str:
        def without(resources: re.Match[str]) -> str:
            kept = ",".join(item for item in resources[1].split(",") if not _SIZES.match(item))
            return kept and f"-l {kept}"

        return re.sub(r"(?<!\S)-l\s*(\S+)", without, directive).strip()

    def first_lines(self, log: str | None) -> list[str]:
        # PBS delivers a job's output only at its end, and starts it in a login shell, which resets PATH.
        # With arguments, the script was started on a further node, and has its log already.
        to_log = [f"[ $# -gt 0 ] || exec >>{log} 2>&1"] * bool(log)
        return [*to_log, 'export PATH="${PBS_O_PATH:-$PATH}"']

    # The site.

    def _run(self, *command: str, stdin: str = "", fine: Collection[int] = ()) -> str:
        # -V cannot carry a line break, as in a shell's exported functions.
        env = {
            key: value for key, value in environment.for_batch_job().items() if "\n" not in value
        }
        env |= dict.fromkeys(("PBS_DEFAULT", "PBS_SERVER"), self.server) if self.server else {}
        return run(list(command), env=env, stdin=stdin, fine=fine).stdout

    def server_in(self, settings: dict[str, Any]) -> str:
        return _queue_in(settings).partition("@")[2]

    def site(self) -> str:
        name = re.search(r"^Server: ([^.\s]+)", self._run("qstat", "-B", "-f"), re.MULTILINE)
        return f"{environment.user()}@{name[1] if name else 'pbs'}"

    def _rules(self, settings: dict[str, Any]) -> tuple[str, list[dict[str, str]]]:
        """Return the queue's name, and the attributes of that queue and of its server."""
        server = next(
            (fields for _, fields in _blocks(self._run("qstat", "-B", "-f"), "Server")), {}
        )
        name = _queue_in(settings).partition("@")[0] or server.get("default_queue", "")
        queues = dict(_blocks(self._run("qstat", "-Q", "-f"), "Queue"))
        return name, [queues.get(name, {}), server]

    def survey(self, settings: dict[str, Any]) -> Site:
        queue, rules = self._rules(settings)
        listed = re.sub(r"(?m)^(?=\S)", "Node: ", self._run("pbsnodes", "-a"))
        return pbs_nodes.survey(settings, queue, rules, dict(_blocks(listed, "Node")))

    def running_limit(self, settings: dict[str, Any]) -> int | None:
        limits = []
        for fields in self._rules(settings)[1]:
            by_user = dict(re.findall(r"u:([^=]+)=(\d+)", fields.get("max_run", "")))
            limits += [
                by_user.get(environment.user()) or by_user.get("PBS_GENERIC"),
                fields.get("max_user_run"),
            ]
        return min((int(limit) for limit in limits if limit), default=None)

    def queues(self) -> list[Queue]:
        return [
            Queue(
                name,
                "up" if fields.get("enabled") == fields.get("started") == "True" else "down",
                fields.get("resources_max.walltime", ""),
                fields.get("resources_max.ngpus", ""),
            )
            for name, fields in _blocks(self._run("qstat", "-Q", "-f"), "Queue")
        ]

    # Submitting. An array is no use here: its jobs must be rerunnable, and none can be waited for.

    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, count: int, after: str
    ) -> list[str]:
        options = unless_skipped(launch, "-V", "-r n", "-m n")
        if after:  # PBS wants the ids in full
            listed = _blocks(self._describe(ev.awaited(after)), "Job Id")
            if full_ids := ":".join(name for name, _ in listed):
                options += ["-W", f"depend=afterany:{full_ids}"]
        script = folder.script(launch.chapter, role, launch.size).read_text("utf-8")
        return [self._qsub(launch.job_name(role, after=after), options, script)]

    def hold(self, script: str, name: str = HELD_JOB_NAME) -> str:
        return self._qsub(name, ["-h", "-m", "n"], script)

    def _qsub(self, name: str, options: list[str], script: str) -> str:
        printed = self._run(
            "qsub", "-N", name, "-j", "oe", "-o", "/dev/null", *options, stdin=script
        )
        # Sites wrap qsub in scripts that print banners around the id.
        if ids := re.findall(r"^(\d+)(?:\.\S+)?\s*$", printed, re.MULTILINE):
            return str(ids[-1])
        raise SchedulerError(f"qsub printed no job id: {printed.strip()}")

    # Inside a job.

    @staticmethod
    def trial_variables(launch: ev.Launched) -> dict[str, str | None]:
        return {"NCPUS": str(launch.cores), "PBS_ARRAY_INDEX": None, "PBS_ARRAYID": None}

    def chunks(self, launch: ev.Launched) -> list[int]:
        hosts = _hosts()
        return list(Counter(hosts[:: max(1, len(hosts) // launch.chunks)]).values())

    def starter(self, launch: ev.Launched, node: int) -> list[str]:
        hosts = _hosts()
        return [
            "pbsdsh",
            "-n",
            str(hosts.index([*dict.fromkeys(hosts)][node])),
            *self._END_OF_OPTIONS,
        ]

    # Its jobs.

    def _describe(self, ids: Collection[str], *options: str) -> str:
        words = *options, "-f", *self._IN_ONE_REQUEST, *ids
        return self._run("qstat", *words, fine=self._JOB_IS_OVER)

    def jobs(self) -> list[Job]:
        selected = self._run("qselect", "-u", environment.user())
        ids = re.findall(r"^\d+(?:\.\S+)?$", selected, re.MULTILINE)
        printed = self._describe(ids) if ids else ""
        found = self.parse(printed)
        # One that cannot be read must not pass for gone.
        if NAME_PREFIX in printed and not any(job.name for job in found):
            raise UnknownReplyError("qstat", printed)
        return [job for job in found if job.name.startswith(NAME_PREFIX)]

    def past(self, names: dict[str, str]) -> list[Job]:
        with logged("ask the history, which may be off, about past jobs", SchedulerError):
            return [job for job in self.parse(self._describe(names, "-x")) if not job.live]
        return []

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            self._run("qdel", *job_ids, fine=self._JOB_IS_OVER)

    def why_never(self, why_pending: str) -> str:
        return "`per_job`, `gpus`, `cores`, `memory` or `queue`" * bool(_NEVER.match(why_pending))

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
    _END_OF_OPTIONS = _IN_ONE_REQUEST = ()
    _EXITS = {  # noqa: RUF012
        0: JobState.COMPLETED,
        -4: JobState.NODE_FAILED,
        -10: JobState.OUT_OF_MEMORY,
        -11: JobState.TIMEOUT,
        _SIGTERM_EXIT: JobState.CANCELED,
    }

    def survey(self, settings: dict[str, Any]) -> Site:
        """Its scheduler is another program, whose policy these commands do not show."""
        return Site()

    def past(self, names: dict[str, str]) -> list[Job]:
        # Torque lists a finished job for as long as it keeps one, and to it `-x` means XML.
        return []

    def _resources(self, request: Request, count: int) -> str:
        gpus, megabytes = request.gpus, request.megabytes  # its mem is that of the whole job
        parts = {f":gpus={gpus}": gpus, f",mem={megabytes * count}mb": megabytes}
        return f"nodes={count}:ppn={request.cores}{_wanted(parts, request)}"


def _wanted(parts: dict[str, int], request: Request) -> str:
    """Join the parts of a request that ask for any amount, and that the profile does not skip."""
    return "".join(part for part, amount in parts.items() if amount and not request.skips(part))


def _blocks(text: str, heading: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each name in a full listing, with its fields. Long lines go on after a tab."""
    for block in re.split(rf"^{heading}: ", text.replace("\n\t", ""), flags=re.MULTILINE)[1:]:
        pairs = re.findall(r"^ +(\S+) = (.*)$", block, re.MULTILINE)
        yield block.split()[0], {key.lower(): value.strip() for key, value in pairs}


def _number(job_id: str) -> str:
    """The commands spell the server's name, after the dot, in different ways."""
    return job_id.partition(".")[0]


def _hosts() -> list[str]:
    """The file has a line for each chunk, or on Torque for each core. pbsdsh counts those."""
    return Path(os.environ["PBS_NODEFILE"]).read_text("utf-8").split()


def _queue_in(settings: dict[str, Any]) -> str:
    named = re.findall(r"(?<!\S)-q\s*(\S+)", " ".join(settings.get("job_extra_directives", [])))
    return str(named[-1] if named else settings.get("queue") or "")


def _multiplied(spec: str, chunks: int, request: Request) -> str:
    """Turn a `resource_spec`, which describes one worker, into that of a job."""

    def times(text: str, names: str, factor: int) -> str:
        return re.sub(rf"\b({names})=(\d+)", lambda n: f"{n[1]}={int(n[2]) * factor}", text)

    shares_gpus = 0 < request.gpus < request.workers
    items = []
    for item in spec.split(","):
        has_chunks = item.startswith(("select=", "nodes="))
        item = re.sub(r"^select=(?!\d)", "select=1:", item)
        whole = 1 if has_chunks else chunks  # any other amount is that of the whole job
        item = times(item, "ncpus|ppn|procs|v?mem", request.workers * whole)
        item = times(item, "n?gpus", (request.gpus if shares_gpus else request.workers) * whole)
        items.append(times(item, "select|nodes", chunks))
    return ",".join(items)
