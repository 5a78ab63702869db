import json
import math
import statistics

import numpy as np
import pytest

from jupyter_expman import loguniform, randint, uniform
from jupyter_expman.model.spec import Objective, shown
from jupyter_expman.search import bayes
from jupyter_expman.search.sampling import Tried, suggest

from ..parameters.specs import spec_of

LOSS = Objective("loss", maximize=False)
PLANE = {"x": uniform(0, 1), "y": uniform(0, 1)}


@pytest.fixture(params=["gp", "tpe"])
def model(request, monkeypatch, capsys):
    if request.param == "tpe":
        monkeypatch.setattr(bayes, "has_gaussian_process", lambda: False)
    else:
        assert bayes.has_gaussian_process()
    yield request.param
    assert "Traceback" not in capsys.readouterr().err  # or one model has stood in for the other


def search(spec, function, count, tried=()):
    tried = list(tried)
    while len(tried) < count and (found := suggest(spec, tried, 1)):
        drawn = json.loads(json.dumps(found[0]))  # as the journal gives it back
        tried.append(Tried(drawn, function(**{k: shown(v) for k, v in drawn.items()}), False))
    return tried


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.6) ** 2


def test_a_random_search_covers_its_ranges_and_repeats_with_its_seed():
    params = {"lr": loguniform(1e-4, 1), "p": uniform(2, 3), "n": randint(1, 3), "act": ["a", "b"]}
    trials = suggest(spec_of(params, seed=1), [], 2000)
    drawn = {name: [trial[name] for trial in trials] for name in params}
    assert np.histogram(np.log10(drawn["lr"]), 4, (-4, 0))[0] == pytest.approx([500] * 4, abs=80)
    assert np.histogram(drawn["p"], 2, (2, 3))[0] == pytest.approx([1000] * 2, abs=100)
    assert (set(drawn["n"]), set(drawn["act"])) == ({1, 2, 3}, {"a", "b"})
    assert [t.drawn for t in search(spec_of(params, seed=1), lambda **_: 0, 5)] == trials[:5]
    assert suggest(spec_of(params, seed=2), [], 5) != trials[:5]


def test_a_random_search_gives_each_combination_once_however_it_is_drawn():
    spec = spec_of({"a": randint(1, 30), "b": [*range(1, 31), 1]}, where="a <= b")
    ahead = suggest(spec, [], 1000)
    assert sorted((t["a"], t["b"]) for t in ahead) == [
        (a, b) for a in range(1, 31) for b in range(a, 31)
    ]
    before = [Tried(drawn, None, False) for drawn in ahead[:455]]
    assert [t.drawn for t in search(spec, lambda **_: 0, 1000, before)] == ahead


def test_a_rare_region_is_still_drawn_from():
    drawn = suggest(spec_of({"x": uniform(0, 1)}, where="x < 0.001"), [], 10)
    assert len({t["x"] for t in drawn if t["x"] < 0.001}) == 10


@pytest.mark.parametrize("maximize", [False, True])
def test_bayes_closes_in_on_the_best_and_repeats_with_its_seed(model, maximize):
    spec = spec_of(PLANE, "bayes", objective=Objective("loss", maximize))
    tried = search(spec, lambda x, y: bowl(x, y) * (-1) ** maximize, 16 if model == "gp" else 30)
    losses = [abs(t.score) for t in tried]
    by_chance = statistics.median(bowl(**drawn) for drawn in suggest(spec_of(PLANE), [], 200))
    assert statistics.median(losses[10:]) < by_chance / 2
    assert suggest(spec, tried[:-1], 1) == [tried[-1].drawn]


def test_workers_that_ask_before_any_new_result_get_different_trials(model):
    spec = spec_of(PLANE, "bayes", objective=LOSS)
    points = [(t["x"], t["y"]) for t in suggest(spec, search(spec, bowl, 10), 4)]
    assert min(math.dist(a, b) for n, a in enumerate(points) for b in points[:n]) > 0.005


def test_failures_and_wild_results_are_steered_clear_of(model):
    wild = iter([math.nan, 1e300, math.inf, -math.inf] * 10)
    spec = spec_of(PLANE, "bayes", objective=LOSS)
    tried = search(spec, lambda x, y: next(wild) if x > 0.6 else bowl(x, y), 24)
    assert any(t.drawn["x"] > 0.6 for t in tried[:10])
    assert sum(t.drawn["x"] > 0.6 for t in tried[10:]) <= 3
    assert min(abs(t.score) for t in tried if t.drawn["x"] <= 0.6) < 0.01


@pytest.mark.parametrize("score", [math.nan, None, 1.0])
def test_a_search_goes_on_when_no_result_tells_it_anything(model, score):
    tried = search(spec_of(PLANE, "bayes", objective=LOSS), lambda **_: score, 12)
    damaged = [Tried(None, 1.0, False), Tried(None, None, True)]
    assert len({t.drawn["x"] for t in tried}) == 12
    assert len(suggest(spec_of(PLANE, "bayes", objective=LOSS), tried + damaged, 1)) == 1


def test_bayes_takes_objects_and_lists_that_mix_values_with_distributions(model):
    params = {
        "act": [abs, round, None, [1, 2], math.nan],
        "decay": [0, loguniform(1e-4, 1e-1)],
        "depth": ["auto", randint(1, 3), uniform(7, 7)],
        "width": [64, 16, 32],
    }
    spec = spec_of(params, "bayes", "width < 64 or decay == 0", objective=LOSS)
    tried = search(spec, lambda act, decay, depth, width: decay + (act != "round"), 15)
    assert len(tried) == 15
    for drawn in (t.drawn for t in tried):
        assert json.dumps(drawn["act"]) in map(json.dumps, spec.grid["act"])
        assert drawn["decay"] == 0 or (1e-4 <= drawn["decay"] <= 1e-1 and drawn["width"] < 64)
        assert drawn["depth"] in ("auto", 1, 2, 3, 7.0)


def test_bayes_ends_once_it_has_tried_everything(model):
    spec = spec_of({"a": randint(1, 7), "b": ["x", "y"]}, "bayes", "a != 4", objective=LOSS)
    tried = search(spec, lambda a, b: a, 99)
    assert len(tried) == len({tuple(t.drawn.values()) for t in tried}) == 12


def test_thousands_of_results_still_guide_a_suggestion():
    spec = spec_of(PLANE, "bayes", objective=LOSS)
    tried = [Tried(d, bowl(**d), False) for d in suggest(spec_of(PLANE), [], 5000)]
    assert statistics.median(bowl(**d) for d in suggest(spec, tried, 5)) < 0.01
