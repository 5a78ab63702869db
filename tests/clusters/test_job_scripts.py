"""What jobs ask for, as a dry run shows it."""

import time
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.slurm import listings


@pytest.fixture
def dry_run(tmp_path, capsys):
    def dry_run(yaml="", profile="", scheduler="slurm", **options):
        (tmp_path / "DASK_CONFIG").write_text(f"jobqueue: {{{scheduler}: {{{yaml}}}}}")
        Path("expman.toml").write_text(f'[clusters.hpc]\nscheduler = "{scheduler}"\n{profile}')
        expman.run(time.time, {"seed": range(8)}, cluster="hpc", dry_run=True, **options)
        return capsys.readouterr().out

    return dry_run


@pytest.mark.parametrize(
    "yaml",
    [
        "env-extra: ['module load cuda'], job-extra: ['--qos=long'], account: '', project: ''",
        "job-script-prologue: module load cuda, job-extra-directives: '#SBATCH --qos=long', queue: ''",
    ],
)
def test_the_yamls_lines_reach_both_scripts_whatever_the_options(dry_run, yaml):
    lines = dry_run(yaml, "driver.walltime = '1h'", gpus=1).splitlines()
    assert [lines.count(line) for line in ("module load cuda", "#SBATCH --qos=long")] == [2, 2]
    assert [line for line in lines if line.startswith(("#SBATCH -A", "#SBATCH -p"))] == []
    assert "jobqueue.yaml" not in "".join(lines)


def test_the_yamls_earlier_and_present_names_both_count(dry_run):
    printed = dry_run(
        "job-extra: ['--a'], job-extra-directives: ['--b'], project: old, header-skip: ['-t ']"
    )
    assert {"#SBATCH --a", "#SBATCH --b", "#SBATCH -A old"} <= set(printed.splitlines())
    assert "#SBATCH -t" not in printed


@pytest.mark.parametrize(
    ("scheduler", "yaml", "profile", "named"),
    [
        ("slurm", "job-extra: ['--qos=long']", "job_extra_directives = ['--x']", "--qos=long"),
        ("slurm", "env-extra: ['module load a']", "job_script_prologue = []", "module load a"),
        (
            "slurm",
            "job-mem: 7GB",
            "memory = '1G'",
            "`memory` replaces this job-mem of jobqueue.yaml: 7GB",
        ),
        ("slurm", "log-directory: /logs, python: /opt/python", "", "log-directory, python"),
        ("pbs", "resource-spec: 'select=1:model=x'", "gpus = 1", "select=1:model=x"),
    ],
)
def test_what_is_not_used_of_the_yaml_is_named(dry_run, scheduler, yaml, profile, named):
    scripts, _, warnings = dry_run(yaml, profile, scheduler).partition("Warning:")
    assert (named in scripts, named in warnings) == (False, True)


@pytest.mark.parametrize(
    ("spec", "settings", "expected"),
    [
        (
            "select=1:ncpus=2:ngpus=1:mem=4gb:model=x",
            "per_job = 4",
            "select=1:ncpus=8:ngpus=4:mem=16gb:model=x",
        ),
        ("select=1:ncpus=2:ngpus=1", "gpus = 0.25", "select=1:ncpus=8:ngpus=1"),
        ("select=ncpus=2", "allocation = 'single'", "select=4:ncpus=2"),
        (
            "ncpus=2,mem=4gb,storage=gdata/a1",
            "allocation = 'single'",
            "ncpus=8,mem=16gb,storage=gdata/a1",
        ),
        ("nodes=1:ppn=2,mem=4gb", "allocation = 'single'", "nodes=4:ppn=2,mem=16gb"),
    ],
)
def test_a_resource_spec_is_one_workers_and_is_multiplied(dry_run, spec, settings, expected):
    assert f"#PBS -l {expected}\n" in dry_run(
        "", f"resource_spec = '{spec}'\n{settings}", "pbs", pool=4
    )


@pytest.mark.parametrize(
    ("scheduler", "directive", "inherited"),
    [
        ("slurm", "--tres-per-task=gres/gpu:1", ""),
        ("slurm", "--gres gpu:1 --qos=long -c4 --exclusive", "--qos=long"),
        ("slurm", "--segment=4", ""),
        ("slurm", "--nodelist=n1 -C a100", "--nodelist=n1 -C a100"),
        ("pbs", "-l mem=4gb,storage=gdata/a1", "-l storage=gdata/a1"),
        ("pbs", "-l ngpus=1 -P lab", "-P lab"),
    ],
)
def test_a_drivers_own_job_inherits_all_but_the_sizes(scheduler, directive, inherited):
    assert SCHEDULERS[scheduler].without_sizes(directive) == inherited


@pytest.mark.parametrize(
    ("scheduler", "settings", "server"),
    [
        ("slurm", {"job_extra_directives": ["-M far"]}, "far"),
        ("slurm", {"job_extra_directives": ["-Mfar"]}, "far"),
        ("slurm", {"job_extra_directives": ["--qos=a --clusters=far"]}, "far"),
        ("slurm", {"job_extra_directives": ["--cluster-constraint=x"]}, ""),
        ("pbs", {"queue": "gpu@far"}, "far"),
        ("pbs", {"queue": "gpu"}, ""),
    ],
)
def test_the_server_is_read_from_the_profile(scheduler, settings, server):
    assert SCHEDULERS[scheduler].server_in(settings) == server


@pytest.mark.parametrize(
    ("reason", "partitions", "is_never"),
    [
        *(
            (r, "gpu", True)
            for r in (
                "QOSMinGRES",
                "QOSNotAllowed",
                "AccountNotAllowed",
                "MaxMemPerLimit",
                "Reservation course was deleted",
                "QOSMaxGRESPerNode",
                "QOSMaxCpuPerJobLimit",
            )
        ),
        *(
            (r, "gpu", False)
            for r in (
                "Priority",
                "QOSMaxJobsPerUserLimit",
                "InvalidAccount",
                "PartitionNodeLimit",
                "None",
            )
        ),
        ("PartitionTimeLimit", "short,long", False),
    ],
)
def test_only_a_reason_that_cannot_clear_counts_as_never(reason, partitions, is_never):
    (job,) = listings.parse_queue(f"7|PENDING|30:00|expman-a-worker|{partitions}|normal|{reason}")
    assert bool(SCHEDULERS["slurm"].why_never(job.why_pending)) is is_never


def test_gpus_that_the_profile_asks_for_by_node_are_not_asked_for_twice(dry_run):
    printed = dry_run(profile="job_extra_directives = ['--gpus-per-node=1']", gpus=1)
    assert ("--gpus-per-node=1" in printed, "--gres" in printed) == (True, False)


def test_ranks_that_would_share_a_gpu_are_refused(dry_run):
    with pytest.raises(expman.ExpmanError, match="several ranks of one trial on a GPU"):
        dry_run(gpus=0.5, pool=2, mode="batch-sequential")


def test_a_pool_that_leaves_a_jobs_worker_idle_is_told_its_better_size(dry_run):
    printed = dry_run(pool=4, per_job=3, walltime="2h")
    assert "2 jobs, each with 3 workers and a walltime of 2h." in printed
    assert "leaves 2 workers idle: give a pool of 6" in printed


def test_a_yaml_that_cannot_be_read_is_named_with_its_line(dry_run):
    with pytest.raises(expman.ExpmanError, match=r"DASK_CONFIG.* is malformed.*line 1"):
        dry_run("queue: [gpu")
