import json
import math
import statistics

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.store.project import Project
from jupyter_expman.views.analysis.bands import band
from jupyter_expman.views.analysis.curves import Buckets
from jupyter_expman.views.protocol import routes
from jupyter_expman.views.report.formats import MIME_TYPE


def line(steps, values):
    values = np.array(values, float)
    return Buckets(np.array(steps), None, values, None, None, np.flatnonzero(~np.isfinite(values)))


def test_a_band_has_each_seed_from_its_first_step_to_its_last_and_not_where_it_is_nan():
    found = band(
        [
            line([0, 1, 2, 3, 4], [1, 1, 1, 1, 1]),
            line([0, 0, 2], [9, 3, 5]),
            line([0, 1, 2, 3], [2, math.inf, math.nan, 3]),
        ],
        limit=100,
    )
    assert found.counts.tolist() == [3, 2, 2, 2, 1]
    assert found.mean.tolist() == [2, 2.5, 3, 2, 1]
    assert found.deviation == pytest.approx([1, 4.5**0.5, 8**0.5, 2**0.5, 0])
    assert found.broken.tolist() == [1]


def test_seeds_are_taken_together_in_python_in_the_view_and_in_a_report(project, capsys):
    def train(trial, tag, seed):
        for step in range(3000 if seed else 2000):
            trial.log(loss=seed + len(tag) + (step == 1500))
        if (tag, seed) == ("<b>", 2):
            raise ValueError("a failed seed")
        return {"score": math.nan if (tag, seed) == ("a", 0) else seed**2 + len(tag)}

    run = expman.run(train, {"seed": range(3), "tag": ["a", "<b>"]}, pool=2, minimize="loss:max")
    assert "★ Best mean: loss (max) = 3.0 ± 1.0 over 3 seeds, at tag=a." in capsys.readouterr().out
    summary = run.summary()
    assert (summary.index.name, summary.index.tolist()) == ("tag", ["a", "<b>"])
    assert summary["score"].values.tolist() == [
        [3.5, pytest.approx(statistics.stdev([2, 5])), 2],
        [3.5, pytest.approx(statistics.stdev([3, 4])), 2],
    ]
    assert summary["loss (max)", "count"].tolist() == [3, 2]
    assert run.summary(["seed", "tag"])["score", "count"].tolist() == [4]
    with pytest.raises(expman.ExpmanError, match="does not sweep 'sed'.* Did you mean 'seed'"):
        run.summary("sed")

    def band_of(**zoom):
        arguments = {"run": run.id, "trials": [3], "grouped": True, **zoom}
        (curve,) = routes.answer(Project(project), "curves", arguments)["curves"]
        return curve

    with pytest.raises(routes.BadRequestError, match="low must not be above high"):
        band_of(low=1500, high=10)
    whole, close = band_of(), band_of(low=1490, high=1510)
    assert (whole["trial"], whole["band"]["counts"][0], whole["band"]["counts"][-1]) == (1, 2, 1)
    assert (whole["band"]["coarse"], close["band"]["coarse"]) == (True, False)
    assert close["values"][close["steps"].index(1500)] == 4.5

    bundle = run.report(top=1)._repr_mimebundle_()
    (part,) = json.loads(bundle[MIME_TYPE]["data"])["runs"]
    assert [(b["trial"], b["band"]["counts"][0]) for b in part["bands"]] == [(0, 3)]
    assert "3.5 ± 2.1 (n=2)" in bundle["text/html"]
    assert "The table of means has the best 1 of 2 groups of seeds." in bundle["text/html"]
    html = run.report()._repr_mimebundle_()["text/html"]
    assert ("2 of 3" in html, "&lt;b&gt;" in html, "<b>" in html) == (True, True, False)
