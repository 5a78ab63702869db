"""The one rule for best."""

import math

from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman.model import events as ev
from jupyter_expman.model import leads
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.model.standings import Standings, for_search
from jupyter_expman.model.state import RunState

ACC, SIZE = Objective("acc", True), Objective("size", False)


def standings_of(trials, objectives=(ACC,)):
    """A trial is its setting, its seed, its scores and, if it was cut short, the cause."""
    grid = {"k": [t[0] for t in trials] + [None], "seed": [t[1] for t in trials] + [None]}
    spec = RunSpec("", 0, "", grid, 0, rows=[[n, n] for n in range(len(trials))])
    state = RunState(len(trials))
    for number, (_, _, scores, *cause) in enumerate(trials):
        scores = scores if isinstance(scores, tuple) else (scores,)
        state.apply(
            ev.AttemptEnded(
                trial=number,
                attempt=1,
                status="stopped" if cause else "complete",
                cause="".join(cause),
                returned=dict(zip(("acc", "size"), scores, strict=False)),
            )
        )
    return Standings.recorded(spec.ranked_by(objectives), state)


def order(trials):
    return "".join(trials[setting.trials[0]][0] for setting in standings_of(trials).top(99))


def seeded(**scores):
    return [
        (k, seed, x) for k, own in scores.items() for seed, x in enumerate(own) if x is not None
    ]


def test_settings_are_compared_on_the_seeds_that_they_share():
    assert order(seeded(a=[90, 85, 85], b=[89, 86, 86], c=[88])) == "bac"
    assert order(seeded(a=[80, 99], b=[81])) == "ba"
    assert order(seeded(b=[80], a=[80, 70])) == "ab"
    assert order(seeded(a=[1, 5, None], b=[None, 4, 99])) == "ab"


def test_in_a_circle_the_settings_with_more_seeds_keep_their_places():
    assert order(seeded(a=[90, 70], b=[85, 85], c=[87])) == "bac"


def test_with_no_seed_in_common_fewer_seeds_must_beat_the_others_luckiest():
    assert order(seeded(a=[90, 70], b=[None, None, 85])) == "ab"
    assert order(seeded(a=[90, 70], b=[None, None, 91])) == "ba"


def test_a_trial_that_was_cut_short_ranks_behind_finished_ones_and_leads_only_without_them():
    trials = [("a", 0, 9, "pruned"), ("b", 0, 8, "timeout"), ("c", 0, 1), ("d", 0, 2, "requested")]
    assert order([*trials, ("e", 0, math.nan)]) == "dcba"
    assert "not final: timed out" in leads.lead(standings_of(trials[:2])).text


def test_a_seed_that_was_stopped_is_not_averaged_with_finished_ones():
    lead = leads.lead(standings_of([("a", 0, 9), ("a", 1, 1, "requested"), ("b", 0, 8)]))
    assert "acc = 9 over 1 seed, at k=a. Left out of its 2 seeds: 1 stopped" in lead.text


def test_a_search_sees_a_pruned_trial_behind_the_finished_ones():
    trials = standings_of(
        [("a", 0, 9, "pruned"), ("b", 0, 5), ("c", 0, 7), ("d", 0, 0)]
    ).state.trials
    assert for_search(ACC, trials, [9, 5, 7, None]) == [5, 7, 9, None]
    assert for_search(ACC, trials, [1, 5, 7, None]) == [1, 5, 7, None]


def test_top_stays_the_same_after_many_settings_got_more_seeds():
    first = [(f"{k},", 0, k) for k in range(400)]
    trials = first + [(k, 1, -1000) for k, _, _ in first[250:]]
    assert [s.trials[0] for s in standings_of(trials).top(150)] == list(range(399, 249, -1))


TRIALS = st.lists(
    st.tuples(
        st.sampled_from("abcd"),
        st.integers(0, 2),
        st.tuples(st.sampled_from([0, 1, 2, 3, math.nan]), st.integers(0, 3)),
        st.sampled_from(["", "", "", "pruned", "timeout"]),
    ).map(lambda trial: trial if trial[3] else trial[:3]),
    min_size=1,
    max_size=10,
    unique_by=lambda trial: trial[:2],
)


@given(TRIALS, st.sampled_from([(ACC,), (ACC, SIZE)]))
def test_every_answer_agrees_with_the_star(trials, objectives):
    standings = standings_of(trials, objectives)
    finished = [n for n, t in enumerate(trials) if len(t) == 3 and not math.isnan(t[2][0])]
    starred = [number for setting in standings.starred for number in setting.counted]
    assert sorted(standings.trials) == list(range(len(trials)))
    if finished:
        assert all(len(trials[number]) == 3 for number in starred)
        assert standings.best == standings.trials[0]
        assert standings.best in finished
        assert set(starred) <= set(leads.lead(standings).trials)
