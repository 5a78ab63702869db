"""`prune="auto"`, and what a Bayesian search does beside it."""

import itertools
import math
import statistics
from dataclasses import replace

import pytest

import jupyter_expman as expman
from benchmarks.replay import marks
from benchmarks.replay.play import Ended, play
from benchmarks.replay.product import Expman
from benchmarks.replay.tasks import Point, Range, Task
from jupyter_expman.control.pruning import Judge
from jupyter_expman.control.search import question
from jupyter_expman.model import events as ev
from jupyter_expman.model.spec import Objective, with_notes
from jupyter_expman.model.state import RunState
from jupyter_expman.search import bayes
from jupyter_expman.search.pruning import next_rung
from jupyter_expman.search.sampling import Tried, suggest

from ..parameters.specs import spec_of

LOSS = Objective("loss", maximize=False)
CUBE = {name: expman.uniform(0, 1) for name in "abcde"}


def auto(params, where="", objective=LOSS):
    return replace(spec_of(params, "bayes", where, objective=objective), prune="auto")


class Journal:
    """Trains trials one after another. Their losses are negated if the objective is maximized."""

    def __init__(self, sign=1):
        objective = Objective("loss", maximize=sign < 0)
        self.spec = auto(CUBE, objective=objective)
        self.sign, self.events, self.state, self.judge = sign, [], RunState(0), Judge(self.spec)

    def record(self, event):
        self.events.append(event)
        self.state.apply(event)
        self.judge.learn(event)

    def start(self):
        number = len(self.state.trials)
        self.record(ev.Suggested(first=number, trials=[dict.fromkeys(CUBE, number / 100)]))
        self.record(ev.AttemptStarted(trial=number, attempt=1, version=1, job_id="1", host=""))
        return number

    def log(self, number, points, loss):
        if next_rung("auto", points - 1) != points:
            return ""
        self.record(judged := ev.Judged(trial=number, points=points, score=self.sign * loss))
        return self.judge.why_pruned(judged)

    def train(self, curve, spared=False):
        number, why = self.start(), ""
        for points, loss in enumerate(curve, 1):
            if why := self.log(number, points, loss) * (not spared):
                break
        how = {"status": "stopped", "cause": "pruned"} if why else {"status": "complete"}
        metrics = {"loss": [self.sign * loss] * 3}
        self.record(
            ev.AttemptEnded(trial=number, attempt=1, metrics=metrics, judged_points=points, **how)
        )
        return points, why


def quick(end):
    return [end + 1 / epoch for epoch in range(1, 61)]


def warming(end, middle):
    return [1 - (1 - end) / (1 + math.exp(5 - 5 * epoch / middle)) for epoch in range(1, 61)]


@pytest.fixture(params=[1, -1])
def journal(request):
    return Journal(request.param)


def test_a_trial_that_learns_nothing_is_stopped_early_and_a_better_one_never(journal):
    assert journal.train(quick(0.2)) == (60, "")
    points, why = journal.train([1.3] * 60)
    assert points == 2
    assert "Pruned after 2 points of loss" in why
    assert f"only finished trial had after 1 point: {journal.sign * 1.2}." in why
    assert journal.train(quick(0.1)) == (60, "")


def test_a_longer_warm_up_is_waited_for_but_not_a_flat_curve(journal):
    journal.train(warming(0.4, middle=15))
    assert journal.train(warming(0.3, middle=20)) == (60, "")
    assert journal.train([0.995] * 60)[0] in range(3, 13)


def test_chance_differences_before_anything_is_learned_prune_nothing(journal):
    journal.train([0.998] * 10 + [0.4] * 50)
    assert journal.train([0.999] * 10 + [0.3] * 50) == (60, "")


def test_the_finished_curves_decide_how_far_an_early_rank_is_trusted():
    def stopped_at(ends):
        journal = Journal()
        for offset, end in enumerate(ends):
            journal.train([*quick(0.2 + offset / 1000)[:-1], end], spared=True)
        return journal.train(quick(0.5))[0]

    ends = [0.1 + n / 1000 for n in range(6)]
    assert stopped_at(ends) < stopped_at(ends[::-1])


def test_a_first_trial_is_stopped_once_later_ones_overtake_it(journal):
    slow = journal.start()
    assert not any(journal.log(slow, points, 1.0) for points in range(1, 8))
    for other in (journal.start(), journal.start()):
        assert not any(journal.log(other, points, 0.5) for points in (1, 2))
    assert "worse than 2 others had after only 2 points" in journal.log(slow, 8, 1.0)


def test_nan_is_forgiven_only_at_the_very_start(journal):
    assert journal.train([math.nan] * 2 + quick(0.2)[2:]) == (60, "")
    assert journal.train([math.nan] * 60) == (3, "Pruned after 3 points of loss, as it was NaN.")


