"""A conditional parameter is left out of the trials that do not meet its condition."""

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.launch.run_again import as_typed, run_again
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.options.declarations import RunOptions, check
from jupyter_expman.parameters import grid
from jupyter_expman.search import sampling
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

SGD = {"momentum": "opt == 'sgd'"}


def spec_of(params, only_if, strategy=None, where=""):
    sweep = grid.build(params, strategy, where, only_if=only_if)
    fields = {"strategy": sweep.strategy, "rows": sweep.rows, "only_if": only_if, "where": where}
    return RunSpec("", 0, "", sweep.grid, 0, Objective("loss", maximize=False), **fields)


def trials_of(spec):
    return [spec.params(number, None) for number in range(spec.size)]


def test_a_grid_has_each_trial_once_in_the_order_of_its_loops():
    params = {"nesterov": [False, True], "n": 1, "opt": ["adam", "sgd"], "momentum": [0, 0.9]}
    only_if = {"nesterov": "momentum > 0", **SGD}
    sgd = {"n": 1, "opt": "sgd"}
    assert trials_of(spec_of(params, only_if)) == [
        {"n": 1, "opt": "adam"},
        {**sgd, "momentum": 0},
        {**sgd, "momentum": 0.9, "nesterov": False},
        {**sgd, "momentum": 0.9, "nesterov": True},
    ]
    assert len(trials_of(spec_of(params, only_if, where="momentum is None or nesterov"))) == 2


def test_a_search_repeats_no_trial_and_knows_when_it_has_tried_all():
    spec = spec_of(
        {"opt": ["adam", "sgd"], "momentum": [0, 0.9], "decay": 1},
        {**SGD, "decay": "opt == adam"},
        "random",
    )
    found = [spec.params(n, drawn) for n, drawn in enumerate(sampling.suggest(spec, [], 9))]
    expected = [{"opt": "adam", "decay": 1}, *({"opt": "sgd", "momentum": m} for m in (0, 0.9))]
    assert (
        sorted(found, key=lambda t: (t["opt"], t.get("momentum"))),
        sampling.most_trials(spec),
    ) == (expected, 3)


def test_a_bayesian_search_finds_the_best_branch():
    params = {"opt": ["adam", "sgd"], "lr": expman.normal(0, 1), "momentum": expman.uniform(0, 1)}
    spec, tried = spec_of(params, SGD, "bayes"), []
    for _ in range(18):
        (drawn,) = sampling.suggest(spec, tried, 1)
        assert ("momentum" in drawn) == (drawn["opt"] == "sgd")
        loss = abs(drawn["lr"]) / 10 + abs(drawn.get("momentum", 2) - 0.8)
        tried.append(sampling.Tried(drawn, loss, is_open=False))
    assert min(t.score for t in tried[10:]) < min(0.15, *(t.score for t in tried[:10]))


def test_a_run_shows_what_each_trial_got_and_extends_by_the_same_rule():
    def train(opt, lr, momentum=-1):
        return momentum

    params = {"opt": ["adam"], "lr": [1, 2], "momentum": [0.5, 0.9]}
    run = expman.run(train, params, only_if="momentum: opt != 'adam'", maximize="result")
    assert (run.table()["result"].tolist(), run.table()["momentum"].isna().all()) == (
        [-1] * 2,
        True,
    )
    run.extend({"opt": ["sgd"]}).wait()
    run.extend({"momentum": [0.7]}).wait()
    sgd = run.table()[2:]
    assert sgd["result"].tolist() == sgd["momentum"].tolist() == [0.5, 0.9, 0.5, 0.9, 0.7, 0.7]
    project = Project.find()
    (folder,) = project.runs()
    assert ("only_if", "momentum: opt != 'adam'") in routes.answer(
        project, "form", {"run": folder.id}
    )["kept"]
    again = run_again(project, folder, as_typed(folder.snapshot().spec), {})
    assert again.submitted.size == len(run.trials)
    assert run_again(project, folder, {"opt": "adam", "lr": "1"}, {}).submitted.only_if == {}


@pytest.mark.parametrize(
    ("params", "only_if", "said"),
    [
        ({}, {"momentun": "opt == 'sgd'"}, "'momentun', which is no parameter. Did you mean"),
        ({}, {"momentum": "optim == 'sgd'"}, "only_if cannot be read here.*no parameter 'optim'"),
        ({}, {**SGD, "opt": "momentum > 0"}, "depends on .* depends on"),
        ({}, {"opt": "momentum > 0"}, "leaves opt out of some trials, but lambda needs it"),
        ({}, "momentum if sgd", "Write a parameter, a colon and a condition"),
        (
            {"momentum": expman.uniform(0, 1)},
            {"momentum": "opt > 1"},
            "cannot be evaluated for opt",
        ),
        ({"momentum": {"a": expman.uniform(0, 1)}}, {"momentum.a": "opt"}, "inside another"),
    ],
)
def test_a_wrong_condition_is_refused(params, only_if, said):
    params = {"opt": ["adam", "sgd"], "momentum": [0, 1], **params}
    with pytest.raises(expman.ExpmanError, match=said):
        expman.run(lambda opt, momentum=0: 0, params, only_if=only_if, max_trials=9)


def test_a_condition_can_be_one_line_of_text():
    lines = ["optim.momentum: opt == 'a: b'", "decay=n >= 2"]
    expected = {"optim.momentum": "opt == 'a: b'", "decay": "n >= 2"}
    assert check(RunOptions, {"only_if": lines}).only_if == expected
