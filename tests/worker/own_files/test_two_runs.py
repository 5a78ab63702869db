"""The trials of different runs keep off each other's files too."""

import json
import os
import time
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.store import claim_upkeep, claims
from jupyter_expman.store.claims import Claim, Claims
from jupyter_expman.store.job_folder import Contact, JobFolder

from ...support.commands import write
from ...support.waiting import make_meeting
from .test_own_files import outputs

meet = make_meeting()

RESUMES = """
import argparse, json, os
parser = argparse.ArgumentParser()
parser.add_argument("--k")
k = parser.parse_args().k
done = json.load(open("{name}"))["by"] if os.path.exists("{name}") else ""
for _ in range({epochs}):
    with open("{name}", "w") as file:
        json.dump(dict(by=(done := done + k)), file)
print("by", done)
"""


def texts(trial):
    return [path.read_text() for path in trial.files()]


@pytest.mark.parametrize(
    ("name", "epochs"),
    [
        ("last.bin", "3 - len(done)"),
        ("progress.bin", "3 - len(done)"),
        ("state.json", "3 - len(done)"),  # which the second run freezes, as the script names it
        ("once.json", "1"),
    ],
)
def test_no_trial_resumes_from_an_earlier_run_and_that_run_keeps_its_file(name, epochs):
    write({"train.py": RESUMES.format(name=name, epochs=epochs)})
    first, second, third = (
        expman.run(expman.script("train.py"), {"k": values}, parse="by {by}")
        for values in ([1], [2, 3], [4])
    )
    trials, times = [*first.trials, *second.trials, *third.trials], 1 if epochs == "1" else 3
    assert [trial.metrics.get("by") for trial in trials] == [int(k * times) for k in "1234"]
    assert json.loads(*texts(first.trials[0])) == {"by": "1" * times}
    assert json.loads(Path(name).read_text()) == {"by": "4" * times}


def test_the_checkpoint_of_a_deleted_run_is_not_resumed_from_and_the_users_own_is():
    def train(k):
        found = Path("last.bin").read_text() if os.path.exists("last.bin") else "nothing"
        Path("last.bin").write_text(str(k))
        return found

    Path("mine").write_text("the user's")
    expman.run(train, {"k": 1}).delete()
    assert outputs(expman.run(train, {"k": 2})) == ["nothing"]
    assert list(Path("expman_runs/train/1").iterdir()) == [Path("expman_runs/train/1/deleted")]
    os.replace("mine", "last.bin")
    assert outputs(expman.run(train, {"k": 3})) == ["the user's"]
    assert outputs(expman.run(train, {"k": 4}, shared=["last.bin"])) == ["3"]


def test_another_program_reads_a_runs_model_and_a_later_run_its_cache():
    def pretrain(k):
        if not os.path.exists("features.bin"):
            Path("features.bin").write_text(str(k))
        Path("model.bin").write_text(str(k))
        return Path("features.bin").read_text()

    def tune(k):
        return Path("model.bin").read_text()

    assert [outputs(expman.run(pretrain, {"k": k})) for k in (1, 2)] == [["1"], ["1"]]
    assert outputs(expman.run(tune, {"k": [1, 2]})) == ["2", "2"]


@pytest.mark.parametrize("has_scratch", [False, True])
def test_two_live_runs_that_write_one_path_each_read_back_and_keep_their_own(has_scratch, tmp_path):
    def train(k):
        listed = json.loads(Path("results.json").read_text())
        Path("best.bin").write_text(str(k))
        meet(k, 2)
        Path("results.json").write_text(json.dumps([*listed, k]))
        return Path("best.bin").read_text()

    write(
        {
            "results.json": "[]",
            "expman.toml": f'[clusters.far]\nscheduler = "local"\nscratch = "{tmp_path}/s"',
        }
    )
    clusters = ["local", "far" if has_scratch else "local"]
    runs = [expman.run(train, {"k": k}, cluster=c) for k, c in enumerate(clusters)]
    assert [outputs(run.wait()) for run in runs] == [["0"], ["1"]]
    assert [texts(run.trials[0]) for run in runs] == [["0"], ["1"]]
    assert sorted(json.loads(Path("results.json").read_text())) == [0, 1]


def test_a_configuration_that_a_run_has_edited_is_still_there_for_the_next():
    def train(k):
        found = Path("model.yaml").read_bytes()
        for text in ("a", str(k)):
            with open("model.yaml", "w") as file:
                file.write(text)
        return found.decode()

    write({"model.yaml": "0"})
    assert [outputs(expman.run(train, {"k": k}, include=["model.yaml"])) for k in (1, 2)] == [
        ["0"],
        ["1"],
    ]


@pytest.mark.parametrize(
    ("contact", "age_s", "is_free"),
    [
        (Contact(address="tls://x"), 0, False),
        (Contact(address=""), 0, True),
        (Contact(), 900, True),
    ],
)
def test_a_path_is_free_once_the_run_of_its_killed_holder_is_over(project, contact, age_s, is_free):
    folder, path, then = JobFolder(project / "job"), f"{project}/best.bin", time.time() - age_s
    folder.announce(1, 1, Contact(address=contact.address, time=then))
    theirs, ours = (
        Claims(f"{project}/.claims", Claim("0/files", run, 1, job_folder=str(folder.path)))
        for run in "ab"
    )
    theirs.hold(path)
    Path(path).touch()
    for place in (path, theirs.place_of(path)):
        os.utime(place, (then, then))
    assert ours.is_mine(ours.hold(path)) == is_free
    assert theirs.is_mine(ours.left(path)) == is_free


def test_a_cleanup_forgets_the_files_that_are_long_gone(monkeypatch):
    def train(k):
        Path(f"{k}.bin").write_text("x")

    expman.run(train, {"k": [1, 2]})
    os.remove("1.bin")
    monkeypatch.setattr(claim_upkeep, "_FORGET_AFTER_S", 0)
    monkeypatch.setattr(claim_upkeep, "_SWEEP_S", 60)
    expman.run(train, {"k": 3})
    left = [claims.read(str(place)).path for place in Path().glob("expman_runs/.claims/*/*")]
    assert sorted(map(os.path.basename, left)) == ["2.bin", "3.bin"]
