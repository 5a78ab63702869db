"""What the batch schedulers share: job scripts, job arrays, and commands with a time limit."""

from __future__ import annotations

import re
import shlex
import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ...log import logged
from ...model import events as ev
from ...store.job_folder import JobFolder
from . import environment
from .base import Scheduler, SchedulerError

COMMAND_TIMEOUT_S = 60.0
HELD_JOB_NAME = "expman_check"
_TIMED_OUT = "did not answer within"


class UnknownReplyError(SchedulerError):
    """The scheduler answered in a form that we cannot read. Nothing may be concluded from it."""

    def __init__(self, source: str, said: str) -> None:
        said = " ".join(said.split())[:200] or "nothing"
        super().__init__(f"jupyter-expman does not understand what {source} gave: {said}.")


class Queue(NamedTuple):
    name: str
    state: str
    longest_walltime: str
    gpus: str


class Node(NamedTuple):
    cores: int
    megabytes: int
    gpus: int


class Sharing(IntEnum):
    """How much of a node a job gets. Where two rules apply, the greater holds."""

    SHARED = 1  # what it asks for
    EITHER = 2  # so it is filled as a whole node is, but asks for no more than it uses
    WHOLE = 3

    @classmethod
    def of_any(cls, choices: Iterable[Sharing]) -> Sharing:
        """Return what to expect of a job that may go to any of these."""
        distinct = set(choices)
        return distinct.pop() if len(distinct) == 1 else cls.EITHER


class Site(NamedTuple):
    """What a scheduler says of the queue that a profile names."""

    nodes: tuple[Node, ...] = ()  # one of each kind, where the size of a job depends on them
    sharing: Sharing = Sharing.SHARED
    counts_gpus: bool = True  # or else it may refuse to be asked for any
    counts_memory: bool = True  # likewise
    gpus_by_node: bool = False  # it refuses to be asked for those of each chunk
    warns_steps: bool = False  # notice of a preemption does not reach the job's own script
    directives: tuple[str, ...] = ()  # that a job needs here
    doubts: tuple[str, ...] = ()  # what could not be found out, or cannot be had, for the user
    node_counts: tuple[int, ...] = ()  # of each of those kinds

    def having(self, nodes: Iterable[Node]) -> Site:
        kinds = Counter(nodes)
        return self._replace(nodes=tuple(kinds), node_counts=tuple(kinds.values()))

    @property
    def whole_nodes(self) -> bool:
        return self.sharing is Sharing.WHOLE


class Request(NamedTuple):
    """What one job asks for: chunks, each of which lies on one node."""

    settings: dict[str, Any]  # the profile, over dask-jobqueue's own configuration
    chunks: int  # 0 for a job that has to be on one node
    workers: int  # this and the next three are of each chunk
    cores: int
    megabytes: int
    gpus: int
    gpu_kind: str
    per_node: int = 0  # chunks, where the nodes have to be counted
    site: Site = Site()

    def skips(self, directive: str) -> bool:
        return any(skip in directive for skip in self.settings.get("job_directives_skip") or ())


