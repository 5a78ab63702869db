"""A driver and its pool inside one job, and workers inside a launcher."""

import os
import signal
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status

NOT_FROM_A_JOB = '[ -n "$IN_A_JOB" ] && echo "Access denied" >&2 && exit 1; exec "$REAL" "$@"'


def single(cluster, text=""):
    Path("expman.toml").write_text(
        f'[clusters.{cluster}]\nallocation = "single"\njob_script_prologue = "export IN_A_JOB=1"\n{text}'
    )


@pytest.mark.parametrize("cluster", inside.BATCH_CLUSTERS, indirect=True)
def test_a_sweep_runs_where_jobs_may_not_submit_and_a_killed_worker_is_replaced(
    cluster, wrap, capsys
):
    wrap("sbatch" if cluster == "slurm" else "qsub", NOT_FROM_A_JOB)
    single(cluster, "env.GIVEN = 'a b'")

    def train(n):
        print(os.getppid())
        gate()
        return os.environ["GIVEN"]

    run = expman.run(train, {"n": range(3)}, cluster=cluster, pool=2)
    until(lambda: run.refresh().trials[0].logs() and run.trials[1].logs())
    os.kill(int(run.trials[0].logs()), signal.SIGTERM)
    os.kill(int(run.trials[1].logs()), signal.SIGKILL)
    until(lambda: len(run.refresh().trials[1].attempts) == 2)
    open_gate()
    assert [trial.output() for trial in run.wait().trials] == ["a b"] * 3
    assert len(run.job_ids) == 1
    execute(["check", cluster, "--pool", "2"], Console(), "expman")
    assert "✓  A worker runs a trial" in capsys.readouterr().out


def test_the_pool_spans_nodes_with_its_own_gpus_and_a_scancel_reads_as_canceled(slurm):
    single("slurm")

    def train(trial, n):
        trial.info(at=f"{os.environ['SLURMD_NODENAME']}:{os.environ['CUDA_VISIBLE_DEVICES']}")
        gate(unless=lambda: trial.restore() or trial.should_stop)

    run = expman.run(train, {"n": range(4)}, cluster="slurm", pool=9, gpus=1, cores=2, memory="2G")
    until(lambda: "at" in (table := run.refresh().table()) and table["at"].notna().all())
    assert sorted(run.table()["at"]) == ["n1:0", "n1:1", "n2:0", "n2:1"]
    assert slurm.run("squeue", "--noheader", "--format=%i %C %m").split() == [
        *run.job_ids,
        "8",
        "1G",
    ]
    slurm.empty()
    until_status(run, *["canceled"] * 4)
    until(lambda: not inside.processes_under(Path.cwd()))


def test_a_run_that_outlasts_its_one_job_is_interrupted_and_resumes(slurm):
    single("slurm", 'walltime = "1m"\ngrace = "42s"')

    def train(trial, n):
        went_on = trial.restore()
        trial.checkpoint(True)
        gate(unless=lambda: trial.should_stop)
        return bool(went_on)

    run = expman.run(train, {"n": [0, 1]}, cluster="slurm").wait()
    assert (run.status, run.reason) == (
        "interrupted",
        "Its job reached the walltime of 1m. Resume to continue.",
    )
    assert [len(trial.attempts) for trial in run.trials] == [1, 0]
    open_gate()
    assert [trial.output() for trial in run.resume(walltime="10m").wait().trials] == [True, False]


def test_a_launcher_stands_around_each_worker_and_nothing_else(cluster):
    # Like a container, it stays in between, and passes on none of the scheduler's variables.
    Path("the box").write_text(
        '#!/bin/sh\nimage=$1; shift\nenv -i "IMAGE=$image" EXPMAN_JOB="$EXPMAN_JOB" "$@"\n'
    )
    Path("the box").chmod(0o755)
    Path("expman.toml").write_text(f'[clusters.{cluster}]\nlauncher = ["./the box", "it\'s.sif"]')
    run = expman.run(lambda: gate() or os.environ["IMAGE"], cluster=cluster)
    until_status(run, "running")
    assert run.trials[0].attempts[0].job_id == run.job_ids[0]
    # It need not see the node's temporary folder.
    assert any(word.startswith("to=@") for word in inside.programs(run, "worker")[0].cmdline())
    drivers = [p for p in inside.processes_under(Path.cwd()) if "driver" in p.cmdline()]
    assert {"IMAGE" in driver.environ() for driver in drivers} == {False}
    open_gate()
    assert run.wait().trials[0].output() == "it's.sif"


def test_a_launcher_that_only_the_nodes_have_is_a_warning(slurm, capsys):
    Path("expman.toml").write_text('[clusters.slurm]\nlauncher = "no-such-box exec"')
    run = expman.run(lambda: 1, cluster="slurm")
    assert "could not be test-loaded before queueing, as no-such-box" in capsys.readouterr().err
    assert "no-such-box: not found" in run.wait().reason
