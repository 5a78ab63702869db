"""The pickles that a release wrote name parts of this package. Those must load, and work."""

import logging
import pickle
import sys
import types
from importlib import import_module
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.store import migrations

from .pickled_names import names_in

# What the fixtures must name, in whatever module their release had it.
PINNED = """cached_function cached_property dispatcher from_notebook imported itself logger no_ipython
path Script script Argument Training Trial current_trial Logger ExpmanError NotFoundError
ScriptFailedError WaitTimeoutError Status Distribution loguniform randint uniform Fixed fixed
ExpmanLogger ExpmanCallback get jobs run runs compare Run Attempt TrialResult"""


@pytest.fixture
def load(release):
    return lambda name: pickle.loads((release.fixtures / "pickles" / f"{name}.pkl").read_bytes())


def test_the_fixtures_name_everything_that_is_pinned(release):
    named = names_in(*release.fixtures.glob("pickles/*.pkl"))
    assert {*PINNED.split()} - {name.rpartition(".")[2] for name in named} == set()


@pytest.mark.parametrize(("old", "new"), migrations.MOVED.items())
def test_a_module_that_has_moved_is_found_under_its_old_name(old, new):
    assert import_module(f"jupyter_expman.{old}") is import_module(f"jupyter_expman.{new}")


def test_a_public_name_loads_as_todays_object_of_that_name(load):
    (names,) = load("public-names")
    assert [name for name, value in names.items() if value is not getattr(expman, name)] == []


def test_a_notebooks_values_are_rebuilt(load, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pinned"), "handlers", [])
    (values,) = load("notebook-values")
    factorial, describe = values["cached function"], values["dispatcher"]
    assert (factorial(4), factorial(4), factorial.cache_info()[:3]) == (24, 24, (1, 1, 8))
    assert (describe(255), describe("a")) == ("0xff", "'a'")
    sized = type("Sized", (list,), {"size": values["cached property"]})([1, 2])
    assert (sized.size, vars(sized)) == (2, {"size": 2})
    assert values["path"] == Path("data", "train")
    values["logger"].info("hello")
    assert (capsys.readouterr().err, values["logger"].propagate) == ("said hello\n", False)
    with pytest.raises(NameError, match="get_ipython"):
        values["get_ipython"]()


def test_a_checkpoint_takes_its_class_from_the_running_function(load, monkeypatch):
    position = type("Position", (), {})
    monkeypatch.setattr(sys.modules["__main__"], "Position", position, raising=False)
    state = load("checkpoint")["state"]
    assert (type(state), state.epoch) == (position, 3)


def test_a_decorated_function_is_found_in_its_module(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "decorated", types.SimpleNamespace(train=len))
    assert load("decorated-function")[0] is len


def test_fixed_values_and_ranges_can_be_swept(load):
    (values,) = load("public-values")
    params = dict(zip("abc", values["ranges"], strict=True), layers=values["fixed"])
    run = expman.run(lambda a, b, c, layers: [a, b, c, layers], params, max_trials=1)
    a, b, c, layers = run.trials[0].output()
    assert (0 < a < 1, 10 < b < 100, c, layers) == (True, True, 3, [64, 64])


def test_errors_statuses_and_attempts_keep_their_meaning(load):
    (values,) = load("public-values")
    assert [
        (str(error), isinstance(error, expman.ExpmanError), isinstance(error, TimeoutError))
        for error in values["errors"]
    ] == [
        ("it failed", True, False),
        ("it failed", True, False),
        ("it failed", True, True),
        ("it failed", False, False),
    ]
    attempt = values["attempt"]
    assert (values["status"], attempt.status) == ("complete", "complete")
    assert (attempt.number, attempt.host, attempt.started.year) == (1, "node", 2025)
    assert "node" in repr(attempt)


def test_a_script_keeps_its_arguments_and_runs(load):
    (script,) = load("script")
    assert [(a.dest, a.flags, a.takes_many, a.is_required) for a in script.arguments] == [
        ("lr", ("--learning-rate",), False, True),
        ("sizes", ("--sizes",), True, False),
    ]
    Path("fit.py").write_text(
        "import argparse\n"
        "parser = argparse.ArgumentParser()\n"
        "parser.add_argument('--learning-rate', dest='lr')\n"
        "parser.add_argument('--sizes')\n"
        "print(vars(parser.parse_args()))\n"
    )
    assert expman.run(script, {"lr": 5}).trials[0].logs() == "{'lr': '5', 'sizes': '2'}\n"


def test_the_adapters_log_to_todays_trial(load, capsys):
    (logger,), (callback,) = load("lightning"), load("transformers")

    def train():
        logger.log_metrics({"from_lightning": 1.25}, step=3)
        state = types.SimpleNamespace(is_world_process_zero=True, global_step=4)
        callback.on_log(None, state, None, logs={"from_transformers": 2.75})

    expman.run(train, debug=True)  # in this process, which has the libraries imported already
    printed = capsys.readouterr().out.split()
    assert {"from_lightning", "1.25", "from_transformers", "2.75"} <= set(printed)
