"""A driver that was replaced may write on, and a cache may show a later driver's records first."""

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.model import events as ev
from jupyter_expman.store import records

from ..driver.test_takeover import kill_driver, until_steady
from ..support import inside
from ..support.waiting import gate, open_gate, until


def start():
    return expman.run(lambda trial: trial.log(x=1) or gate(), cluster="local")


def test_what_a_replaced_driver_writes_later_is_void():
    kill_driver(run := start(), 1)
    until_steady(run, 2)
    with inside.job_folder(run).segment(1, 1).open("ab") as old:
        old.write(records.encode([ev.RunEnded(status="canceled")]))
    assert run.refresh().status == "running"
    kill_driver(run, 2)
    open_gate()
    assert (run.wait().status, len(run.trials[0].attempts)) == ("complete", 1)


def test_a_later_drivers_records_wait_for_those_that_it_had_read():
    run = start()
    folder = inside.job_folder(run)
    until(lambda: b"AttemptStarted" in files.read(folder.segment(1, 1)))
    inside.programs(run, "driver")[0].kill()
    until(lambda: files.read(folder.segment(1, 2)))
    open_gate()
    until(lambda: b"RunEnded" in files.read(folder.segment(1, 2)))
    whole = folder.segment(1, 1).read_bytes()
    folder.segment(1, 1).write_bytes(whole[:50])
    run.refresh()
    assert inside.stored(run).recorded().live
    folder.segment(1, 1).write_bytes(whole)
    assert (run.refresh().status, run.trials[0].metrics) == ("complete", {"x": 1})


@pytest.mark.parametrize("was_killed", [False, True])
def test_an_attempt_that_a_replaced_driver_began_is_not_taken_for_the_trials_end(was_killed):
    run = expman.run(lambda trial, n: gate() or str(trial.dir), {"n": range(2)}, cluster="local")
    folder = inside.job_folder(run)
    files.write(folder.attempt_file(1, 1, "log"), b"")
    if was_killed:
        folder.write_exit(ev.AttemptEnded(trial=1, attempt=1, status="canceled"))
    open_gate()
    assert ("/moved/" in run.wait().trials[1].metrics["result"]) is not was_killed
