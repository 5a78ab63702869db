"""`keep_best` never takes what could still become best."""

import random
from dataclasses import asdict

import pytest

from jupyter_expman.model import events as ev
from jupyter_expman.model import lineage, thinned
from jupyter_expman.model.spec import Objective, RunSpec, parent_of
from jupyter_expman.model.standings import Standings
from jupyter_expman.model.state import RunState
from jupyter_expman.search import confirming, extensions

from ..support.events import ended, launched, started

ACC, SIZE = Objective("acc", True), Objective("size", False)
KINDS = ("grid", "rows", "search", "confirm", "deferred", "children", "front", "evaluated")


class Sweep:
    """A run that is played to its end in a random order, and thinned after every event."""

    def __init__(self, kind, source):
        self.kind, self.source, self.keep = kind, source, source.randint(1, 3)
        ks, seeds = [*range(source.randint(3, 8))], [*range(source.choice([1, 1, 2, 3]))]
        grid = {"k": ks, "seed": seeds} if seeds[1:] or kind == "search" else {"k": ks}
        rows, size = None, len(ks) * len(seeds)
        if kind == "rows" or (kind == "front" and source.random() < 0.5):
            grid = {"k": ks, "seed": [0, 1, 2]}
            rows = [[k, s] for k in ks for s in source.choices(range(3), k=source.randint(1, 3))]
        strategy = "random" if kind == "search" else "grid"
        spec = RunSpec("", 0, "", grid, 0, rows=rows, strategy=strategy)
        self.spec = spec.ranked_by([ACC, SIZE] if kind == "front" else [ACC])
        self.undrawn = source.sample([{"k": k, "seed": s} for k in ks for s in seeds], size - 1)
        self.undrawn *= kind == "search"
        confirm = 5 * (
            kind == "confirm" or (kind in ("deferred", "rows") and source.random() < 0.3)
        )
        self.state = RunState(spec.size)
        self.state.apply(launched(reads_format=3, confirm=confirm, max_trials=len(self.undrawn)))
        self.unscored, self.scores, self.taken_early = {}, {}, 0
        if kind in ("deferred", "children"):
            choices = [{"seed": 7}, {"seed": 7, "k": 0}, {"k": 1}, {"epochs": 9}]
            rows = choices[-1:] if kind == "children" else source.sample(choices, 2)
            asked = {"top": source.randint(1, 4), "from_checkpoint": kind == "children"}
            self.state.apply(
                ev.Deferred(request="r", key="r", rows=rows, objective=asdict(ACC), **asked)
            )

    def standings(self):
        spec = self.state.spec_now(self.spec)
        scores = Standings.recorded(spec, self.state).scores
        return Standings(spec, self.state, {**scores, **self.scores})

    def finish(self, number):
        source, state = self.source, self.state
        attempt = state.trials[number].next_attempt
        if parent := parent_of(state.trials[number].drawn):
            assert "keep_best" not in str(lineage.legacy(state, state.trials[number])), parent
        state.apply(started(number, attempt))
        endings = [("complete", ""), ("error", ""), ("stopped", "pruned")]
        endings += [("stopped", "timeout"), ("stopped", "requested")]
        status, cause = source.choices(endings, [14, 1, 2, 1, 1])[0]
        values = [source.randrange(6) / 10, source.random(), float("nan")]
        acc, size = source.choices(values, [8, 8, 1])[0], source.randrange(5)
        self.scores.pop(number, None)
        self.unscored.pop(number, None)
        if self.kind == "evaluated" and status != "error":
            self.unscored[number] = [source.random()]
        returned = {} if self.kind == "evaluated" else {"acc": acc, "size": size}
        if restarts := status != "error" and source.random() < 0.1:
            state.apply(ev.Asked(request=f"{number}-{attempt}", action="restart", trial=number))
            self.unscored.pop(number, None)
        saved = {"output": "file", "checkpoint": 1, "returned": returned}
        state.apply(ended(number, attempt, status, cause=cause, **saved))
        assert restarts == (number in state.queued)

    def advance(self):
        """Do one of the things that are still to come. Return False if none is."""
        source, state = self.source, self.state
        latest = list(enumerate(trial.latest for trial in state.trials))
        failed = [n for n, trial in latest if trial.status == "error"]
        timed_out = [n for n, t in latest if t.result and t.result.cause == "timeout"]
        if asked := extensions.due(state):
            for event in extensions.made(self.spec, state, asked, lambda _: None):
                assert "keep_best" not in getattr(event, "text", "")
                state.apply(state.only_new(self.spec, event) if "key" in vars(event) else event)
        elif not state.unfinished and state.owes_reruns:
            state.apply(state.only_new(self.spec, confirming.made(self.spec, state, 5, 3)))
        elif self.undrawn and (not state.queued or source.random() < 0.5):
            state.apply(ev.Suggested(first=len(state.trials), trials=[self.undrawn.pop()]))
        elif self.unscored and (not state.queued or source.random() < 0.4):
            self.scores[number] = self.unscored.pop(number := source.choice([*self.unscored]))
        elif state.queued:
            self.finish(source.choice([*state.queued]))
        elif failed or timed_out:
            state.apply(ev.Requeued(trials=failed, timed_out=timed_out))
        else:
            return False
        return True

    def play(self):
        while self.advance():
            due = thinned.due(self.standings(), self.keep)
            self.state.apply(thinned.record(self.state, due, self.keep))
            self.taken_early += len(due) * bool(self.state.unfinished)


@pytest.mark.parametrize("kind", KINDS)
def test_whatever_comes_later_the_best_settings_have_their_files_and_the_others_do_not(kind):
    early = 0
    for seed in range(60):
        (sweep := Sweep(kind, random.Random(seed))).play()
        standings, state = sweep.standings(), sweep.state
        best = standings.starred if kind == "front" else standings.top(sweep.keep)
        kept = {number for setting in best for number in setting.trials}
        assert not any(map(state.was_thinned, kept)), seed
        if kind != "front" and len(best) == sweep.keep:
            assert all(state.was_thinned(n) for n in {*range(len(state.trials))} - kept), seed
        early += sweep.taken_early
    assert early > 30


def test_with_two_objectives_a_trial_goes_once_so_many_others_beat_it_in_both():
    points = [(9, 9), (5, 1), (4, 2), (3, 3), (5, 1), (8, 9)]
    spec = RunSpec("", 0, "", {"k": [*range(len(points))]}, 0).ranked_by([ACC, SIZE])
    state = RunState(len(points)).after(
        ended(n, 1, "complete", returned={"acc": acc, "size": size}, output="file")
        for n, (acc, size) in enumerate(points)
    )
    due = [thinned.due(Standings.recorded(spec, state), keep) for keep in (1, 2, 3, 4)]
    assert due == [[2, 3, 5], [2, 3], [3], []]
