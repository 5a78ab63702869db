"""A process's place among those that share an attempt, and its line to their board.

Every Python that a trial starts imports this, so it imports little.
"""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from ..model.errors import ExpmanError

VARIABLE, LAUNCHED = "EXPMAN_SEAT", "EXPMAN_LAUNCHED"


class Seat(NamedTuple):
    """What a worker tells the processes of its attempt."""

    desk: str  # the address at which it takes their questions
    attempt: list[int]  # with its trial
    chapter: int
    flags: str  # the path of the attempt's flags
    seed: int
    rank: int
    nodes: list[int]  # of each rank
    host: str  # at which rank 0 can be reached
    port: int  # that is free there
    cores: int
    gpus: int
    devices: dict[str, str]  # the variables that list this worker's own GPUs
    has_own_gpu: bool
    network: dict[str, str]  # the variables that choose the interface for gloo and NCCL
    thread_counts: list[str]  # the variables that say `cores`, as the user has not set them

    @property
    def ranks(self) -> int:
        return len(self.nodes)

    def as_a_node(self) -> dict[str, str]:
        """Return the variables under which a launcher sees only this worker's GPUs."""
        if self.ranks == 1 or not any(self.devices.values()):
            return {}
        alone = {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
        among = {"GROUP_RANK": self.rank, "GROUP_WORLD_SIZE": self.ranks}
        return self.devices | {name: str(value) for name, value in (alone | among).items()}

    def looks(self) -> int:
        """Return how often the attempt has read `should_stop`."""
        from .stop_flags import flags_at

        return flags_at(self.flags).reads

    def ask(
        self, subject: str, question: str, *arguments: Any, within_s: float | None = None
    ) -> Any:
        """Each question has a line of its own, so threads and forks need no care."""
        from ..link import messages, sockets

        with sockets.connect(self.desk) as line, line.makefile("rb") as replies:
            line.settimeout(within_s)
            line.sendall(
                messages.encode(messages.Ask(self.attempt, subject, question, [*arguments]))
            )
            answer = next((messages.decode(said) for said in replies if said.strip()), None)
        if not isinstance(answer, messages.Answer):
            raise ConnectionResetError("The line to the trial's worker was closed by peer.")
        if answer.errno:
            raise OSError(answer.errno, answer.error)
        if answer.error:
            raise ExpmanError(answer.error)
        return answer.value


class Launched(NamedTuple):
    """What a launcher's processes are told."""

    each: int  # how many there are for each worker
    looks: int  # at `should_stop`, before they began
    are_copies: bool = False  # of the trial's own process, which is the first of them


class Process(NamedTuple):
    rank: int
    of: int


def seat() -> Seat | None:
    return Seat(*json.loads(os.environ[VARIABLE])) if VARIABLE in os.environ else None


def announce(own: Seat, started: Launched) -> None:
    """Before a launcher starts its processes. They divide the worker's cores."""
    threads = dict.fromkeys(own.thread_counts, str(max(1, own.cores // started.each)))
    unchanged = {name: n for name, n in threads.items() if os.environ.get(name) == str(own.cores)}
    sizes = {"LOCAL_WORLD_SIZE": str(started.each), "GROUP_RANK": str(own.rank)}
    os.environ.update({**own.network, **unchanged, **sizes, LAUNCHED: json.dumps(started)})


def launched() -> Launched | None:
    is_one = LAUNCHED in os.environ and "LOCAL_RANK" in os.environ
    return Launched(*json.loads(os.environ[LAUNCHED])) if is_one else None


def process(own: Seat) -> Process:
    """Return this one's place among all that run the trial's code."""
    if started := launched():
        return Process(own.rank * started.each + local_rank(), own.ranks * started.each)
    return Process(own.rank, own.ranks)


def local_rank() -> int:
    """Return the number of this process's GPU, among those that it sees."""
    return max(0, int(os.environ.get("LOCAL_RANK", 0))) if VARIABLE in os.environ else 0


def answers(own: Seat) -> bool:
    """Tell whether this process is on its worker's node. One that `srun` has started may not be."""
    from ..link import sockets

    try:
        sockets.connect(own.desk).close()
    except OSError:
        return False
    return True
