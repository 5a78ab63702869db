"""What the view is told agrees with the data."""

import importlib
import math
import random
import time
from functools import partial

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.model import events as ev
from jupyter_expman.model.spec import Objective
from jupyter_expman.model.standings import places, rungs_of
from jupyter_expman.model.state import RunState
from jupyter_expman.store.project import Project
from jupyter_expman.views import plots
from jupyter_expman.views.analysis.curves import Curves
from jupyter_expman.views.analysis.importance import importance
from jupyter_expman.views.legends import Label
from jupyter_expman.views.protocol import routes

from ...support.waiting import until


@pytest.fixture
def ask(project):
    return lambda route, /, **arguments: routes.answer(Project(project), route, arguments)


def test_long_curves_keep_their_standard_deviation_their_constants_and_their_offset(ask):
    def train(trial, seed):
        noise = random.Random(seed)
        for step in range(3000):
            trial.log({"loss": noise.gauss(1, 0.1), "lr": 3e-4}, step=step)
            if step == 40:
                time.sleep(0.05)
                trial.log({"cer": 1, "bpc": 1}, step=step)

    run = expman.run(train, {"seed": range(5)}, pool=2)
    points = run.curves()

    def curve(metric, **more):
        return ask("curves", run=run.id, trials=[0], metrics=[metric], **more)["curves"][0]

    by_pandas = points.query("metric == 'loss'").groupby("step")["value"].std().mean()
    assert by_pandas == pytest.approx(0.094, abs=0.002)
    assert np.mean(curve("loss", grouped=True)["band"]["deviations"]) == pytest.approx(
        by_pandas, 0.02
    )
    assert {*curve("lr")["values"], *curve("lr", grouped=True)["values"]} == {3e-4}

    times = points.query("trial == 0").groupby("metric", observed=True)["time"].min()
    offset = (times["cer"] - times["loss"]).total_seconds()
    assert offset >= 0.05
    assert curve("cer")["seconds"] == [pytest.approx(offset, abs=1e-4)]
    lower = {column["key"]: column["lower"] for column in ask("run", run=run.id)["columns"]}
    assert (lower["cer"], lower["bpc"], lower["lr"]) == (True, True, False)


@pytest.mark.parametrize("seed", [0, [0, 1]])
def test_the_picture_in_a_cell_starts_with_the_objectives_however_late_they_are_logged(seed):
    def train(trial, x, seed):
        trial.log(**{f"system/{n}": n for n in range(10)}, loss=x, size=x, f1=x)

    run = expman.run(train, {"x": [1, 2], "seed": seed}, maximize="f1:max", minimize="size")
    lines = plots.best_lines(Curves(run._folder, run._folder.snapshot()))
    assert list(lines) == ["f1", "size", "loss", "system/0", "system/1", "system/2"]


@pytest.mark.parametrize(
    "values", [[3e-4, 3e-4], [-0.0025, 0.0025], [0.99925, 0.9999], [-9e5, 1e5], [1e-9, 3e-9]]
)
def test_a_picture_cuts_no_number_short(values):
    label = Label("7", ("optimizer.name=adamw", "optimizer.rate=0.000125", f"batch={10**15}"))
    figure = plots.matplotlib_figure({"lr": [plots.Line(label, "red", [0, 1], values)]}, quick=True)
    figure.draw_without_rendering()
    assert min(text.get_window_extent().x0 for text in figure.axes[0].get_yticklabels()) >= 0
    assert figure.legends[0].get_texts()[0].get_text() == " 7: name=adamw, rate=0.000125, …"


