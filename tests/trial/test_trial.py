import json
import os
import pickle
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import jupyter_expman as expman


def test_log_takes_numpy_scalars_and_one_element_tensors_and_names_what_it_cannot():
    def train(trial, bad):
        trial.log(
            {"a/b": np.float32(1.5)},
            t=torch.tensor([2.0], requires_grad=True) * 2,
            n=True,
            step=np.int64(4),
        )
        trial.progress(torch.tensor(1), 4)
        trial.log(
            **{
                "tensor": {"loss": torch.ones(3)},
                "text": {"loss": "1"},
                "step": {"loss": 1, "step": 0.5},
            }[bad]
        )

    run = expman.run(train, {"bad": ["tensor", "text", "step"]})
    assert run.trials[0].metrics == {"a/b": 1.5, "t": 4, "n": 1}
    assert set(run.curves()["step"]) == {4}
    reasons = [trial.reason for trial in run.trials]
    assert "'loss' must be one number, but it is a Tensor of shape (3,)" in reasons[0]
    assert "it is a str" in reasons[1]
    assert "step must be a whole number" in reasons[2]


def test_saved_files_open_with_the_usual_readers():
    def train(trial):
        trial.save("weights.pt", torch.nn.Linear(2, 1).state_dict())
        trial.save("sub/scores.json", {"f1": np.float32(0.5)})
        trial.save("array.npy", torch.arange(3))
        trial.save("frame.csv", pd.DataFrame({"a": [1]}))
        trial.save("any.pkl", {"t": torch.ones(1)})
        (trial.dir / "own.txt").write_text("é", "utf-8")
        trial.save("../outside", b"")

    (trial,) = expman.run(train).trials
    files = {path.name: path for path in trial.files()}
    assert torch.load(files["weights.pt"])["weight"].shape == (1, 2)
    assert json.loads(files["scores.json"].read_text()) == {"f1": 0.5}
    assert np.load(files["array.npy"]).tolist() == [0, 1, 2]
    assert pd.read_csv(files["frame.csv"])["a"].tolist() == [1]
    assert pickle.loads(files["any.pkl"].read_bytes())["t"].tolist() == [1]
    assert files["own.txt"].read_text("utf-8") == "é"
    assert "'../outside' is not a path inside that folder" in trial.reason


def test_a_seed_gives_each_trial_its_own_numbers_at_any_pool_size(slurm):
    def draw(trial, n):
        return {
            "seed": trial.seed,
            "python": random.random(),
            "numpy": np.random.rand(),
            "torch": torch.rand(1),
        }

    def table(**options):
        return expman.run(draw, {"n": range(4)}, **options).wait().table()

    first = table(seed=5)
    assert (first[["seed", "python", "numpy", "torch"]].nunique() == 4).all()
    assert first.equals(table(seed=5, pool=3))
    assert first.equals(table(seed=5, pool=2, cluster="slurm"))
    assert set(first["seed"]).isdisjoint(table()["seed"])


def test_a_parameter_named_seed_is_the_seed_even_for_a_library_imported_late():
    def draw(trial):
        late = __import__("importlib").import_module("num" + "py")
        return {"used": trial.seed, "python": random.random(), "numpy": late.random.rand()}

    table = expman.run(draw, {"seed": [3, 4]}).table()
    assert table["used"].tolist() == [3, 4]
    assert table["python"].tolist() == [random.Random(seed).random() for seed in (3, 4)]
    assert table["numpy"].tolist() == [np.random.RandomState(seed).rand() for seed in (3, 4)]


@pytest.fixture
def share():
    def share(n):
        Path(f"started{n}").touch()
        while not (Path("started0").exists() and Path("started1").exists()):
            pass
        return {
            "threads": os.environ["OMP_NUM_THREADS"],
            "torch": torch.get_num_threads(),
            "gpus": os.environ["CUDA_VISIBLE_DEVICES"],
        }

    return share


def test_a_local_pool_divides_the_machines_cores_and_gpus(share, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    table = expman.run(share, {"n": [0, 1]}, pool=2).table()
    half = max(1, len(os.sched_getaffinity(0)) // 2)
    assert table["threads"].tolist() == [str(half)] * 2
    assert (table["torch"] <= half).all()
    assert sorted(table["gpus"]) == ["4,5", "6,7"]


def test_slurm_workers_get_the_cores_and_gpus_that_they_ask_for(share, slurm):
    table = (
        expman.run(share, {"n": [0, 1]}, cluster="slurm", queue="second", pool=2, cores=3, gpus=1)
        .wait()
        .table()
    )
    assert table["threads"].tolist() == ["3", "3"]
    assert sorted(table["gpus"]) == ["0", "1"]


def test_a_trial_gets_its_variables_and_nothing_of_jupyter(cluster, monkeypatch):
    for name in ("JUPYTER_TOKEN", "JUPYTERHUB_API_TOKEN", "JPY_API_TOKEN"):
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")

    def look():
        loaded = {name.partition(".")[0] for name in sys.modules}
        return (
            dict(os.environ),
            loaded & {"IPython", "ipykernel", "jupyter_server", "distributed", "torch"},
            expman.__file__,
        )

    text = 'it\'s "$HOME" `x`\n;'
    env, loaded, package = (
        expman.run(look, cluster=cluster, env={"TEXT": text}).wait().trials[0].output()
    )
    assert "secret" not in env.values()
    assert (env["TEXT"], env["MPLBACKEND"], loaded) == (text, "Agg", set())
    assert "runtime.zip" in package


def test_a_printed_line_is_one_write_even_where_python_is_unbuffered():
    def train():
        print("half", end="")
        os.write(1, b"other\n")
        print(" a line")

    run = expman.run(train, env={"PYTHONUNBUFFERED": "1"})
    assert run.trials[0].logs() == "other\nhalf a line\n"


def test_an_image_is_saved_in_the_format_that_its_name_gives():
    from PIL import Image

    def train(trial):
        from matplotlib.figure import Figure

        trial.save("axes.jpeg", Figure(figsize=(1, 1)).add_subplot())
        trial.save("array.png", np.eye(4))
        trial.save("photo.jpg", Image.new("RGBA", (4, 4)))

    files = expman.run(train).trials[0].files()
    assert {path.name: Image.open(path).format for path in files} == {
        "axes.jpeg": "JPEG",
        "array.png": "PNG",
        "photo.jpg": "JPEG",
    }
