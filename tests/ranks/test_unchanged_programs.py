"""Programs in both forms that centres teach: a launcher on each node, or a task for each GPU."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
from torch.distributed import init_process_group

import jupyter_expman as expman

from ..support.commands import write
from ..support.waiting import gate, until
from .programs import LOOPBACK, PROGRAM, check_two_launchers, seen


@pytest.fixture
def four_gpus(monkeypatch):
    write({"train.py": PROGRAM})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")


def test_two_commands_at_once_have_a_task_for_each_gpu_and_listen_only_on_loopback(four_gpus):
    command = expman.command([sys.executable, "train.py", "--k", "{k}"])
    env = {"DEPTH": "3"}  # its attempt, its worker and its leader
    run = expman.run(command, {"k": [1, 2]}, ranks=2, gpus=1, pool=2, env=env)
    for trial in run.trials:
        gpus = seen(trial)[0][0][-3:]
        assert gpus in ("4,5", "6,7")
        assert seen(trial) == [[f"{n} {n} 2 2 {gpus}", n, LOOPBACK] for n in range(2)]


def test_the_torchruns_of_two_ranks_find_each_other_with_no_port(monkeypatch):
    check_two_launchers("torchrun --standalone --nproc-per-node 2", monkeypatch)


def test_the_processes_of_a_launcher_stop_at_one_turn_and_each_gets_its_state_back():
    program = """
import os, torch.distributed as dist, jupyter_expman as expman
dist.init_process_group("gloo")
trial, turns = expman.current_trial(), 0
if (state := trial.restore()) is None:
    trial.checkpoint(f"of {trial.rank}")
    dist.barrier()
    raise SystemExit(3)
while not trial.should_stop:
    turns += 1
    trial.log(turns=turns) if turns == 1 else dist.barrier()
dist.all_gather_object(both := [None, None], [state, turns])
trial.save("seen.json", both)
"""
    write({"train.py": program})
    words = ["torchrun", "--nproc-per-node", "2", "--max-restarts", "1", "train.py"]
    run = expman.run(expman.command(words), cluster="local")
    until(lambda: run.refresh().trials[0].metrics or run.trials[0].error)
    run.stop()
    (trial,) = run.wait().trials
    assert trial.status == "stopped", trial.logs()
    first, second = json.loads(trial.files()[0].read_text())
    assert (first, second) == (["of 0", first[1]], ["of 1", first[1]])


def test_the_processes_of_mpirun_are_ranks_and_are_not_bound_to_the_first_cores():
    mpirun = """
for n in 0 1; do OMPI_COMM_WORLD_LOCAL_RANK=$n OMPI_COMM_WORLD_LOCAL_SIZE=2 "$@" & done; wait
"""
    program = """
import os, jupyter_expman as expman
names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "PRTE_MCA_hwloc_default_binding_policy", "OMPI_MCA_btl"
trial = expman.current_trial()
trial.save(f"{trial.rank}.txt", " ".join(os.environ[name] for name in names))
"""
    write({"mpirun.sh": mpirun, "train.py": program})
    (trial,) = expman.run(expman.command(["sh", "mpirun.sh", sys.executable, "train.py"])).trials
    assert [file.read_text() for file in trial.files()] == [
        f"{n} {n} 2 none ^tcp,openib" for n in (0, 1)
    ]


def test_a_launcher_that_wants_more_gpus_than_it_has_is_refused(four_gpus):
    line = "torchrun --nproc-per-node 4 train.py"
    with pytest.raises(expman.ExpmanError, match="only 2 GPUs. Give gpus=4"):
        expman.run(expman.command(line.split()), gpus=2)
    assert expman.runs() == []
    write({"wrapper.sh": line})
    (trial,) = expman.run(expman.command(["sh", "wrapper.sh"]), gpus=2).trials
    assert (trial.status, "Give gpus=4" in trial.reason) == ("error", True)


def test_a_function_that_forms_the_group_itself_gets_its_timeout():
    def train(trial):
        init_process_group("gloo", timeout=timedelta(seconds=5))
        if trial.rank:
            return gate("gave up")
        with pytest.raises(RuntimeError, match="Timed out waiting 5000ms"):
            torch.distributed.all_reduce(torch.ones(1))
        Path("gave up").touch()

    (trial,) = expman.run(train, ranks=2).trials
    assert trial.status == "complete", trial.error
