"""What is said of a run's size, its failures and its limits, and what a notebook saves of it."""

import pytest

import jupyter_expman as expman
from jupyter_expman.model.spec import RunSpec
from jupyter_expman.model.state import RunState
from jupyter_expman.model.status import Status
from jupyter_expman.parameters import grid
from jupyter_expman.store.rows import Row
from jupyter_expman.views.text import problems, saved_cells, usage

from ...support import events, inside


@pytest.mark.parametrize(
    ("strategy", "plan"),
    [
        ("grid", "8 trials: 2 at first, over 2 values of lr, and 6 added later"),
        ("random", "8 trials: 2 at first, sampled at random, and 6 added later"),
    ],
)
def test_the_plan_of_an_extended_run_begins_with_its_present_size(strategy, plan):
    spec = RunSpec("uid", 0, "f", {"lr": [1, 2]}, seed=0, strategy=strategy)
    assert grid.describe(spec, events.launched(options={"max_trials": 2}), 8, 6) == plan


def test_warnings_of_earlier_trials_push_no_failure_out():
    warned = [Row(n, Status.COMPLETE, warnings=[f"warning {n}"]) for n in range(4)]
    known = [*warned, Row(4, Status.ERROR, "no data"), Row(5, Status.INTERRUPTED, "no node")]
    assert problems.remarks(known, 3) == [
        "Trial 4: no data",
        "Trial 5: no node",
        "Trial 0: warning 0",
        "…and 3 more.",
    ]
    assert problems.failures(known) == ["no data", "no node"]


def test_a_time_limit_is_a_budget_too():
    state = RunState(1).after([events.launched(max_time_s=3600), events.started(0, 1, time=100)])
    assert usage.budget(None, state, 1000) == [{"text": "15m of 1h", "share": 0.25}]
    assert usage.budget(None, RunState(1).after([events.launched()]), 1000) == []


def test_a_cell_saves_no_status_of_a_live_run_and_dates_that_of_an_ended_one():
    with expman.track("fit") as trial:
        trial.log(loss=1)
        run = inside.stored(expman.get("fit"))
        live = saved_cells.behind_a_view([run])
    assert live["text/plain"] == "To see the status and results of fit/1: %expman show fit/1"
    assert "running" not in live["text/html"]
    for text in saved_cells.behind_a_view([run]).values():
        assert ("fit/1 is complete" in text, "As of 2" in text) == (True, True)
