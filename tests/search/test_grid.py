import itertools

import numpy as np
import pytest

from jupyter_expman import ExpmanError, fixed
from jupyter_expman.model.spec import RunSpec, shown
from jupyter_expman.search import grid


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
    axes, _ = grid.build(params)
    assert grid.describe(axes) == "12 trials = 2 a × 3 b × 2 c"
    assert [shown(axes[name][0]) for name in "ctfsm"] == [
        0.5,
        "(1, 2)",
        "[64, 64]",
        "text",
        "ndarray 2×2",
    ]


def test_trials_are_numbered_like_nested_loops():
    spec = RunSpec("uid", 0, "f", {"a": [1, 2], "b": ["x"], "c": [7, 8, 9]}, seed=0)
    assert [tuple(spec.params(n).values()) for n in range(spec.size)] == list(
        itertools.product([1, 2], ["x"], [7, 8, 9])
    )


def test_the_largest_grid_is_accepted_and_a_larger_one_is_refused_before_it_is_built():
    assert grid.describe(grid.build({"a": range(1000), "b": range(100)})[0]).startswith(
        "100,000 trials"
    )
    for too_many in (
        {"a": range(100_001)},
        {"a": range(10**30)},
        {"a": range(1000), "b": range(101)},
    ):
        with pytest.raises(ExpmanError, match="at most 100,000"):
            grid.build(too_many)
