"""The normal and the lognormal distribution."""

import math
import random
import statistics

import pytest

import jupyter_expman as expman
from jupyter_expman.parameters import distributions, values, wandb_sweeps


@pytest.mark.parametrize(("kind", "scale"), [("normal", float), ("lognormal", math.log)])
def test_the_draws_have_the_mean_and_the_deviation(kind, scale):
    stored, source = getattr(expman, kind)(-3, 0.1).stored(), random.Random(0)
    bell = distributions.of_stored(stored)
    draws = [scale(bell.draw(source)) for _ in range(20_000)]
    assert statistics.fmean(draws) == pytest.approx(-3, abs=0.003)
    assert statistics.stdev(draws) == pytest.approx(0.1, rel=0.02)
    assert sum(abs(draw + 3) < 0.1 for draw in draws) / len(draws) == pytest.approx(0.683, abs=0.01)
    assert bell.share(bell.at(0.9), source) == pytest.approx(0.9)
    assert stored["show"] == f"{kind}(-3, 0.1)"


@pytest.mark.parametrize(
    ("in_file", "typed"),
    [
        ({"distribution": "normal"}, "normal(0, 1)"),
        ({"mu": 0.3, "sigma": 1e-5}, "normal(0.3, 1e-05)"),
        ({"distribution": "log_normal", "sigma": 2}, "lognormal(0, 2)"),
        ({"distribution": "q_normal", "mu": 64, "sigma": 8, "q": 4}, "normal(64, 8, 4)"),
        ({"distribution": "q_log_normal", "mu": 3}, "lognormal(3, 1, 1.0)"),
    ],
)
def test_a_sweep_file_and_a_command_line_give_the_same(in_file, typed):
    bell = wandb_sweeps.of({"method": "random", "parameters": {"a": in_file}}, "").params["a"]
    assert (repr(bell), [bell]) == (typed, values.parse_params([f"a={typed}"], None)["a"])


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("normal:0:0", "deviation above zero"),
        ("normal:0", "needs a mean and a deviation"),
        ("normal('a', 1)", "as finite numbers"),
        ("lognormal:1000:1", "mean and deviation of the logarithm"),
    ],
)
def test_a_wrong_bell_is_refused(typed, said):
    with pytest.raises(expman.ExpmanError, match=said):
        values.parse_params([f"a={typed}"], None)
