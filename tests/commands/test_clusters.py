import os
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters import runtime
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute

from ..support.waiting import gate, until, until_status


def command(line):
    return execute(line.split(), Console(), "expman")


def profile(text):
    Path("expman.toml").write_text(f'[clusters.hpc]\nscheduler = "slurm"\n{text}')


def test_clusters_lists_profiles_queues_and_what_is_wrong(slurm, capsys):
    profile('memory = "16GB"\n[clusters.broken]\nscheduler = "slurm"\nqeue = "x"')
    command("clusters")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    for row in (
        ["hpc", "slurm", "16GB"],
        ["local", "local"],
        ["second", "up", "infinite", "gpu:2"],
    ):
        assert row in lines
    assert ["Did", "you", "mean", "'queue'?"] in [line[-4:] for line in lines]


def test_a_dry_run_prints_the_trials_and_both_scripts_and_needs_no_scheduler(project, capsys):
    profile("gpus = 1\ndriver.queue = 'cpu'")
    assert expman.run(lambda lr: lr, {"lr": [0.1, 0.2]}, cluster="hpc", dry_run=True) is None
    trials, driver, worker = capsys.readouterr().out.split("'s script:")
    assert trials.splitlines()[1:4] == ["trial  lr", "0      0.1", "1      0.2"]
    assert "1 job with 1 worker and a walltime of 30m (the default" in trials
    assert ("--gres=gpu:1" in driver, "--gres=gpu:1" in worker) == (False, True)
    assert [path.name for path in project.iterdir()] == ["expman.toml"]


def test_a_sound_cluster_passes_every_stage_and_the_check_leaves_nothing(cluster, capsys):
    command(f"check {cluster} --pool 2")
    printed = capsys.readouterr().out
    assert printed.count("✓") == (3 if cluster == "local" else 9)
    assert printed.endswith("works.\n")
    assert (
        [name for name in os.listdir("expman_runs") if name[0] != "."]
        == os.listdir("expman_runs/.jobs")
        == []
    )


LIMIT = '[ "$(squeue -h | wc -l)" -ge 1 ] && echo QOSMaxSubmitJobPerUserLimit >&2 && exit 1; exec "$REAL" "$@"'
NOT_FROM_A_JOB = '[ -n "$IN_A_JOB" ] && echo "Access denied" >&2 && exit 1; exec "$REAL" "$@"'
STARTS = "A job starts, and sees the job folder and this Python"


@pytest.mark.parametrize(
    ("settings", "sbatch", "stage", "words"),
    [
        ("gpus = 9", None, "The request is accepted", "`gpus`"),
        ("cores = 9\nper_job = 2", None, "The request is accepted", "`per_job`"),
        (
            'queue = "mian"',
            None,
            "The request is accepted",
            "Did you mean 'main'? Set `queue` under [clusters.hpc] to",
        ),
        (
            'driver.queue = "nowhere"',
            None,
            "The driver's own job is accepted",
            "[clusters.hpc.driver]",
        ),
        ("", LIMIT, "There is room for a pool of 2, in 2 jobs", "per_job = 2"),
        ("job_script_prologue = ['exit 1']", None, STARTS, "`scratch`"),
        (
            "job_script_prologue = ['true', 'no-module load cuda', 'true']",
            None,
            "The prologue runs",
            "continued after this line failed: no-module load cuda",
        ),
        ("interface = 'ib9'", None, "A worker runs a trial", "`interface`"),
        ("gpus = 1\nenv.CUDA_VISIBLE_DEVICES = ''", None, "The GPUs are visible", "sees 0 of 1"),
    ],
)
def test_a_check_ends_at_the_stage_that_fails_and_names_the_setting(
    slurm, wrap, capsys, settings, sbatch, stage, words
):
    profile(settings)
    if sbatch:
        wrap("sbatch", sbatch)
    with pytest.raises(expman.ExpmanError) as caught:
        command("check hpc --pool 2")
    assert capsys.readouterr().out.splitlines()[-1] == f"✕  {stage}"
    assert words in str(caught.value)
    assert expman.runs() == []
    until(lambda: not slurm.queue())


def test_a_check_notices_that_jobs_may_not_submit_and_prints_the_line_for_it(slurm, wrap, capsys):
    profile("job_script_prologue = ['export IN_A_JOB=1']")
    wrap("sbatch", NOT_FROM_A_JOB)
    command("check hpc")
    printed = capsys.readouterr().out
    assert "Access denied" in printed
    assert "   [clusters.hpc]\n   successors = 3\n" in printed
    assert printed.endswith("works.\n")


