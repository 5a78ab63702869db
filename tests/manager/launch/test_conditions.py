"""One table has one set of conditions, and an old result is never passed off as a new one."""

import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.store.project import Project
from jupyter_expman.views.text import provenance

from ...support.commands import shell, write
from ...support.waiting import open_gate, until


def batch(function, params=None, **options):
    return expman.run(function, params, cluster="local", **options).wait()


def folder(run):
    return next(found for found in Project.find().runs() if found.id == run.id)


def by_python(fold):
    return float(Path(f"data_{fold}.txt").read_text())


def by_a_child(fold):
    code = f"print(open('data_' + '{fold}.txt').read())"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def by_compiled_code(fold):
    return float(subprocess.check_output(["cat", "data_0.txt"]))


@pytest.mark.parametrize("function", [by_python, by_a_child, by_compiled_code])
def test_run_all_repeats_a_run_only_when_its_data_has_changed(function):
    ids = []
    for content in ("1", None, "2"):
        write({"data_0.txt": content} if content else {f"{function.__name__}.other": ""})
        ids.append((run := batch(function, {"fold": 0})).id[-1])
    assert (ids, run.trials[0].metrics) == (["1", "1", "2"], {"result": 2})


def test_a_memory_map_that_is_only_read_is_data():
    def first(scale):
        import numpy as np

        return scale * int(np.memmap("x.bin", dtype="u1")[0])

    write({"x.bin": "1"})
    run = expman.run(first, {"scale": 1})
    write({"x.bin": "2"})
    with pytest.raises(expman.ExpmanError, match="read it: x.bin"):
        run.extend({"scale": [2]})


def test_a_database_under_a_computed_name_is_data_too():
    def count(n):
        with closing(sqlite3.connect(f"d{n}.db")) as data:
            return data.execute("select count(*) from t").fetchone()[0]

    results = []
    for statement in ("create table t (x)", "insert into t values (1)"):
        with closing(sqlite3.connect("d0.db")) as data, data:
            data.execute(statement)
        results.append(batch(count, {"n": 0}).trials[0].metrics["result"])
    assert results == [0, 1]


@pytest.mark.parametrize("change", ["edit", "add", "remove"])
def test_a_change_in_a_large_folder_is_noticed_and_its_receipt_is_small(change):
    def total(scale):
        return scale * sum(
            int(Path(entry).read_text()) for entry in sorted(Path("im" + "ages").iterdir())
        )

    write({f"images/{n:05}": "1" for n in range(3000)})
    run = batch(total, {"scale": 1})
    assert batch(total, {"scale": 1}).id == run.id
    assert sum(path.stat().st_size for path in folder(run).segments()) < 60_000
    if change == "remove":
        Path("images/02999").unlink()
    else:
        write({"images/02999" if change == "edit" else "images/new": "5"})
    with pytest.raises(expman.ExpmanError, match="data has changed.*images"):
        run.extend({"scale": [2]})
    assert batch(total, {"scale": 1}).id != run.id


def test_a_large_folder_that_changes_between_two_trials_gives_another_version():
    def total(scale):
        import time

        time.sleep(2)
        return sum(int(Path(f"images/{n}").read_text()) for n in range(300))

    write({f"images/{n}": "1" for n in range(300)})
    run = expman.run(total, {"scale": [1, 2]})
    write({"images/299": "5"})
    run.trials[1].restart()
    assert run.wait().table()[["result", "version"]].values.tolist() == [[300, 1], [304, 2]]


def test_what_the_trials_write_themselves_is_not_their_data():
    def train(x):
        os.makedirs("runs", exist_ok=True)
        os.mkdir(f"runs/{len(os.listdir('runs'))}")
        with open("log.txt", "a") as log:
            log.write(f"{x}\n")
        subprocess.run(["sh", "-c", f"echo {x} > result.dat"], check=True)
        return len(Path("log.txt").read_text()) + float(Path("result.dat").read_text())

    write({"log.txt": ""})
    run = expman.run(train, {"x": [1, 2]}).extend({"x": [3]})
    assert (run.table()["result"].tolist(), "version" in run.table()) == ([3, 6, 9], False)


def test_extend_and_resume_refuse_changed_data_and_again_marks_the_new_rows():
    def train(x):
        assert x != 2 or os.path.exists("mended")
        return x * int(Path("data.txt").read_text())

    write({"data.txt": "1"})
    run = expman.run(train, {"x": [1, 2]})
    write({"data.txt": "1"})  # the same once more, as a notebook writes it
    run.extend({"x": [3]})
    write({"data.txt": "9", "mended": ""})
    for action in (run.resume, lambda: run.extend({"x": [4]})):
        with pytest.raises(
            expman.ExpmanError, match="data has changed.*read it: data.txt.*--again"
        ):
            action()
    shell(f"resume {run.id} --again")
    table = run.extend({"x": [4]}).table()
    assert (table["result"].tolist(), table["version"].tolist()) == ([1, 18, 3, 36], [1, 2, 1, 2])
    assert "data.txt has changed" in run.trials[1].warnings[0]


def test_a_copy_of_the_project_compares_its_own_data(project, monkeypatch):
    write({"data_0.txt": "1", "data_1.txt": "2"})
    expman.run(by_python, {"fold": 0})
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    write({"data_0.txt": "9"})
    with pytest.raises(expman.ExpmanError, match="read it: data_0.txt"):
        expman.get("by_python").extend({"fold": [1]})
    write({"data_0.txt": "1"})
    assert expman.get("by_python").extend({"fold": [1]}).table()["result"].tolist() == [1, 2]


