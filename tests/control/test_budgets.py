"""Runs with a budget, on real processes."""

import os
import signal
import time

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.model import events as ev
from jupyter_expman.store import usage

from ..support.commands import write
from ..support.waiting import gate, open_gate, until

HOUR = 3600


@pytest.fixture
def naps():
    def naps(x, seconds=4):
        time.sleep(seconds)
        return {"loss": x}

    return naps


def core_s(run):
    return run.refresh().usage()["core_hours"] * HOUR


def statuses(run):
    return [trial.status for trial in run.trials]


def test_a_grid_ends_on_its_budget_and_goes_on_with_a_higher_one(naps, capsys):
    space = {"x": range(14)}
    run = expman.run(naps, space, cores=2, max_core_hours=100 / HOUR)
    done = statuses(run).count("complete")
    assert 4 <= done < 14
    assert statuses(run) == ["complete"] * done + ["canceled"] * (14 - done)
    assert not any(trial.attempts for trial in run.trials[done:])
    assert 2 * 4 * done < (spent := core_s(run)) <= 100
    assert "reached its budget of 0.027778 core hours" in run.reason
    assert "Its budget is 0.027778 core hours." in repr(run.usage())
    assert run.reason in capsys.readouterr().out

    assert statuses(run.resume()).count("complete") == done
    assert "resume it with a higher max_core_hours" in capsys.readouterr().out
    with pytest.raises(expman.ExpmanError, match="has used .* core hours, so max_core_hours"):
        run.extend({"x": [20]})

    run.resume(max_core_hours=1)
    assert (statuses(run), run.reason) == (["complete"] * 14, None)
    assert all(len(trial.attempts) == 1 for trial in run.trials)

    run.extend({"x": range(20, 40)}, max_core_hours=(ceiling := core_s(run) + 100) / HOUR)
    assert "canceled" in statuses(run)
    assert spent + 8 * (14 - done + 4) < core_s(run) <= ceiling


@pytest.fixture
def counts():
    def counts(trial, goal):
        step = (trial.restore() or {"step": 0})["step"]
        trial.log(began_at=step)
        while step < goal and not os.path.exists("hurry"):
            time.sleep(0.1)
            step += 1
            if trial.should_stop:
                return trial.checkpoint({"step": step})
        return {"steps": step}

    return counts


def test_a_trial_that_outlasts_the_budget_saves_in_time_and_goes_on_later(counts):
    run = expman.run(counts, {"goal": 10_000}, cluster="local", cores=1, max_core_hours=50 / HOUR)
    (trial,) = run.wait(100).trials
    assert (trial.status, "budget" in trial.reason) == ("interrupted", True)
    assert 20 < core_s(run) <= 50
    open_gate("hurry")
    (trial,) = run.resume(max_core_hours=1).wait(100).trials
    assert (trial.status, trial.metrics["began_at"] > 100) == ("complete", True)


def test_jobs_leave_by_themselves_when_the_driver_hangs(naps):
    run = expman.run(
        naps,
        {"x": [1, 2], "seconds": 1000},
        cluster="local",
        pool=2,
        cores=1,
        max_core_hours=70 / HOUR,
    )
    until(lambda: statuses(run.refresh()) == ["running"] * 2)
    state = run._folder.snapshot().state
    jobs = [psutil.Process(int(job_id)) for job_id in state.holders]
    (driver,) = [
        child
        for child in psutil.Process(int(state.driver.job_id)).children()
        if "driver" in child.cmdline()
    ]
    driver.send_signal(signal.SIGSTOP)
    try:
        until(
            lambda: not any(c != driver for job in jobs if job.is_running() for c in job.children())
        )
    finally:
        driver.kill()
    assert "budget" in run.wait(100).reason
    assert 20 < core_s(run) <= 70


def test_ranks_and_sizes_on_slurm_keep_the_budget_through_a_lost_job(slurm):
    def on_ranks(trial, x):
        time.sleep(8)
        return {"rank": trial.rank}

    run = expman.run(
        on_ranks,
        {"x": range(60)},
        cluster="slurm",
        gpus=1,
        resources={"x == 1": {"ranks": 2}},
        max_gpu_hours=260 / HOUR,
    )
    until(lambda: statuses(run.refresh()).count("complete") >= 2, 120)
    slurm.kill(run._folder.snapshot().state.driver.job_id)
    assert "reached its budget" in run.wait(400).reason
    events = run._folder.read_events()
    assert sum(isinstance(event, ev.DriverStarted) for event in events) > 1
    assert set(statuses(run)) == {"complete", "canceled"}
    assert 30 < run.refresh().usage()["gpu_hours"] * HOUR <= 260


