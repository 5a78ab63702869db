"""The built-in trainer and the adapters go on from the checkpoints that a release saved."""

from pathlib import Path

import jupyter_expman as expman

from .pickled_names import names_in


def test_each_loop_resumes_after_its_first_epoch(release, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    release.run("make_trainings.py")
    run = expman.get("train")
    before = run.table()[["status", "code", "batches"]].to_numpy().tolist()
    assert before == [["error", "release", 2]] * 3, [trial.error for trial in run.trials]
    assert names_in(*Path("expman_runs/.jobs").glob("*/data/1.pkl")) >= {
        "training.plan.Training",
        "training.arguments.Monitor",
        "training.loaders.Columns",
        "training.loaders._as_it_is",
    }

    Path("fixed").touch()
    after = run.resume().wait(200).table()[["status", "code", "batches"]].to_numpy().tolist()
    assert after == [["complete", "today", 4]] * 3, [trial.error for trial in run.trials]
    training, *adapters = run.trials
    assert (training.history()["val_loss"].count(), training.model().in_features) == (3, 2)
    assert [trial.history()["loss"].count() for trial in adapters] == [6, 6]
