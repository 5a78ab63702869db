"""What a training logs, how it ends, and what it says when its first step fails."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from parts import Stream, mlp, points, sgd
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

import jupyter_expman as expman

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
    "there is a label 3, and the output has only the classes 0 to 2": lambda: {"train": (X, Y + 1)},
    "train has no targets": lambda: {"train": X},
    "loss is not given": lambda: {"loss": None},
    "the model must return its own, but it gave float32[16, 3]": lambda: {"loss": None, "train": X},
    "loss gave float32[16]": lambda: {"loss": lambda output, y: output[:, 0] - y},
    "does not depend on the model": lambda: {"loss": lambda output, y: output.detach().mean()},
    "metric 'f' failed on the predictions float32[25, 3]": lambda: {"metrics": {"f": rmse}},
    "metric 'f' gave float32[16, 3]": lambda: {"metrics": {"f": lambda output, y: output}},
    "is no classifier's": lambda: {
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


@pytest.fixture(scope="module")
def trials(run_cases):
    return run_cases(train, [*ENDINGS, *FAILURES, "once"])


def confusion(trial):
    from jupyter_expman.views.details import figures_of  # trials import this file, and lack it

    found = figures_of(trial._run, trial.number, trial._state)
    return json.loads(found["confusion"].read_text())["data"][0] if found else None


def test_a_classifier_has_accuracies_and_a_confusion_matrix_of_its_validation(trials):
    trial = trials["classifier"]
    assert (trial.status, trial.reason, trial.metrics["epochs_trained"]) == ("complete", None, 6)
    assert list(trial.history().index) == list(range(6))
    model = trial.model()
    assert not model.training
    predicted = model(X_VAL).argmax(1)
    assert trial.metrics["val_accuracy"] == (predicted == Y_VAL).sum().item() / 25 > 0.7
    counts = np.zeros((3, 3), int)
    np.add.at(counts, (Y_VAL, predicted), 1)
    assert confusion(trial)["z"] == counts.tolist()
    assert confusion(trial)["x"] == ["cat", "dog", "&lt;b>"]


def test_a_metric_sees_the_whole_validation_set_at_once(trials):
    assert trials["classifier"].metrics["val_needs_everything"] == 25
    scores = trials["regression"].metrics
    assert scores["val_rmse"] == pytest.approx(math.sqrt(scores["val_loss"]))


def test_a_regression_has_no_accuracy(trials):
    history = trials["regression"].history()
    assert list(history) == ["train_loss", "val_loss", "val_rmse"]
    assert history["val_loss"].iloc[-1] < history["val_loss"].iloc[0] / 2
    assert confusion(trials["regression"]) is None


def test_with_no_validation_a_binary_classifier_is_scored_on_its_last_epoch(trials):
    (no, false_yes), (false_no, yes) = confusion(trials["binary"])["z"]
    assert (no + false_yes, false_no + yes) == ((X[:, 0] <= 0).sum(), (X[:, 0] > 0).sum())
    assert trials["binary"].metrics["train_accuracy"] == (no + yes) / 60 > 0.9


@pytest.mark.parametrize(
    ("case", "status", "best", "epochs"),
    [("patience", "complete", 2, 5), ("diverges with patience", "stopped", 1, 2)],
)
def test_with_patience_the_model_and_the_columns_are_the_best_epochs(
    trials, case, status, best, epochs
):
    trial = trials[case]
    scores = trial.metrics
    assert (trial.status, scores["best_epoch"], scores["epochs_trained"]) == (status, best, epochs)
    loss = nn.functional.cross_entropy(trial.model()(X_VAL), Y_VAL).item()
    assert scores["val_loss"] == trial.history().loc[best, "val_loss"] == pytest.approx(loss)
    assert trial.reason.endswith(f"The model has the weights of epoch {best}.")


def test_running_out_of_patience_says_so(trials):
    assert "after epoch 4, as val_score had not improved for 2 epochs" in trials["patience"].reason


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("diverges", "The loss became NaN in epoch 2, batch 1. Try a lower learning rate"),
        ("bad sample", "in epoch 0, batch 1. That batch of train holds NaN"),
        ("bad val", "The validation loss became NaN in epoch 0."),
    ],
)
def test_a_nan_loss_stops_it_before_the_weights_are_spoiled_and_it_cannot_be_best(
    trials, case, reason
):
    trial = trials[case]
    assert trial.status == "stopped"
    assert reason in trial.reason
    assert all(parameter.isfinite().all() for parameter in trial.model().parameters())
    assert math.isnan(trial.metrics.get("val_accuracy", math.nan))


@pytest.mark.parametrize("words", FAILURES)
def test_a_misfit_fails_in_the_first_step_and_is_named(trials, words):
    assert trials[words].status == "error"
    assert words in trials[words].reason
    assert trials[words].logs().splitlines().count("step") <= 1


def test_a_stream_that_can_be_read_only_once_says_so(trials):
    assert "train gave no batches in epoch 1" in trials["once"].reason
