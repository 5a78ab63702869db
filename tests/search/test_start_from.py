"""A search is told the results of earlier runs, or a first guess."""

from dataclasses import asdict, replace

import pytest

import jupyter_expman as expman
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.search import sampling

SPACE = {"x": expman.uniform(0, 10)}


def bowl():
    return lambda x, epochs=1: (x - 7) ** 2


def test_a_search_goes_on_from_a_grid_and_repeats_none_of_it(capsys):
    grid = expman.run(bowl(), {"x": [0, 1, 2, 3, 99], "epochs": [1, 2]}, minimize="result")
    options = {"minimize": "result", "max_trials": 9, "strategy": "random"}
    run = expman.run(bowl(), {"x": range(7)}, start_from=[grid, "x=6", {"x": 2}], **options)
    assert (run.trials[0].params, sorted(run.table()["x"])) == ({"x": 6}, [4, 5, 6])
    assert "leaves out 6 trials of lambda/1, which lie outside" in capsys.readouterr().err

    for params, changes, said in [
        (SPACE, {"minimize": None, "maximize": "result"}, "has the objective minimize result, as"),
        ({**SPACE, "epochs": 3}, {}, "other values of what it keeps constant"),
        ({"x": [0, 1]}, {}, "have tried every combination"),
        ({"x": [0, 9]}, {"strategy": "grid"}, "start_from is for a search"),
        (SPACE, {"start_from": "lambda/9"}, "There is no run lambda/9"),
        (SPACE, {"start_from": {"x": 11}}, r"x=11, which is outside the search: x=uniform\(0"),
        (SPACE, {"start_from": {"y": 1}}, "'y', which is no parameter"),
        (SPACE, {"start_from": "x=1,2"}, "one value of x"),
        (SPACE, {"start_from": "x=1", "where": "x > 2"}, "leaves out the first guess"),
    ]:
        with pytest.raises(expman.ExpmanError, match=said):
            expman.run(bowl(), params, **{**options, "start_from": "lambda/1", **changes})


def test_an_optuna_objective_starts_from_a_guess_and_from_its_earlier_run():
    def objective(trial):
        return trial.suggest_float("x", -5, 5) ** 2

    options = {"minimize": "result", "max_trials": 2}
    first = expman.run(objective, start_from={"x": 0.25}, **options)
    assert first.trials[0].params == {"x": 0.25}
    assert len(expman.run(objective, start_from=first, **options).trials) == 2


@pytest.mark.parametrize("best", [2, 7])
def test_the_first_trial_is_chosen_by_the_earlier_results_while_their_objective_holds(best):
    objective, grid = Objective("loss", maximize=False), {"x": [SPACE["x"].stored()]}
    trials = [[{"x": x + 0.5}, (x + 0.5 - best) ** 2] for x in range(10)]
    plain = RunSpec("", 0, "", grid, 0, objective, strategy="bayes")
    spec = replace(plain, earlier={"objectives": [asdict(objective)], "trials": trials})
    assert sampling.suggest(spec, [], 1)[0]["x"] == pytest.approx(best, abs=0.5)
    ranked = spec.ranked_by([Objective("size", maximize=False)])
    assert sampling.suggest(ranked, [], 1) == sampling.suggest(
        replace(ranked, strategy="random"), [], 1
    )
