"""What sites do to their users.

Banners, failing commands and purged scratch are tested beside the code that meets them; NFS in
tests/store and test_refresh.py; quotas in test_full_disk.py; and other Pythons in test_ssh.py.
"""

import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import batch
from jupyter_expman.manager.sync import job_listings
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


def profile(text):
    Path("expman.toml").write_text(f"[clusters.slurm]\n{text}")


@pytest.mark.parametrize("squeue_works", [True, False])
def test_an_sbatch_that_hangs_after_the_job_was_accepted_runs_no_trial_twice(
    slurm, wrap, monkeypatch, squeue_works
):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    with monkeypatch.context() as patch:
        patch.setattr(batch, "COMMAND_TIMEOUT_S", 3)
        wrap("sbatch", '"$REAL" "$@"; case "$*" in *--chdir=*) exec sleep 600;; esac', patch)
        if not squeue_works:
            wrap("squeue", "exit 1", patch)
            with pytest.raises(
                expman.ExpmanError,
                match=r"sbatch did not answer within 3 s.\n.*the request itself may be fine",
            ):
                expman.run(lambda: open("ran", "a").write("x"), cluster="slurm", queue="other")  # noqa: SIM115
    run = expman.run(lambda: open("ran", "a").write("x"), cluster="slurm", queue="other")  # noqa: SIM115
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    assert run.wait().status == "complete"
    until(lambda: not slurm.queue())
    assert (Path("ran").read_text(), len(expman.runs())) == ("x", 1)


def test_a_site_that_bans_directives_takes_a_run_without_them(slurm, wrap):
    wrap(
        "sbatch",
        'text=$(cat); echo "$text $*" | grep -qE -e "--mem|--no-requeue|SBATCH -t" && echo banned >&2 && exit 1\n'
        'echo "$text" | "$REAL" "$@"',
    )
    with pytest.raises(expman.ExpmanError, match="banned"):
        expman.run(lambda: 1, cluster="slurm", memory="1G")
    profile('job_directives_skip = ["--mem", "--no-requeue", "-t "]')
    run = expman.run(lambda: 1, cluster="slurm", memory="1G").wait()
    assert (run.trials[0].status, inside.state(run).launch.walltime_s) == ("complete", None)


def test_nodes_that_name_their_interfaces_differently_are_all_served(slurm):
    profile('interface = "ib9,lo"')
    assert expman.run(lambda: 1, cluster="slurm").wait().trials[0].status == "complete"


def test_ranks_that_all_write_one_checkpoint_leave_a_whole_one():
    def train(trial):
        ranks = []
        for rank in range(4):
            if not (pid := os.fork()):
                for _ in range(5):
                    trial.checkpoint(bytes([rank]) * (1 + rank << 20))
                    trial.save("model.pkl", [bytes([rank]) * (1 + rank << 20)])
                os._exit(0)
            ranks.append(pid)
        assert [os.waitpid(pid, 0)[1] for pid in ranks] == [0] * 4
        return [trial.restore(), *pickle.loads((trial.dir / "model.pkl").read_bytes())]

    for weights in expman.run(train).trials[0].output():
        assert weights == weights[:1] * (1 + weights[0] << 20)


def test_a_trial_costs_few_inodes():
    def count(trials):
        run = expman.run(
            lambda trial, n: trial.log(loss=n), {"n": range(trials)}, cluster="local"
        ).wait()
        return len(list((inside.job_folder(run).path / "trials").rglob("*")))

    assert count(20) == 20 * 4  # its folder, metrics, log and exit record


def test_a_worker_that_takes_the_only_node_leaves_room_for_its_driver(slurm):
    run = expman.run(lambda: 1, cluster="slurm", queue="second", cores=16)
    assert run.wait().trials[0].status == "complete"


def test_a_request_that_a_queues_new_limit_rules_out_ends_the_run_with_the_setting(slurm):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(lambda: 1, cluster="slurm", queue="other", walltime="2h")
    assert until(lambda: "PartitionDown" in run.refresh().reason)
    try:
        slurm.run("scontrol", "update", "PartitionName=other", "MaxTime=10", "State=UP")
        assert run.wait().status == "error"
        assert "(PartitionTimeLimit). That request can never be met" in run.reason
        assert "Change `walltime` or `queue`" in run.reason
        until(lambda: not slurm.queue())
        assert run.refresh().status == "error"
        assert run.resume(walltime="5m").wait().trials[0].output() == 1
    finally:
        slurm.run("scontrol", "update", "PartitionName=other", "MaxTime=INFINITE")


