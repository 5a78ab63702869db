"""A copy is never more open than its original."""

import os
import stat

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.manager.launch.run_again import run_again
from jupyter_expman.model.spec import RunSpec
from jupyter_expman.store import copying, mirror
from jupyter_expman.store.job_folder import JobFolder
from jupyter_expman.store.project import Project
from jupyter_expman.store.run_folder import Refreshed, RunFolder

from ..support import inside
from ..support.commands import write


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(
    ("mode", "expected"), [(0o600, 0o600), (0o400, 0o600), (0o750, 0o640), (0o666, 0o644)]
)
def test_a_copy_is_as_closed_as_its_original(tmp_path, mode, expected, is_mirrored):
    origin, destination = JobFolder(tmp_path / "a"), RunFolder(tmp_path / "b" / "1")
    destination.write_spec(RunSpec("", 0, "", {}, 0))
    files.write(origin.path / "key", b"x")
    (origin.path / "key").chmod(mode)
    (entry,) = files.entries([origin.path])
    if is_mirrored:
        cursor = mirror.cursor_of(destination, mirror.WHOLE_RUN, Refreshed(), verify=False)
        mirror.mirror(origin, destination, cursor, Refreshed())
    else:
        copying.copy(entry, origin, destination)
    assert stat.S_IMODE((destination.path / "key").stat().st_mode) == expected


def readable_by_others(folder, text):
    return [
        path.name
        for path in files.walk(folder)
        if text in path.read_bytes() and path.stat().st_mode & 0o044
    ]


@pytest.mark.parametrize("closed", ["keys/login.json", "keys"])
def test_frozen_copies_of_private_files_and_modules_are_private(project, closed):
    source = "import json, my_keys\nprint(json.load(open('keys/login.json')), my_keys.WORD)"
    write({"train.py": source, "my_keys.py": "WORD = 'Zq5hush'", "keys/login.json": '"Zq5hush"'})
    (project / "my_keys.py").chmod(0o600)
    (project / closed).chmod(0o700)
    run = expman.run(expman.script("train.py"), cluster="local").wait()
    write({"my_keys.py": "WORD = 'new'", "keys/login.json": '"new"'})
    run.trials[0].restart()
    assert run.wait().trials[0].logs().count("Zq5hush Zq5hush") == 2
    again = run_again(Project(project), inside.stored(run), {}, {})
    assert expman.get(again.id).wait().trials[0].logs() == "Zq5hush Zq5hush\n"
    assert set(readable_by_others(project / "expman_runs", b"Zq5hush")) == {"1.log", "2.log"}
    assert "manifest.json" in readable_by_others(inside.stored(run).code_dir, b"import json")
