"""A sweep that a release started goes on with its own copy of the package. Today's code can follow and cancel it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import jupyter_expman as expman

from ..support.inside import processes_under
from ..support.waiting import open_gate, until, until_status


@pytest.fixture
def start(release):
    def start(cluster, *variables):
        """Return the sweep, once its trial 1 is running and has logged."""
        release.run("start_sweep.py", cluster, *variables)
        run = expman.get("sweep")
        until(lambda: points(run, 1) == 1)
        assert [trial.status for trial in run.trials] == ["complete", "running", "queued"]
        assert column(run, "code")[:2] == ["release", "release"]
        return run

    return start


def points(run, number):
    return int((run.refresh().curves()["trial"] == number).sum())


def column(run, name):
    return run.table()[name].tolist()


def until_no_job_is_left(project):
    until(lambda: not processes_under(project))
    until(lambda: expman.jobs()[["running_jobs", "queued_jobs"]].to_numpy().sum() == 0)


def test_it_is_refreshed_listed_and_downloaded_and_opens_whole_once_it_has_ended(
    start, cluster, project
):
    run = start(cluster)
    open_gate()
    until(lambda: points(run, 1) == 2 and run.trials[1].logs() == "trial 1\n")
    assert (run.status, run.refresh_error) == ("running", None)
    with pytest.raises(TimeoutError):
        run.wait(0.01)

    (held,) = expman.jobs().to_dict("records")
    assert (held["run"], held["status"], held["cluster"]) == ("sweep/1", "running", cluster)
    assert (held["running_jobs"] >= 1, held["size"] > 0, held["problem"]) == (True, True, "")
    assert {"project", "queued_jobs", "why_pending", "time_left_s"} <= held.keys()
    listed = subprocess.check_output([sys.executable, "-m", "jupyter_expman", "jobs"], text=True)
    assert ("sweep/1" in listed, "running" in listed) == (True, True), listed
    assert run.trials[0].output() == {"ended": "by itself"}

    open_gate("finish")
    assert run.wait(120).status == "complete"
    assert column(run, "code") == ["release"] * 3
    until_no_job_is_left(project)
    run.download()
    run.cleanup()
    assert run.trials[1].output() == {"ended": "by itself"}
    assert [file.read_text() for file in run.trials[1].files()] == ["1"]
    assert expman.jobs().empty


def test_it_refuses_all_steering_but_a_cancel_and_can_then_be_resumed(start, cluster, project):
    run = start(cluster, "SITE=north")  # with which local jobs start one by one, and not as forks
    trial = run.trials[1]
    for act in (
        *(run.stop, run.resume, trial.stop, trial.cancel, trial.restart, run.trials[0].discard),
        lambda: run.extend({"n": [3]}),
        lambda: run.scale(2),
        lambda: run.rank(minimize="loss"),
        lambda: run.evaluate(lambda finished: 1),
    ):
        with pytest.raises(expman.ExpmanError, match="earlier version.*cancel the whole run"):
            act()

    run.cancel()
    assert (run.status, column(run, "status")) == ("canceled", ["complete", "canceled", "canceled"])
    until_no_job_is_left(project)

    open_gate()
    open_gate("finish")
    run.resume().wait(120)
    assert column(run, "status") == ["complete"] * 3
    assert (column(run, "code")[1], column(run, "restored")[1]) == ("today", True)


def test_local_jobs_that_hang_are_killed_by_a_cancel(start, project):
    """The release's driver cannot end them, so today's code has to know them for the run's."""
    run = start("local")
    for job in run.job_ids:
        os.kill(int(job), signal.SIGSTOP)
    run.cancel()
    assert run.status == "canceled"
    until(lambda: not processes_under(project), 20)


def test_it_reads_as_ended_when_its_jobs_have_died(start, project):
    run = start("local")
    processes = processes_under(project)
    for act in (psutil.Process.suspend, psutil.Process.kill):  # so that no successor takes over
        for process in processes:
            act(process)
    until_status(run, "complete", "interrupted", "interrupted")