class BatchScheduler(Scheduler, ABC):
    commands: tuple[str, ...]

    jobqueue_section: str  # of dask-jobqueue's configuration
    jobqueue_cluster: str  # the name of its class for this scheduler
    directive_prefix: str
    directives_for: Mapping[str, str]  # a pattern, by each key of `resources`
    walltime_directive: str
    walltime_unit_s = 1
    job_id_in_shell: str
    job_name_in_shell: str
    has_arrays = False
    no_answer: str  # a pattern for what its commands print when they cannot reach it

    @abstractmethod
    def header_options(self, request: Request) -> dict[str, Any]:
        """Return the arguments of dask-jobqueue's job class that ask for these resources."""

    def fixed_by(self, settings: dict[str, Any], key: str) -> str:
        """Return what among a profile's own directives beats one of its keys, such as `memory`."""
        own = [*(settings.get("job_extra_directives") or []), settings.get("resource_spec") or ""]
        return next((line for line in own if re.search(self.directives_for[key], line)), "")

    def first_lines(self, log: str | None) -> list[str]:
        """Return what a script runs first. `log` is a shell word, for a script that is a job."""
        return []

    def command(self, folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
        script = folder.script(launch.chapter, role, launch.size)
        shell = shlex.split(script.read_text("utf-8").partition("\n")[0].removeprefix("#!"))
        return [*shell, str(script)]

    def is_at_limit(self, why_pending: str) -> bool:
        return "limit" in why_pending.lower()

    def is_unreachable(self, error: SchedulerError) -> bool:
        return bool(re.search(f"{_TIMED_OUT}|timed out|{self.no_answer}", str(error)))

    @abstractmethod
    def server_in(self, settings: dict[str, Any]) -> str:
        """Return the server that a profile sends its jobs to, unless that is the default one."""

    @abstractmethod
    def survey(self, settings: dict[str, Any]) -> Site:
        """Besides the profile, the settings have `gpus` as a number, `gpu_kind`, `has_ranks` and `needs_nodes`."""

    @abstractmethod
    def running_limit(self, settings: dict[str, Any]) -> int | None:
        """Return how many of this user's jobs may run at a time, if a limit can be found."""

    @abstractmethod
    def without_sizes(self, directive: str) -> str:
        """Return what a driver's own job inherits of a worker's directive."""

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        role: ev.Role,
        slots: Sequence[int],
        after: str = "",
    ) -> list[str]:
        if len(slots) > 1 and self.has_arrays and unless_skipped(launch, "--array"):
            try:
                return self._submit(folder, launch, role, len(slots), after)
            except SchedulerError as error:
                may_fit_singly = "array" in str(error).lower() or self.is_at_limit(str(error))
                if self.is_unreachable(error) or not may_fit_singly:
                    raise
        ids = self._submit(folder, launch, role, 1, after)
        with logged(f"queue all of {len(slots)} jobs", SchedulerError):
            for _ in slots[1:]:
                ids += self._submit(folder, launch, role, 1, after)
        return ids

    @abstractmethod
    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, count: int, after: str
    ) -> list[str]:
        """Make one call. It is for several jobs only where the scheduler `has_arrays`."""

    @abstractmethod
    def hold(self, script: str, name: str = HELD_JOB_NAME) -> str:
        """Queue a job that meets the scheduler's limits, but is held and never starts."""

    def check(self, script: str) -> str:
        """Raise if the scheduler would refuse a script, and return any warning. Nothing is run."""
        self.cancel([self.hold(script)])
        return ""

    def missing_commands(self) -> list[str]:
        return [command for command in self.commands if not shutil.which(command)]

    @abstractmethod
    def queues(self) -> list[Queue]: ...

    def node_address(self) -> str:
        return socket.gethostname()


def unless_skipped(launch: ev.Launched, *options: str) -> list[str]:
    """Return the words of these options, less those that the profile leaves out by name."""
    # The launches of earlier releases have them only in their profile.
    skips = launch.skipped_directives or launch.profile.get("job_directives_skip", [])
    skipped = {re.split("[= ]", skip)[0] for skip in skips}
    return [w for o in options if re.split("[= ]", o)[0] not in skipped for w in o.split()]


def run(
    command: list[str],
    env: dict[str, str] | None = None,
    stdin: str = "",
    fine: Collection[int] = (),
) -> subprocess.CompletedProcess[str]:
    """Run a scheduler's command. An exit code other than 0, or one that is `fine`, raises."""
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env=env or environment.for_batch_job(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{command[0]} {_TIMED_OUT} {COMMAND_TIMEOUT_S:g} s.") from None
    except OSError as error:
        raise SchedulerError(
            f"{command[0]} could not be run on {socket.gethostname()}: {error.strerror}."
        ) from None
    if done.returncode and done.returncode not in fine:
        raise SchedulerError(f"{command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done


def clock_seconds(clock: str) -> int | None:
    """Read a scheduler's `[days-][hours:]minutes:seconds`. UNLIMITED and the like give None."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", clock)
    if not match:
        return None
    days, hours, minutes, seconds = (int(part) for part in match.groups(default="0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
