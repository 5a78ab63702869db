"""A profile's last lines may copy results off the node, so they run to their end."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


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


def test_an_epilogue_runs_after_its_job_was_killed(epilogue):
    epilogue("true")
    run = expman.run(lambda: gate(), cluster="slurm")
    until_status(run, "running")
    inside.programs(run, "job")[0].kill()
    until(lambda: count("ended"))
    run.cancel()


def test_a_stop_lets_an_epilogue_finish(epilogue, slurm):
    epilogue(HELD)
    run = expman.run(lambda: 1, cluster="slurm")
    until(lambda: count("begun") and inside.state(run.refresh()).is_in_epilogue)
    run.stop()
    with pytest.raises(expman.ExpmanError, match="Wait for it to end, then restart the trial"):
        run.trials[0].restart()
    assert len(slurm.ids("worker", "RUNNING")) == 1
    open_gate()
    assert (run.wait().status, count("ended")) == ("complete", 1)
