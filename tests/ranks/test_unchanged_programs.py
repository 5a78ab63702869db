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

# It reports where it is, and where any process of its job listens.
PROGRAM = """
import argparse, json, os, psutil, torch
from torch.distributed import all_gather_object, destroy_process_group, init_process_group
import jupyter_expman as expman

parser = argparse.ArgumentParser()
parser.add_argument("--k", type=int)
k, trial = parser.parse_args().k, expman.current_trial()
init_process_group("gloo")
torch.distributed.barrier()
destroy_process_group()
init_process_group("gloo")
near = [psutil.Process(), *psutil.Process().parents()[:int(os.environ["DEPTH"])]]
ports = [c.laddr for p in near for c in p.net_connections() if c.status == "LISTEN"]
names = "RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE", "CUDA_VISIBLE_DEVICES"
own = [" ".join(os.environ[name] for name in names), trial.rank, [port.ip for port in ports]]
all_gather_object(every := [None] * trial.world_size, own)
trial.log(k=k)
trial.save("seen.json", every)
"""
LOOPBACK = ["127.0.0.1"]  # gloo's own port


def seen(trial):
    assert trial.status == "complete", trial.logs()
    return json.loads(trial.files()[0].read_text())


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


@pytest.mark.parametrize(
    "launcher",
    ["torchrun --standalone --nproc-per-node 2", "accelerate launch --multi_gpu"],
    ids=["torchrun", "accelerate"],
)
def test_the_launchers_of_two_ranks_find_each_other_with_no_port(four_gpus, launcher):
    command = expman.command([*launcher.split(), "train.py", "--k={k}"])
    run = expman.run(command, {"k": [3]}, ranks=2, gpus=2, env={"DEPTH": "4"})
    gpus = "4,5", "4,5", "6,7", "6,7"
    assert seen(run.trials[0]) == [[f"{n} {n % 2} 2 4 {gpus[n]}", n, LOOPBACK] for n in range(4)]
    assert run.curves()["value"].tolist() == [3]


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


def test_lightning_starts_a_process_for_each_device_of_each_rank_of_a_script():
    program = """
import argparse, lightning, torch, jupyter_expman as expman
from jupyter_expman.lightning import ExpmanLogger

class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        self.log("processes", 1.0, sync_dist=True, reduce_fx="sum")
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

parser = argparse.ArgumentParser()
parser.add_argument("--widths", type=int, nargs="+")
own = [parser.parse_args().widths, torch.rand(1).item()]
options = dict(max_epochs=1, log_every_n_steps=1, enable_checkpointing=False)
trainer = lightning.Trainer(devices=2, num_nodes=2, logger=ExpmanLogger(), **options)
trainer.fit(Net(), torch.utils.data.DataLoader(torch.ones(8, 1)))
torch.distributed.all_gather_object(every := [None] * 4, own)
expman.current_trial().save("seen.json", every)
"""
    write({"train.py": program})
    run = expman.run(expman.script("train.py"), {"widths": [[8, 4]]}, ranks=2)
    every = seen(run.trials[0])
    assert (every, run.trials[0].warnings) == ([[[8, 4], every[0][1]]] * 4, [])
    assert run.curves("processes")["value"].tolist() == [4, 4]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lightning_fits_unequal_nodes_whose_ranks_meet_with_no_open_port(slurm):
    def train(trial):
        import os

        import lightning
        import psutil

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer, self.rows = torch.nn.Linear(1, 1), []

            def prepare_data(self):
                trial.save(f"prepared by {trial.rank}", "")

            def training_step(self, batch):
                self.rows += batch.flatten().tolist()
                return self.layer(batch).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.01)

        trainer = lightning.Trainer(max_epochs=1, logger=False, enable_checkpointing=False)
        trainer.fit(net := Net(), torch.utils.data.DataLoader(torch.arange(6.0)[:, None]))
        worker = psutil.Process().parent()
        listening = [c for c in worker.net_connections() if c.status == "LISTEN"]
        ports = {c.laddr.port for c in psutil.Process().net_connections()}
        own = (
            trainer.local_rank,
            net.rows,
            bool(listening or int(os.environ["MASTER_PORT"]) in ports),
        )
        torch.distributed.all_gather_object(every := [None] * 3, own)
        return every

    # A node has 16 cores, so it holds two of the three.
    (trial,) = expman.run(train, cluster="slurm", ranks=3, cores=6).wait().trials
    assert trial.status == "complete", trial.logs()
    local_ranks, rows, has_port = zip(*trial.output(), strict=True)
    assert (sorted(local_ranks), any(has_port)) == ([0, 0, 1], False)
    assert sorted(row for own in rows for row in own) == list(range(6))
    first_on_a_node = [f"prepared by {rank}" for rank in range(3) if not local_ranks[rank]]
    assert [file.name for file in trial.files()] == first_on_a_node
