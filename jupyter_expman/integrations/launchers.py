"""The command lines of the programs that start ranks: what they ask for, and how they fit a trial."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from ..model.errors import ExpmanError
from ..model.units import plural
from ..trial.seat import Seat

TORCHRUN, ACCELERATE, DEEPSPEED, MPIRUN = "torchrun", "accelerate launch", "deepspeed", "mpirun"
DEEPSPEED_ON_A_NODE = "deepspeed.launcher.launch"  # which `deepspeed` starts
_BY_WORD = {
    **dict.fromkeys(("torchrun", "torch.distributed.run", "torch.distributed.launch"), TORCHRUN),
    **dict.fromkeys(("accelerate-launch", "accelerate.commands.launch"), ACCELERATE),
    **dict.fromkeys(("deepspeed", "deepspeed.launcher.runner"), DEEPSPEED),
    **dict.fromkeys(("mpirun", "mpiexec"), MPIRUN),
    DEEPSPEED_ON_A_NODE: DEEPSPEED_ON_A_NODE,
}
_WITH_SUBCOMMANDS = ("accelerate", "accelerate.commands.accelerate_cli")
_BEFORE_THE_PROGRAM = ("-m", "--module", "--no_python", "--run_path")
_SCRIPTS = (".py", ".sh")


class Launcher(NamedTuple):
    name: str
    words: list[str]  # that follow its name

    def _places(self) -> dict[str, slice]:
        """Return the words of each of its own options. The program's come after these."""
        places: dict[str, slice] = {}
        awaits = ""  # the option that the next word may be the value of
        for place, word in enumerate(self.words):
            name = word.partition("=")[0]
            name = name[:2] + name[2:].replace("-", "_")
            if word.startswith("-") and not word[1:].isdecimal():
                places[name] = slice(place, place + 1)
                awaits = "" if "=" in word or name in _BEFORE_THE_PROGRAM else name
            elif awaits and not word.endswith(_SCRIPTS):
                places[awaits], awaits = slice(place - 1, place + 1), ""
            else:
                break
        return places

    def value(self, *names: str) -> str:
        places = self._places()
        given = [self.words[places[name]] for name in names if name in places]
        return "=".join(given[0]).partition("=")[2] if given else ""

    def number(self, *names: str) -> int:
        return int(value) if (value := self.value(*names)).isdecimal() else 0

    def replaced(self, options: dict[str, object], *dropped: str) -> list[str]:
        """Return its words with these options, in place of any of the same names."""
        every = range(len(self.words))
        named = (own for name, own in self._places().items() if name in (*options, *dropped))
        gone = {place for own in named for place in every[own]}
        kept = [self.words[place] for place in every if place not in gone]
        return [*(f"{name}={value}" for name, value in options.items()), *kept]


def find(words: Sequence[str]) -> Launcher | None:
    """It may follow other programs, such as `env` or a container's."""
    for place, (before, word) in enumerate(zip(("", *words), words, strict=False)):
        name, rest = os.path.basename(word), list(words[place + 1 :])
        if not before.startswith("--"):
            if name in _WITH_SUBCOMMANDS and rest[:1] == ["launch"]:
                return Launcher(ACCELERATE, rest[1:])
            if name in _BY_WORD:
                return Launcher(_BY_WORD[name], rest)
        if before == "-m" or word.endswith(_SCRIPTS):
            break
    return None


