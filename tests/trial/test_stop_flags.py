import os

import pytest

from jupyter_expman.trial.stop_flags import Stop, flags_at, path_of, shared_flags


@pytest.mark.parametrize("is_from_conda", [False, True])
def test_a_child_process_can_open_the_flags_of_its_trial(monkeypatch, is_from_conda):
    if is_from_conda:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    flags, fd = shared_flags()
    opened = flags_at(path_of(os.getpid(), fd))
    flags.stop = Stop.REQUESTED
    assert opened.stop == Stop.REQUESTED
    os.close(fd)
