"""Stop ends a tracked loop that never looks for a stop. This file must not name that attribute."""

import sys
from contextlib import suppress
from functools import partial

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.steer import stop_restart
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ...support.commands import shell
from ...support.waiting import until


@pytest.fixture
def ask(project, monkeypatch):
    monkeypatch.setattr(stop_restart, "_OWN_STOP_S", 0)
    return partial(routes.answer, Project(project))


def log_for_ever(trial):
    until(lambda: trial.log(loss=1))


def test_it_ends_as_it_logs_and_no_code_goes_on_with_its_model(ask, capsys):
    def train():
        with expman.track("fit") as trial:
            said.append(ask("stop", {"run": "fit/1"})["message"])
            said.extend(ask("run", {"run": "fit/1"})["problems"])
            log_for_ever(trial)
        said.append("went on")

    said = []
    with pytest.raises(KeyboardInterrupt, match="fit/1 was stopped on request"):
        train()
    assert [text.partition(".")[0] for text in said] == ["fit/1 was asked to stop"] * 2
    table = ask("run", {"run": "fit/1"})
    assert (table["status"], table["counts"], table["problems"]) == ("stopped", {"stopped": 1}, [])
    assert expman.get("fit").trials[0].metrics == {"loss": 1}
    shell("list")
    assert "cleaned up" not in capsys.readouterr().out


@pytest.mark.parametrize("exits", [False, True])
def test_a_block_that_catches_the_interrupt_is_stopped_all_the_same(ask, exits):
    with suppress(SystemExit), expman.track("fit") as trial:
        ask("stop", {"run": "fit/1"})
        try:
            log_for_ever(trial)
        except KeyboardInterrupt:
            trial.log(test_loss=2)
            if exits:
                sys.exit(1)
    run = expman.get("fit")
    assert (run.status, run.trials[0].metrics) == ("stopped", {"loss": 1, "test_loss": 2})
