"""What a training logs, how it ends, and what it says when its first step fails."""

import json
import math

import numpy as np
import pytest
from torch import nn

from .outcomes_cases import (
    ENDINGS,
    FAILURES,
    X_VAL,
    Y_VAL,
    X,
    train,
)


@pytest.fixture(scope="module")
def trials(run_cases):
    return run_cases(train, [*ENDINGS, *FAILURES, "once"])


def confusion(trial):
    found = dict(trial.figures()[["name", "path"]].to_numpy())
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
