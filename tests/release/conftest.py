import importlib.util
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman

from ..support.inside import processes_under
from .releases import HERE, MARK, RELEASES, Release, private_home


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path_factory):
    assert Path(expman.__file__).resolve().is_relative_to(HERE.parents[1].resolve())
    assert not importlib.util.find_spec(MARK)
    return Release(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def _ended_runs(release, tmp_path_factory):
    """Return where the release made its runs, and a copy of that folder as it left it."""
    place, copy = tmp_path_factory.mktemp("ended"), tmp_path_factory.mktemp("copy")
    (project := place / "project").mkdir()
    home = private_home(place / "home")
    release.run("make_ended_runs.py", cwd=project, env=home)
    (project / "readings.json").write_text(release.run("readings.py", cwd=project, env=home))
    return place, shutil.copytree(place, copy / "ended", symlinks=True)


@pytest.fixture
def old_project(_ended_runs, project, monkeypatch):
    """Work in the project of `make_ended_runs.py`, at the path that its files name."""
    place, copy = _ended_runs
    shutil.rmtree(place)
    shutil.copytree(copy, place, symlinks=True)
    monkeypatch.chdir(place / "project")
    for name, value in private_home(place / "home").items():
        monkeypatch.setenv(name, value)
    yield place / "project"
    while left := processes_under(place):
        for process in left:
            with suppress(psutil.Error):
                process.kill()
