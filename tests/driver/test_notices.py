"""Hearing of a run's end: `notify`, `expman wait`, and the time that is left."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState
from jupyter_expman.views.analysis import time_left

from ..support import events, inside
from ..support.waiting import gate, open_gate, until, until_status

HOOK = ["sh", "-c", 'echo "$EXPMAN_STATUS $0" >> heard; cat >> heard', "one word"]


def blocked(**options):
    def train(x):
        gate()
        return 1 / x

    run = expman.run(train, {"x": [1, 0]}, notify=HOOK, maximize="result", **options)
    until_status(run, "running", "queued")
    return run


def test_the_driver_tells_once_with_no_kernel_looking(cluster):
    run = blocked(cluster=cluster)
    open_gate()
    until(lambda: inside.has_ended_unseen(run))
    heard = Path("heard").read_text()
    assert heard.startswith(
        "complete one word\ntrain/1 has ended: 1 without a result (1 complete, 1 error)"
    )
    assert "Best: trial 0, with result = 1.\nTrial 1: ZeroDivisionError" in heard
    run.wait().refresh().cleanup()
    assert Path("heard").read_text() == heard


@pytest.mark.parametrize(
    ("end", "status"), [(expman.Run.cancel, "canceled"), (inside.kill_everything, "interrupted")]
)
def test_any_end_is_told_once(end, status):
    run = blocked(cluster="local")
    end(run)
    run.wait().refresh().refresh()
    assert [line for line in Path("heard").read_text().splitlines() if "one word" in line] == [
        f"{status} one word"
    ]


def test_a_project_from_someone_else_runs_no_command(tmp_path):
    run = blocked(cluster="local")
    inside.kill_everything(run)
    shutil.rmtree(tmp_path / "XDG_STATE_HOME")
    assert (run.refresh().status, Path("heard").exists()) == ("interrupted", False)


def test_a_command_that_fails_is_a_warning(capsys):
    run = expman.run(lambda: 1, notify="sh -c 'echo no relay; exit 7'")
    assert run.status == "complete"
    assert "the notify command sh exited with code 7. no relay" in capsys.readouterr().out


def test_wait_has_an_exit_code_for_each_end():
    def code(*words):
        return subprocess.run(
            [Path(sys.executable).with_name("expman"), "wait", *words], check=False
        ).returncode

    run = blocked(cluster="local")
    assert code("train/1", "--timeout", "1s") == 124
    run.cancel()
    assert code("train/1") == 3
    open_gate()
    run.resume()
    assert code("train/1") == 1
    run.trials[1].discard()
    assert code("train/1") == 0


def live(trials, *attempts):
    """Each attempt is a start, and an end or None. There are two workers."""
    happened = [events.launched(pool=2, mode="simultaneous", reads_format=ev.FORMAT)]
    for trial, (start, end) in enumerate(attempts):
        happened.append(
            ev.AttemptStarted(time=start, trial=trial, attempt=1, version=1, job_id="1", host="n")
        )
        happened += (
            [ev.AttemptEnded(time=end, trial=trial, attempt=1, status="complete")] if end else []
        )
    return RunState(trials).after(happened)


def test_the_time_left_follows_from_ended_trials_or_from_progress():
    state = live(7, (0, 100), (0, 100), (100, None), (120, None))
    assert (
        time_left.seconds(state, 150) == 250
    )  # the first worker is free at 200, and takes two more
    first = live(2, (0, None), (0, None))
    assert (time_left.seconds(first, 60), time_left.seconds(first, 60, {0: 0.25, 1: 0.5})) == (
        None,
        180,
    )
    assert time_left.seconds(live(3, (0, 100)), 150) is None  # it waits in the queue
    assert time_left.text(2110) == "about 35m left"


def test_a_budget_cuts_the_time_left_short():
    state = live(1000, (0, 100), (0, 100), (100, None), (120, None))
    assert time_left.seconds(state, 150) > 40_000
    state.launch = replace(state.launch, time=0, cores=2, budget={"core_hours": 1})
    assert time_left.seconds(state, 150) == 750


def test_a_restart_that_failed_does_not_change_the_time_left():
    again = {"trial": 0, "attempt": 2}
    state = live(7, (0, 100), (0, 100), (100, None), (120, None)).after(
        [
            ev.Asked(time=130, request="a", action="restart", trial=0),
            ev.AttemptStarted(time=130, version=1, job_id="1", host="n", **again),
            ev.AttemptEnded(time=131, status="error", cause="exception", **again),
        ]
    )
    assert (state.trials[0].status, len(state.trials[0].attempts)) == ("complete", 2)
    assert time_left.seconds(state, 150) == 250


@pytest.mark.parametrize(("saved", "left_s"), [({}, 90), ({"checkpoint": 1}, 30)])
def test_a_failed_restart_that_is_resumed_has_done_only_what_it_saved(saved, left_s):
    on_node = {"trial": 0, "version": 1, "job_id": "1", "host": "n"}
    state = live(2, (0, 100), (0, 100)).after(
        [
            ev.Asked(time=110, request="a", action="restart", trial=0),
            ev.AttemptStarted(time=110, attempt=2, **on_node),
            ev.AttemptEnded(time=170, trial=0, attempt=2, status="error", **saved),
            ev.Requeued(time=200, trials=[0]),
            ev.AttemptStarted(time=200, attempt=3, **on_node),
        ]
    )
    assert time_left.seconds(state, 210) == left_s


def test_a_trial_that_is_restarted_is_expected_to_take_as_long_as_before():
    state = live(1, (0, 100)).after(
        [
            ev.Asked(time=110, request="a", action="restart", trial=0),
            ev.AttemptStarted(time=110, trial=0, attempt=2, version=1, job_id="1", host="n"),
        ]
    )
    assert time_left.seconds(state, 130) == 80
