"""This machine as a scheduler."""

import os
import subprocess
import sys
import venv
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import local
from jupyter_expman.clusters.schedulers.base import NAME_PREFIX

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    return lambda n: gate()


@pytest.mark.parametrize(("trials", "options"), [(3, {}), (2, {}), (3, {"env": {"A": "1"}})])
def test_each_job_is_started_once_and_is_known_by_its_own_name(train, trials, options):
    run = expman.run(train, {"n": range(trials)}, cluster="local", pool=3, **options)
    until_status(run, *["running"] * trials)
    until(lambda: len(run.refresh().job_ids) == trials + 2)
    pool = [job for job in inside.local_jobs(run) if not job.after]
    assert sorted(job.slot for job in pool) == list(range(trials))
    assert sorted(run.job_ids) == sorted(job.id for job in inside.local_jobs(run))
    assert len(inside.programs(run, "driver")) == 1
    assert not {int(job) for job in run.job_ids} & {p.pid for p in psutil.Process().children(True)}
    open_gate()
    assert run.wait().status == "complete"
    # If the job that they wait for ends first, successors are queued behind another.
    jobs = inside.state(run).jobs.values()
    assert {job.job_id for job in jobs if not job.after} == {job.id for job in pool}
    until(lambda: not inside.processes_under(Path.cwd()))


def test_a_variable_that_python_reads_at_its_start_reaches_the_trial():
    run = expman.run(lambda: sys.flags.optimize, env={"PYTHONOPTIMIZE": "1"})
    assert run.trials[0].output() == 1


def test_a_worker_that_cannot_load_ends_the_run_with_its_own_words(train, monkeypatch):
    Path("broken").mkdir()
    Path("broken/cloudpickle.py").write_text("raise ImportError('it is half installed')")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("broken"))
    run = expman.run(train, {"n": 0})
    assert (run.status, "it is half installed" in run.reason) == ("error", True)
    until(lambda: not inside.processes_under(Path.cwd()))


def test_another_python_that_lacks_psutil_is_refused_at_submission(train, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    (packages / "cloudpickle").symlink_to(Path(__import__("cloudpickle").__file__).parent)
    Path("expman.toml").write_text(
        f'[clusters.bare]\nscheduler = "local"\npython = "{tmp_path}/bare/bin/python"'
    )
    with pytest.raises(expman.ExpmanError, match="No module named 'psutil'"):
        expman.run(train, {"n": 0}, cluster="bare")


def test_a_trial_has_no_input():
    run = expman.run(lambda: os.path.samestat(os.fstat(0), os.stat(os.devnull)))
    assert run.trials[0].output() is True


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="this Python has no memfd_create")
def test_a_job_of_the_first_release_keeps_its_name_behind_words_that_an_emulator_adds(monkeypatch):
    name = f"{NAME_PREFIX}a-worker0"
    code = f"import os, time; os.dup2(os.memfd_create({name!r}), 0); time.sleep(600)"
    words = [sys.executable, "-c", code, "a/runtime.zip", "together", f"{NAME_PREFIX}a-driver"]
    with subprocess.Popen(words, start_new_session=True) as job:
        try:
            until(lambda: (str(job.pid), name) in [(j.id, j.name) for j in local.Local().jobs()])
            # Someone in another group may not look so closely. To them the run still lives.
            monkeypatch.setattr(local, "_taken_name", Mock(side_effect=PermissionError))
            assert (str(job.pid), words[-1]) in [(j.id, j.name) for j in local.Local().jobs()]
        finally:
            job.kill()


def test_a_walltime_that_passes_before_a_worker_is_ready_ends_the_run_with_the_setting(train):
    Path("slow").write_text('#!/bin/sh\ncase "$*" in *" worker "*) sleep 600;; esac; exec "$@"')
    Path("slow").chmod(0o755)
    Path("expman.toml").write_text('[clusters.local]\nlauncher = "./slow"\nwalltime = "2s"')
    run = expman.run(train, {"n": 0}, cluster="local").wait(120)
    assert (run.status, "longer `walltime`" in run.reason) == ("error", True)
