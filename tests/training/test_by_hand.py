"""The trainer against loops written by hand, with the same seed."""

import pytest
import torch

from .by_hand_cases import DATA, OTHERS, train
from .parts import assert_same, weights


@pytest.fixture(scope="module")
def trials(run_cases):
    return run_cases(train, [*DATA, *OTHERS, "epoch", "own loss", "lbfgs"])


def expected(trial):
    assert trial.status == "complete", trial.error
    return torch.load(trial.files()[0])


@pytest.mark.parametrize("case", [*DATA, *OTHERS, "epoch"])
def test_it_ends_with_the_weights_and_the_curves_of_a_plain_loop(trials, case):
    state, history = expected(trials[case])
    assert_same(weights(trials[case]), state)
    assert trials[case].history().to_dict("records") == [pytest.approx(row) for row in history]
    assert trials[case].warnings == []


@pytest.mark.parametrize("case", ["own loss", "lbfgs"])
def test_a_model_may_return_its_own_loss_and_lbfgs_gets_its_closure(trials, case):
    assert_same(weights(trials[case]), expected(trials[case])[0])
    assert list(trials[case].history()) == ["train_loss", "train_accuracy"]


def test_each_option_has_changed_the_result(trials):
    cases = ["loader", "epoch", *OTHERS]
    assert len({trials[case].metrics["val_loss"] for case in cases}) == len(cases)
