import sys
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman


def test_tensors_of_a_gpu_load_where_there_is_none():
    def train():
        import torch

        # Each storage is written as it would be on a GPU.
        torch.serialization.register_package(0, lambda storage: "cuda:0", lambda *_: None)
        return {"model": torch.nn.Linear(2, 1)}

    run = expman.run(train)
    assert b"cuda:0" in (run._folder.attempt_file(0, 1, "output")).read_bytes()
    assert run.trials[0].output()["model"].weight.device.type == "cpu"


def test_a_cross_validation_shows_as_means_and_deviations():
    def train():
        from sklearn.dummy import DummyRegressor
        from sklearn.model_selection import cross_validate

        scores = cross_validate(DummyRegressor(), np.zeros((12, 1)), np.arange(12.0) ** 2, cv=3)
        return {**scores, "predictions": np.zeros(1000), "labels": np.arange(3)}

    run = expman.run(train, maximize="test_score")
    scores, row = run.best.output()["test_score"], run.table().loc[0]
    assert (row["test_score"], row["test_score_std"]) == pytest.approx(
        (scores.mean(), scores.std())
    )
    assert not {"predictions", "labels"} & set(row.index)


def test_trials_that_write_the_same_file_each_keep_theirs():
    def train(trial, n):
        import torch

        torch.save(n, "best.pt")
        np.save("scores.npy", n)
        Path(f"own-{n}.txt").write_text("fine")
        (trial.dir / "model.txt").write_text("fine")
        Path("alone.txt" if n else "/dev/null").write_text("fine")

    for trial in expman.run(train, {"n": [0, 1]}).trials:
        assert [path.name for path in trial.files()] == ["model.txt", "best.pt", "scores.npy"]


def test_an_outputs_methods_import_the_frozen_modules_and_the_kernel_keeps_its_own(monkeypatch):
    Path("box_module.py").write_text(
        "class Box:\n    def says(self):\n        import word_module\n        return word_module.WORD"
    )
    Path("word_module.py").write_text("WORD = 'frozen'")
    monkeypatch.syspath_prepend(Path.cwd())

    def train():
        import box_module

        return box_module.Box()

    run = expman.run(train)
    Path("box_module.py").unlink()
    Path("word_module.py").write_text("WORD = 'edited'")
    assert run.trials[0].output().says() == "frozen"
    assert not {"box_module", "word_module"} & set(sys.modules)
