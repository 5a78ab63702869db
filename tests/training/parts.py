"""Small models and data sets that the trainer's tests share."""

import random

import numpy as np
import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import Dataset, IterableDataset

import jupyter_expman as expman


def points(count, seed=0):
    """Return four features for each sample, and which of the first three is the largest."""
    x = torch.randn(count, 4, generator=torch.Generator().manual_seed(seed))
    return x, x[:, :3].argmax(1)


def images(count, seed=0):
    x = torch.randn(count, 1, 6, 6, generator=torch.Generator().manual_seed(seed))
    return x, x.view(count, 3, -1).mean(2).argmax(1)


def mlp(outputs=3, dropout=0.0):
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, outputs))


def cnn(dropout=0.0):
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Dropout(dropout), nn.Linear(16, 3))


def sgd(parameters):
    return torch.optim.SGD(parameters, 0.1, momentum=0.9, weight_decay=0.01)


class Noisy(Dataset):
    """Augments each sample from all three global generators."""

    def __init__(self, count):
        self.x, self.y = points(count)

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        noise = torch.randn(4) + np.random.rand() + random.random()
        return self.x[index] + 0.1 * noise, self.y[index]


class Stream(IterableDataset):
    def __init__(self, x, y, shuffle=False):
        self.x, self.y, self.shuffle = x, y, shuffle

    def __iter__(self):
        for index in (torch.randperm if self.shuffle else range)(len(self.y)):
            yield self.x[index], self.y[index]


class OwnLoss(nn.Module):
    """Takes named inputs and returns its loss, as the models of Transformers do."""

    def __init__(self):
        super().__init__()
        self.net = mlp()

    def forward(self, features, labels=None):
        logits = self.net(features)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def with_everything(data, on_batch, epochs=4):
    """Return a training with much state to lose, which calls `on_batch` for each batch."""

    def loss(output, y):
        on_batch()
        return nn.functional.cross_entropy(output, y)

    return expman.Training(
        mlp(dropout=0.3),
        train=data,
        val=Noisy(20),
        loss=loss,
        epochs=epochs,
        batch_size=10,
        schedule=lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 4 * epochs),
        schedule_every="step",
        patience=epochs,
        max_grad_norm=1,
    )


def attempt_of(trial):
    """Count this attempt, from 0."""
    with (trial.dir / f"attempts-{trial.rank}").open("a") as file:
        file.write(".")
        return file.tell() - 1


def weights(trial):
    assert trial.status == "complete", trial.error or trial.reason
    return trial.model().state_dict()


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def assert_alike(disturbed, calm):
    assert_same(weights(disturbed), weights(calm))
    assert disturbed.history().equals(calm.history())
    assert disturbed.metrics == calm.metrics
