"""An ended run's table is read from a file of its own, which must never show what the journal does not."""

import math

import pytest
from pandas.testing import assert_frame_equal

import jupyter_expman as expman
from jupyter_expman.store import project as projects
from jupyter_expman.store import records

from ..support.waiting import until


def train(trial, n, kind):
    assert n != 2
    trial.log(loss=math.nan if n else 0.5)
    trial.info(text="ü\n\ud800", flag=bool(n))
    return {"large": 2**70 + n, "low": -math.inf, "kind": kind}


@pytest.fixture
def kept(project):
    expman.run(train, {"n": range(3), "kind": (1, 2)})
    return project / "expman_runs/train/1/table"


def fresh_table():
    projects._shared.cache_clear()
    return expman.get("train").table()


def test_it_spares_the_replay_and_equals_it(kept, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(records, "scan")
        quick = fresh_table()
    kept.unlink()
    assert_frame_equal(quick, fresh_table())
    assert quick["status"].tolist() == ["complete", "complete", "error"]


def test_a_damaged_one_is_passed_over(kept):
    whole, data = fresh_table(), kept.read_bytes()
    for spoiled in (data.replace(b"0.5", b"0.7"), data[:-9], data[:20], b"", bytes(len(data))):
        kept.write_bytes(spoiled)
        assert_frame_equal(fresh_table(), whole)


def test_one_from_before_a_discard_or_a_restart_is_passed_over(kept):
    run, before = expman.get("train"), kept.read_bytes()
    run.trials[0].discard()
    kept.write_bytes(before)
    assert fresh_table()["status"][0] == "discarded"
    run.refresh().trials[0].restart()
    assert fresh_table()["status"][0] != "discarded"
    until(lambda: run.refresh().status == "complete")
    assert fresh_table()["loss"][0] == 0.5


def test_a_refresh_makes_it_again_and_then_leaves_it_alone(kept):
    data = kept.read_bytes()
    kept.unlink()
    expman.get("train").refresh()
    made = kept.stat().st_ino
    expman.get("train").refresh()
    assert (kept.read_bytes(), kept.stat().st_ino) == (data, made)


def test_a_deleted_run_shows_no_table(kept):
    run = expman.get("train")
    run.delete()
    with pytest.raises(expman.ExpmanError, match="was deleted"):
        run.table()
