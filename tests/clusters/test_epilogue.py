"""A profile's last lines may copy results off the node, so they run to their end."""

import signal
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


@pytest.mark.parametrize(
    ("shebang", "mode"),
    [
        ("#!/bin/bash -e", "batch-simultaneous"),
        ("#!/bin/sh -eu", "batch-simultaneous"),
        ("#!/bin/bash -e", "batch-sequential"),
    ],
)
def test_a_term_that_reaches_only_the_script_gives_a_checkpoint_and_the_epilogue(
    slurm, shebang, mode
):
    """That is all that Slurm signals where it tracks processes with cgroups."""

    def train(trial):
        if trial.restore():
            return signal.getsignal(signal.SIGQUIT) is signal.SIG_DFL
        trial.checkpoint(None)
        print("training", trial.rank)
        gate("never", unless=lambda: trial.should_stop)
        trial.checkpoint(True)

    Path("expman.toml").write_text(
        f'[clusters.slurm]\nshebang = "{shebang}"\njob_script_epilogue = ["echo >> ended"]'
    )
    pool = 2 if mode == "batch-sequential" else 1
    run = expman.run(train, cluster="slurm", mode=mode, pool=pool)
    until(lambda: run.refresh().trials[0].logs().count("training") == pool)
    slurm.run("scancel", "--batch", "--signal=TERM", run.trials[0].attempts[0].job_id)
    trial = run.wait().trials[0]
    assert (trial.output(), len(trial.attempts), count("ended")) == (True, 2, 2 * pool)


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
