"""A trial looks the same, and can be told from the others, wherever it is drawn."""

import json
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.metrics.reader import Series
from jupyter_expman.store.project import Project
from jupyter_expman.views import legends, plots
from jupyter_expman.views.analysis.colors import COLORS
from jupyter_expman.views.analysis.curves import Curves, window_of
from jupyter_expman.views.protocol import routes
from jupyter_expman.views.report import contents, pictures

LEGENDS = json.loads((Path(__file__).parents[1] / "data/legends.json").read_text("utf-8"))


@pytest.mark.parametrize("case", LEGENDS)
def test_in_a_legend(case):
    settings, expected = LEGENDS[case]
    labels = [legends.Label("", tuple(own)) for own in settings]
    assert legends.fitted(labels, 32) == expected


def test_all_colours_differ_and_show_on_white_and_on_black():
    shares = np.array([list(bytes.fromhex(color[1:])) for color in set(COLORS)]) / 255
    luminance = shares**2.2 @ [0.2126, 0.7152, 0.0722]
    assert (len(shares), luminance.min() > 0.11, luminance.max() < 0.55) == (101, True, True)


def test_a_zoom_along_a_falling_metric_keeps_its_neighbours():
    at = np.arange(100.0)[::-1]
    assert at[window_of(Series(at, at, at, at), "step", 10.5, 12.5)].tolist() == [13, 12, 11, 10]


def test_every_picture_has_the_same_colours_readable_curves_and_a_legend_that_differs(project):
    def train(trial, seed, **params):
        for epoch in range(3):
            for batch in range(20):
                trial.log(train_loss=1 / (1 + batch), tokens=10 * (20 * epoch + batch + 1))
            trial.log(val_loss=seed + 1 / params["model.decoder.learning_rate"] - epoch)

    space = {"model.encoder.learning_rate": [1, 2], "model.decoder.learning_rate": [1, 2]}
    run = expman.run(train, {**space, "seed": [0, 1]}, minimize="val_loss")
    single = expman.run(train, {**space, "seed": 0}, minimize="val_loss")

    def colors(lines):
        return {str(line.label): line.color for line in lines["val_loss"]}

    def in_report(*runs):
        report = contents.contents([one._folder for one in runs], contents.Options())
        return pictures.lines_of(report["runs"])

    def in_python(figure):
        return {trace.name: trace.line.color for trace in figure.data if trace.name}

    for one, over, numbers in ((run, "seed", (0, 2, 4, 6)), (single, None, range(4))):
        drawn = in_python(one.plot("val_loss", over=over))
        assert [*drawn.values()] == [COLORS[number] for number in numbers]
        in_cell = plots.best_lines(Curves(one._folder, one._folder.snapshot()))
        assert colors(in_cell) == colors(in_report(one)) == drawn
        assert [*colors(in_cell)] != [*drawn]  # the best comes first there
    compared = in_python(expman.compare(single.id, run.id).plot("val_loss"))
    assert [*compared.values()] == list(COLORS[:12])
    assert set(colors(in_report(single, run)).values()) == {*COLORS[:4], *COLORS[4:12:2]}

    saved = plots.matplotlib_figure(in_report(run), quick=True)
    assert sorted(" ".join(text.get_text().split()) for text in saved.legends[0].get_texts()) == [
        f"encoder.learning_rate={a}, decoder.learning_rate={b}" for a in (1, 2) for b in (1, 2)
    ]
    for figure in (saved, single.plot(backend="matplotlib")):
        ends = {axes.get_title(): round(axes.get_xlim()[1]) for axes in figure.axes}
        assert (ends["val_loss"], ends["train_loss"]) == (2, 62)

    def ask(**more):
        arguments = {"run": run.id, "trials": [0], "metrics": ["val_loss"], **more}
        return routes.answer(Project(project), "curves", arguments)

    (own,), (band,) = ask(x="tokens")["curves"], ask(x="tokens", grouped=True)["curves"]
    assert own["steps"] == band["steps"] == list(run.plot("val_loss", x="tokens").data[0].x)
    assert (own["steps"], band["values"]) == ([200, 400, 600], [1.5, 0.5, -0.5])
    assert ask(x="tokens", low=450, high=550)["curves"][0]["steps"] == [400, 600]
    assert "no value of 'epoch'" in ask(x="epoch")["problem"]