def test_a_pool_whose_further_jobs_cannot_start_goes_on_and_says_so(slurm):
    profile("""poll = '1s'\njob_script_prologue = 'mkdir first || { echo bad node; exit 1; }'""")
    run = expman.run(lambda n: gate(), {"n": [0, 1]}, cluster="slurm", pool=2)
    until(lambda: inside.state(run.refresh()).warnings)
    table = routes.answer(Project.find(), "run", {"run": run.id})
    assert "smaller pool" in table["problems"][0]
    assert table["problems"][0].endswith("bad node")
    open_gate()
    assert run.wait().table()["status"].tolist() == ["complete"] * 2


def test_tabs_share_the_schedulers_answer_but_not_one_from_before_a_submission(
    slurm, wrap, project, monkeypatch
):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    runs = [expman.run(lambda n: n, {"n": n}, cluster="slurm", queue="other") for n in range(2)]
    wrap("squeue", f'echo >>{project}/asked; exec "$REAL" "$@"')
    monkeypatch.setattr(job_listings, "SHARED_FOR_S", 600)

    def tab(request):
        routes.answer(Project.find(), *request)
        return len((project / "asked").read_text())

    requests = [("refresh", {}), ("jobs", {}), ("refresh", {"run": runs[0].id})] * 2
    with ThreadPoolExecutor(6) as tabs:
        assert set(tabs.map(tab, requests)) == {1}
    late = expman.run(lambda: 2, cluster="slurm", queue="other")
    assert (tab(requests[0]), late.status) == (2, "queued")
    monkeypatch.setattr(job_listings, "SHARED_FOR_S", 0)
    assert tab(requests[0]) == 3


def test_spaces_quotes_and_accents_in_the_path_and_the_name_work(cluster, project, monkeypatch):
    (odd := project / 'Léa\'s "best" $HOME 100%d; x').mkdir()
    monkeypatch.chdir(odd)
    run = expman.run(lambda: [os.getcwd()], cluster=cluster, experiment='l\'été "2" $(x)').wait()
    assert run.trials[0].output() == [str(odd)]
    run.cleanup()


def test_a_sites_dask_jobqueue_recipe_carries_over(slurm, capsys):
    profile("""
        processes = 4
        local-directory = "/tmp"
        shebang = "#!/bin/bash -e"
        job_cpu = 3
        job_mem = "2 GiB"
        env_extra = ["export A=old-name"]
        job_extra = "--comment=kept"
        job_script_epilogue = ["echo $A > after"]
    """)
    run = expman.run(lambda: gate(), cluster="slurm")
    assert (
        "local_directory, processes applies only to Dask's own workers" in capsys.readouterr().err
    )
    until_status(run, "running")
    (worker,) = slurm.ids("worker", "RUNNING")
    assert slurm.run("squeue", "--noheader", "-j", worker, "--format=%C %m %k") == "3 2G kept\n"
    open_gate()
    until(lambda: Path("after").exists() and Path("after").read_text() == "old-name\n")


@pytest.mark.parametrize(
    ("scheduler", "settings", "directive"),
    [
        ("slurm", 'gpus = "gpu:a100:2"', "--gres=gpu:a100:2"),
        ("slurm", 'gpus = " 2"\nallocation = "single"', "--gpus-per-task=2"),
        ("pbs", 'gpus = "gpu:2"\nmemory = "16 GiB"', "select=1:ncpus=1:ngpus=2:mem=16384mb\n"),
        (
            "pbs",
            'gpus = 2\nmemory = "1G"\njob_directives_skip = "mem="',
            "select=1:ncpus=1:ngpus=2\n",
        ),
        (
            "pbs",
            'resource_spec = "select=1:ncpus=8:model=x"\nallocation = "single"',
            "select=3:ncpus=8:model=x",
        ),
        (
            "torque",
            'gpus = 2\nmemory = "1G"\nallocation = "single"',
            "nodes=3:ppn=1:gpus=2,mem=3072mb",
        ),
        ("pbs", 'gpus = "a100:2"', None),
        ("slurm", 'gpus = "a100"', None),
    ],
)
def test_gpus_are_translated_for_each_scheduler_or_refused_by_name(
    capsys, scheduler, settings, directive
):
    Path("expman.toml").write_text(f'[clusters.hpc]\nscheduler = "{scheduler}"\n{settings}')
    dry_run = {"params": {"seed": range(3)}, "cluster": "hpc", "pool": 3, "dry_run": True}
    if directive:
        expman.run(time.time, **dry_run)
        assert directive in capsys.readouterr().out
    else:
        with pytest.raises(expman.ExpmanError, match="gpus='a100"):
            expman.run(time.time, **dry_run)
