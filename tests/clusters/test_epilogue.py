"""A profile's last lines may copy results off the node, so they run to their end."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.waiting import open_gate, until, until_status


@pytest.fixture
def epilogue(slurm):
    def write(first_line, settings=""):
        lines = f'["echo >> begun", "{first_line}", "echo >> ended"]'
        Path("expman.toml").write_text(
            f'[clusters.slurm]\nshebang = "#!/bin/bash -e"\n{settings}\njob_script_epilogue = {lines}'
        )

    return write


def count(name):
    return len(Path(name).read_text()) if Path(name).exists() else 0


HELD = "until [ -e gate ]; do sleep 0.1; done"


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ("", "batch-simultaneous"),
        ("", "batch-sequential"),
        ('allocation = "single"', "batch-simultaneous"),
    ],
)
def test_a_run_ends_after_its_epilogues(epilogue, settings, mode):
    # This outlasts the wait for ranks that have no epilogue, and dies of a TERM as rsync does.
    epilogue("env --default-signal sleep 7", settings)
    pool = 2 if mode == "batch-sequential" else 1
    run = expman.run(lambda trial: trial.rank, cluster="slurm", mode=mode, pool=pool).wait()
    assert (run.status, count("begun"), count("ended")) == ("complete", pool, pool)


def test_a_cancel_leaves_an_epilogue_the_time_until_the_kill(epilogue, slurm):
    epilogue(HELD)
    run = expman.run(lambda: 1, cluster="slurm")
    until(lambda: count("begun"))
    until_status(run, "complete")
    assert (run.status, "waits for the profile's job_script_epilogue" in run.reason) == (
        "running",
        True,
    )
    with ThreadPoolExecutor() as threads:
        canceling = threads.submit(run.cancel)
        until(lambda: slurm.ids("worker", "COMPLETING"))
        open_gate()
        canceling.result()
    assert (run.wait().status, run.trials[0].output()) == ("canceled", 1)
    until(lambda: count("ended"))


def test_a_successor_waits_for_an_epilogue_too(epilogue, slurm):
    epilogue(HELD)
    run = expman.run(lambda: 1, cluster="slurm")
    until(lambda: count("begun"))
    (first,), (worker,) = slurm.ids("driver", "RUNNING"), slurm.ids("worker", "RUNNING")
    (second,) = slurm.ids("driver", "PENDING")
    for pid in slurm.pids(first):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    until(
        lambda: set(slurm.ids("driver", "PENDING")) - {second} or run.refresh().status != "running"
    )
    open_gate()
    assert (run.wait().status, count("ended")) == ("complete", 1)
    assert "JobState=CANCELLED" not in slurm.run("scontrol", "show", "job", worker)


def test_an_epilogue_runs_after_its_worker_was_killed(epilogue):
    epilogue("true")

    def train(trial):
        if not Path("begun").exists():
            os.kill(os.getppid(), signal.SIGKILL)

    run = expman.run(train, cluster="slurm")
    until(lambda: count("ended"))
    run.cancel()


def test_a_stop_lets_an_epilogue_finish(epilogue, slurm):
    epilogue(HELD)
    run = expman.run(lambda: 1, cluster="slurm")
    until(lambda: count("begun"))
    run.stop()
    assert len(slurm.ids("worker", "RUNNING")) == 1
    open_gate()
    assert (run.wait().status, count("ended")) == ("stopped", 1)
