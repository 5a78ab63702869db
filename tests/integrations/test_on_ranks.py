"""FSDP, accelerate and Lightning on the ranks of a shared trial."""

import os
import signal
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import jupyter_expman as expman

from ..ranks.programs import check_two_launchers, seen
from ..support.commands import write
from ..support.waiting import gate


def test_fsdp_goes_on_from_the_last_checkpoint_that_every_rank_has_saved():
    def train(trial, kill):
        from torch.distributed.fsdp import fully_shard

        torch.manual_seed(0)
        model = fully_shard(torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.Linear(6, 2)))
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        torch.manual_seed(trial.rank)
        if state := trial.restore():
            model.load_state_dict(state["model"])
            optimizer.load_state_dict(state["optimizer"])
        for step in range(first := state["step"] if state else 0, 5):
            optimizer.zero_grad()
            (loss := model(torch.rand(3, 4)).square().mean()).backward()
            optimizer.step()
            trial.log(loss=loss)
            if dies := (kill, step, first) == (True, 2, 0):
                if trial.rank:
                    gate("rank 0 is ahead")
                    os.kill(os.getpid(), signal.SIGKILL)
            parts = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            trial.checkpoint({"step": step + 1, **parts})
            if dies:
                Path("rank 0 is ahead").touch()
            dist.barrier()
        return {"first": first, "weights": [p.full_tensor().tolist() for p in model.parameters()]}

    calm, hit = expman.run(train, {"kill": [False, True]}, ranks=2, pool=1).trials
    assert [attempt.status for attempt in hit.attempts] == ["interrupted", "complete"], hit.error
    assert hit.output() == {**calm.output(), "first": 2}
    assert (hit.history().equals(calm.history()), hit.warnings) == (True, [])


def test_accelerate_on_two_ranks_finds_the_other_with_no_port(monkeypatch):
    check_two_launchers("accelerate launch --multi_gpu", monkeypatch)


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
