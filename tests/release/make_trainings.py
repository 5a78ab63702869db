"""A program that a release runs. It leaves a run with a failed trial for each kind of training loop.

Each has saved a checkpoint, and fails in its second epoch unless there is a file named `fixed`.
Each counts the batches that it trains on.
"""

import importlib.util
import os

import jupyter_expman as expman

EPOCHS, BATCHES = 3, 2
batches_seen = []


def count_batch():
    assert len(batches_seen) < BATCHES or os.path.exists("fixed")
    batches_seen.append(1)
    expman.current_trial().info(batches=len(batches_seen))


def loss(predictions, targets):
    if predictions.requires_grad:
        count_batch()
    return (predictions - targets).square().mean()


def make_training():
    """As the run's `setup`, so that a whole `Training` is stored."""
    import torch

    data = torch.rand(2 * BATCHES, 2), torch.ones(2 * BATCHES, 1)
    model = torch.nn.Linear(2, 1)
    return expman.Training(
        model, train=data, val=data, loss=loss, epochs=EPOCHS, batch_size=2, patience=9
    )


def with_lightning():
    import lightning
    import torch

    from jupyter_expman.lightning import ExpmanLogger

    class Net(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch):
            self.log("loss", value := loss(self.layer(batch), 1))
            return value

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    options = {"accelerator": "cpu", "log_every_n_steps": 1, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=EPOCHS, logger=ExpmanLogger(), **options)
    trainer.fit(Net(), torch.utils.data.DataLoader(torch.rand(2 * BATCHES, 2), 2))


def with_transformers():
    import torch
    from transformers import Trainer, TrainingArguments

    from jupyter_expman.transformers import ExpmanCallback

    class Net(torch.nn.Linear):
        def forward(self, x):
            return {"loss": loss(super().forward(x), 1)}

    options = {"use_cpu": True, "logging_steps": 1, "disable_tqdm": True, "report_to": []}
    args = TrainingArguments(
        "out", num_train_epochs=EPOCHS, per_device_train_batch_size=2, **options
    )
    data = [{"x": row} for row in torch.rand(2 * BATCHES, 2)]
    Trainer(Net(2, 1), args, train_dataset=data, callbacks=[ExpmanCallback()]).train()


def train(trial, loop):
    is_release = importlib.util.find_spec("jupyter_expman.released")
    trial.info(code="release" if is_release else "today")
    if loop == "Training":
        return trial.data
    with_lightning() if loop == "lightning" else with_transformers()


if __name__ == "__main__":
    loops = ["Training", "lightning", "transformers"]
    expman.run(train, {"loop": loops}, setup=make_training, cluster="local", pool=2).wait()
