"""Several workers in one job, each with its own share of what is billed."""

import os

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute

from ..support import inside
from ..support.waiting import open_gate, until
from .trials import places, where

slow = pytest.mark.slow_site
ON_GPU = {"cluster": "slurm", "queue": "gpu", "gpus": 1}
ALL_GPUS = [f"n{node}:{gpu}" for node in (1, 2) for gpu in range(4)]


@pytest.mark.parametrize("name", ["whole_nodes", "no_gres"])
def test_a_whole_node_is_filled_with_no_profile_and_no_pool(site, name, capsys):
    started = site(name)
    run = expman.run(where, {"n": range(6)}, **ON_GPU)
    assert "gives whole nodes, so each job fills one" in capsys.readouterr().out
    assert places(run, 4) == ALL_GPUS[:4]
    open_gate()
    assert run.wait().table()["status"].tolist() == ["complete"] * 6
    until(lambda: not started.slurm.queue())
    (charge,), usage = started.billed(), run.refresh().usage()
    assert usage["core_hours"] == pytest.approx(4 * usage["gpu_hours"])
    assert usage["gpu_hours"] * 3600 == pytest.approx(charge.gpu_seconds, abs=4 * 3)


@slow
@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("whole_nodes", ""),
        ("no_gres", "per_job = 4"),
        ("hyperthreads", "per_job = 4"),
        ("memory_by_node", "per_job = 4"),
        ("whole_nodes", "allocation = 'single'"),
        ("no_gres", "allocation = 'single'\nper_job = 4"),
        ("hyperthreads", "allocation = 'single'"),
        ("memory_by_node", "allocation = 'single'"),
        ("friendly", "allocation = 'single'\njob_extra_directives = ['--mem=4G']"),
    ],
)
def test_a_pool_of_eight_has_a_gpu_each(site, name, profile):
    site(name, profile)
    run = expman.run(
        where, {"n": range(8)}, pool=8, memory="1G" if name == "no_gres" else None, **ON_GPU
    )
    assert places(run, 8) == ALL_GPUS
    open_gate()
    assert run.wait().table()["status"].tolist() == ["complete"] * 8


@pytest.mark.parametrize(
    "name",
    [
        "friendly",
        *(
            pytest.param(name, marks=slow)
            for name in ("hyperthreads", "memory_by_node", "whole_nodes", "no_gres")
        ),
    ],
)
def test_all_ranks_start_and_each_has_a_gpu_of_its_own(site, name):
    def train(trial):
        seen = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        assert len(seen) == int(os.environ["LOCAL_WORLD_SIZE"]) == 4  # as under torchrun
        own = seen[int(os.environ["LOCAL_RANK"])]
        (trial.dir / f"{os.environ['SLURMD_NODENAME']}:{own}").touch()
        return trial.rank

    started = site(name)
    run = expman.run(train, ranks=4, per_job=4, **ON_GPU).wait()
    assert sorted(path.name for path in run.trials[0].files()) == ALL_GPUS[:4]
    # A step that asks for only its own GPU is cut off from the others, and NCCL then fails between them.
    asked = [w for call in started.calls.made("srun") for w in call.arguments if "--g" in w]
    assert asked == ([] if name == "no_gres" else ["--gres=gpu:4"] * 4)


@pytest.mark.parametrize(
    ("name", "profile", "needs", "workers"),
    [
        ("system_share", "", {"cores": 4}, 3),
        pytest.param("linear", "", {"cores": 4}, 4, marks=slow),
        pytest.param("system_share", "", {"cores": 1, "memory": "16000M"}, 3, marks=slow),
        pytest.param(
            "system_share",
            "job_extra_directives = ['--hint=nomultithread']",
            {"cores": 2},
            3,
            marks=slow,
        ),
        pytest.param(
            "routed_jobs", "job_extra_directives = ['--exclusive']", {"gpus": 1}, 4, marks=slow
        ),
    ],
)
def test_a_whole_node_gets_as_many_workers_as_the_site_lets_it_have(
    site, name, profile, needs, workers
):
    started = site(name, profile)
    run = expman.run(where, {"n": range(8)}, cluster="slurm", **needs)
    assert len(places(run, workers)) == inside.state(run).launch.per_job == workers
    assert len(started.jobs("RUNNING")) == 1
    run.cancel()


@slow
def test_a_job_that_may_go_to_a_queue_of_whole_nodes_is_filled_but_asks_only_for_what_it_uses(site):
    started = site("friendly")
    started.slurm.run(
        "scontrol", "create", "PartitionName=whole", "Nodes=n2", "OverSubscribe=EXCLUSIVE"
    )
    started.slurm.run("scontrol", "update", "PartitionName=whole", "State=DOWN")
    run = expman.run(where, {"n": range(8)}, cluster="slurm", queue="gpu,whole", gpus=1, pool=3)
    assert places(run, 3) == ALL_GPUS[:3]
    run.cancel()
    assert [charge.gpus for charge in started.billed()] == [3]


@slow
def test_ranks_ask_for_gpus_by_the_node_where_slurm_takes_no_other_request(site):
    started = site("linear")
    started.slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    run = expman.run(lambda trial: trial.rank, mode="batch-sequential", pool=8, **ON_GPU)
    asked = started.slurm.run("squeue", "--noheader", "--format=%D %b", "--jobs", run.job_ids[0])
    assert asked.replace("gres/", "gres:").split() == ["2", "gres:gpu:4"]
    run.cancel()


@slow
def test_a_node_that_turns_out_to_have_too_few_gpus_ends_the_run_with_the_setting(site):
    site("no_gres")
    run = expman.run(lambda n: n, {"n": range(8)}, per_job=8, **ON_GPU).wait()
    assert run.status == "error"
    assert "needs 8 GPUs, but its node shows 4. Change `queue`, `gpus` or `per_job`" in run.reason


@slow
def test_a_check_notices_whole_nodes_that_may_not_submit(site, capsys):
    site("no_gres")
    execute(["check", "slurm"], Console(), "expman")
    printed = capsys.readouterr().out
    assert ("gives whole nodes" in printed, "successors = 3" in printed) == (True, True)
