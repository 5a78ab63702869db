"""A training among real requests, walltimes and kernels."""

import torch
from torch import nn
from torch.utils.data import IterableDataset

import jupyter_expman as expman

from ..support.kernel import started_kernel
from ..support.waiting import until
from .parts import mlp, points

X, Y = points(60)


def test_a_stop_request_is_noticed_within_an_endless_epoch():
    class Endless(IterableDataset):
        def __iter__(self):
            yield from zip(X, Y, strict=True)
            print("training")
            while True:
                yield from zip(X, Y, strict=True)

    def endless():
        return expman.Training(mlp(), train=Endless(), loss=nn.CrossEntropyLoss(), epochs=1)

    run = expman.run(endless, cluster="local", cores=1)
    until(lambda: "training" in run.refresh().trials[0].logs())
    run.stop()
    (trial,) = run.wait().trials
    assert (trial.status, trial.reason) == ("stopped", "Stopped on request.")
    assert trial.output()["epochs_trained"] == 0
    assert trial.model()(X).shape == torch.Size([60, 3])


def test_a_pruned_training_keeps_its_model():
    def descend(lr):
        model = mlp()
        optimizer = torch.optim.SGD(model.parameters(), lr)
        loss = nn.CrossEntropyLoss()
        return expman.Training(model, train=(X, Y), loss=loss, optimizer=optimizer, epochs=30)

    params = {"lr": [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0]}
    run = expman.run(descend, params, minimize="train_loss", prune="median", seed=0, cores=1)
    still = run.trials[-1]
    assert (still.status, run.trials[0].status) == ("stopped", "complete")
    assert "Pruned" in still.reason
    assert still.metrics["epochs_trained"] == len(still.history()) < 30
    assert still.model()(X).shape == (60, 3)


NOTEBOOK = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(1, 1)

    def forward(self, x):
        return self.layer(x) + 1

def line(lr):
    x, model = torch.linspace(-1, 1, 32)[:, None], Net()
    optimizer = torch.optim.SGD(model.parameters(), lr)
    return expman.Training(
        model, train=(x, 3 * x), val=(x, 3 * x), loss=nn.MSELoss(), optimizer=optimizer, epochs=30
    )
"""


def test_a_kernel_that_never_defined_the_class_gets_the_network_and_its_history(kernel, project):
    kernel.run(NOTEBOOK)
    kernel.run("%expman run line lr=1e30,0.5 --minimize val_loss --cores 1")
    with started_kernel(project) as later:
        later.run("import torch; best = expman.get('line').best; model = best.model()")
        assert later.show("'Net' in globals(), type(model).__name__") == "False Net"
        assert later.show("best.number, model.layer.weight.device") == "1 cpu"
        assert later.show("round(model(torch.tensor([2.0])).item(), 2)") == "6.0"
        assert later.show("best.history().shape") == "(30, 2)"
