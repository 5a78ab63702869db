"""A local run's first jobs, which are forks of one Python."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import local
from jupyter_expman.clusters.schedulers.base import NAME_PREFIX

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each starts by itself")


@pytest.fixture
def train():
    return lambda n: gate()


def roles(run):
    return sorted(job.name.rpartition("-")[2] for job in inside.local_jobs(run))


@pytest.mark.parametrize(("trials", "options"), [(3, {}), (2, {}), (3, {"env": {"A": "1"}})])
def test_each_job_is_started_once_and_is_known_by_its_own_name(train, trials, options):
    run = expman.run(train, {"n": range(trials)}, cluster="local", pool=3, **options)
    until_status(run, *["running"] * trials)
    assert roles(run) == ["driver", "driver", *(f"worker{slot}" for slot in range(trials))]
    assert sorted(run.job_ids) == sorted(job.id for job in inside.local_jobs(run))
    assert int(run.job_ids[0]) == inside.driver_pid(run)
    assert not {int(job) for job in run.job_ids} & {p.pid for p in psutil.Process().children(True)}
    open_gate()
    assert (run.wait().status, len(run.job_ids)) == ("complete", 2 + trials)
    until(lambda: not inside.processes_under(Path.cwd()))


def test_a_variable_that_python_reads_at_its_start_reaches_the_trial():
    run = expman.run(lambda: sys.flags.optimize, env={"PYTHONOPTIMIZE": "1"})
    assert run.trials[0].output() == 1


def test_a_driver_that_is_killed_at_once_has_a_successor(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    os.kill(int(run.job_ids[0]), signal.SIGKILL)
    open_gate()
    assert [trial.status for trial in run.wait().trials] == ["complete"]


def test_to_someone_who_may_not_look_closely_the_run_still_lives(train, monkeypatch):
    def readlink(path, real=os.readlink):
        if path.endswith("/fd/0"):
            raise PermissionError
        return real(path)

    run = expman.run(train, {"n": 0}, cluster="local")
    until_status(run, "running")
    monkeypatch.setattr(os, "readlink", readlink)
    assert (roles(run), run.refresh().status) == (["driver"] * 3, "running")


def test_a_worker_that_cannot_load_fails_the_submission_and_leaves_nothing(train, monkeypatch):
    Path("broken").mkdir()
    Path("broken/cloudpickle.py").write_text("raise ImportError('it is half installed')")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("broken"))
    with pytest.raises(expman.ExpmanError, match="it is half installed"):
        expman.run(train, {"n": 0})
    assert expman.runs() == []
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


def test_watching_a_driver_ends_when_it_does(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    driver = run.job_ids[0]
    assert local.watch_for_end(driver, 0.01)
    with subprocess.Popen(["sh", "-c", "sleep 1; touch gate"]):
        assert local.watch_for_end(driver, 3600)
    assert (run.refresh().status, local.watch_for_end(driver, 3600)) == ("complete", False)


def test_a_trial_has_no_input():
    run = expman.run(lambda: os.path.samestat(os.fstat(0), os.stat(os.devnull)))
    assert run.trials[0].output() is True


def test_a_fork_keeps_its_name_behind_words_that_an_emulator_adds():
    name = f"{NAME_PREFIX}a-worker0"
    code = f"import os, time; os.dup2(os.memfd_create({name!r}), 0); time.sleep(600)"
    words = [sys.executable, "-c", code, "a/runtime.zip", "together", f"{NAME_PREFIX}a-driver"]
    with subprocess.Popen(words, start_new_session=True) as job:
        try:
            until(lambda: (str(job.pid), name) in [(j.id, j.name) for j in local.Local().jobs()])
        finally:
            job.kill()


def test_workers_that_meet_a_limit_on_processes_are_left_to_the_driver(train, monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import os, sys\n"
        "def fork(real=os.fork, starter=os.getpid(), left=[1, 1, 1]):\n"
        "    if os.getpid() == starter and not (left and left.pop()):\n"
        "        open('refused', 'w').close()\n"
        "        raise BlockingIOError('Resource temporarily unavailable')\n"
        "    return real()\n"
        "if 'together' in sys.argv:\n"
        "    os.fork = fork\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    run = expman.run(train, {"n": range(3)}, cluster="local", pool=3)
    until_status(run, *["running"] * 3)
    assert Path("refused").exists()
    assert roles(run) == ["driver", "driver", "worker0", "worker1", "worker2"]