@pytest.mark.parametrize(
    ("squeue", "words"),
    [
        ('exec "$REAL" --noheader', "does not understand what squeue gave"),
        ("exit 0", "does not show it"),
        ('"$REAL" "$@" | sed s/PENDING/WAITING/', "is on hold, but the list seems to say"),
        ('"$REAL" "$@" | sed s/30:00/30m/', "does not show the walltime"),
    ],
)
def test_a_check_fails_on_a_list_of_jobs_that_it_would_misread(
    slurm, wrap, monkeypatch, capsys, squeue, words
):
    with monkeypatch.context() as patch:
        wrap("squeue", squeue, patch)
        with pytest.raises(expman.ExpmanError, match=words):
            command("check slurm")
    assert capsys.readouterr().out.endswith("✕  The scheduler's list of jobs is understood\n")
    until(lambda: not slurm.queue())


def test_a_check_names_a_policy_that_it_does_not_know(slurm, wrap, capsys):
    wrap("scontrol", '"$REAL" "$@" | sed s/OverSubscribe=NO/OverSubscribe=SOCKET/')
    command("check slurm")
    printed = capsys.readouterr().out
    assert "does not understand what scontrol show partition gave: OverSubscribe=SOCKET" in printed


def test_where_the_queues_cannot_be_read_a_run_needs_to_be_told_per_job(slurm, wrap):
    wrap("scontrol", '"$REAL" "$@" | sed s/PartitionName=/Partition:/')
    for start in (lambda: command("check slurm"), lambda: expman.run(lambda: 1, cluster="slurm")):
        with pytest.raises(expman.ExpmanError, match=r"does not understand.*Set `per_job`"):
            start()
    assert expman.run(lambda: 1, cluster="slurm", per_job=1).wait().trials[0].output() == 1


def test_a_check_whose_process_is_killed_leaves_no_job_and_no_experiment(slurm):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    profile('queue = "other"')
    words = [sys.executable, "-m", "jupyter_expman", "check", "hpc"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as check:
        assert any("waiting in the queue" in line for line in check.stdout)
        assert (len(slurm.queue()), len(expman.runs())) == (2, 1)
        check.kill()
    until(lambda: not slurm.queue() and not os.path.exists("expman_runs/expman check"))
    assert os.listdir("expman_runs/.jobs") == []


def test_a_check_names_a_package_that_differs_on_the_nodes(monkeypatch):
    monkeypatch.setattr(
        "jupyter_expman.worker.probe.versions", lambda: {"numpy": "0.1"}
    )  # here only
    with pytest.raises(
        expman.ExpmanError, match=r"numpy is 0.1 here and \d.* there.*`job_script_prologue`"
    ):
        command("check local")


def test_jobs_lists_what_runs_hold_across_projects_with_one_question(
    slurm, wrap, project, monkeypatch, capsys
):
    expman.run(lambda: 1, experiment="cleaned")
    expman.run(lambda: bytes(3 << 20), experiment="finished", cluster="local").wait()
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    expman.run(lambda: 1, experiment="waiting", cluster="slurm", queue="other")
    busy = expman.run(
        lambda n: gate(),
        {"n": range(3)},
        experiment="busy",
        cluster="slurm",
        queue="second",
        pool=3,
        gpus=1,
    )
    until_status(busy, "running", "running", "queued")
    until(lambda: expman.jobs()["why_pending"].tolist() == ["Resources", "PartitionDown", ""])

    wrap("squeue", f'echo >>{project}/asked; exec "$REAL" "$@"')
    table = expman.jobs()
    assert (project / "asked").read_text() == "\n"
    assert table[
        ["project", "run", "status", "running_jobs", "queued_jobs"]
    ].to_numpy().tolist() == [
        [str(other), "busy/1", "running", 2, 1],
        [str(other), "waiting/1", "queued", 0, 1],
        [str(project), "finished/1", "complete", 0, 0],
    ]
    assert 1500 < table["time_left_s"][0] <= 1800
    assert 3 << 20 < table["size"][2] - len(runtime.archive().data) < 4 << 20
    capsys.readouterr()
    command("jobs")
    assert "left), 1 job queued (Resources); " in capsys.readouterr().out
    busy.cancel()
