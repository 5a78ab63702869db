import os
from pathlib import Path

import pytest

import jupyter_expman as expman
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
    profile("gpus = 1")
    assert expman.run(lambda lr: lr, {"lr": [0.1, 0.2]}, cluster="hpc", dry_run=True) is None
    trials, driver, worker = capsys.readouterr().out.split("'s script:")
    assert trials.splitlines()[1:4] == ["trial  lr", "0      0.1", "1      0.2"]
    assert ("--gres=gpu:1" in driver, "--gres=gpu:1" in worker) == (False, True)
    assert [path.name for path in project.iterdir()] == ["expman.toml"]


def test_a_sound_cluster_passes_every_stage_and_the_check_leaves_nothing(cluster, capsys):
    command(f"check {cluster} --pool 2")
    printed = capsys.readouterr().out
    assert printed.count("✓") == (4 if cluster == "local" else 8)
    assert printed.endswith("works.\n")
    assert (
        [name for name in os.listdir("expman_runs") if name[0] != "."]
        == os.listdir("expman_runs/.jobs")
        == []
    )


LIMIT = '[ "$(squeue -h | wc -l)" -ge 3 ] && echo QOSMaxSubmitJobPerUserLimit >&2 && exit 1; exec "$REAL" "$@"'
NOT_FROM_A_JOB = '[ -n "$IN_A_JOB" ] && echo "Access denied" >&2 && exit 1; exec "$REAL" "$@"'


@pytest.mark.parametrize(
    ("settings", "sbatch", "stage", "words"),
    [
        ("gpus = 9", None, "The worker's request is accepted", "`gpus`"),
        (
            'driver.queue = "nowhere"',
            None,
            "The driver's request is accepted",
            "[clusters.NAME.driver]",
        ),
        (
            "",
            LIMIT,
            "There is room for the pool of 2 and two more jobs",
            "Only 3 jobs could be queued",
        ),
        (
            "job_script_prologue = ['exit 1']",
            None,
            "The nodes see the job folder and this Python",
            "`scratch`",
        ),
        (
            "job_script_prologue = ['export IN_A_JOB=1']",
            NOT_FROM_A_JOB,
            "A job can submit jobs",
            "Access denied",
        ),
        ("interface = 'ib9'", None, "A worker connects and runs a trial", "`interface`"),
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
        [str(other), "busy/1", "running", 3, 1],
        [str(other), "waiting/1", "queued", 0, 1],
        [str(project), "finished/1", "complete", 0, 0],
    ]
    assert 1500 < table["time_left_s"][0] <= 1800
    assert 3 << 20 < table["size"][2] < 5 << 20
    capsys.readouterr()
    command("jobs")
    assert "left), 1 job queued (Resources); " in capsys.readouterr().out
    busy.cancel()
