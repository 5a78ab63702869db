from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState
from jupyter_expman.model.status import LIVE, Status

from ..support.events import ended, launched, started

SIZE = 3
trials = st.integers(-1, SIZE)
attempts = st.integers(0, 3)
outcomes = st.sampled_from(["complete", "stopped", "canceled", "error", "interrupted"])
by_drivers = st.one_of(
    st.builds(started, trials, attempts),
    st.builds(ended, trials, attempts, outcomes, retry=st.booleans()),
    st.builds(ev.RunEnded, status=outcomes),
    st.builds(ev.DriverLeft),
)
any_event = st.one_of(
    by_drivers,
    st.builds(launched),
    st.builds(ev.Requeued, trials=st.lists(trials, max_size=3)),
    st.builds(
        ev.Asked,
        request=st.text("abc", max_size=2),
        action=st.sampled_from(["stop", "cancel"]),
        trial=st.none() | trials,
    ),
    st.builds(
        ev.Asked,
        request=st.text("xyz", max_size=2),
        action=st.sampled_from(["restart", "discard"]),
        trial=trials,
    ),
)


def fold(*events):
    return RunState(SIZE).after([launched(), *events])


@given(st.lists(any_event, max_size=30))
def test_any_order_of_events_gives_a_consistent_state(events):
    state = fold(*events)
    by_status = {s: {n for n, t in enumerate(state.trials) if t.status is s} for s in Status}
    assert set(state.queued) == by_status[Status.QUEUED]
    assert state.running == by_status[Status.RUNNING]
    assert state.live or not (state.running or state.queued)
    for trial in state.trials:
        numbers = [attempt.start.attempt for attempt in trial.attempts]
        assert numbers == sorted(set(numbers))
        if trial.status in ("complete", "stopped"):
            assert trial.result is trial.attempts[-1].end
            assert trial.result.status is trial.status


@given(st.lists(any_event, max_size=30), st.integers(0, 30))
def test_folding_in_two_steps_equals_folding_at_once_and_spares_the_first_state(events, cut):
    first = fold(*events[:cut])
    trials_before = list(first.trials)
    assert first.after(events[cut:]).trials == fold(*events).trials
    assert first.trials == trials_before


@given(
    st.lists(
        by_drivers | st.builds(ev.Requeued, trials=st.just([0])) | st.builds(launched), max_size=20
    )
)
def test_nothing_but_a_request_takes_a_finished_result_away(events):
    result = ended(0, 1, "complete")
    assert fold(started(0, 1), result, *events).trials[0].result is result


@given(
    st.permutations(
        [
            started(0, 1),
            ended(0, 1, "interrupted", retry=True),
            started(0, 2),
            ended(0, 2, "complete"),
        ]
    )
)
def test_the_latest_attempt_counts_in_whatever_order_the_records_come(events):
    trial = fold(*events).trials[0]
    assert (trial.status, trial.result.attempt) == ("complete", 2)


def test_a_trial_that_finishes_just_as_it_is_canceled_is_kept():
    state = fold(started(0, 1), ev.Asked(request="r", action="cancel"), ended(0, 1, "complete"))
    assert [trial.status for trial in state.trials] == ["complete", "canceled", "canceled"]


def test_a_restart_waits_for_the_running_attempt_to_be_over():
    state = fold(started(0, 1), ev.Asked(request="r", action="restart", trial=0))
    assert 0 not in state.queued
    trial = state.after([ended(0, 1, "canceled")]).trials[0]
    assert (trial.status, trial.restarts, trial.current) == ("queued", 1, None)


def test_a_run_that_dies_leaves_no_trial_live():
    state = fold(started(0, 1), ev.RunEnded(status=Status.ERROR, reason="why"))
    assert not any(trial.status in LIVE for trial in state.trials)
    assert (state.status, state.reason) == ("error", "why")


def test_failed_starts_do_not_count_against_the_job_that_replaces_a_useful_one():
    state = RunState(1)
    state.useful_jobs.add("1")
    failures = [ev.JobEnded(job_id=str(n), role="worker", failure="bad node") for n in range(2, 6)]
    state = state.after(failures)
    assert state.failed_starts == {"worker": 4}
    assert state.after([ev.JobEnded(job_id="1", role="worker")]).failed_starts == {}


@given(st.lists(any_event.filter(lambda e: getattr(e, "action", "") != "discard"), max_size=30))
def test_a_trial_that_had_a_result_has_one_whenever_it_is_at_rest(events):
    events = [launched(reads_format=3) if isinstance(e, ev.Launched) else e for e in events]
    trial = fold(launched(reads_format=3), started(0, 1), ended(0, 1, "complete"), *events).trials[
        0
    ]
    assert trial.status in LIVE or trial.result.status is trial.status


def test_a_restart_that_finishes_after_its_run_was_closed_still_counts():
    state = fold(
        launched(reads_format=3),
        started(0, 1),
        ended(0, 1, "complete"),
        ev.Asked(request="r", action="restart", trial=0),
        started(0, 2),
        ev.RunEnded(status=Status.INTERRUPTED),
    )
    before, after = state.trials[0], state.after([ended(0, 2, "complete")]).trials[0]
    assert [(t.result.attempt, t.folder) for t in (before, after)] == [(1, 0), (2, 1)]