def test_a_new_driver_prunes_and_suggests_as_the_old_one_would(journal):
    for end in (0.3, 0.2, 0.9, 0.25, 0.5, 0.1):
        journal.train(quick(end))
    heir = Journal(journal.sign)
    for event in journal.events:
        heir.record(ev.from_dict(ev.to_dict(event)))
    asked = [question(one.spec, one.state, one.judge.rungs) for one in (journal, heir)]
    assert asked[0].tried == asked[1].tried
    points, why = heir.train(quick(0.6))
    assert why
    assert journal.train(quick(0.6)) == (points, why)


def test_a_pruned_trial_is_told_by_its_place_at_its_rungs_and_not_by_its_last_score():
    journal = Journal()
    journal.train(quick(0.1))
    for curve in ([2.0, 1.5], [3.0, 2.5, 2.0, 1.0]):  # the second was behind, but ran for longer
        number = journal.start()
        for points, loss in enumerate(curve, 1):
            journal.log(number, points, loss)
        how = {"status": "stopped", "cause": "pruned", "metrics": {"loss": [loss] * 3}}
        journal.record(ev.AttemptEnded(trial=number, attempt=1, **how))
    told = [t.score for t in question(journal.spec, journal.state, journal.judge.rungs).tried]
    assert told == sorted(set(told))


def test_a_sampler_hears_nothing_of_the_reruns_of_confirm():
    journal = Journal()
    journal.train(quick(0.1))
    journal.record(ev.Suggested(first=1, trials=[with_notes({"a": 0}, confirms=0)]))
    assert len(question(journal.spec, journal.state, journal.judge.rungs).tried) == 1


def test_the_first_trials_keep_to_the_middle_of_the_ranges():
    drawn = suggest(spec_of(CUBE, "bayes", objective=LOSS), [], 30)
    reach = [max(abs(value - 0.5) for value in one.values()) for one in drawn]
    assert reach[0] <= 0.1
    assert max(reach[:4]) <= 0.3
    assert max(reach[4:]) > 0.45  # with no result yet, the rest are random


def test_a_best_setting_at_the_end_of_a_range_is_reached(monkeypatch):
    monkeypatch.setattr(bayes, "has_gaussian_process", lambda: False)
    spec, tried = auto({"a": CUBE["a"]}), []
    for _ in range(30):
        (drawn,) = suggest(spec, tried, 1)
        tried.append(Tried(drawn, drawn["a"], False))
    assert min(t.score for t in tried) < 0.01


def test_auto_keeps_to_lists_conditions_and_where():
    params = {"opt": ["adam", "sgd"], "n": expman.randint(1, 9), **CUBE}
    spec, tried = replace(auto(params, "a < b"), only_if={"c": "opt == 'sgd'"}), []
    for number in range(12):
        (drawn,) = suggest(spec, tried, 1)
        assert drawn["a"] < drawn["b"]
        assert drawn["n"] in range(1, 10)
        assert ("c" in drawn) == (drawn["opt"] == "sgd")
        tried.append(Tried(drawn, drawn["b"] - drawn["a"], False, is_pruned=number % 3 > 0))


def test_a_real_search_starts_from_the_defaults_and_prunes(cluster):
    def train(trial, rate=0.5, floor=0.0, width=1000):
        for epoch in range(1, 21):
            trial.log(loss=floor + 1 / (1 + rate * epoch))

    space = {"rate": expman.uniform(0, 0.5), "floor": expman.uniform(0, 9), "width": [1, 2]}
    options = {"strategy": "bayes", "prune": "auto", "minimize": "loss", "pool": 1}
    run = expman.run(train, space, max_trials=3, cluster=cluster, **options).wait()
    first = run.trials[0].params
    assert (first["rate"], first["floor"], first["width"] in (1, 2)) == (0.5, 0, True)
    assert [len(trial.history()) for trial in run.trials] == [20, 2, 2]
    assert "worse than the only finished trial had" in run.trials[1].reason
    assert len(run.extend({"floor": [99.0]}, top=1).wait().trials[3].history()) == 20


def test_in_a_replay_auto_needs_fewer_epochs_than_no_pruning(monkeypatch):
    monkeypatch.setattr(bayes, "has_gaussian_process", lambda: False)

    def train(params, _):
        end = sum((value - 0.25) ** 2 for value in params.values())
        return [Point(1, epoch, end + 0.2 / epoch) for epoch in range(1, 31)]

    class Unpruned(Expman):
        def prunes(self, *_):
            return False

    task = Task("bowl", "", dict.fromkeys("ab", Range(0.0, 1.0)), 30, 30, train)

    def epochs(player):
        runs = (play(task, player(task, seed), 2, seed) for seed in range(3))
        return statistics.median([*itertools.islice(run, 25)][-1].spent for run in runs)

    assert epochs(Unpruned) == pytest.approx(25, abs=1)
    assert epochs(Expman) < 15


def test_the_replay_finds_where_the_median_run_reaches_each_mark():
    def run(pace):
        return (Ended(n, 1 / (pace * n), 1, False) for n in itertools.count(1))

    wanted = [(1 / 10, 99), (1 / 40, 99), (1 / 40, 19)]
    assert marks.costs([run(1), run(2), run(10)], wanted) == [5, 20, math.inf]
