"""A trial that continues another's training goes on with its own learning rate and schedule."""

import lightning
import pytest
import torch
from torch import nn
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import jupyter_expman as expman
from jupyter_expman.lightning import ExpmanLogger
from jupyter_expman.transformers import ExpmanCallback

from ..support.commands import curve


def values(trial, name):
    return [value for _, value in curve(trial, name)]


def test_a_training_ends_as_one_that_never_stopped_and_a_plain_loop_keeps_no_old_rate():
    def train(trial, lr=0.1, epochs=2, by_hand=False):
        model, data = nn.Linear(2, 1), (torch.rand(8, 2), torch.rand(8, 1))
        optimizer = torch.optim.Adam(model.parameters(), lr)
        if by_hand:
            optimizer.load_state_dict(trial.restore()["parts"]["optimizer"])
            optimizer.step()
            return trial.log(train_loss=0)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        how = {"optimizer": optimizer, "schedule": schedule, "batch_size": 2}
        return expman.Training(model, train=data, loss=nn.MSELoss(), epochs=epochs, **how)

    run = expman.run(train, {"epochs": [2, 4], "seed": 1})
    rows = [{"epochs": 4}, {"epochs": 3, "lr": 0.8}, {"by_hand": True, "lr": 0.3, "epochs": 2}]
    run.extend(rows, from_checkpoint=True)
    whole, child, faster, *_, by_hand = run.trials[1:]
    assert values(child, "train_loss") == values(whole, "train_loss")
    assert torch.equal(child.model().weight, whole.model().weight)
    assert values(faster, "learning_rate") == [0.1, 0.05, 0.2]
    assert by_hand.status == "error"
    assert "lr=0.3, but loading the optimizer's state set lr back" in by_hand.reason


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_lightning_fit_goes_on():
    def train(lr=0.1, epochs=2):
        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(2, 1)

            def training_step(self, batch):
                self.log("rate", self.trainer.optimizers[0].param_groups[0]["lr"])
                self.log("weight", self.layer.weight.sum())
                return self.layer(batch).square().mean()

            def configure_optimizers(self):
                optimizer = torch.optim.Adam(self.parameters(), lr)
                return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]

        quiet = {"enable_progress_bar": False, "accelerator": "cpu", "log_every_n_steps": 1}
        trainer = lightning.Trainer(max_epochs=epochs, logger=ExpmanLogger(), **quiet)
        trainer.fit(Net(), torch.utils.data.DataLoader(torch.ones(2, 2), 2))

    run = expman.run(train, {"epochs": [2, 4], "seed": 1}, cluster="local").wait()
    saved = [(path, path.stat().st_size) for path in run.trials[0].files()]
    run.extend([{"epochs": 4}, {"epochs": 4, "lr": 0.8, "seed": 1}], from_checkpoint=True).wait()
    whole, child, lazy = run.trials[1:]
    assert curve(child, "weight") == curve(whole, "weight")
    assert values(child, "rate") == pytest.approx([0.1, 0.05, 0.025, 0.0125])
    assert "logged no new point" in lazy.reason
    assert [(path, path.stat().st_size) for path in run.trials[0].files()] == saved


def test_a_transformers_trainer_goes_on(monkeypatch):
    def train(lr=0.01, steps=2):
        data = [{"input_ids": torch.randint(9, (4,)), "labels": n % 2} for n in range(8)]
        sizes = {"hidden_size": 4, "intermediate_size": 4, "max_position_embeddings": 4}
        config = BertConfig(vocab_size=9, num_hidden_layers=1, num_attention_heads=1, **sizes)
        quiet = {"use_cpu": True, "disable_tqdm": True, "report_to": [], "save_strategy": "no"}
        args = TrainingArguments("out", max_steps=steps, learning_rate=lr, logging_steps=1, **quiet)
        model = BertForSequenceClassification(config)
        trainer = Trainer(model, args, train_dataset=data, callbacks=[ExpmanCallback()])
        trainer.train()
        return {"taken": int(next(iter(trainer.optimizer.state.values()))["step"])}

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run = expman.run(train).extend({"steps": [4], "lr": [0.04]}, from_checkpoint=True)
    parent, child = run.trials
    assert (child.reason, child.metrics["taken"]) == (None, 4)
    assert values(child, "loss")[:2] == values(parent, "loss")
    assert values(child, "learning_rate") == pytest.approx([0.01, 0.005, 0.02, 0.01])
