"""Simulated runs keep their budget under every fault, and still make use of it."""

import math
from collections import Counter

import pytest

from jupyter_expman.control import accounts, node
from jupyter_expman.model import events as ev
from jupyter_expman.model.costs import Cost
from jupyter_expman.model.spec import original

from .simulator import budgets
from .simulator.faults import FAULTS
from .simulator.run import play
from .simulator.world import Violation


@pytest.mark.parametrize("first", [0, 60])
def test_sixty_runs_keep_their_budget(first):
    worlds = [play(seed, budget=True) for seed in range(first, first + 60)]
    assert sum((world.struck for world in worlds), Counter()).keys() == FAULTS.keys()
    assert sum(bool(world.user.shown.search_end) for world in worlds) > 25


def test_a_calm_run_of_hours_uses_its_budget_cuts_no_trial_short_and_pays_for_its_reruns():
    seeds = (seed for seed in range(40) if seed % 4 != 2)  # those have trials that fail
    worlds = (
        play(seed, kinds=["break_line"], faults=1, walltimes_s=[3600], budget=True)
        for seed in seeds
    )
    spent = [w for w in worlds if w.user.shown.search_end and len(w.disk.exits) > 5 * w.launch.pool]
    assert len(spent) > 5
    assert any(world.launch.confirm for world in spent)
    for world in spent:
        trials = world.user.shown.trials
        assert all(trial.result for trial in trials if trial.attempts)
        reruns = [trial for trial in trials if original(trial.drawn) is not None]
        assert all(trial.result for trial in reruns)
        assert len(reruns) in ((4, 6) if world.launch.confirm else (0,))
        assert budgets.share_spent(world) > 0.55


def stays_until_its_driver_sends_it_away(patch):
    patch.setattr(node.Node, "_paid_until", math.inf)


def forgets_the_jobs_that_are_gone(patch):
    patch.setattr(accounts.Accounts, "_most", lambda *_: Cost())


@pytest.mark.parametrize(
    "mistake", [stays_until_its_driver_sends_it_away, forgets_the_jobs_that_are_gone]
)
def test_the_simulator_finds_a_budget_that_is_exceeded(monkeypatch, mistake):
    mistake(monkeypatch)
    with pytest.raises(Violation, match="the budget is exceeded"):
        [play(seed, kinds=["break_line"], faults=1, budget=True) for seed in range(60)]


def test_what_a_requeued_jobs_first_copy_did_not_use_comes_back_while_the_job_goes_on():
    worlds = [
        play(s, kinds=["requeue_job"], faults=2, walltimes_s=[3600], budget=True) for s in (1, 8)
    ]
    for world in worlds:
        assert any(isinstance(e, ev.Billed) and not e.is_last for e in world.disk.journal()[0])
        assert budgets.share_spent(world) > 0.7
