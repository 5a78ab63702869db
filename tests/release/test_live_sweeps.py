"""A sweep that a release started goes on with its own copy of the package. Today's code steers it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import jupyter_expman as expman

from ..support.inside import processes_under
from ..support.waiting import open_gate, until, until_status
from .releases import run_program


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


def test_it_is_refreshed_listed_downloaded_and_stopped(start, cluster, project):
    run = start(cluster)
    open_gate()
    until(lambda: points(run, 1) == 2 and run.trials[1].logs() == "trial 1\n")
    assert (run.status, run.refresh_error) == ("running", None)
    with pytest.raises(TimeoutError):
        run.wait(0.01)

    (held,) = expman.jobs().to_dict("records")
    assert (held["run"], held["status"], held["cluster"]) == ("sweep/1", "running", cluster)
    assert (held["running_jobs"] >= 2, held["size"] > 0, held["problem"]) == (True, True, "")
    assert {"project", "queued_jobs", "why_pending", "time_left_s"} <= held.keys()
    listed = subprocess.check_output([sys.executable, "-m", "jupyter_expman", "jobs"], text=True)
    assert ("sweep/1" in listed, "running" in listed) == (True, True), listed
    assert run.trials[0].output() == {"ended": "by itself"}

    run.stop()
    assert run.wait(120).status == "stopped"
    assert column(run, "status") == ["complete", "stopped", "canceled"]
    until_no_job_is_left(project)
    run.download()
    run.cleanup()
    assert run.trials[1].output() == {"ended": "requested"}
    assert [file.read_text() for file in run.trials[1].files()] == ["1"]
    assert expman.jobs().empty


def test_it_is_steered_trial_by_trial_then_canceled_and_resumed(start, cluster, project):
    run = start(cluster, "SITE=north")  # with which local jobs start one by one, and not as forks
    run.trials[1].stop()
    until(lambda: points(run, 2) == 1)
    run.trials[2].restart()
    until(lambda: len(run.refresh().trials[2].attempts) == 2 and points(run, 2) == 1)

    run.cancel()
    assert (run.status, column(run, "status")) == ("canceled", ["complete", "stopped", "canceled"])
    assert column(run, "code") == ["release"] * 3
    until_no_job_is_left(project)

    open_gate()
    open_gate("finish")
    run.resume().wait(120)
    assert column(run, "status") == ["complete", "stopped", "complete"]
    assert (column(run, "code")[2], column(run, "restored")[2]) == ("today", True)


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


def test_submitting_the_same_again_finds_it_and_starts_no_second_sweep(start):
    start("local")
    run_program("start_sweep.py", "local")
    assert [run.id for run in expman.runs()] == ["sweep/1"]
