"""The size of a pool and of its jobs: `per_job`, shared GPUs, `scale` and `usage`."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters import hardware
from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.worker.health import gpus as gpu_use

from ..sites.trials import places, where
from ..support import inside
from ..support.waiting import gate, make_meeting, open_gate, until, until_status

meet = make_meeting()


def running_jobs(run):
    return [job for job in inside.listed(run) if job.state is JobState.RUNNING]


def test_each_of_a_jobs_workers_has_its_own_gpu_and_the_job_asks_for_them_all(slurm, capsys):
    run = expman.run(
        where, {"n": range(4)}, cluster="slurm", pool=4, per_job=2, gpus=1, cores=3, memory="1G"
    )
    assert "2 jobs, each with 2 workers and a walltime of 30m" in capsys.readouterr().out
    assert places(run, 4) == ["n1:0", "n1:1", "n2:0", "n2:1"]
    asked = slurm.run("squeue", "--noheader", "--states=RUNNING", "--format=%C %m")
    assert asked.splitlines() == ["6 2G"] * 2
    run.cancel()


def test_four_workers_share_a_gpu_in_one_job(slurm):
    run = expman.run(where, {"n": range(8)}, cluster="slurm", queue="second", pool=8, gpus=0.25)
    assert places(run, 8) == ["n2:0"] * 4 + ["n2:1"] * 4
    assert len(running_jobs(run)) == 2
    run.cancel()


@pytest.mark.parametrize(
    "variable",
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"],
)
@pytest.mark.parametrize(("gpus", "expected"), [(None, "56"), (0.5, "55")])
def test_a_local_pool_divides_or_shares_any_makers_gpus(monkeypatch, variable, gpus, expected):
    monkeypatch.setenv(variable, "5,6")
    run = expman.run(
        lambda n: gate() or os.environ[variable],
        {"n": range(2)},
        cluster="local",
        pool=2,
        gpus=gpus,
    )
    until_status(run, "running", "running")
    open_gate()
    assert "".join(sorted(trial.output() for trial in run.wait().trials)) == expected


def test_on_an_amd_node_only_rocrs_variable_is_left_to_choose(monkeypatch, tmp_path):
    for node, gpu_id in enumerate(["0", "4242", "4243"]):
        (tmp_path / str(node)).mkdir()
        (tmp_path / str(node) / "gpu_id").write_text(gpu_id)
    monkeypatch.setattr(hardware, "_AMD_NODES", tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert hardware.visible_gpus() == ["0", "1"]
    os.environ.update(ROCR_VISIBLE_DEVICES="2,3", CUDA_VISIBLE_DEVICES="2,3")  # as Slurm sets them
    launch = inside.state(expman.run(lambda: 1, pool=2)).launch
    hardware.take_gpus(launch, hardware.Share(1, 2))
    assert (os.environ["ROCR_VISIBLE_DEVICES"], "CUDA_VISIBLE_DEVICES" in os.environ) == (
        "3",
        False,
    )


def test_intels_gpus_are_counted_by_tile_without_the_one_in_the_processor(monkeypatch, tmp_path):
    cards = {
        "0000:00:02.0": "0x8086",
        "0000:18:00.0": "0x8086",
        "0000:42:00.0": "0x8086",
        "0000:6c:00.0": "0x1a03",
    }
    for number, (address, vendor) in enumerate(cards.items()):
        for tile in ("gt0", "gt1"):
            (tmp_path / address / f"drm/card{number}/gt" / tile).mkdir(parents=True)
        (tmp_path / address / "vendor").write_text(f"{vendor}\n")
        (tmp_path / f"renderD{128 + number}").mkdir()
        (tmp_path / f"renderD{128 + number}" / "device").symlink_to(tmp_path / address)
    monkeypatch.setattr(hardware, "_RENDER_NODES", tmp_path)
    monkeypatch.setattr(hardware, "ask_nvidia", lambda field: [])
    monkeypatch.setattr(os, "environ", {**os.environ, "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    assert hardware.visible_gpus() == ["0", "1"]
    del os.environ["ZE_FLAT_DEVICE_HIERARCHY"]
    hardware.take_gpus(inside.state(expman.run(lambda: 1, pool=2)).launch, hardware.Share(1, 2))
    assert os.environ["ZE_AFFINITY_MASK"] == "2,3"


def test_a_trial_that_used_an_intel_gpu_is_not_told_that_it_used_none(monkeypatch):
    unused, used = (SimpleNamespace(is_initialized=lambda n=n: bool(n)) for n in (0, 1))
    for xpu in (unused, used):
        modules = {"torch": SimpleNamespace(cuda=unused, xpu=xpu)}
        monkeypatch.setattr(gpu_use, "sys", SimpleNamespace(modules=modules))
        assert gpu_use.used_by_this_process() is (xpu is used)


def test_each_worker_gets_its_own_part_of_the_intel_gpus_that_slurm_names(slurm):
    run = expman.run(
        lambda n: meet(n, 2) or os.environ["ZE_AFFINITY_MASK"],
        {"n": range(2)},
        cluster="slurm",
        per_job=2,
        gpus=1,
    )
    assert sorted(trial.output() for trial in run.wait().trials) == ["0", "1"]


def test_ranks_never_share_a_gpu_because_the_scheduler_gave_too_few(slurm, wrap):
    wrap(
        "srun",
        'for word; do shift; case "$word" in --gres=*) word=--gres=gpu:1;; esac; set -- "$@" "$word"; done\nexec "$REAL" "$@"',
    )
    run = expman.run(
        lambda trial: trial.rank,
        cluster="slurm",
        mode="batch-sequential",
        pool=2,
        gpus=1,
        queue="second",
    ).wait()
    assert (run.status, run.trials[0].attempts) == ("error", [])
    assert "need 2 GPUs, but the scheduler gave them 1" in run.reason


def test_a_per_job_that_fits_no_node_is_refused_by_name(slurm):
    with pytest.raises(
        expman.ExpmanError, match=r"not available\nChange `per_job` \(a job asks for 3"
    ):
        expman.run(lambda n: n, {"n": range(3)}, cluster="slurm", per_job=3, gpus=1)


def test_a_pool_grows_and_shrinks_while_its_trials_run(cluster, capsys):
    run = expman.run(
        lambda n: gate(f"gate{n}", unless=Path("gate").exists), {"n": range(5)}, cluster=cluster
    )
    until_status(run, "running", *["queued"] * 4)
    execute(["scale", run.id, "--pool", "3"], Console(), "expman")
    until_status(run, *["running"] * 3, *["queued"] * 2)
    run.scale(pool=1)
    assert "now has a pool of 1. Its 3 running trials will finish first." in capsys.readouterr().out
    open_gate("gate0")
    open_gate("gate1")
    until(lambda: len(running_jobs(run)) == 1)
    until_status(run, "complete", "complete", "running", "queued", "queued")
    open_gate()
    assert [(t.status, len(t.attempts)) for t in run.wait().trials] == [("complete", 1)] * 5
    with pytest.raises(expman.ExpmanError, match="resume it with `pool`"):
        run.scale(pool=2)


def test_a_pool_that_is_still_queued_grows_at_once_and_a_resume_keeps_its_size(slurm):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(lambda n: gate(), {"n": range(4)}, cluster="slurm", queue="other")
    for wrong in (0, -1, 1.5, "many", 1001):
        with pytest.raises(expman.ExpmanError, match=f"pool={wrong!r} is wrong"):
            run.scale(pool=wrong)
    run.scale(pool=3)
    assert len(slurm.queue()) == 5
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    until_status(run, "running", "running", "running", "queued")
    run.cancel()
    assert inside.state(run.resume()).pool == 3
    run.cancel()


def test_a_waiting_job_that_is_canceled_by_hand_is_not_queued_again(slurm):
    Path("expman.toml").write_text("[clusters.slurm]\npoll = '1s'")
    run = expman.run(
        lambda n: gate(), {"n": range(5)}, cluster="slurm", queue="second", pool=4, gpus=1
    )
    until_status(run, "running", "running", *["queued"] * 3)
    slurm.run("scancel", run.job_ids[3])
    until(lambda: inside.state(run.refresh()).pool == 3)
    assert len(run.job_ids) == 6
    run.cancel()


def test_ranks_cannot_be_scaled():
    run = expman.run(lambda trial: gate() or trial.rank, mode="batch-sequential", pool=2)
    with pytest.raises(expman.ExpmanError, match="all workers share each trial"):
        run.scale(pool=3)
    run.cancel()


def test_usage_counts_what_jobs_held_over_all_launches_and_outlasts_a_cleanup(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    began = time.monotonic()
    run = expman.run(lambda: time.sleep(1) or 1 / 0, cores=2, gpus=0.5)
    first = run.usage()
    both = run.resume().usage()
    assert list(both) == ["core_hours", "gpu_hours", "busy_share"]
    assert both["core_hours"] == pytest.approx(4 * both["gpu_hours"])
    assert 2 <= first["core_hours"] * 3600 < both["core_hours"] * 3600 - 2
    assert (
        4
        <= both["core_hours"] * 3600 * both["busy_share"]
        < both["core_hours"] * 3600
        < 4 * (time.monotonic() - began)
    )
    execute(["usage", run.id], Console(), "expman")
    assert (
        f"held by its jobs, {both['busy_share']:.0%} of that in trials" in capsys.readouterr().out
    )


def test_a_pool_beyond_the_hard_limit_on_open_files_is_cut_and_says_so():
    Path("train.py").write_text("import time\ndef train(n):\n    time.sleep(0.2)")
    words = ["run", "train.py:train", "n=0..11", "--pool", "10", "--cluster", "local"]
    subprocess.run(
        [sys.executable, "-m", "jupyter_expman", *words],
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (30, 32)),
    )
    run = expman.get("train").wait()
    assert run.table()["status"].tolist() == ["complete"] * 12
    assert inside.state(run).warnings[0].startswith("The pool was cut to 8.")
