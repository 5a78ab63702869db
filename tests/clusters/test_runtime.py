"""The copy of this package that jobs run is cached, and the cache must never be stale or damaged."""

import io
import shutil
import subprocess
import sys
import zipfile

import pytest

from jupyter_expman.clusters import runtime

from ..support.inside import flip_byte


@pytest.fixture
def cached(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("static", "labextension")
    shutil.copytree(
        runtime.IMPORT_ROOT / "jupyter_expman", tmp_path / "jupyter_expman", ignore=ignored
    )
    monkeypatch.setattr(runtime, "IMPORT_ROOT", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/expman/runtime"


anew = runtime.archive.__wrapped__  # as in a new process


def test_a_second_process_does_not_zip_again(cached, monkeypatch):
    first = anew()
    monkeypatch.delattr(runtime, "_zipped")
    assert anew() == first


def test_an_upgrade_reaches_the_next_run(cached, tmp_path):
    before = anew()
    (tmp_path / "jupyter_expman/model/names.py").write_text("NEW = 1\n")
    after = anew()
    assert after.digest != before.digest
    with zipfile.ZipFile(io.BytesIO(after.data)) as zipped:
        assert zipped.read("jupyter_expman/model/names.py") == b"NEW = 1\n"
        assert b"NEW" in zipped.read("jupyter_expman/model/names.pyc")


@pytest.mark.parametrize("fault", [flip_byte, lambda path: (path.unlink(), path.mkdir())])
def test_a_damaged_or_unwritable_cache_is_passed_over(cached, fault):
    anew()
    fault(cached)
    with zipfile.ZipFile(io.BytesIO(anew().data)) as zipped:
        assert zipped.testzip() is None


COUNT_OPENS = """
import inspect, sys
sys.path.insert(0, archive := sys.argv[1])
import jupyter_expman.model
opens = []
sys.addaudithook(lambda event, about: event == "open" and about[0] == archive and opens.append(1))
from jupyter_expman.model import clock
print(len(opens), clock.__file__.removeprefix(archive), inspect.getsource(clock.now).split()[0])
"""


def test_a_module_of_the_archive_is_read_once_and_shows_its_source(tmp_path):
    runtime.install(archive := tmp_path / "runtime.zip")
    said = subprocess.check_output([sys.executable, "-c", COUNT_OPENS, archive], text=True)
    assert said.split() == ["1", "/jupyter_expman/model/clock.py", "def"]
