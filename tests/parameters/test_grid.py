import functools
import itertools
from pathlib import Path

import numpy as np
import pytest

from jupyter_expman import ExpmanError, fixed, loguniform, randint, uniform
from jupyter_expman.model.spec import RunSpec, shown
from jupyter_expman.parameters import grid


def test_lists_ranges_and_flat_arrays_are_swept_and_the_rest_is_constant():
    params = {
        "a": [1, 2],
        "b": range(3),
        "c": np.array([0.5, 1.5]),
        "t": (1, 2),
        "f": fixed([64, 64]),
        "s": "text",
        "m": np.eye(2),
    }
    axes = grid.build(params).grid
    assert (
        grid.describe(RunSpec("uid", 0, "f", axes, seed=0), None)
        == "12 trials, over 2 values of a × 3 values of b × 2 values of c"
    )
    assert [shown(axes[name][0]) for name in "ctfsm"] == [
        0.5,
        "(1, 2)",
        "[64, 64]",
        "text",
        "ndarray 2×2",
    ]


def test_trials_are_numbered_like_nested_loops():
    spec = RunSpec("uid", 0, "f", {"a": [1, 2], "b": ["x"], "c": [7, 8, 9]}, seed=0)
    assert [tuple(spec.params(n, None).values()) for n in range(spec.size)] == list(
        itertools.product([1, 2], ["x"], [7, 8, 9])
    )


def test_the_largest_grid_is_accepted_and_a_larger_one_is_refused_before_it_is_built():
    assert (
        RunSpec("uid", 0, "f", grid.build({"a": range(1000), "b": range(100)}).grid, 0).size
        == 100_000
    )
    for too_many in (
        {"a": range(100_001)},
        {"a": range(10**30)},
        {"a": range(1000), "b": range(101)},
    ):
        with pytest.raises(ExpmanError, match="at most 100,000"):
            grid.build(too_many)


def test_any_object_gets_a_short_label_that_tells_it_from_the_others():
    class Plain:
        pass

    values = [
        Plain,
        Plain(),
        Plain(),
        functools.partial(np.clip, a_min=0),
        lambda x: x + 1,
        (Plain, 3),
        np.float32(0.5),
        Path("a/b"),
        list(range(999)),
    ]
    sweep = grid.build({"x": values})
    labels = [shown(value) for value in sweep.grid["x"]]
    assert labels[:-1] == [
        "Plain",
        "Plain #2",
        "Plain #3",
        "clip(a_min=0)",
        "lambda x: x + 1",
        "(Plain, 3)",
        0.5,
        "a/b",
    ]
    assert (len(labels[-1]), sweep.warnings) == (60, [])


@pytest.mark.parametrize(
    ("values", "is_repeated"),
    [
        ([0.1, 1e-1], True),
        ([1, np.int64(1)], True),
        ([len, len], True),
        ([(1,), (1,)], True),
        ([1, True, "1"], False),
    ],
)
def test_a_value_that_is_swept_twice_gets_a_warning(values, is_repeated):
    assert ["more than once" in text for text in grid.build({"x": values}).warnings] == [
        True
    ] * is_repeated


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: loguniform(-4, -1), "not their exponents"),
        (lambda: uniform(2, 1), "reversed"),
        (lambda: randint(1, 2.5), "whole numbers"),
        (lambda: grid.build({"x": uniform(0, 1)}, "grid"), "a grid cannot sweep"),
    ],
)
def test_a_sweep_that_cannot_be_drawn_is_refused(call, words):
    with pytest.raises(ExpmanError, match=words):
        call()
