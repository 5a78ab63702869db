"""Trainings that are hard to split between ranks."""

import time

import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import jupyter_expman as expman

from .parts import (
    Noisy,
    Stream,
    attempt_of,
    cnn,
    images,
    mlp,
    points,
    sgd,
    with_everything,
)


class Branching(nn.Module):
    """Has a sparse gradient, and a parameter that no step uses."""

    def __init__(self):
        super().__init__()
        self.net, self.unused = mlp(), nn.Linear(1, 1)
        self.table = nn.Embedding(2, 3, sparse=True)

    def forward(self, x):
        return self.net(x) + self.table((x[:, 3] > 0).long())


def branching():
    model = Branching()
    groups = [
        {"params": [*model.net.parameters(), *model.unused.parameters()], "weight_decay": 0.1},
        {"params": model.table.parameters()},
    ]
    return {"model": model, "optimizer": torch.optim.SGD(groups, 0.1)}


def in_order(predictions, targets):
    return (predictions[:, 0] * targets * torch.arange(len(targets))).mean()


def partly_ignored():
    x, y = points(33)
    y[::3] = -100
    return DataLoader(TensorDataset(x, y), 5)


def own_stream(trial):
    x, y = points(17)
    mine = slice(trial.rank, None, trial.world_size)
    return DataLoader(Stream(x[mine], y[mine]), 6 // trial.world_size)


# With 33 samples in batches of 16, three ranks get 6, 5 and 5, and of the last batch 1, 0 and 0.
MATCHING = {
    "batch norm": lambda _: {"model": cnn(), "train": images(33), "val": images(17, 1)},
    "class weights": lambda _: {
        "train": partly_ignored(),
        "loss": nn.CrossEntropyLoss(torch.tensor([1.0, 2, 5])),
    },
    "sum": lambda _: {"loss": nn.CrossEntropyLoss(reduction="sum"), "max_grad_norm": 2},
    "fewer samples than ranks": lambda _: {"train": points(2), "val": points(1, 1)},
    "sparse and unused": lambda _: branching(),
    "stream": lambda _: {"train": Stream(*points(33), shuffle=True), "val": Stream(*points(17))},
    "stream for each rank": lambda trial: {"train": own_stream(trial)},
    "workers": lambda _: {"train": DataLoader(TensorDataset(*points(33)), 16, True, num_workers=1)},
}
REFUSED = {
    "has a DistributedSampler": lambda _: {
        "train": DataLoader(data := TensorDataset(*points(33)), sampler=DistributedSampler(data))
    },
    "differs between the ranks": lambda trial: {"train": points(20 + trial.rank)},
}


def train(trial, case):
    given = {
        "model": mlp(),
        "train": points(33),
        "val": points(17, 1),
        "loss": nn.CrossEntropyLoss(),
        "optimizer": sgd,
        "metrics": [in_order],
        "epochs": 3,
        "batch_size": 16,
    }
    given |= (MATCHING | REFUSED)[case](trial)
    model = given.pop("model")
    if trial.rank:  # as if it had been built with other random numbers
        next(model.parameters()).data += 1
    model.register_forward_pre_hook(lambda _, inputs: print("rows:", len(inputs[0])))
    return expman.Training(model, **given)


def slow_at_first(trial, waits):
    """With dropout and augmentation, each rank has random states of its own to get back."""
    is_first = attempt_of(trial) == 0

    def on_batch():
        if waits and is_first and not trial._flags.stop:
            time.sleep(0.25)

    return with_everything(Noisy(95), on_batch, epochs=6)
