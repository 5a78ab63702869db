import pytest

from jupyter_expman.clusters.schedulers.base import Job, JobState
from jupyter_expman.control import retries
from jupyter_expman.control.attempts import Evidence, settle
from jupyter_expman.control.effects import Traces
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState

from ..support.events import ended, launched, started


def play(launch, *ends, whole=False):
    """Run one trial through attempts that end in these ways, as a driver would."""
    state = RunState(1).after([launch])
    for end in ends:
        if end == "resume":
            state = state.after([ev.Requeued(trials=[0])])
            continue
        assert state.trials[0].status == "queued"
        attempt = state.trials[0].next_attempt
        state = state.after([started(0, attempt, whole_walltime=whole)])
        state = state.after([retries.decide(state.trials[0], ended(0, attempt, **end), launch)])
    return state.trials[0]


KILLED = {"status": "interrupted", "cause": "signal", "reason": "Killed."}
WALLTIME = {"status": "interrupted", "cause": "walltime"}
ERROR = {"status": "error"}


def test_errors_are_retried_only_as_often_as_asked_and_afresh_after_a_resume():
    assert play(launched(), ERROR).status == "error"
    assert play(launched(retries=2), ERROR, KILLED, ERROR).status == "queued"
    assert play(launched(retries=2), ERROR, ERROR, ERROR).status == "error"
    assert play(launched(retries=1), ERROR, ERROR, "resume", ERROR).status == "queued"


def test_interruptions_are_retried_for_as_long_as_they_make_progress():
    assert play(launched(), *({**KILLED, "checkpoint": n} for n in range(1, 50))).status == "queued"
    stuck = play(launched(), *[{**KILLED, "checkpoint": 1}] * 6)
    assert stuck.status == "interrupted"
    assert stuck.reason.startswith(
        "Killed. The trial had 5 interruptions in a row with no progress"
    )


def test_a_trial_cannot_fit_only_once_it_has_had_a_whole_job():
    late_start = play(launched(walltime_s=3600), WALLTIME)
    assert late_start.status == "queued"
    assert retries.needs_whole_walltime(late_start)
    assert (
        "does not fit in the walltime of 1h"
        in play(launched(walltime_s=3600), WALLTIME, whole=True).reason
    )
    assert (
        play(launched(walltime_s=3600), {**WALLTIME, "checkpoint": 1}, whole=True).status
        == "queued"
    )


def test_only_attempts_whose_work_was_kept_use_up_the_timeout():
    launch = launched(trial_timeout_s=100)
    trial = play(
        launch,
        {**KILLED, "checkpoint": 30 * 10**9, "time": 45},
        {**KILLED, "checkpoint": 30 * 10**9, "time": 50},
    )
    assert retries.time_allowed_s(trial, launch) == 70


@pytest.mark.parametrize(
    ("fate", "status", "words"),
    [
        (JobState.OUT_OF_MEMORY, "error", "ran out of memory with 4.0 GB. Resume with more"),
        (JobState.TIMEOUT, "interrupted", "reached the walltime of 4h"),
        (JobState.NODE_FAILED, "interrupted", "(job 7 on node) was lost when its node failed"),
        (JobState.PREEMPTED, "interrupted", "was preempted"),
    ],
)
def test_a_lost_workers_fate_becomes_the_trials_reason(fate, status, words):
    launch = launched(scheduler="slurm", memory_bytes=4 << 30, walltime_s=4 * 3600)
    end = settle(started(0, 1), Evidence(Job("7", "name", fate), Traces(None), 0, False), launch)
    assert end.status == status
    assert words in end.reason


@pytest.mark.parametrize(
    ("saved_and_read", "status"),
    [
        ([(1, 0), (2, 1), (3, 2), (4, 3)], "queued"),
        ([(1, 0), (1, 1)], "error"),  # no new file
        ([(1, 0), (2, 0)], "error"),  # it started over
        ([(2, 0), (3, 1), (4, 1)], "error"),  # it only ever reads its cache
    ],
)
@pytest.mark.parametrize("in_checkpoint_dir", [False, True])
def test_a_scripts_files_are_progress_while_it_goes_on_from_them(
    saved_and_read, status, in_checkpoint_dir
):
    ends = (
        {
            **WALLTIME,
            "saved_at": saved,
            "resumed_from": read,
            "checkpoint": saved * 10**9 * in_checkpoint_dir,
        }
        for saved, read in saved_and_read
    )
    assert play(launched(walltime_s=60), *ends, whole=True).status == status
