import errno
import math
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman import ExpmanError
from jupyter_expman.store import records
from jupyter_expman.store.journal import Journal
from jupyter_expman.store.layout import Layout

from ..support.events import ended, launched, started

PATH = Path("events")
EVENTS = [launched(), started(0, 1), ended(0, 1, "error", error="line\n\x1e é"), started(1, 1)]
DATA = records.encode(EVENTS)
ENDS = [len(records.encode(EVENTS[: n + 1])) for n in range(len(EVENTS))]


def test_a_journal_cut_at_any_byte_gives_its_whole_records():
    for cut in range(len(DATA) + 1):
        whole = [end for end in ENDS if end <= cut]
        assert records.scan(DATA[:cut], PATH) == (
            EVENTS[: len(whole)],
            max(whole, default=0),
            False,
            max(whole, default=0),
        )


@given(st.integers(0, len(DATA) - 2), st.integers(1, 255))
def test_one_wrong_byte_costs_its_own_record_and_is_noticed(at, mask):
    data = bytearray(DATA)
    data[at] ^= mask
    hit = sum(end <= at for end in ENDS)
    scan = records.scan(bytes(data), PATH)
    assert scan.events == EVENTS[:hit] + EVENTS[hit + 1 :]
    assert scan.good_bytes == ([0, *ENDS])[hit]
    assert scan.damaged


def test_nan_and_the_infinities_survive():
    (event,) = records.scan(
        records.encode([ended(0, 1, "complete", metrics={"x": [math.nan, -math.inf, math.inf]})]),
        PATH,
    ).events
    assert str(event.metrics["x"]) == "[nan, -inf, inf]"


def test_a_record_of_a_newer_format_is_refused_by_name(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(records.ev, "FORMAT", 99)
        newer = records.encode(EVENTS)
    with pytest.raises(ExpmanError, match=r"events is in storage format 99.*Upgrade"):
        records.scan(newer, PATH)


def test_records_that_a_full_nfs_quota_dropped_are_written_again(project, monkeypatch):
    folder = Layout(project)
    folder.segment(1, 1).parent.mkdir(parents=True)
    journal = Journal(folder, 1, 1)
    journal.append(EVENTS[0])

    def drop_and_fail(fd):
        os.ftruncate(fd, 0)
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", drop_and_fail)
        with pytest.raises(OSError, match="quota"):
            journal.flush(sync=True)
    journal.append(EVENTS[1])
    journal.flush(sync=True)
    assert folder.read_events() == EVENTS[:2]
