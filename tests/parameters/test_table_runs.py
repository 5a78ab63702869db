import csv
import math
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import jupyter_expman as expman
from jupyter_expman.manager.launch.run_again import as_typed
from jupyter_expman.manager.launch.run_again import run_again as submit_again
from jupyter_expman.manager.launch.submit import prepare
from jupyter_expman.parameters.tables.sheet import Callee
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ..support import inside

EXPMAN = str(Path(sys.executable).with_name("expman"))


@pytest.fixture
def train():
    def train(trial, lr, hidden=8, extra="default"):
        trial.log(loss=lr * hidden, lr=lr / 2, decay=0.25)
        trial.info(remark="50% of 1,000")
        return {"got": repr((lr, hidden, extra))}

    return train


def planned(function, params):
    """Return the trials that a submission would have, and its warnings."""
    prepared = prepare(Project.find(), function, params, {})
    spec = prepared.spec
    trials = [spec.params(n, None) for n in range(spec.size)]
    return repr(
        [{k: v["show"] if isinstance(v, dict) else v for k, v in t.items()} for t in trials]
    ), prepared.planned.warnings


def run_again(run, max_trials=None, **typed):
    form = {
        name: text
        for name, text, _ in routes.answer(Project.find(), "form", {"run": run.id})["params"]
    }
    changes = {
        "mode": "batch-simultaneous",
        "cluster": "local",
        "pool": 2,
        "max_trials": max_trials,
    }
    folder = submit_again(Project.find(), inside.stored(run), form | typed, changes)
    return expman.get(folder.id).wait()


def test_a_runs_own_table_reads_back_in_every_form(train, tmp_path, monkeypatch):
    rows = [
        {"lr": 0.5, "hidden": 64, "extra": (1, 2)},
        {"lr": 1.125, "extra": None},
        {"lr": -math.inf, "hidden": 3, "extra": "=1+1"},
        {"lr": 1e-5, "hidden": 3, "extra": "1"},
        {"lr": 2.0, "hidden": 3},
    ]
    run = expman.run(train, rows, pool=2)
    assert run.table()["got"][[1, 4]].tolist() == ["(1.125, 8, None)", "(2.0, 3, 'default')"]
    run.trials[0].note = "-best, so far"
    for name in ("t.csv", "t.json"):
        subprocess.run([EXPMAN, "export", run.id, "--to", name], check=True)
    table = run.table()
    table.to_csv("pandas.csv")
    compared = expman.compare(run.id).table()
    for form in ("t.csv", "t.json", "pandas.csv", table, pd.read_csv("t.csv"), compared):
        assert planned(train, form) == planned(train, rows)
    assert planned(train, table.loc[[4, 1]]) == planned(train, [{"lr": 2.0, "hidden": 3}, rows[1]])
    assert planned(train, table[["lr", "loss"]][:1]) == planned(train, [{"lr": 0.5}])
    assert planned(lambda **config: 0, table) == planned(train, rows)
    assert planned(train, table[:1].assign(hidden=5)) == planned(train, [rows[0] | {"hidden": 5}])

    trials, (warning,) = planned(lambda lr, hidden=1, extra=1, decay=1: 0, table)
    assert (trials, "decay of the DataFrame is a result" in warning) == (
        planned(train, rows)[0],
        True,
    )

    exported = Path("t.csv").absolute()
    monkeypatch.chdir(tmp_path)  # where the run is not known
    trials, (warning,) = planned(lambda lr, hidden=1, extra=1: 0, exported)
    assert trials.startswith("[{'lr': 0.5, 'hidden': 64, 'extra': '(1, 2)'}, {'lr': 1.125")
    assert "{'lr': -inf, 'hidden': 3, 'extra': '=1+1'}" in trials
    assert "loss, decay, got, remark" in warning
    with pytest.raises(expman.ExpmanError, match="does not show which columns"):
        planned(lambda **config: 0, exported)


def as_excel_opens(text):
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(f"{float(text):.15g}")
    except ValueError:
        return text or None


def test_an_export_reads_back_exactly_after_excel_has_saved_it(train):
    rows = [
        {"lr": 0.1 + 0.2, "hidden": 2**60 + 1, "extra": "007"},
        {"lr": 2.0, "extra": "true"},
        {"lr": 1.125, "extra": "64,128"},
        {"lr": -math.inf, "hidden": True, "extra": "Total"},
    ]
    run = expman.run(train, rows, pool=2)
    subprocess.run([EXPMAN, "export", run.id, "--to", "t.csv"], check=True)
    book = openpyxl.Workbook()
    for row in csv.reader(Path("t.csv").read_text("utf-8-sig").splitlines()):
        book.active.append([as_excel_opens(text) for text in row])
    book.save("t.xlsx")
    assert planned(train, "t.xlsx") == planned(train, "t.csv") == planned(train, rows)


