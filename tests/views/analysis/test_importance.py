import itertools
import math

import numpy as np
import pytest

from jupyter_expman.views.analysis.importance import importance


def clear(params, scores):
    found = importance({name: list(values) for name, values in params.items()}, list(scores))
    return {" × ".join(e.names): e.share for e in found.effects if e.is_clear}


def test_it_finds_a_valley_on_a_log_scale_and_a_name_despite_a_diverged_trial():
    random = np.random.default_rng(0)
    exponent, idle = random.uniform(-5, -1, 60), random.random(60)
    optimizer = random.choice(["adam", "sgd", "lion"], 60)
    loss = (exponent + 3) ** 2 + (optimizer == "sgd") + random.normal(0, 0.1, 60)
    loss[7] = math.inf
    params = {"idle": idle.tolist(), "optimizer": optimizer.tolist(), "lr": (10**exponent).tolist()}
    found = clear(params, loss)
    assert (list(found), found["lr"] > 0.5) == (["lr", "optimizer"], True)


def test_two_parameters_that_matter_only_together_are_named_together():
    a, b, c = zip(*itertools.product([True, False], [None, "x"], range(5)), strict=True)
    scores = [float(x == bool(y)) for x, y in zip(a, b, strict=True)]
    assert clear({"a": a, "b": b, "c": c}, scores) == {"a × b": 1}


def test_parameters_that_always_vary_together_get_no_credit_each():
    found = importance({"a": [*range(30)], "b": [*range(0, 60, 2)]}, [*range(30)])
    assert ([effect.share for effect in found.effects], found.explained) == ([0, 0], 1)


@pytest.mark.parametrize("trials", [12, 40])
def test_noise_seldom_passes_for_an_effect(trials):
    random = np.random.default_rng(trials)
    alarms = sum(
        bool(clear({name: random.random(trials).tolist() for name in "abc"}, random.random(trials)))
        for _ in range(100)
    )
    assert alarms <= 10


def test_too_few_trials_give_no_shares():
    assert importance({name: [*range(8)] for name in "abc"}, [*range(8)]) == ([], 0, 11)


def test_a_grid_too_large_to_use_whole_gives_the_same_true_answer_each_time():
    slow, fast = zip(*itertools.product(range(10_000), range(2)), strict=True)
    first, second = (clear({"slow": slow, "fast": fast}, fast) for _ in range(2))
    assert first == second == {"fast": 1}
