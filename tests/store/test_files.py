import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jupyter_expman.store import files


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(project):
    path = project / "kept"
    files.write(path, b"old")

    def fail():
        with files.replacing(path) as file:
            file.write(b"half")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert [(p.name, p.read_bytes()) for p in project.iterdir()] == [("kept", b"old")]


def test_a_stale_nfs_handle_is_opened_again(project, monkeypatch):
    (project / "file").write_bytes(b"new")
    real_open, failures = Path.open, [OSError(errno.ESTALE, "Stale file handle")] * 2

    def stale_at_first(path, *arguments):
        if failures:
            raise failures.pop()
        return real_open(path, *arguments)

    monkeypatch.setattr(Path, "open", stale_at_first)
    assert files.read(project / "file") == b"new"


def test_of_many_claims_exactly_one_wins(project):
    def claim(number):
        files.write(project / f"staged{number}" / "owner", str(number).encode())
        return files.claim(project / f"staged{number}", project / "prize")

    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(claim, range(8)))
    assert won.count(True) == 1
    assert (project / "prize" / "owner").read_text() == str(won.index(True))