def test_a_label_never_passes_for_its_object_and_nan_reads_back(train):
    run = expman.run(train, {"lr": math.nan, "extra": abs})
    with pytest.raises(expman.ExpmanError, match="row 0 .* only the label of an object of train/1"):
        planned(train, run.table())
    assert planned(train, run.table().assign(extra=[round]))[0] == "[{'lr': nan, 'extra': 'round'}]"


def test_an_empty_cell_with_no_default_is_refused_before_anything_is_stored(train):
    Path("t.csv").write_text("Plan\nlr,hidden\n1,\n\n,2\n")
    with pytest.raises(expman.ExpmanError, match="row 5 of t.csv, lr is empty, and train has no"):
        expman.run(train, "t.csv")
    assert expman.runs() == []


def test_run_all_sees_a_changed_file_and_not_a_resaved_one(train):
    ids = []
    for content in ("lr,hidden\n0.5,2\n1,", "lr;hidden\r\n0,5;2\r\n1;\r\n", "lr,hidden\n0.5,\n1,2"):
        Path("t.csv").write_text(content)
        ids.append(expman.run(train, Path("t.csv"), cluster="local").wait().id)
    assert ids == ["train/1", "train/1", "train/2"]


def test_the_shell_crosses_a_file_with_its_line_and_sets_up():
    Path("f.py").write_text(
        "def load(): return 100\ndef f(trial, a, b=0, c=0): return trial.data + a + b + c"
    )
    Path("t.csv").write_text("a;b\n1;10\n2;\n")
    line = [EXPMAN, "run", "f.py:f", "--params", "t.csv", "c=0,0.5", "--setup", "f.py:load"]
    said = subprocess.check_output([*line, "--where", "b or c"], text=True)
    assert "f/1: 3 trials from a table, where b or c" in said
    assert expman.get("f").table()["result"].tolist() == [111, 111.5, 102.5]
    assert run_again(expman.get("f"), c="1").table()["result"].tolist() == [112, 103]
    assert "111" in subprocess.check_output([*line, "--debug"], text=True)
    assert len(expman.runs()) == 2


def test_run_again_keeps_a_tables_rows(train):
    run = expman.run(train, [{"lr": 1, "hidden": 2, "extra": abs}, {"lr": 3, "extra": [1]}], pool=2)
    assert as_typed(inside.stored(run).snapshot().spec)["hidden"] == "<by row: 2, default>"
    assert run_again(run).table().equals(run.table())
    with pytest.raises(expman.ExpmanError, match="rows of lr cannot be edited"):
        run_again(run, lr="<by row: 1, 4>")
    with pytest.raises(expman.ExpmanError, match="more than max_trials"):
        run_again(run, max_trials=1)


def test_run_again_keeps_where_pruning_and_the_kind_of_search(train):
    params = {"lr": expman.uniform(0, 1), "hidden": [1, 2]}
    options = {"where": "hidden == 2", "prune": "median", "minimize": "loss", "strategy": "bayes"}
    run = expman.run(train, params, max_trials=1, **options)
    spec = inside.stored(second := run_again(run, max_trials=2)).snapshot().spec
    assert (spec.strategy, spec.prune, second.table()["hidden"].tolist()) == (
        "bayes",
        "median",
        [2, 2],
    )
    with pytest.raises(expman.ExpmanError, match="A bayes search needs a limit"):
        run_again(run)
    assert run_again(run, lr="1,2").table()["loss"].tolist() == [2, 4]


def test_the_magic_takes_a_notebooks_table_and_a_quoted_test(kernel):
    kernel.run(
        "%load_ext jupyter_expman\nrows = [{'opt': 'sgd'}, {'opt': 'adam'}]\ndef f(opt, n): pass"
    )
    kernel.run("""run = %expman run f --params $rows n=1,2 --where "opt == 'sgd' or n > 1" """)
    shown = kernel.show("[[*t.params.values()] for t in run.trials]")
    assert shown == "[['sgd', 1], ['sgd', 2], ['adam', 2]]"


def test_a_long_literal_stays_a_value_for_where_and_for_params():
    short, long = [128] * 13, [128] * 21
    run = expman.run(
        lambda layers: len(layers), {"layers": [short, long]}, where="len(layers) > 20"
    )
    assert [trial.params for trial in run.trials] == [{"layers": long}]


def test_a_default_that_the_manifest_has_cut_short_is_not_taken_for_the_value():
    parameters = {"a": "'abc...xyz'", "b": "[1, 2, 3, 4, 5, 6, ...]", "c": "'abc'", "d": None}
    assert Callee.frozen("train", parameters).defaults == {"c": "abc"}


def test_the_magic_sweeps_a_notebooks_dict_and_the_line_replaces_its_values(kernel):
    kernel.run(
        "%load_ext jupyter_expman\nspace = {'opt': ['sgd', 'adam'], 'n': 9}\ndef f(opt, n): pass"
    )
    kernel.run("run = %expman run f --params $space n=1")
    assert kernel.show("[[*t.params.values()] for t in run.trials]") == "[['sgd', 1], ['adam', 1]]"
