"""What the driver and a refresh rely on, on every scheduler that is at hand."""

import os
import signal

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.base import JobState, look_up

from ..support import inside
from ..support.inside import listed
from ..support.waiting import gate, open_gate, until, until_status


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


def test_a_run_lists_a_job_and_its_successors_and_leaves_none(run, cluster):
    until(lambda: len(run.refresh().job_ids) == 3)
    jobs = {job.id: job for job in listed(run)}
    first, successor, last = (jobs.pop(job_id) for job_id in run.job_ids)
    assert (jobs, first.after, successor.after, last.after) == ({}, "", first.id, successor.id)
    assert first.id == run.trials[0].attempts[0].job_id == inside.state(run).driver.job_id
    assert (first.state, successor.state) == (JobState.RUNNING, JobState.PENDING)
    if cluster != "local":
        assert 1000 < first.time_left_s <= 1200
    open_gate()
    assert run.wait().trials[0].output() == 1
    until(lambda: not any(job.live for job in listed(run)))
    scheduler = SCHEDULERS[inside.state(run).launch.scheduler]
    scheduler.cancel(run.job_ids)  # of jobs that are over, which is no error
    assert not look_up(scheduler, listed(run), {first.id: first.name})[0].live


def test_a_killed_driver_is_succeeded_and_its_trial_goes_on(run):
    os.kill(inside.driver_pid(run), signal.SIGKILL)
    until(lambda: inside.state(run.refresh()).driver.generation == 2)
    open_gate()
    assert (run.wait().trials[0].output(), len(run.trials[0].attempts)) == (1, 1)


def test_a_killed_job_is_succeeded_and_its_trial_goes_on_from_its_checkpoint(run):
    until(lambda: len(run.refresh().job_ids) == 3)
    job = run.trials[0].attempts[0].job_id
    (process,) = [p for p in inside.programs(run, "job") if f"job={job}" in p.cmdline()]
    process.kill()
    until(lambda: run.refresh().trials[0].logs().count("training") == 2)
    open_gate()
    assert run.wait().trials[0].output() == 2
    assert [attempt.job_id for attempt in run.trials[0].attempts] == run.job_ids[:2]


def test_a_run_goes_on_after_its_job_is_killed_and_then_the_next_as_it_starts(run):
    until(lambda: len(run.refresh().job_ids) == 3)
    first, second, third = run.job_ids

    def kill(job):
        started = until(
            lambda: [p for p in inside.programs(run, "job") if is_started(p.cmdline(), job)]
        )
        started[0].kill()

    def is_started(words, job):
        return f"job={job}" in words and "waits=1" not in words

    kill(first)
    kill(second)
    until(lambda: run.refresh().trials[0].attempts[-1].job_id == third)
    open_gate()
    assert (run.wait().status, run.trials[0].status) == ("complete", "complete")


@pytest.mark.parametrize("cluster", inside.BATCH_CLUSTERS, indirect=True)
@pytest.mark.parametrize("with_successor", [False, True])
def test_a_cancel_of_all_running_jobs_by_hand_cancels_the_run(run, with_successor):
    ids = run.job_ids[::-1] if with_successor else run.job_ids[:1]
    scheduler = SCHEDULERS[inside.state(run).launch.scheduler]
    scheduler.cancel(ids)
    until(lambda: not any(job.live for job in listed(run)))  # with no help from a refresh
    if (
        not with_successor
        and look_up(scheduler, listed(run), {ids[0]: ""})[0].state is JobState.GONE
    ):
        assert run.refresh().status == "interrupted"  # a PBS that keeps no history cannot tell
    else:
        assert run.refresh().status == "canceled"
        assert run.trials[0].status == "canceled"
        assert "canceled in the scheduler" in run.reason


@pytest.mark.parametrize("cluster", inside.BATCH_CLUSTERS, indirect=True)
@pytest.mark.parametrize("drives", [False, True])
def test_a_cancel_of_one_job_by_hand_shrinks_the_pool(cluster, drives):
    run = expman.run(
        lambda trial, n: gate(unless=lambda: trial.restore() or trial.should_stop),
        {"n": range(3)},
        cluster=cluster,
        pool=2,
    )
    until_status(run, "running", "running", "queued")
    driver = inside.state(run).driver.job_id
    (kept,) = [job for job in run.job_ids[:2] if (job == driver) != drives]
    (canceled,) = {*run.job_ids[:2]} - {kept}
    SCHEDULERS[cluster].cancel([canceled])
    until(lambda: inside.state(run.refresh()).pool == 1)
    until(lambda: [job.id for job in listed(run) if job.state is JobState.RUNNING] == [kept])
    open_gate()
    assert [(t.status, t.attempts[-1].job_id) for t in run.wait().trials] == [
        ("complete", kept)
    ] * 3
