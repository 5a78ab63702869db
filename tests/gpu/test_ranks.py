"""What only real GPUs can show of the ranks that share a trial."""

import os
import signal

import pytest
import torch
import torch.distributed as dist

import jupyter_expman as expman

pytestmark = pytest.mark.gpu


@pytest.fixture
def two_gpus():
    if torch.cuda.device_count() < 2:
        pytest.skip("there is no GPU for a second rank")


@pytest.mark.usefixtures("two_gpus")
def test_each_rank_computes_and_restores_on_its_own_gpu():
    def train(trial):
        if (state := trial.restore()) is None:
            trial.checkpoint(torch.ones(100_000).cuda())
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        dist.all_reduce(state)
        places = (state, torch.ones(1).cuda(), torch.ones(1, device=trial.device))
        dist.all_gather_object(both := [None, None], {tensor.device.index for tensor in places})
        parts = trial.dir.parent.glob("checkpoint-0.ranks/*")
        return both, state[0].item(), sum(part.stat().st_size > 100_000 for part in parts)

    assert expman.run(train, ranks=2, gpus=1).trials[0].output() == ([{0}, {1}], 2, 1)


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize("size", [{"gpus": 2}, {"ranks": 2, "gpus": 1}], ids=str)
def test_lightnings_default_uses_both_gpus(size):
    def train(trial):
        import lightning

        from jupyter_expman.lightning import ExpmanLogger

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                self.log("gpus", 1.0 + batch.device.index, sync_dist=True, reduce_fx="sum")
                return self.layer(batch).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.01)

        trainer = lightning.Trainer(max_epochs=1, log_every_n_steps=1, logger=ExpmanLogger())
        trainer.fit(Net(), torch.utils.data.DataLoader(torch.ones(4, 1)))

    (trial,) = expman.run(train, **size).trials
    assert (trial.status, trial.metrics["gpus"]) == ("complete", 1 + 2)