def test_data_that_only_failed_trials_have_read_can_be_mended():
    write({"data_0.txt": "broken"})
    run = expman.run(by_python, {"fold": 0})
    write({"data_0.txt": "2"})
    assert run.resume().table().to_dict("records") == [
        {"status": "complete", "fold": 0, "result": 2}
    ]


def test_a_live_run_knows_what_its_running_trial_has_read():
    def train(x):
        import time

        value = by_python(0)
        while not os.path.exists("gate"):
            time.sleep(0.02)
        return x * value

    write({"data_0.txt": "1"})
    run = expman.run(train, {"x": [1]}, cluster="local")
    until(lambda: _has_shown_its_data(run))
    write({"data_0.txt": "7"})
    with pytest.raises(expman.ExpmanError, match="data_0.txt"):
        run.extend({"x": [2]})
    run.extend({"x": [2]}, again=True)
    open_gate()
    assert run.wait().table()[["result", "version"]].values.tolist() == [[1, 1], [14, 2]]


def _has_shown_its_data(run):
    from jupyter_expman.metrics.reader import read_history

    return read_history(folder(run.refresh()), 0, 1).data


def test_a_package_that_is_upgraded_while_a_trial_waits_gives_another_version(monkeypatch):
    def train(x):
        import time

        import lib9

        Path(f"began{x}").touch()
        while not os.path.exists("gate"):
            time.sleep(0.02)
        return lib9.SCALE

    write(
        {
            "env/site-packages/lib9.py": "SCALE = 1",
            "env/site-packages/lib9-1.0.dist-info/RECORD": "",
        }
    )
    monkeypatch.syspath_prepend(Path("env/site-packages").absolute())
    run = expman.run(train, {"x": [1, 2]}, cluster="local")
    until(Path("began1").exists)
    write({"env/site-packages/lib9.py": "SCALE = 1000"})
    Path("env/site-packages/lib9-1.0.dist-info").rename("env/site-packages/lib9-2.0.dist-info")
    open_gate()
    assert run.wait().table()[["result", "version"]].values.tolist() == [[1, 1], [1000, 2]]
    assert "lib9 is 2.0, not 1.0" in run.trials[1].warnings[0]
    shell(f"export {run.id} --to a.zip")
    listed = zipfile.ZipFile("a.zip").read("requirements.txt").decode().splitlines()
    assert [line for line in listed if "lib9" in line] == [
        "lib9==1.0",
        "# Trials of another version had lib9==2.0",
    ]


def test_evaluate_scores_everything_again_when_its_data_has_changed(capsys):
    def score(trial):
        return trial.model()[0] * by_python(0)

    write({"data_0.txt": "1"})
    run = expman.run(lambda x: {"model": [x]}, {"x": [1, 2]}, experiment="e").evaluate(score)
    run.evaluate(score)
    assert "nothing left to evaluate" in capsys.readouterr().out
    write({"data_0.txt": "100"})
    assert run.extend({"x": [3]}).evaluate(score).table()["score"].tolist() == [100, 200, 300]
    run.evaluate(score)
    assert "nothing left to evaluate" in capsys.readouterr().out


def test_later_launches_have_the_runs_variables_and_todays_secrets(cluster):
    def expman_in_a_shell(*words, **variables):
        subprocess.run(
            [sys.executable, "-m", "jupyter_expman", *words], env=os.environ | variables, check=True
        )
        return expman.get("f").wait()

    write(
        {
            "m.py": "import os\ndef f(x):\n    get = os.environ.get\n    return {'got': f\"{get('SC' + 'ALE')} {get('OTHER')} {len(get('API_TOKEN'))}\"}"
        }
    )
    first = ["run", "m.py:f", "x=1", "--cluster", cluster]
    expman_in_a_shell(*first, SCALE="100", API_TOKEN="yesterdays-token")
    run = expman_in_a_shell("extend", "f", "x=2", OTHER="new", API_TOKEN="todays-token")
    assert run.table()["got"].tolist() == ["100 None 16", "100 None 12"]
    assert (
        dict(provenance.details(folder(run))["texts"])["Variables that the trials read"]
        == "SCALE=100\n"
    )
    stored = [path for path in Path("expman_runs").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"days-token" in path.read_bytes()]
    assert folder(run).variables_file.stat().st_mode & 0o777 == 0o600
    shell("export f/1 --to a.zip")
    assert folder(run).variables_file.name not in zipfile.ZipFile("a.zip").namelist()
    if cluster == "local":  # the name is computed, so only the trial could tell it
        assert expman_in_a_shell(*first, SCALE="5", API_TOKEN="todays-token").id == "f/2"


def test_each_row_shows_the_default_that_its_own_version_of_the_code_had():
    def before(lr, batch=512):
        assert lr < 2
        return {"used": batch}

    def fixed(lr, batch=64):
        return {"used": batch}

    for fix_first in (True, False):
        run = expman.run(before, {"lr": [1, 2]})
        steps = [lambda run: run.resume(fixed), lambda run: run.extend({"batch": [64, 512]})]
        for step in steps if fix_first else steps[::-1]:
            step(run)
        table = run.table()
        assert table["batch"].tolist() == table["used"].tolist()
        assert {*zip(table["lr"], table["batch"], strict=True)} >= {(1, 512), (1, 64), (2, 64)}


def test_a_parameter_or_a_seed_that_changed_nothing_is_named(capsys):
    def train(lr, unused, seed):
        import random
        import time

        random.seed(0)
        return {"loss": lr * random.random(), "train_time": time.time()}

    expman.run(train, {"lr": [1, 2], "unused": [1, 2], "seed": [0, 1]}, minimize="loss")
    said = "".join(capsys.readouterr())
    assert [name for name in ("lr", "unused", "seed") if f"{name} changed nothing" in said] == [
        "unused",
        "seed",
    ]
