"""What the driver and a refresh rely on, on every scheduler that is at hand."""

import os
import signal
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.base import JobState, look_up, of_launch

from ..support import inside
from ..support.waiting import gate, open_gate, until


@pytest.fixture
def run(cluster):
    def train(trial):
        attempts = (trial.restore() or 0) + 1
        trial.checkpoint(attempts)
        print("training")
        gate(unless=lambda: trial.should_stop)
        return attempts

    started = expman.run(train, cluster=cluster, walltime="20m")
    until(lambda: started.refresh().trials[0].logs())
    return started


def listed(run):
    launch = inside.state(run).launch
    return of_launch(SCHEDULERS[launch.scheduler].jobs(), launch)


def test_a_run_lists_a_driver_a_successor_and_a_worker_and_leaves_none(run, cluster):
    jobs = {job.id: job for job in listed(run)}
    driver, successor, worker = (jobs.pop(job_id) for job_id in run.job_ids)
    assert (jobs, driver.slot, successor.slot, worker.slot) == ({}, None, None, 0)
    assert worker.id == run.trials[0].attempts[0].job_id
    assert driver.state is worker.state is JobState.RUNNING
    if cluster != "local":
        assert successor.state is JobState.PENDING
        assert 1000 < worker.time_left_s <= 1200
    open_gate()
    assert run.wait().trials[0].output() == 1
    until(lambda: not any(job.live for job in listed(run)))
    scheduler = SCHEDULERS[inside.state(run).launch.scheduler]
    scheduler.cancel(run.job_ids)  # of jobs that are over, which is no error
    assert not look_up(scheduler, listed(run), driver.id, driver.name).live


def test_a_killed_driver_is_succeeded_and_its_trial_goes_on(run):
    def drivers():
        found = inside.processes_under(Path.cwd())
        return sorted(
            (p for p in found if p.cmdline()[2] == "driver"), key=lambda p: p.create_time()
        )

    is_local = inside.state(run).launch.scheduler == "local"
    os.kill(inside.driver_pid(run) if is_local else drivers()[0].pid, signal.SIGKILL)
    until(lambda: inside.state(run.refresh()).driver.generation == 2)
    open_gate()
    assert (run.wait().trials[0].output(), len(run.trials[0].attempts)) == (1, 1)


def test_a_canceled_worker_is_replaced_and_its_trial_goes_on_from_its_checkpoint(run):
    SCHEDULERS[inside.state(run).launch.scheduler].cancel([run.trials[0].attempts[0].job_id])
    until(lambda: run.refresh().trials[0].logs().count("training") == 2)
    open_gate()
    assert run.wait().trials[0].output() == 2


@pytest.mark.parametrize("cluster", inside.BATCH_CLUSTERS, indirect=True)
@pytest.mark.parametrize("every_job", [False, True])
def test_a_cancel_by_hand_reads_as_canceled_and_leaves_no_worker(run, every_job):
    ids = run.job_ids[::-1] if every_job else run.job_ids[:1]
    scheduler = SCHEDULERS[inside.state(run).launch.scheduler]
    scheduler.cancel(ids)
    until(lambda: not any(job.live for job in listed(run)))  # with no help from a refresh
    if not every_job and look_up(scheduler, listed(run), ids[0], "").state is JobState.GONE:
        assert run.refresh().status == "interrupted"  # a PBS that keeps no history cannot tell
    else:
        assert (run.refresh().status, run.trials[0].status) == ("canceled", "canceled")
        assert "canceled in the scheduler" in run.reason
