"""`confirm` reruns the leading settings, and says whether the lead is real."""

import random
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.launch import run_again
from jupyter_expman.model import events as ev
from jupyter_expman.model import leads
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.model.standings import Standings
from jupyter_expman.model.standings.noise import upper_tail
from jupyter_expman.model.state import RunState
from jupyter_expman.search import confirming
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ..support.commands import shell, write
from ..support.events import ended, launched, started

CLEAR = "exceeds the noise"


def played(count, loss, confirm=5):
    """Return the standings of a grid and its reruns. `loss` gets a setting and its seed."""
    spec = RunSpec("uid", 0, "train", {"x": [*range(count)]}, 0, Objective("loss", maximize=False))
    state = RunState(count).after([launched(confirm=confirm)])

    def finish():
        for number in list(state.queued):
            params = spec.params(number, state.trials[number].drawn)
            score = loss(params["x"], params.get("seed"))
            status = "error" if score is None else "complete"
            state.apply(started(number, 1))
            state.apply(ended(number, 1, status, returned={"loss": score}))

    finish()
    state.apply(confirming.made(spec, state, confirm, confirming.LEADERS))
    assert not leads.confirmed(Standings.recorded(state.spec_now(spec), state))
    finish()
    return Standings.recorded(state.spec_now(spec), state)


def share_of_claims(means, noise, *, only_false, confirm=5, runs=600):
    rng, claims = random.Random(1), 0
    for _ in range(runs):
        standings = played(len(means), lambda x, _: means[x] + noise(rng, x), confirm)
        winner = standings.starred[0].trials[0]
        rivals = (s.trials[0] for s in standings.settings[1:] if len(s.trials) > 1)
        is_false = any(means[rival] <= means[winner] for rival in rivals)
        claims += CLEAR in leads.confirmed(standings) and (is_false or not only_false)
    return claims / runs


def normal(rng, _):
    return rng.gauss(0, 1)


WORLDS = {
    "all are equal": ([0] * 12, normal, 5),
    "two are equal, and far ahead": ([0, 0, 50], normal, 5),
    "two new seeds": ([0, 0, 50], normal, 3),
    "one is five times as noisy": ([0, 0, 50], lambda rng, x: rng.gauss(0, 1 + 4 * x), 5),
    "the noise has a long tail": ([0, 0, 50], lambda rng, _: rng.lognormvariate(0, 1), 5),
    "scores are coarse": ([0, 0, 50], lambda rng, _: rng.randrange(3), 3),
}


@pytest.mark.parametrize(("means", "noise", "confirm"), WORLDS.values(), ids=WORLDS)
def test_a_false_lead_is_claimed_in_at_most_one_run_of_twenty(means, noise, confirm):
    assert share_of_claims(means, noise, only_false=True, confirm=confirm) <= 0.05


def test_a_true_lead_of_four_deviations_is_mostly_found():
    assert share_of_claims([0, 4, 50], normal, only_false=False, runs=200) > 0.75


@pytest.mark.parametrize(
    ("t", "freedom"), [(12.706, 1), (4.303, 2), (3.182, 3), (2.776, 4), (2.262, 9)]
)
def test_the_tail_is_that_of_the_tables(t, freedom):
    assert upper_tail(t, freedom) == pytest.approx(0.025, abs=1e-4)
    assert upper_tail(-t, freedom) == pytest.approx(0.975, abs=1e-4)


@pytest.mark.parametrize(
    ("count", "loss", "sentence"),
    [
        (
            4,
            lambda x, seed: x + (seed or 0) % 2,
            "On 4 new seeds, the best setting leads x=1 by 1, which is within",
        ),
        (
            4,
            lambda x, seed: x + (seed or 0) % 3 * x / 100,
            "leads x=1 by 1, which exceeds the noise.",
        ),
        # Only its first seed, which was lucky, puts it ahead.
        (2, lambda x, seed: seed % 3 - x if seed else 99 * x, "is no better than x=1"),
        (4, lambda x, seed: x, "The noise could not be measured"),
        (4, lambda x, seed: None if seed == 100_001 else x, "the best setting failed"),
        (4, lambda x, seed: None if seed and x == 2 else x + (seed or 0) % 2, "too few reruns"),
        (1, lambda x, seed: (seed or 0) % 2, "no other setting was rerun"),
    ],
)
def test_the_lead_is_followed_by_one_sentence_on_the_new_seeds(count, loss, sentence):
    standings = played(count, loss)
    assert sentence in (said := leads.confirmed(standings))
    assert leads.lead(standings).text.endswith(said)


@pytest.fixture
def train():
    def train(trial, x, seed=7, nap_s=0):
        rng = random.Random(f"{x} {seed}")
        for epoch in range(12):
            time.sleep(nap_s / 12)
            # On a new seed it starts so badly that pruning would end it.
            trial.log(loss=x + rng.random() / 1000 + 99 * (seed != 7 and epoch < 11))
            if trial.should_stop:
                return

    return train


def seeds_by_setting(run):
    return Counter(t.params["x"] for t in run.trials if t.status == "complete")


