"""The one rule for best."""

import ast
import math
import random
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import jupyter_expman
from jupyter_expman.model import events as ev
from jupyter_expman.model import leads
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.model.standings import Standings, Together, contest, for_search, places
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
    assert for_search(ACC, trials, [9, 5, 7, None], {}) == [5, 7, 9, None]
    assert for_search(ACC, trials, [1, 5, 7, None], {}) == [1, 5, 7, None]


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


def pair_by_pair(settings):
    """The rule as the manual states it, for settings that come with the most seeds first."""
    found = []
    for setting in settings:
        place = len(found)
        while place and contest.beats(setting, found[place - 1]):
            place -= 1
        found.insert(place, setting)
    return found


SEED_SETS = st.lists(
    st.frozensets(st.integers(0, 7), min_size=1, max_size=4), min_size=1, max_size=6
)


@given(SEED_SETS, st.randoms())
def test_the_order_is_the_one_that_comparing_every_pair_gives(seed_sets, draw):
    trials = [
        (k, seed, 12 * draw.randint(0, 5))  # so that means are exact, and often tie
        for k in range(14)
        for seed in [*draw.choice(seed_sets), *[100 + k] * draw.randint(0, 1)]
    ]
    settings = sorted(standings_of([*trials, ("x", 0, 0), ("x", 1, 0)]).settings)
    leagues = contest._leagues(settings, list(range(len(settings))))
    expected = pair_by_pair(settings[n] for league in leagues for n in league.members)
    assert [settings[n] for n in contest.in_order(settings)] == expected


def test_far_down_the_table_a_lucky_seed_still_ranks_behind_the_settings_that_beat_it():
    trials = [(k, seed, 2 * k - 1000 * seed) for k in range(500) for seed in (0, 1)]
    trials += [(k + 0.5, 0, 2 * k + 1) for k in range(500)]
    found = [trials[setting.trials[0]][0] for setting in standings_of(trials).settings]
    assert found == [k / 2 for k in reversed(range(1000))]


def test_thousands_of_settings_that_lack_some_seeds_are_not_compared_pair_by_pair(monkeypatch):
    draw, pairs = random.Random(0), []
    trials = [(k, seed, k + seed) for k in range(3000) for seed in range(4) if draw.random() < 0.8]
    trials = [(k, seed, x) for k, seed, x in trials if seed] + [(k, 0, k) for k in range(3000)]
    monkeypatch.setattr(contest, "_like_for_like", lambda *pair: pairs.append(pair))
    found = [trials[setting.trials[0]][0] for setting in standings_of(trials).settings]
    assert (found, pairs) == (list(reversed(range(3000))), [])


def test_with_seeds_the_best_so_far_follows_the_means_and_ends_at_the_star():
    standings = standings_of(seeded(a=[99, 61], b=[90, 80], c=[88], d=[95, 85]))
    assert {n: scores for n, (_, scores) in standings.points().items()} == {
        0: [80],
        2: [85],
        4: [88],
        5: [90],
    }
    assert standings.records() == [0, 2, 5]
    assert standings.starred[0].trials[0] == 5


def test_for_importance_a_trial_that_timed_out_ranks_behind_the_finished_ones():
    state = standings_of([("a", 0, 9, "timeout"), ("b", 0, 5), ("c", 0, 7), ("d", 0, 7)]).state
    assert places(ACC, state.trials, {0: 9, 1: 5, 2: 7, 3: 7}, {}) == {0: 3, 1: 2, 2: 0.5, 3: 0.5}


def test_the_settings_of_several_runs_compete_as_those_of_one_do():
    one = standings_of([*seeded(a=[90, 70], b=[60, 60]), ("c", 0, 99, "timeout")])
    other = standings_of([("d", 0, 85), ("e", 0, math.nan), ("f", 0, 100, "pruned")])
    together = Together([other, one])
    assert together.settings == [(1, 0), (0, 0), (1, 2), (1, 4), (0, 2), (0, 1)]
    assert together.trials == [(1, 0), (1, 1), (0, 0), (1, 2), (1, 3), (1, 4), (0, 2), (0, 1)]


@given(st.lists(TRIALS, min_size=2, max_size=3))
def test_several_runs_keep_their_own_orders_and_are_led_by_the_winner(tables):
    runs = [standings_of(trials) for trials in tables]
    together, winner = Together(runs), leads.winner([leads.lead(run) for run in runs])
    for place, run in enumerate(runs):
        own = [number for of, number in together.trials if of == place]
        assert own == run.trials
    if winner is not None:
        assert together.settings[0] == (winner, runs[winner].starred[0].trials[0])


def ways_to_rank(source):
    """Return the lines that use an objective's direction for more than to word it or to pass it on."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def is_harmless(node):
        parent = parents[node]
        if isinstance(parent, ast.IfExp):
            sides = (parent.body, parent.orelse)
            return all(isinstance(getattr(side, "value", None), str) for side in sides)
        if isinstance(parent, ast.Call):
            return getattr(parent.func, "id", getattr(parent.func, "attr", "")) in (
                "objectives_of",
                "rank",
                "Direction",
            )
        if isinstance(parent, ast.UnaryOp):
            return is_harmless(parent)
        return isinstance(parent, ast.Dict | ast.List)

    reads = (node for node in ast.walk(tree) if getattr(node, "attr", "") == "maximize")
    return [node.lineno for node in reads if not is_harmless(node)]


def test_no_code_but_the_standings_knows_which_of_two_scores_is_better():
    assert ways_to_rank("sorted(scores, reverse=o.maximize)") == [1]
    assert ways_to_rank("best = max if o.maximize else min") == [1]
    assert ways_to_rank("if not o.maximize:\n    score = -score") == [1]
    root = Path(jupyter_expman.__file__).parent
    found = {
        str(path.relative_to(root)): lines
        for path in root.rglob("*.py")
        if (lines := ways_to_rank(path.read_text()))
    }
    assert list(found) == ["model/standings/losses.py"], found
