"""Trainings that each end, or fail, in a way of their own."""

import math

import pandas as pd
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

import jupyter_expman as expman

from .parts import Stream, mlp, points, sgd

X, Y = points(60)
X_VAL, Y_VAL = points(25, 1)


def rmse(predictions, targets):
    return (predictions - targets).square().mean().sqrt()


def needs_everything(predictions, targets):
    if len(targets) < len(Y_VAL):
        raise ValueError("too few")
    return len(targets)


class Once(IterableDataset):
    def __init__(self):
        self.samples = zip(X, Y, strict=True)

    def __iter__(self):
        return self.samples


def named_classes():
    data = TensorDataset(X, Y)
    data.classes = ["cat", "dog", "<b>"]
    return Subset(data, range(50))


def poisoned(x):
    x = x.clone()
    x[20, 0] = math.nan
    return x


def nan_from(step):
    steps = iter(range(10**6))

    def loss(output, y):
        is_due = output.requires_grad and next(steps) >= step
        return nn.functional.cross_entropy(output, y) * (math.nan if is_due else 1)

    return loss


def scripted(*values):
    """Return a metric with these values. The first is for the rehearsal."""
    values = iter([0, *values])
    return lambda predictions, targets: next(values)


REGRESSION = {"model": lambda: mlp(1), "loss": nn.MSELoss(), "val": (X_VAL, X_VAL[:, :1])}
BINARY = {"model": lambda: mlp(1), "loss": nn.BCEWithLogitsLoss(), "val": None}
ENDINGS = {
    "classifier": lambda: {"train": named_classes(), "metrics": [needs_everything]},
    "regression": lambda: {
        **REGRESSION,
        "train": (pd.DataFrame(X.double().numpy()), X[:, :1].numpy()),
        "metrics": [rmse],
    },
    "binary": lambda: {**BINARY, "train": (X, (X[:, :1] > 0).float())},
    "patience": lambda: {
        "epochs": 50,
        "patience": 2,
        "metrics": {"score": scripted(1, 0, 3, 3, 2)},
        "monitor": "val_score:max",
    },
    "diverges": lambda: {"loss": nan_from(9)},
    "diverges with patience": lambda: {"loss": nan_from(9), "patience": 5},
    "bad sample": lambda: {"train": DataLoader(TensorDataset(poisoned(X), Y), 16)},
    "bad val": lambda: {"val": (poisoned(X_VAL), Y_VAL)},
}
FAILURES = {
    "model failed on the train inputs float32[16, 3]": lambda: {"train": (X[:, :3], Y)},
    "model failed on the val inputs float64[16, 4]": lambda: {"val": (X.double(), Y)},
    "output float32[16, 1] with the train targets float32[16]. Give them the same shape": lambda: {
        **REGRESSION,
        "train": (X, X[:, 0]),
    },
    "output float32[16, 3] with the train targets int64[16, 1]": lambda: {"train": (X, Y[:, None])},
    "there is a label 3, but the output has only the classes 0 to 2": lambda: {"train": (X, Y + 1)},
    "train has no targets": lambda: {"train": X},
    "loss is not given": lambda: {"loss": None},
    "the model must return its own loss, but it gave float32[16, 3]": lambda: {
        "loss": None,
        "train": X,
    },
    "loss gave float32[16]": lambda: {"loss": lambda output, y: output[:, 0] - y},
    "does not depend on the model": lambda: {"loss": lambda output, y: output.detach().mean()},
    "metric 'f' failed on the predictions float32[25, 3]": lambda: {"metrics": {"f": rmse}},
    "metric 'f' gave float32[16, 3]": lambda: {"metrics": {"f": lambda output, y: output}},
    "is not a classifier": lambda: {
        **REGRESSION,
        "train": (X, X[:, :1]),
        "patience": 1,
        "monitor": "val_accuracy",
    },
    "train is empty": lambda: {"train": Stream(X[:0], Y[:0])},
    "val is empty": lambda: {"val": Stream(X[:0], Y[:0])},
}


def train(case):
    given = {
        "model": mlp,
        "train": (X, Y),
        "val": (X_VAL, Y_VAL),
        "loss": nn.CrossEntropyLoss(),
        "optimizer": sgd,
        "epochs": 6,
        "batch_size": 16,
    }
    given |= {**ENDINGS, **FAILURES, "once": lambda: {"train": Once()}}[case]()
    model = given.pop("model")()
    model.register_forward_pre_hook(lambda model, _: print("step") if model.training else None)
    return expman.Training(model, **given)
