import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.lr_scheduler import ReduceLROnPlateau, StepLR
from torch.utils.data import DataLoader, TensorDataset

import jupyter_expman as expman

from .parts import mlp, points, sgd

X, Y = points(10)
LOADER = DataLoader(TensorDataset(X, Y), 4)
WRONG = {
    "no argument 'pateince'. Did you mean 'patience'?": {"pateince": 3},
    "no argument 'lr'. Give it to the optimizer": {"lr": 0.1},
    "model is the class Linear": {"model": nn.Linear},
    "model, a ReLU, has no parameters": {"model": nn.ReLU()},
    "model is a DataParallel": {"model": nn.DataParallel(mlp())},
    "loss is 'mse'": {"loss": "mse"},
    "an instance: loss=MSELoss()": {"loss": nn.MSELoss},
    "loss has reduction='none'": {"loss": nn.MSELoss(reduction="none")},
    "epochs is 0": {"epochs": 0},
    "epochs is 2.5": {"epochs": 2.5},
    "batch_size is '8'": {"batch_size": "8"},
    "batch_size would do nothing": {"train": LOADER, "batch_size": 8},
    "train is 'data.csv'": {"train": "data.csv"},
    "train is None": {"train": None},
    "train is a generator": {"train": (batch for batch in LOADER)},
    "train is empty. Check": {"train": (X[:0], Y[:0])},
    "train is empty.": {"train": []},
    "train is empty": {"train": ([], [])},
    "val is empty": {"val": DataLoader(TensorDataset(X[:0], Y[:0]))},
    "drop_last=True": {"train": DataLoader(TensorDataset(X, Y), 64, drop_last=True)},
    "val differ in length: (float32[10, 4], int64[9])": {"val": (X, Y[:9])},
    "Encode text and categories": {"train": (X, np.array(["cat"] * 10))},
    "train holds a list of object": {"train": ([[1], [1, 2]], [0, 1])},
    "optimizer is 'adam'": {"optimizer": "adam"},
    "optimizer holds none of the model's parameters": {"optimizer": sgd(mlp().parameters())},
    "optimizer could not be made": {"optimizer": lambda parameters, lr: None},
    "schedule is 'cosine'": {"schedule": "cosine"},
    "schedule could not be made": {"schedule": StepLR},
    "schedule belongs to another optimizer": {"schedule": StepLR(sgd(mlp().parameters()), 1)},
    "schedule_every is 'batch'": {"schedule_every": "batch"},
    "but no schedule": {"schedule_every": "step"},
    "'epoch' for ReduceLROnPlateau": {"schedule": ReduceLROnPlateau, "schedule_every": "step"},
    "needs mode='max'": {"schedule": ReduceLROnPlateau, "monitor": "train_accuracy"},
    "metrics is a builtin_function": {"metrics": max},
    "metric 'accuracy' is 'accuracy'": {"metrics": ["accuracy"]},
    "cannot have one named '<lambda>'": {"metrics": [lambda *_: 0]},
    "measured on val": {"metrics": [max]},
    "patience is -1": {"patience": -1},
    "monitor is used only with patience": {"monitor": "train_loss"},
    "Did you mean 'val_accuracy'?": {"val": LOADER, "patience": 1, "monitor": "val_acc"},
    "'val_max:max' or": {"val": LOADER, "patience": 1, "metrics": [max], "monitor": "val_max"},
    "mixed_precision is 'fp16'": {"mixed_precision": "fp16"},
    "does not work with LBFGS": {"mixed_precision": True, "optimizer": torch.optim.LBFGS},
    "max_grad_norm is 0": {"max_grad_norm": 0},
}


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_argument_is_named_at_once(words):
    given = {"model": mlp(), "train": (X, Y), "loss": nn.CrossEntropyLoss(), "epochs": 1}
    with pytest.raises((TypeError, ValueError), match=re.escape(words)):
        expman.Training(**given | WRONG[words])


def test_naming_the_class_imports_no_torch():
    code = "import sys; from jupyter_expman import Training; print('torch' in sys.modules)"
    root = Path(expman.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root) == b"False\n"
