"""Each key of a profile reaches the job scripts, in each of its spellings."""

import json
import re
from pathlib import Path

import pytest

import jupyter_expman as expman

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
OF_THE_DRIVER = (
    "account",
    "cores",
    "job_cpu",
    "job_directives_skip",
    "job_extra_directives",
    "job_mem",
    "job_script_epilogue",
    "job_script_prologue",
    "memory",
    "python",
    "queue",
    "resource_spec",
    "shebang",
    "walltime",
)


@pytest.fixture
def preview(capsys):
    def preview(**options):
        """Return what a dry run prints, without the parts that are random."""
        assert expman.run(lambda x: x, {"x": [1, 2]}, **{**options, "dry_run": True}) is None
        return re.sub(r"[0-9a-f]{12}", "", capsys.readouterr().out)

    return preview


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
def test_a_profiles_keys_reach_the_job_scripts(slurm, preview, left_out):
    keys = {key: key for key in KEYS} | {f"driver.{key}": key for key in OF_THE_DRIVER}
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
