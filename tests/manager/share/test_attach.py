"""Runs that were started on the cluster itself, seen from a laptop through a real sshd."""

import sys
import zipfile
from pathlib import Path
from urllib.parse import urlencode

import pytest

import jupyter_expman as expman

from ...support.commands import shell, shown
from ...support.jupyter import Server
from ...support.laptop import laptop
from ...support.waiting import until, until_status

__all__ = ["laptop"]

TRAIN = """
import os, time
def train(trial, lr, wait=False):
    trial.log(loss=lr)
    trial.text("said", str(lr))
    (trial.dir / "a.txt").write_text(str(lr))
    while wait and not trial.should_stop:
        time.sleep(0.2)
        trial.log(loss=lr)
    return {"score": lr, "model": [lr]}
"""


def start_there(laptop, words):
    laptop.there(f"cat > train.py <<'E'{TRAIN}E\n")
    laptop.there(f"{sys.executable} -m jupyter_expman run train.py:train --maximize score {words}")


@pytest.fixture
def sidebar(slurm, laptop, project, tmp_path):
    """Ask a real Jupyter server on the laptop, as the sidebar does."""

    def ask(name, **arguments):
        if name == "run":
            status, reply = server.request(f"expman/v1/run?{urlencode(arguments)}")
        else:
            status, reply = server.request(f"expman/v1/{name}", arguments)
        assert status == 200, reply
        return reply

    with Server(project, tmp_path / "jupyter") as server:
        yield ask


@pytest.mark.timeout(600)
def test_runs_from_there_are_refreshed_downloaded_stopped_and_canceled_here(
    slurm, laptop, sidebar, capsys
):
    laptop.profile(scheduler="slurm")
    mine = expman.run(lambda: 7, experiment="train")
    start_there(laptop, "lr=5 --output-path out")  # which waits, downloads and cleans up
    shell("attach hpc")
    assert "train/2 is complete (1 complete), from train/1 on hpc" in capsys.readouterr().out
    assert sidebar("run", run="train/2")["trials"][0]["download"] == "available"
    assert (mine.trials[0].output(), expman.get("train/2").best.model()) == (7, [5])

    assert shown(expman.get("train/2").best) == {"said": {0: "5"}}  # from the project there

    start_there(laptop, "lr=1,2,3 wait=true --cluster slurm --env API_KEY=hush")
    sidebar("refresh")
    live = expman.get("train/3")
    until_status(live, "running", "queued", "queued")
    until(lambda: len(live.refresh().curves()) > 3)
    assert shown(live.trials[0]) == {"said": {0: "1"}}  # from the job folder
    with pytest.raises(expman.ExpmanError, match="in the original project"):
        live.scale(2)
    assert live.rank(minimize="score")._folder.snapshot().spec.objective.maximize is False
    laptop.there(f"{sys.executable} -m jupyter_expman rank train/2 --maximize loss")
    until(lambda: live.refresh()._folder.snapshot().spec.objective.metric == "loss")
    sidebar("stop", run=live.id, trial=0)
    until_status(live, "stopped", "running", "queued")
    assert "Downloaded 2 files" in sidebar("download", run=live.id)["message"]
    assert (live.best.model(), live.best.files()[0].read_text()) == ([1], "1")
    sidebar("cancel", run=live.id)
    until_status(live, "stopped", "canceled", "canceled")
    until(lambda: not slurm.queue())
    assert "train/2 is canceled" in laptop.there(f"{sys.executable} -m jupyter_expman show train/2")

    there = set(laptop.there("find . -type f").splitlines())
    for act in (
        *(live.cleanup, live.resume, live.trials[0].restart, live.trials[0].discard),
        lambda: live.extend({"lr": [9]}),
        lambda: live.evaluate(lambda t: {"more": 1}),
    ):
        with pytest.raises(
            expman.ExpmanError, match="attached from train/2 on hpc.*in the original project"
        ):
            act()
    shell("export train/3 --to run.zip")
    with zipfile.ZipFile("run.zip") as zipped:
        assert "launches/1/worker.sh" in zipped.namelist()
        assert not any(b"hush" in zipped.read(name) for name in zipped.namelist())
    live.delete()
    shell("refresh")
    assert [run.id for run in expman.runs()] == ["train/1", "train/2"]
    assert set(laptop.there("find . -type f").splitlines()) >= there
    shell("import run.zip")
    shell("attach hpc")
    assert [run.trials[0].metrics.get("score") for run in expman.runs()] == [None, 5, 1, 1]


def test_what_was_copied_stays_when_the_host_or_the_run_is_gone(laptop, wrap):
    with pytest.raises(expman.ExpmanError, match="no expman_runs in .*Set the profile's `workdir`"):
        shell("attach hpc")
    with pytest.raises(expman.ExpmanError, match="'local' has no `ssh`"):
        shell("attach local")
    start_there(laptop, "lr=5")
    shell("attach hpc")
    run = expman.get("train/1")
    run.best.note = "mine"
    laptop.there(f"{sys.executable} -m jupyter_expman delete train/1 --force")
    assert "no longer at" in run.refresh().refresh_error
    laptop.hang_up()
    wrap("ssh", "exit 255")
    with pytest.raises(expman.ExpmanError, match="Could not look for new runs on hpc"):
        shell("refresh")
    assert "so this is the last copy" in run.refresh_error
    (record,) = Path("expman_runs/.attached").iterdir()
    record.write_text("{")
    with pytest.raises(expman.ExpmanError, match=f"{record.name} is damaged.*Delete that file"):
        shell("refresh")
    shell("attach hpc --off")
    shell("refresh")
    assert (run.best.metrics["score"], run.best.note) == (5, "mine")
