"""What a program gets that `srun` starts: a rank, a further node's workers, or a trial's own."""

import os
import subprocess
import sys

import pytest

import jupyter_expman as expman

pytestmark = pytest.mark.slow_site

# It prints its GPUs and how many CPUs it has, once the steps of all the trials are running.
STEP = """
echo "$SLURMD_NODENAME:$CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE"
touch ".step$0"
until [ "$(ls .step* | wc -l)" -ge "$1" ]; do sleep 0.1; done
"""


@pytest.mark.parametrize(
    ("name", "profile", "options"),
    [
        ("friendly", "per_job = 4", {"pool": 4}),
        ("friendly", "per_job = 4", {"pool": 4, "memory": "1G"}),
        ("memory_by_node", "per_job = 4", {"pool": 4}),
        ("whole_nodes", "", {"pool": 4}),
        ("friendly", "allocation = 'single'", {"pool": 6, "memory": "1G"}),
    ],
)
def test_the_trials_of_one_job_run_srun_side_by_side_each_with_its_share(
    site, name, profile, options
):
    def train(n, count):
        step = ["srun", "sh", "-c", STEP, str(n), str(count)]
        return subprocess.run(
            step, stdout=subprocess.PIPE, text=True, check=True, timeout=60
        ).stdout.split()

    site(name, profile)
    count = options["pool"]
    run = expman.run(
        train, {"n": range(count), "count": count}, cluster="slurm", gpus=1, cores=2, **options
    ).wait()
    assert run.table()["status"].tolist() == ["complete"] * count, run.trials[-1].logs()
    places, cores = zip(*(trial.output() for trial in run.trials), strict=True)
    assert (len(set(places)), "," in "".join(places), set(cores)) == (count, False, {"2"})


def test_a_rank_can_run_srun(site):
    def train(trial):
        return subprocess.check_output(["srun", "echo", str(trial.rank)], text=True, timeout=60)

    site("friendly")
    run = expman.run(
        train, cluster="slurm", mode="batch-sequential", pool=2, gpus=1, memory="1G"
    ).wait()
    assert run.trials[0].output() == "0\n"


def test_ranks_on_several_nodes_have_two_gpus_each(site):
    def train(trial):
        (
            trial.dir / f"{os.environ['SLURMD_NODENAME']}:{os.environ['CUDA_VISIBLE_DEVICES']}"
        ).touch()
        return trial.rank

    site("friendly")
    run = expman.run(train, cluster="slurm", mode="batch-sequential", pool=4, gpus=2).wait()
    held = sorted(path.name for path in run.trials[0].files())
    assert held == ["n1:0,1", "n1:2,3", "n2:0,1", "n2:2,3"]


@pytest.mark.skipif(
    sys.platform != "linux" or not {0, 1} <= os.sched_getaffinity(0),
    reason="needs the first two cores",
)
def test_ranks_have_a_core_each_where_the_site_binds_a_task_to_one(site):
    def train(trial):
        (trial.dir / f"{trial.rank} on {sorted(os.sched_getaffinity(0))}").touch()

    site("bound_cores", "job_extra_directives = ['--nodes=1']")
    run = expman.run(train, cluster="slurm", mode="batch-sequential", pool=2).wait()
    assert len({path.name.partition(" on ")[2] for path in run.trials[0].files()}) == 2


@pytest.mark.slurm_since("24.11")
@pytest.mark.parametrize(
    ("mode", "profile", "told"),
    [
        ("batch-simultaneous", "", "0"),
        ("batch-sequential", "", "0"),
        ("batch-simultaneous", "job_directives_skip = ['--oom-kill-step']", "1"),
    ],
)
def test_a_trial_that_runs_out_of_memory_is_not_to_take_its_job_along(site, mode, profile, told):
    site("oom_kills_step", profile)
    run = expman.run(
        lambda trial: [trial.rank, os.environ["SLURM_OOM_KILL_STEP"]],
        cluster="slurm",
        mode=mode,
        pool=2,
    )
    assert run.wait().trials[0].output() == [0, told]
