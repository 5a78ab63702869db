"""A result goes only when its replacement exists, or when the user agrees."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.manager import guards
from jupyter_expman.manager.sync import download
from jupyter_expman.store.transport import UnreachableError

from ...support import inside
from ...support.commands import shell, write
from ...support.waiting import gate, until_status


@pytest.fixture
def train():
    def train(trial, n=0):
        found = sorted(os.listdir(trial.dir))
        trial.log(loss=float(Path("data").read_text() or "nan"))
        trial.save(f"model-{Path('data').read_text()}.txt", "weights")
        return {"acc": int(Path("data").read_text()), "found": found}

    Path("data").write_text("1")
    return train


def shown(trial):
    return trial.status, trial.output(), trial.metrics["loss"], [f.name for f in trial.files()]


def test_a_restart_that_fails_leaves_the_result_and_one_that_succeeds_begins_with_nothing(train):
    run = expman.run(train, cluster="local", maximize="acc").wait()
    Path("data").write_text("")
    run.trials[0].restart()
    with pytest.raises(expman.ExpmanError, match="trial 0: output"):
        run.wait().cleanup()
    assert shown(run.best) == ("complete", {"acc": 1, "found": []}, 1, ["model-1.txt"])
    assert run.best.history()["loss"].tolist() == [1]
    assert "ValueError" in run.best.warnings[0]
    assert [attempt.status for attempt in run.best.attempts] == ["complete", "error"]
    Path("data").write_text("2")
    run.trials[0].restart()
    assert shown(run.wait().best) == ("complete", {"acc": 2, "found": []}, 2, ["model-2.txt"])
    assert run.best.warnings == []


def test_a_resume_goes_on_with_a_restart_that_failed(train):
    run = expman.run(train)
    Path("data").write_text("")
    run.trials[0].restart()
    run.wait()
    Path("data").write_text("2")
    assert run.resume(again=True).wait().trials[0].output() == {"acc": 2, "found": ["model-.txt"]}


def test_what_a_script_puts_beside_its_folder_is_kept_too():
    write({"go.sh": '#!/bin/sh\necho w > "$1_best.pt"; echo w > "$1/../7.pt"; echo w > "$1-0"'})
    run = expman.run(expman.command(["./go.sh", "{trial.dir}"]))
    assert not inside.job_folder(run).path.exists()
    assert [f.name for f in run.trials[0].files()] == ["7.pt", "files-0", "files_best.pt"]


def test_the_paths_that_a_trial_returns_lead_to_its_files_after_the_cleanup():
    def train(trial, is_text):
        path = trial.save("w.json", [1])
        return {"path": str(path)} if is_text else {"all": [(path,)]}

    run = expman.run(train, {"is_text": [True, False]})
    text, whole = (trial.output() for trial in run.trials)
    assert text["path"] == run.table()["path"][0]
    assert json.loads(Path(text["path"]).read_text()) == [1]
    assert json.loads(whole["all"][0][0].read_text()) == [1]


def test_evaluate_finds_the_files_from_before_a_cleanup_and_never_scores_without_them():
    def train(trial, x):
        trial.save("errors.json", [x])

    def errors(t):
        return sum(json.loads(path.read_text())[0] for path in t.files())

    run = expman.run(train, {"x": [1, 2]})
    run.trials[1].files()[0].unlink()
    run.extend({"x": [3]}, mode="batch-simultaneous").wait()
    run.evaluate(errors)
    assert run.table()["errors"].fillna(-1).tolist() == [1, -1, 3]
    assert "files are not in" in run.trials[1].warnings[0]


def test_files_that_are_downloaded_need_no_connection(train, monkeypatch):
    run = expman.run(train, {"n": [0, 1]}, cluster="local").wait()
    here = run.trials[0].files()

    def unreachable(*_):
        raise UnreachableError("no route")

    monkeypatch.setattr(guards, "folder_of", unreachable)
    assert run.trials[0].files() == here
    with pytest.raises(UnreachableError):
        run.trials[1].files()


def test_a_copy_whose_original_is_out_of_sight_deletes_nothing_of_it(
    train, project, tmp_path, monkeypatch
):
    Path("expman.toml").write_text(f"[clusters.local]\nscratch = '{tmp_path}/scratch'")
    run = expman.run(train, {"n": [0, 1]}, cluster="local", output_path=tmp_path / "big").wait()
    (downloaded,) = run.trials[0].files()
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "backup"))
    project.rename(tmp_path / "renamed")
    with pytest.raises(expman.ExpmanError, match="may be a copy"):
        expman.get("train").cleanup(force=True)
    expman.get("train").delete()
    assert downloaded.exists()
    monkeypatch.chdir(tmp_path / "renamed")
    assert expman.get("train").trials[1].output()["acc"] == 1
    expman.get("train").delete()
    assert [*(tmp_path / "scratch").iterdir(), *(tmp_path / "big").iterdir()] == []


def test_an_export_has_the_run_as_it_was_when_an_extension_began(train, monkeypatch):
    run = expman.run(train, {"n": [0]}, cluster="local").wait()
    real = download.download

    def slow(*args, **kwargs):
        monkeypatch.setattr(download, "download", real)
        run.extend({"n": [1]}).wait()
        return real(*args, **kwargs)

    monkeypatch.setattr(download, "download", slow)
    shell("export train/1 --to a.zip")
    shell("import a.zip")
    assert [trial.output()["acc"] for trial in expman.get("train/2").trials] == [1]
    assert len(run.trials) == 2


def test_a_report_replaces_only_a_page(train):
    run = expman.run(train)
    write({"keep.ipynb": "{}", "notes.txt": "mine"})
    for name in ("keep.ipynb", "notes.txt"):
        with pytest.raises(expman.ExpmanError, match="is not an HTML page"):
            run.report(html=name)
    run.report(html="page")
    run.report(html="page")
    assert (Path("keep.ipynb").read_text(), Path("notes.txt").read_text()) == ("{}", "mine")


def test_deleting_a_run_ends_its_evaluations(train):
    run = expman.run(train)
    run.evaluate(lambda t: gate(), cluster="local")
    until_status(scoring := expman.get("train.evaluate"), "running")
    run.delete()
    assert (scoring.refresh().status, inside.local_jobs(scoring)) == ("canceled", [])


def test_what_a_killed_client_leaves_is_removed_and_what_a_live_one_has_is_not(train, project):
    run = expman.run(train, cluster="local").wait()
    folders = [project, project / "expman_runs", inside.stored(run).trial_dir(0)]
    leave = (
        "import os, sys, pathlib; from jupyter_expman import files\n"
        "from jupyter_expman.store.leases import holding\n"
        "for folder in sys.argv[1:]: files.temporary_in(pathlib.Path(folder)).touch()\n"
        "with holding(pathlib.Path('expman_runs'), 'uid', 'download'): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", leave, *folders], check=True)
    (folders[2] / f"{files.TEMPORARY_PREFIX}part-1-2").touch()
    (in_use := files.temporary_in(project)).touch()
    shell("export train/1 --to a.zip")
    shell("import a.zip")
    run.cleanup()
    assert list(project.rglob(f"{files.TEMPORARY_PREFIX}*")) == [in_use]
    assert os.listdir("expman_runs/.leases") == []


def test_a_run_that_went_on_after_a_forced_cleanup_is_exported_with_what_is_left(train, capsys):
    run = expman.run(train, {"n": [0, 1]}, cluster="local").wait()
    run.cleanup(force=True)
    run.trials[1].restart()
    run.wait()
    shell("export train/1 --to a.zip")
    assert "train/1:0 was not downloaded before the run was cleaned up" in capsys.readouterr().out
    shell("import a.zip")
    assert expman.get("train/2").trials[1].output()["acc"] == 1
