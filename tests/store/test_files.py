import errno
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from jupyter_expman import files
from jupyter_expman.model import events as ev
from jupyter_expman.store.job_folder import Contact, JobFolder
from jupyter_expman.trial import checkpoints

from ..support.events import ended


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
    real_open, failures = open, [OSError(errno.ESTALE, "Stale file handle")] * 2

    def stale_at_first(path, *arguments):
        if failures:
            raise failures.pop()
        return real_open(path, *arguments)

    monkeypatch.setattr(files, "open", stale_at_first, raising=False)
    assert (files.read(project / "file"), failures) == (b"new", [])


def test_of_many_claims_exactly_one_wins(project):
    def claim(number):
        files.write(project / f"staged{number}" / "owner", str(number).encode())
        return files.claim(project / f"staged{number}", project / "prize")

    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(claim, range(8)))
    assert won.count(True) == 1
    assert (project / "prize" / "owner").read_text() == str(won.index(True))


def test_no_small_file_of_a_job_folder_reads_as_whole_when_cut_at_any_byte(project):
    folder = JobFolder(project)
    request = ev.Asked(request="r", action="stop")
    folder.mark("uid", project)
    folder.announce(1, 1, Contact("7", "address"))
    folder.write_exit(ended(0, 1, "complete"))
    folder.send_request(1, request)
    checkpoints.write(folder.checkpoint_file(0, 0), {"state": [1, 2]})

    def read_checkpoint():
        with suppress(files.DamagedError):
            return checkpoints.read(folder.checkpoint_file(0, 0))

    readers = {
        "marker.json": folder.marker,
        "contact.json": lambda: folder.contact(1)[1],
        "1.exit": lambda: folder.read_exit(0, 1),
        "r": lambda: folder.requests(1, set()),
        "checkpoint-0.pkl": read_checkpoint,
    }
    for path in list(files.walk(project)):
        read = readers.pop(path.name)
        data, whole = path.read_bytes(), read()
        assert whole
        for cut in range(len(data.rstrip(b" \n"))):
            path.write_bytes(data[:cut])
            assert not read()
    assert readers == {}
