"""A release's options and profile keys are still taken, and leaving one out means what it meant."""

import json
import re
from pathlib import Path

import pytest

import jupyter_expman as expman

# Values of each form that a release took.
OPTIONS = {
    "cores": [2],
    "memory": ["1GB"],
    "gpus": [0],
    "walltime": ["4h", "04:00:00"],
    "queue": ["other"],
    "account": ["physics", 1234],
    "env": [{"SITE": "north", "LEVEL": 3}],
    "mode": ["sequential", "simultaneous", "batch-sequential", "batch-simultaneous"],
    "cluster": ["local"],
    "pool": [0, 2],
    "retries": [2],
    "trial_timeout": ["90m", 30, 0.5],
    "max_trials": [40],
    "max_time": ["12h", 3600],
    "include": ["data.txt", Path("data.txt"), ["*.txt"], (Path("data.txt"),)],
    "dry_run": [True],
    "again": [True],
    "debug": [True],
    "setup": [dict],
    "strategy": ["grid", "random", "bayes"],
    "where": ["x > 1"],
    "prune": ["median", "halving"],
    "experiment": ["other"],
    "output_path": ["results", Path("results")],
    "note": ["a remark"],
    "maximize": ["accuracy", "accuracy:max"],
    "minimize": ["loss", "loss:min"],
    "seed": [0, 2**40],
}
NEEDS = {
    ("pool", 0): {"mode": "sequential"},
    ("max_trials", 40): {"strategy": "random"},
    ("strategy", "random"): {"max_trials": 2},
    ("strategy", "bayes"): {"max_trials": 2, "minimize": "loss"},
    ("prune", "median"): {"minimize": "loss"},
    ("prune", "halving"): {"minimize": "loss"},
}

# A value, and the text by which it shows in the job scripts, if it does.
KEYS = {
    "account": ("physics", "physics"),
    "allocation": ("jobs", ""),
    "cores": (3, "--cpus-per-task=3"),
    "env": ({"SITE": "north"}, "north"),
    "gpus": ("a100:2", "a100:2"),
    "grace": ("3m", ""),
    "interface": ("lo", ""),
    "job_cpu": (5, "--cpus-per-task=5"),
    "job_directives_skip": (["--mem"], ""),
    "job_extra_directives": (["--constraint=fast"], "--constraint=fast"),
    "job_mem": ("7GB", "--mem=7G"),
    "job_script_epilogue": (["echo after"], "echo after"),
    "job_script_prologue": ("echo before", "echo before"),
    "launcher": ("nice -n 5", "nice -n 5"),
    "memory": ("3GiB", "--mem=3072M"),
    "python": ("python3", ""),
    "queue": ("other", "other"),
    "resource_spec": ("select=1", ""),
    "scheduler": ("Slurm", "#SBATCH"),
    "scratch": ("elsewhere", "elsewhere"),
    "shebang": ("#!/bin/bash -l", "#!/bin/bash -l"),
    "walltime": ("5h", "05:00:00"),
    "workdir": (".", ""),
}
OTHER_SPELLINGS = {
    "project": "account",
    "job_extra": "job_extra_directives",
    "env_extra": "job_script_prologue",
    "header_skip": "job_directives_skip",
    "job-script-prologue": "job_script_prologue",
}
IGNORED_KEYS = """dashboard_address death_timeout extra job_name local_directory log_directory
n_workers name nanny processes protocol scheduler_options security shared_temp_directory
silence_logs worker_command worker_extra_args""".split()  # noqa: SIM905


@pytest.fixture
def preview(capsys):
    def preview(**options):
        """Return what a dry run prints, without the parts that are random."""
        assert expman.run(lambda x: x, {"x": [1, 2]}, **{**options, "dry_run": True}) is None
        return re.sub(r"[0-9a-f]{12}", "", capsys.readouterr().out)

    return preview


def test_run_takes_each_option_in_each_form(pinned, preview):
    Path("data.txt").touch()
    for name in pinned["options"]["run"]:
        for value in OPTIONS[name]:
            needed = next((more for key, more in NEEDS.items() if key == (name, value)), {})
            assert "dry run" in preview(**{name: value}, **needed)


def test_none_and_the_releases_defaults_mean_the_same_as_no_options(pinned):
    def fails_once(trial, x):
        assert x == 1

    defaults = pinned["options"]["run"]
    runs = [
        expman.run(fails_once, {"x": [1, 2]}, **options)
        for options in ({}, defaults, dict.fromkeys(defaults))
    ]
    assert [run.id for run in runs] == ["fails_once/1", "fails_once/2", "fails_once/3"]
    for run in runs:
        ends = [[attempt.status for attempt in trial.attempts] for trial in run.trials]
        assert ends == [["complete"], ["error"]]


def test_a_pool_alone_waits_and_gives_each_worker_its_own_trial():
    run = expman.run(lambda trial, x: trial.world_size, {"x": [1, 2]}, pool=2)
    assert (run.status, [trial.output() for trial in run.trials]) == ("complete", [1, 1])


def test_resume_takes_each_option_in_each_form(pinned, old_project, capsys):
    run = expman.get("search")
    for name in pinned["options"]["resume"]:
        # With more trials than it has, the search would go on.
        for value in [None, *([len(run.trials)] if name == "max_trials" else OPTIONS[name])]:
            function = (lambda x, depth: x) if name == "include" else None
            assert run.resume(function, **{name: value}) == run
            assert "nothing to resume" in capsys.readouterr().out


def write_profile(name, settings):
    lines = [f"[clusters.{name}]"]
    for key, value in settings.items():
        pairs = value.items() if isinstance(value, dict) else [("", value)]
        lines += [f"{key}.{inner}".rstrip(".") + f" = {json.dumps(item)}" for inner, item in pairs]
    Path("expman.toml").write_text("\n".join(lines))


@pytest.mark.parametrize(
    "left_out",
    [(), ("job_cpu", "job_mem", "job_directives_skip")],
    ids=["all keys", "without those that override others"],
)
def test_a_profiles_keys_reach_the_job_scripts(pinned, slurm, preview, left_out):
    keys = {key: key.removeprefix("driver.") for key in pinned["profile keys"] if key != "ssh"}
    keys = {key: name for key, name in keys.items() if name not in left_out}
    settings = {key: KEYS[name][0] for key, name in keys.items()}
    write_profile("hpc", {**settings, **dict.fromkeys(IGNORED_KEYS, 1)})
    driver, worker = preview(cluster="hpc").split("The worker's script")
    overridden = () if left_out else ("cores", "memory", "job_mem")
    assert [
        key
        for key, name in keys.items()
        if name not in overridden and KEYS[name][1] not in (worker if key == name else driver)
    ] == []


def test_a_profile_takes_the_other_spellings_of_its_keys(slurm, preview):
    write_profile("slurm", {name: KEYS[name][0] for name in OTHER_SPELLINGS.values()})
    expected = preview(cluster="slurm")
    for prologue in ("env_extra", "job-script-prologue"):
        keys = [prologue, "project", "job_extra", "header_skip"]
        write_profile("slurm", {key: KEYS[OTHER_SPELLINGS[key]][0] for key in keys})
        assert preview(cluster="slurm") == expected


def test_a_profile_takes_the_key_ssh(preview):
    """The value is one that is refused, so that nothing tries to log in."""
    write_profile("hpc", {"scheduler": "slurm", "ssh": "two words"})
    with pytest.raises(expman.ExpmanError, match="must be a host"):
        preview(cluster="hpc")
