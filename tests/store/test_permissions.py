"""A copy is never more open than its original."""

import os
import stat

import pytest

from jupyter_expman import files
from jupyter_expman.store import copying, far_runs
from jupyter_expman.store.layout import Layout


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
    origin, destination = Layout(tmp_path / "a"), Layout(tmp_path / "b")
    files.write(origin.path / "key", b"x")
    (origin.path / "key").chmod(mode)
    (entry,) = files.entries([origin.path])
    if is_mirrored:
        far_runs.mirror(origin, destination, [entry])
    else:
        copying.copy(entry, origin, destination)
    assert stat.S_IMODE((destination.path / "key").stat().st_mode) == expected