@pytest.mark.parametrize(
    ("settings", "options", "ceiling"),
    [
        ('allocation = "single"', {"pool": 3, "gpus": 1}, 720),
        ("[clusters.own.driver]\ncores = 1", {}, 240),
    ],
    ids=["one job on several nodes", "a job of the driver's own"],
)
def test_other_kinds_of_job_keep_the_budget(slurm, naps, settings, options, ceiling):
    write({"expman.toml": f'[clusters.own]\nscheduler = "slurm"\n{settings}'})
    space = {"x": range(200), "seconds": 10}
    run = expman.run(naps, space, cluster="own", cores=1, max_core_hours=ceiling / HOUR, **options)
    assert "reached its budget" in run.wait(280).reason
    assert set(statuses(run)) == {"complete", "canceled"}
    assert len(usage.bills(run._folder, run._folder.read_events())) > 1
    assert ceiling / 4 < core_s(run) <= ceiling


def test_each_copy_of_a_requeued_job_is_billed(slurm, naps):
    write(
        {
            "expman.toml": '[clusters.own]\nscheduler = "slurm"\njob_directives_skip = ["--no-requeue"]'
        }
    )
    run = expman.run(naps, {"x": 1, "seconds": 1000}, cluster="own")
    until(lambda: statuses(run.refresh()) == ["running"])
    job_id = run.trials[0].attempts[0].job_id
    slurm.run("scontrol", "requeue", job_id)
    until(lambda: len(usage.of_jobs(run.refresh()._folder, 1).get(job_id, ())) == 2)
    run.cancel()


SPACE = {"x": expman.uniform(0, 1)}


@pytest.mark.parametrize(
    ("space", "options", "plan"),
    [
        (
            SPACE,
            {"minimize": "loss"},
            "within 5 core hours, chosen by Bayesian search, with auto pruning",
        ),
        (SPACE, {"minimize": "loss", "prune": "none"}, "chosen by Bayesian search"),
        (SPACE, {"minimize": "loss", "strategy": "random"}, "at random, with auto pruning"),
        (SPACE, {"minimize": ["loss", "size"]}, "chosen by Bayesian search"),
        (SPACE, {}, "sampled at random"),
        ({"x": [1, 2]}, {"minimize": "loss"}, "2 trials within 5 core hours, over 2 values of x"),
    ],
)
def test_a_budget_is_a_limit_and_chooses_the_defaults_of_a_search(
    naps, space, options, plan, capsys
):
    expman.run(naps, space, max_core_hours=5, dry_run=True, **options)
    assert f"{plan}, on local" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_gpu_hours": 5}, "the trials get no GPU"),
        ({"max_core_hours": 0}, "greater than 0"),
        ({"max_core_hours": float("inf")}, "finite"),
        ({"max_core_hours": True}, "a number of hours"),
        ({"max_core_hours": "90m"}, "a number of hours"),
        (
            {"max_core_hours": 0.001, "cores": 1},
            "too little for 1 job to start.*Give 0.0135 or more",
        ),
    ],
)
def test_a_bad_budget_is_refused(naps, options, cause):
    with pytest.raises(expman.ExpmanError, match=cause):
        expman.run(naps, {"x": [1, 2]}, **options)
    assert not expman.runs()


def test_a_job_is_not_billed_while_slurm_suspends_it(slurm):
    run = expman.run(lambda: gate("go"), cluster="slurm", cores=1)
    until(lambda: statuses(run.refresh()) == ["running"])
    (job,) = slurm.ids("worker", "RUNNING")
    slurm.run("scontrol", "suspend", job)
    time.sleep(10)
    slurm.run("scontrol", "resume", job)
    open_gate("go")
    run.wait()
    billed = ("squeue", "--noheader", "--states=CD", f"--job={job}", "--Format=TimeUsed")
    minutes, seconds = until(lambda: slurm.run(*billed).strip()).split(":")
    # Slurm stops its clock two seconds before it stops the processes.
    assert until(lambda: core_s(run)) < 60 * int(minutes) + int(seconds) + 5
