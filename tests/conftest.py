import functools
import os
import random
import shutil
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

from jupyter_expman.manager.guards import end_jobs
from jupyter_expman.options import declarations
from jupyter_expman.store.project import Project

from .support import slurm as slurm_support
from .support import slurm_versions
from .support.inside import BATCH_CLUSTERS, processes_under
from .support.kernel import started_kernel

pytest_plugins = ["tests.support.large_process", "tests.support.quick"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    needs_hardware = item.get_closest_marker("gpu") or "cannot be installed" in str(report.longrepr)
    if report.skipped and os.environ.get("CI") == "true" and not needs_hardware:
        report.outcome = "failed"
        report.longrepr = f"With CI=true a skip fails. {report.longrepr[-1]}"
    return report


def pytest_collection_modifyitems(config, items):
    """A test of what a later Slurm has brought is left to the run on that Slurm."""
    marks = {item: mark for item in items if (mark := item.get_closest_marker("slurm_since"))}
    if marks and slurm_support.which("slurmd"):
        early = [item for item, mark in marks.items() if slurm_versions.release() < mark.args[0]]
        config.hook.pytest_deselected(items=early)
        items[:] = [item for item in items if item not in early]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Work in an empty project, with none of the user's own configuration."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_STATE_HOME", "DASK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("SLURM_JOB_ID", "PBS_JOBID", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    # No test may reach a real cluster by accident: without the fixture, Slurm's commands fail.
    (tmp_path / "no-slurm.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "no-slurm.conf"))
    yield folder
    while left := processes_under(tmp_path):
        for process in left:
            with suppress(psutil.Error):
                process.kill()


@pytest.fixture(autouse=True)
def _same_seeds_each_time(monkeypatch):
    """A run that names no seed draws one. Here that must not decide whether a test passes."""
    monkeypatch.setattr(
        declarations, "new_seed", functools.partial(random.Random(0).getrandbits, 32)
    )


@pytest.fixture(scope="session")
def _slurm():
    if missing := [
        program for program in slurm_support.PROGRAMS if not slurm_support.which(program)
    ]:
        pytest.skip(f"{', '.join(missing)} not found; scripts/install-test-tools.sh installs them")
    with slurm_support.private_slurm() as started:
        yield started


@pytest.fixture
def slurm(_slurm, project, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", _slurm.env["SLURM_CONF"])
    yield _slurm
    _slurm.empty()
    _slurm.run("scontrol", "update", "PartitionName=other", "State=UP")


@pytest.fixture(params=["local", *BATCH_CLUSTERS])
def cluster(request, project):
    if request.param == "slurm":
        request.getfixturevalue("slurm")
    yield request.param
    if request.param == "pbs":
        for run in Project(project).runs():
            end_jobs(run.snapshot().recorded.launch)


@pytest.fixture
def kernel(project):
    with started_kernel(project) as started:
        yield started


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Put a site's shell script in front of a command. It finds the real one in $REAL."""

    def wrap(command, body, patch=monkeypatch):
        script = tmp_path / "bin" / command
        script.parent.mkdir(exist_ok=True)
        script.write_text(f"#!/bin/sh\nREAL={shutil.which(command)}\n{body}\n")
        script.chmod(0o755)
        patch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")

    return wrap
