"""Bands, metrics as the x axis, and the table as LaTeX."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.metrics.reader import Series
from jupyter_expman.views.analysis.axes import positions

from ..support.commands import shell

ODD = r'[$a_b$] 5% & "«\x»" <b>Ж'


def train(trial, name, seed, api_key):
    for epoch in range(3):
        for batch in range(4):
            trial.log(tokens=100 * (4 * epoch + batch + 1))
        trial.log(loss=len(name) + seed - epoch)
    if (name, seed) == ("b", 2):
        raise ValueError
    return {"gain": -1 - seed}


def test_a_plot_and_a_table_have_each_settings_mean_and_deviation():
    space = [
        {"name": n, "seed": s, "api_key": f"Xk29fjq0{len(n)}"} for n in (ODD, "b") for s in range(3)
    ]
    run = expman.run(train, space, minimize="loss:min")
    labels = [f"name={ODD}, api_key=…", "name=b, api_key=… (2 of 3 trials)"]

    band, mean, _, other = run.plot("loss", over="seed", x="tokens").data
    assert (list(mean.x), list(other.y)) == ([400, 800, 1200], [1.5, 0.5, -0.5])
    assert list(band.y[:-1] - len(ODD)) == [0, -1, -2, 0, 1, 2]
    assert ("&lt;b&gt;" in mean.name, "$" in mean.name, other.name) == (True, False, labels[1])
    figure = run.plot(over="seed", x="tokens", backend="matplotlib")
    (axes,) = figure.axes
    assert (axes.get_xlabel(), len(axes.collections)) == ("tokens", 2)
    assert [text.get_text().strip() for text in figure.legends[0].get_texts()] == labels
    shell("plot train --metrics loss --over seed --x tokens --to loss.pdf")
    assert Path("loss.pdf").read_bytes().startswith(b"%PDF")

    run.export("table.tex")
    *_, head, _, first, second, _, _ = Path("table.tex").read_text("utf-8").splitlines()
    assert head == r"name & api\_key & seeds & loss (min) $\downarrow$ & tokens & loss & gain \\"
    assert r"& 3 of 3 & 23.0 $\pm$ 1.0 &" in first
    assert second.startswith(r"b & \ldots{} & 2 of 3 & \textbf{\boldmath $-$0.50 $\pm$ 0.71} &")
    assert (first + second).count("textbf") == 1
    shell("export train --to top.tex --top 1 --metrics gain --unmask api_key")
    assert Path("top.tex").read_text().splitlines()[-4:-2] == [
        r"\midrule",
        r"b & Xk29fjq01 & 2 of 3 & \textbf{\boldmath $-$0.50 $\pm$ 0.71} & $-$1.50 $\pm$ 0.71 \\",
    ]
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
        Path("paper.tex").write_text(page)
        subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"], stdin=subprocess.DEVNULL, check=True
        )

    for line, cause in {
        "plot train --x token --to a.png": "Did you mean 'tokens'",
        "plot train --over sed --to a.png": "Did you mean 'seed'",
        "plot train": "--to loss.pdf",
        "plot train --to a.ipynb": "must end in",
        "export train --to a.tex --metrics gian": "Did you mean 'gain'",
        "export train --to a.csv --top 1": "for a .tex file",
    }.items():
        with pytest.raises(expman.ExpmanError, match=cause):
            shell(line)


def logged(calls):
    """Return the curves `y` and `x`. Each call has its values, and may have a step."""
    points = {"y": [], "x": []}
    for time, call in enumerate(calls):
        for name in (name for name in call if name != "step"):
            step = call.get("step", len(points[name]))
            points[name].append((step, float(time), float(call[name]), 0))
    return [Series(*map(np.array, zip(*own, strict=True))) for own in points.values()]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([{"y": 0}, {"x": 5}, {"y": 0}, {"x": 6}], [5, 6]),
        ([{"y": 0}, {"x": 5}, {"y": 0}, {"x": 6}, {"y": 0}], [5, 6, np.nan]),
        ([{"x": 0}, {"y": 0, "x": 5}, {"y": 0, "x": 6}], [5, 6]),
        ([{"x": 1}, {"y": 0}, {"y": 0}, {"y": 0}, {"x": 2}, {"y": 0}], [1, 1, 1, 2]),
        ([{"y": 0}, {"y": 0}, {"x": 1}, {"y": 0}, {"y": 0}, {"x": 2}], [1, 1, 2, 2]),
        ([{"x": 1, "step": 10}, {"x": 3, "step": 30}, {"y": 0, "step": 20}], [2]),
    ],
)
def test_a_point_gets_the_x_that_it_was_logged_with(calls, expected):
    np.testing.assert_array_equal(positions(*logged(calls)), expected)
