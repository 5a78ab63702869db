import jupyter_expman as expman


def test_a_trial_that_swallows_its_pruning_is_stopped_and_short_trials_spare_no_other():
    def train(trial, row):
        accuracy, epochs = row
        try:
            for _ in range(epochs):
                trial.log(accuracy=accuracy)
        except BaseException:
            pass
        return {"epochs": epochs}

    rows = [(0.8, 20), (0.9, 3), (0.95, 9), (0.01, 20)]
    run = expman.run(train, {"row": rows}, prune="halving", maximize="accuracy")
    assert [trial.status for trial in run.trials] == ["complete"] * 3 + ["stopped"]
    assert run.trials[3].reason.startswith("Pruned after 3 points")