def test_pruned_trials_are_compared_after_as_many_epochs_so_the_true_parameters_lead():
    """The first trials run to their end whatever their merit, and `dummy` goes with that order."""
    draw = random.Random(0)
    params = {name: [draw.random() for _ in range(60)] for name in ("lr", "width")}
    params["dummy"] = [n // 10 for n in range(60)]

    def loss(n, epoch):
        return 12 / epoch + params["lr"][n] + 0.5 * params["width"][n]

    ends = {n: 12 if n < 20 or loss(n, 3) < 4.3 else 3 for n in range(60)}
    events = [
        ev.Judged(trial=n, points=epoch, score=loss(n, epoch))
        for n, end in ends.items()
        for epoch in (3, 9)
        if epoch <= end
    ]
    scores = {n: loss(n, end) for n, end in ends.items()}
    state = RunState(60).after(
        ev.AttemptEnded(
            trial=n,
            attempt=1,
            status="stopped" if end == 3 else "complete",
            cause="pruned" * (end == 3),
        )
        for n, end in ends.items()
    )
    ranks = places(Objective("loss", False), state.trials, scores, rungs_of(events))

    def order(ranked):
        found = importance(params, [ranked[n] for n in range(60)])
        return [effect.names[0] for effect in found.effects if effect.is_clear]

    assert order(scores).index("dummy") < 2
    assert order(ranks) == ["lr", "width"]


def test_a_pruned_run_says_how_its_importance_was_found(ask):
    def train(trial, lr, dummy):
        for epoch in range(1, 13):
            trial.log(loss=12 / epoch + math.sin(lr))

    params = {"dummy": [0, 1], "lr": [1.2, 0.9, 1.5, 0.6, 1.4, 0.3, 1.3, 1.1]}
    run = expman.run(train, params, minimize="loss", prune="halving")
    table = ask("run", run=run.id)
    assert any(trial.get("pruned") for trial in table["trials"])
    assert [e["name"] for e in table["search"]["effects"] if e["clear"]] == ["lr"]
    assert "at the point where it was pruned" in table["search"]["verdict"]


def test_two_functions_of_one_file_differ_only_in_themselves_and_their_defaults(
    ask, project, monkeypatch
):
    (project / "two_functions.py").write_text(
        "def small(x, width=8, act='relu'):\n    return x\n\n\n"
        "def large(x, width=64, act='relu'):\n    return -x\n"
    )
    monkeypatch.syspath_prepend(project)
    module = importlib.import_module("two_functions")
    ids = [expman.run(f, {"x": 1}).id for f in (module.small, module.large)]
    found = ask("diff", runs=ids)
    assert found["params"] == [["x", "1", "1"], ["width", "8 (default)", "64 (default)"]]
    assert [source["name"] for source in found["sources"]] == ["function"]


def test_run_again_shows_what_it_carries_over_and_leaves_resources_with_their_cluster(ask, project):
    (project / "expman.toml").write_text('[clusters.desk]\nscheduler = "local"\nmemory = "3GB"\n')
    options = {"memory": "1GB", "retries": 2, "where": "x > 1", "env": {"KEY": "secret"}}
    run = expman.run(
        lambda x: x, {"x": [1, 2]}, cluster="local", maximize="result", **options
    ).wait()
    form = ask("form", run=run.id)
    shown = {name: text for name, text, _ in form["options"] if text}
    assert shown == {
        "memory": "1GB",
        "retries": "2",
        "where": "x > 1",
        "maximize": "result",
        "experiment": "lambda",
    }
    assert dict(form["kept"]) == {"env": "KEY"}

    again = partial(ask, "again", run=run.id, mode="batch-simultaneous", pool=1, cluster="desk")
    new = expman.get(again(params={"x": "0, 1"}, options={"where": ""})["id"]).wait()
    launch = new._folder.snapshot().state.launch
    assert (launch.profile["memory"], launch.retries, len(new.trials)) == ("3GB", 2, 2)
    with pytest.raises(expman.ExpmanError, match="put commas between the values: 0.1,0.2"):
        again(params={"x": "0.1 0.2"})
    with pytest.raises(expman.ExpmanError, match="^The seed must be a whole number"):
        again(params={"x": "2"}, seed="lucky")


def test_a_run_that_asked_slurm_for_a_queue_and_a_gpu_runs_again_on_local(ask, slurm):
    run = expman.run(lambda x: x, {"x": 1}, cluster="slurm", queue="other", gpus=1)
    run.cancel()
    shown = {name: text for name, text, _ in ask("form", run=run.id)["options"] if text}
    assert shown == {"gpus": "1", "queue": "other", "experiment": "lambda"}

    reply = ask(
        "again", run=run.id, params={"x": "2"}, mode="batch-simultaneous", pool=1, cluster="local"
    )
    new = expman.get(reply["id"]).wait()
    assert (new.status, new._folder.snapshot().state.launch.gpus) == ("complete", 0)


def test_a_note_is_not_saved_over_a_newer_one(ask):
    run = expman.run(lambda: 1)
    run.note = run.trials[0].note = "newer"
    for save in (partial(ask, "note", trial=0), partial(ask, "annotate")):
        assert save(run=run.id, text="stale", before="") == {"saved": False, "text": "newer"}
        assert save(run=run.id, text="both ", before="newer") == {"saved": True, "text": "both"}
    assert (expman.get(run.id).note, run.trials[0].note) == ("both", "both")


def test_a_verdict_goes_with_its_profile_and_a_profile_is_renamed_and_removed(ask, project):
    file = project / "expman.toml"
    file.write_text(
        '# mine\n[clusters.desk]\nscheduler = "local"  # here\n[clusters.desk.env]\nA = "1"\n'
    )
    ask("check", name="desk")
    until(lambda: not ask("checking", name="desk")["running"])
    assert ask("checking", name="desk")["stages"]
    file.write_text(file.read_text().replace('"1"', '"2"'))
    assert ask("checking", name="desk")["stages"] == []

    before = file.read_text()
    with pytest.raises(expman.ExpmanError, match="There is a cluster local already"):
        ask("rename", name="desk", to="local")
    with pytest.raises(expman.ExpmanError, match="has no cluster 'local'"):
        ask("remove", name="local")
    ask("rename", name="desk", to="lap")
    assert file.read_text().split() == before.replace("desk", "lap").split()
    ask("remove", name="lap")
    assert file.read_text().strip() == "# mine"