def check(launcher: Launcher, ranks: int, gpus: int) -> None:
    """Raise if its command line asks for what a trial of that size has not."""
    name = launcher.name
    if name == MPIRUN and ranks > 1:
        raise ExpmanError(
            f"Each of the {ranks} ranks would start an mpirun of its own, and repeat the others' work. "
            "Leave out `ranks`, and give the one worker all the `cores` and `gpus` that mpirun needs."
        )
    if name == TORCHRUN:
        least = launcher.value("--nnodes").partition(":")[0]
        check_nodes(name, int(least) if least.isdecimal() else 0, ranks)
        check_processes(name, launcher.number("--nproc_per_node"), gpus)
    elif name == ACCELERATE:
        check_nodes(name, launcher.number("--num_machines"), ranks)
        each, rest = divmod(total := launcher.number("--num_processes"), ranks)
        if rest:
            raise ExpmanError(
                f"--num_processes={total} counts the processes of all {ranks} ranks, and does not divide among them. "
                "Leave it out, or change `ranks`."
            )
        check_processes(name, each, gpus)
    elif name == DEEPSPEED:
        check_nodes(name, launcher.number("--num_nodes"), ranks)
        check_processes(name, launcher.number("--num_gpus", "--num_accelerators"), gpus)


def check_nodes(name: str, nodes: int, ranks: int) -> None:
    if nodes > ranks:
        raise ExpmanError(
            f"{name} would wait for {nodes} nodes, but the trial has {plural(ranks, 'rank')}, and each starts it once. "
            f"Give ranks={nodes}, or leave the number of nodes out of the command."
        )


def check_processes(name: str, each: int, gpus: int) -> None:
    if 0 < gpus < each:
        raise ExpmanError(
            f"{name} would start {each} processes in each worker, which has only {plural(gpus, 'GPU')}. "
            f"Give gpus={each}, or let it start {gpus}."
        )


def fitted(launcher: Launcher, own: Seat) -> list[str]:
    """Return the words with which it finds the other ranks' launchers, and keeps to its own GPUs."""
    if launcher.name == ACCELERATE:
        options: dict[str, object] = {"--main_process_port": own.port}
        if own.ranks > 1:
            total = launcher.number("--num_processes") or own.ranks * max(1, own.gpus)
            options |= {
                "--num_processes": total,
                "--num_machines": own.ranks,
                "--machine_rank": own.rank,
                "--main_process_ip": own.host,
                "--deepspeed_multinode_launcher": "standard",  # which uses no ssh
            }
        return launcher.replaced(options)
    if launcher.name == DEEPSPEED:  # as on a single machine; the next stage joins them
        has_count = launcher.value("--num_gpus", "--num_accelerators", "--include", "-i")
        needs_count = own.gpus and not (has_count or launcher.value("--exclude", "-e"))
        options = {"--hostfile": os.devnull, **({"--num_gpus": own.gpus} if needs_count else {})}
        return launcher.replaced(options, "-H", "--num_nodes", "--node_rank", "--no_ssh")
    if launcher.name == DEEPSPEED_ON_A_NODE:
        # It would take GPUs by their numbers on the machine, which may be another trial's.
        asked = deepspeeds_gpus(launcher)
        listed = next(iter(own.devices.values()), "").split(",")
        gpus = listed[: len(asked)] if own.gpus else asked
        world = json.dumps({f"rank-{rank}": gpus for rank in range(own.ranks)})
        return launcher.replaced(
            {
                "--world_info": base64.urlsafe_b64encode(world.encode()).decode(),
                "--node_rank": own.rank,
                "--master_addr": own.host,
                "--master_port": own.port,
            }
        )
    return launcher.words


def deepspeeds_gpus(launcher: Launcher) -> list[str]:
    world = json.loads(base64.urlsafe_b64decode(launcher.value("--world_info")))
    return list(next(iter(world.values())))


def variables_for_mpirun(cores: int) -> dict[str, str]:
    """Keep it on this node, and off the first cores, to which it would bind every trial's processes."""
    return {
        "OMPI_MCA_btl": "^tcp,openib",  # or each process would listen on all interfaces
        "OMPI_MCA_hwloc_base_binding_policy": "none",  # Open MPI 4
        "OMPI_MCA_orte_set_default_slots": str(cores),
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_ras": "^slurm,tm",
        "PRTE_MCA_hwloc_default_binding_policy": "none",  # Open MPI 5
        "PRTE_MCA_prte_set_default_slots": str(cores),
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "PRTE_MCA_ras": "^slurm,pbs",
    }