def test_the_leaders_of_a_grid_get_five_seeds_and_none_is_pruned(train, capsys):
    run = expman.run(train, {"x": [3, 2, 1, 0, 9]}, minimize="loss", prune="halving", confirm=5)
    assert seeds_by_setting(run) == {3: 1, 2: 5, 1: 5, 0: 5}
    assert run.trials[0].params["seed"] == 7
    assert (
        "On 4 new seeds, the best setting leads x=1 by 1, which exceeds" in capsys.readouterr().out
    )
    assert "seed" not in run_again.as_typed(run._folder.snapshot().spec)

    run.extend({"x": [-1]})
    assert seeds_by_setting(run) == {3: 1, 2: 5, 1: 5, 0: 5, -1: 5}
    assert "leads x=0 by 1, which exceeds" in capsys.readouterr().out


SCRIPT = """
import argparse, random
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float)
parser.add_argument("--seed", type=int, default=7)
given = parser.parse_args()
print("loss", given.x + random.Random(f"{given.x} {given.seed}").random() / 1000)
"""


def test_the_shell_confirms_a_script_and_the_view_shows_and_repeats_that(project, capsys):
    write({"train.py": SCRIPT})
    options = "--parse 'loss {loss}' --minimize loss --max-core-hours 2.5 --confirm 4"
    shell(f"run train.py x=0,1 {options}")
    assert (
        "On 3 new seeds, the best setting leads x=1 by 1, which exceeds" in capsys.readouterr().out
    )

    ask = partial(routes.answer, Project(project))
    table, form = (ask(route, {"run": "train/1"}) for route in ("run", "form"))
    assert "within 2.5 core hours" in table["plan"]
    assert table["lead"].endswith(table["verdict"]["text"])
    assert (table["verdict"]["text"].endswith(f"{CLEAR}."), table["verdict"]["confirmed"]) == (
        True,
        True,
    )
    (budget,), used = table["budget"], expman.get("train/1").usage()["core_hours"]
    shown, _, limit = budget["text"].partition(" of ")
    assert (limit, budget["share"]) == ("2.5 core hours", used / 2.5)
    assert 0 < float(shown) == pytest.approx(used, rel=0.05, abs=1e-4)
    typed = {name: text for name, text, _ in form["options"]}
    assert (typed["max_core_hours"], typed["confirm"]) == ("2.5", "4")
    where = {"mode": "batch-simultaneous", "pool": 1, "cluster": "local"}
    changes = {"params": {"x": "0, 1"}, "options": {**typed, "confirm": "3"}}
    again = expman.get(ask("again", {"run": "train/1", **where, **changes})["id"]).wait()
    assert seeds_by_setting(again) == {0: 3, 1: 3}
    assert "Its budget is 2.5 core hours" in repr(again.usage())


def test_an_optuna_objective_is_rerun_with_what_it_suggested():
    def objective(trial):
        return trial.suggest_float("x", 0, 1) + random.random() / 1000

    run = expman.run(objective, minimize="result", strategy="random", max_trials=4, confirm=3)
    assert sorted(seeds_by_setting(run).values()) == [1, 3, 3, 3]
    assert all(0 < t.metrics["result"] - t.params["x"] < 0.001 for t in run.trials)


def test_a_resume_confirms_a_run_that_has_ended(train, capsys):
    run = expman.run(train, {"x": [0, 1], "seed": [1, 2]}, minimize="loss")
    with pytest.raises(expman.ExpmanError, match="has 2 seeds already.*Give 4 or more"):
        run.resume(confirm=3)
    assert seeds_by_setting(run.resume(confirm=5)) == {0: 5, 1: 5}
    assert "On 3 new seeds" in capsys.readouterr().out
    run.report(html="report.html")
    assert "On 3 new seeds" in Path("report.html").read_text()
    run.resume()
    assert "nothing to resume" in capsys.readouterr().out


def test_a_search_holds_back_enough_of_its_budget(train, capsys):
    space = {"x": expman.uniform(0, 1), "nap_s": 2}
    run = expman.run(
        train, space, minimize="loss", strategy="random", cores=1, max_core_hours=0.025, confirm=3
    )
    assert "reached its budget" in run.reason
    assert sorted(seeds_by_setting(run).values())[-2:] == [3, 3]
    assert {t.status for t in run.trials if t.params["seed"] != 7} == {"complete"}
    assert any("Pruned" in (trial.reason or "") for trial in run.trials)
    assert "On 2 new seeds" in capsys.readouterr().out
    assert 0.01 < run.usage()["core_hours"] <= 0.025
    assert sum(isinstance(event, ev.Extended) for event in run._folder.read_events()) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"confirm": 5}, "needs one objective, and this run has none"),
        ({"confirm": 5, "minimize": ["a", "b"]}, "has two"),
        ({"confirm": 2, "minimize": "loss"}, "greater than or equal to 3"),
        ({"confirm": 2.5, "minimize": "loss"}, "confirm=2.5 is wrong"),
    ],
)
def test_a_bad_confirm_is_refused(train, options, cause):
    with pytest.raises(expman.ExpmanError, match=cause):
        expman.run(train, {"x": [1, 2]}, **options)
