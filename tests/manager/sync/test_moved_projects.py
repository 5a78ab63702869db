"""A project that is renamed or deleted while its run is live."""

import shutil
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ...support import inside
from ...support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def live(slurm, project, tmp_path, monkeypatch):
    def start(profile):
        Path("expman.toml").write_text(f"[clusters.slurm]\n{profile}")
        run = expman.run(lambda n: gate(), {"n": range(2)}, cluster="slurm", experiment="a")
        until_status(run, "running", "queued")
        monkeypatch.chdir(tmp_path)

    return start


def listed():
    return expman.jobs()[["run", "status", "running_jobs"]].to_numpy().tolist()


def test_the_jobs_of_a_deleted_project_are_listed_and_canceled(
    live, slurm, project, tmp_path, capsys
):
    live(f"scratch = '{tmp_path}/scratch'")
    shutil.rmtree(project)
    assert listed() == [["a/1", "moved", 1]]
    execute(["jobs"], Console(), "expman")
    command = capsys.readouterr().out.split("To end its jobs: `expman ")[1].partition("`")[0]
    execute(command.split(), Console(), "expman")
    assert (slurm.queue(), listed()) == ([], [["a/1", "moved", 0]])
    assert f"delete its job folder, {tmp_path}/scratch/" in expman.jobs()["problem"][0]
    shutil.rmtree(tmp_path / "scratch")
    assert listed() == []
    with pytest.raises(expman.ExpmanError, match="is not the key of a run whose project is gone"):
        execute(["jobs", "--cancel", "../x"], Console(), "expman")


def test_the_view_cancels_a_renamed_projects_jobs_and_the_run_then_reads_as_canceled(
    live, slurm, project, tmp_path, monkeypatch
):
    live(f"scratch = '{tmp_path}/scratch'")
    project.rename(tmp_path / "renamed")
    (held,) = routes.answer(Project.find(), "jobs", {})["jobs"]
    routes.answer(Project.find(), "cancel", {"run": held["run"], "key": held["key"]})
    assert (held["has_jobs"], slurm.queue()) == (True, [])
    monkeypatch.chdir(tmp_path / "renamed")
    assert expman.get("a").refresh().status == "canceled"


def test_a_refresh_in_the_new_place_lists_the_run_there_once(live, project, tmp_path, monkeypatch):
    live(f"scratch = '{tmp_path}/scratch'")
    monkeypatch.chdir(project.rename(tmp_path / "renamed"))
    run = expman.get("a").refresh()
    assert (listed(), expman.jobs()["project"][0]) == ([["a/1", "running", 1]], str(Path.cwd()))
    run.cancel()


@pytest.mark.parametrize("has_driver", [True, False])
def test_a_run_whose_job_folder_moved_along_says_so_and_resumes(
    has_driver, live, slurm, project, tmp_path, monkeypatch
):
    live("")
    (driver,) = [p for p in inside.processes_under(project) if "driver" in p.cmdline()]
    driver.suspend()
    monkeypatch.chdir(project.rename(tmp_path / "renamed"))
    driver.resume() if has_driver else driver.kill()
    until(lambda: not slurm.queue())
    run = expman.get("a").refresh()
    assert (run.status, "moved, renamed or deleted" in run.reason) == ("interrupted", True)
    open_gate()
    assert run.resume().wait().table()["status"].tolist() == ["complete"] * 2
