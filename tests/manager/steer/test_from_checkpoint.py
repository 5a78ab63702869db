"""`extend(from_checkpoint=True)`: new trials that go on from where others ended."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.views.protocol import trial_details

from ...support import inside
from ...support.commands import curve, shell, write
from ...support.waiting import gate, open_gate, until_status


@pytest.fixture
def train():
    def train(trial, lr, epochs=3, restores=True, waits=False):
        gate(unless=lambda: not waits)
        state = (trial.restore() if restores else None) or {"epoch": 0, "walk": [trial.seed]}
        for epoch in range(state["epoch"], epochs):
            state = {"epoch": epoch + 1, "walk": [*state["walk"], random.random()]}
            trial.log(acc=lr * (epoch + 1), luck=state["walk"][-1])
            trial.checkpoint(state)
            if trial.should_stop:
                break
        trial.log(**{f"after_{epochs}": 1})
        trial.save("note.txt", f"of trial {trial.number}")
        return {"model": state["walk"], "seed_was": trial.seed}

    return train


def contents(folder):
    return {entry.path: files.checksum(entry.path) for entry in files.entries([folder])}


def test_the_best_go_on_as_if_they_had_never_ended_and_their_parents_stay(train, cluster, capsys):
    run = expman.run(train, {"lr": [1, 3, 2]}, maximize="acc", cluster=cluster).wait()
    before, table = contents(inside.job_folder(run).trial_dir(1)), run.table()
    run.extend({"epochs": [5]}, top=2, from_checkpoint=True).wait()
    assert run.table()["parent"].tolist()[3:] == [1, 2]
    assert run.table()["acc"].tolist() == [3, 9, 6, 15, 10]
    assert run.table()["after_3"].isna().tolist() == [False] * 3 + [True] * 2
    assert run.table()[table.columns][:3].astype(object).equals(table.astype(object))
    assert contents(inside.job_folder(run).trial_dir(1)) == before

    parent, child = run.trials[1], run.trials[3]
    random.seed(seed := parent.metrics["seed_was"])
    assert child.model() == [seed, *(random.random() for _ in range(5))]
    assert child.metrics["seed_was"] == seed
    assert curve(child, "acc") == [(0, 3), (1, 6), (2, 9), (3, 12), (4, 15)]
    assert curve(child, "luck")[:3] == curve(parent, "luck")
    assert [path.read_text() for path in child.files()] == ["of trial 3"]
    assert trial_details.trial(inside.stored(run), 3)["parent"] == 1
    assert not inside.stored(run).snapshot().refreshed.open_attempts

    shell(f"show {run.id}:3")
    assert f"Its parent is {run.id}:1" in capsys.readouterr().out
    run.export("table.tex")
    assert "parent" in Path("table.tex").read_text()

    capsys.readouterr()
    shell(f"extend {run.id} epochs=5 --top 2 --from-checkpoint --json")
    told = json.loads(capsys.readouterr().out)
    assert [trial["parent"] for trial in told["run"]["trials"]] == [None, None, None, 1, 2]


def test_after_a_cleanup_a_child_and_its_child_go_on_from_the_downloads(train):
    run = expman.run(train, {"lr": [1, 2], "seed": [4, 5]}, maximize="acc")
    run.extend({"epochs": [4]}, top=1, from_checkpoint=True)
    run.extend([{"lr": 2, "epochs": 6}], from_checkpoint=True)
    table = run.table()[4:]
    assert table[["seed", "epochs", "parent", "acc"]].to_numpy().tolist() == [
        [4, 4, 2, 8],
        [5, 4, 3, 8],
        [4, 6, 4, 12],
        [5, 6, 5, 12],
    ]
    run.trials[6].restart()
    assert [step for step, _ in curve(run.wait().trials[6], "acc")] == [*range(6)]
    assert (len(run.trials[6].attempts), run.trials[6].warnings) == (2, [])

    # The same values from the start are another setting.
    run.extend([{"lr": 2, "epochs": 6}])
    assert run.summary()["acc", "count"].tolist() == [2] * 5
    assert run.summary().index.is_unique
    with pytest.raises(expman.ExpmanError, match="keeps its parent's seed"):
        run.extend({"seed": [9], "epochs": [7]}, from_checkpoint=True)


def test_a_child_that_is_killed_goes_on_from_its_own_checkpoint_once_it_has_one():
    def train(trial, epochs=2):
        first = trial.restore() or 0
        with Path("starts").open("a") as starts:
            starts.write(str(first))
        for epoch in range(first, epochs):
            trial.log(epoch=epoch)
            if Path("starts").read_text() in ("02", "022") and epoch == len(
                Path("starts").read_text()
            ):
                os.kill(os.getpid(), signal.SIGKILL)
            trial.checkpoint(epoch + 1)

    run = expman.run(train).extend({"epochs": [5]}, from_checkpoint=True)
    assert Path("starts").read_text() == "0223"
    assert curve(run.trials[1], "epoch") == [(n, n) for n in range(5)]


def test_a_live_run_continues_its_best_once_all_have_ended(train):
    run = expman.run(train, {"lr": [1, 2]}, maximize="acc")
    run.extend([{"lr": 0.5, "waits": True}], mode="batch-simultaneous")
    until_status(run, "complete", "complete", "running")
    with pytest.raises(expman.ExpmanError, match="have not ended"):
        run.extend({"epochs": [4]}, from_checkpoint=True)
    run.extend({"epochs": [4]}, top=1, from_checkpoint=True)
    open_gate()
    assert run.wait().table()[["parent", "acc"]][3:].to_numpy().tolist() == [[1, 8]]


def test_a_trial_that_did_not_go_on_has_no_result(train):
    run = expman.run(train, {"lr": [1]}, maximize="acc", cluster="local").wait()
    run.extend([{"restores": False, "epochs": 5}], from_checkpoint=True).wait()
    assert (run.trials[1].status, run.best.number) == ("error", 0)
    assert "but it started over" in run.trials[1].reason
    with pytest.raises(expman.ExpmanError, match="no output"):
        run.trials[1].output()

    def mended(trial, lr, epochs=3, restores=True):
        for epoch in range(trial.restore()["epoch"], epochs):
            trial.log(acc=-epoch)

    run.resume(mended).wait()
    assert curve(run.trials[1], "acc") == [(0, 1), (1, 2), (2, 3), (3, -3), (4, -4)]
    run.extend([{"lr": 7, "epochs": 3, "restores": True}], from_checkpoint=True).wait()
    assert "logged no new point" in run.trials[2].reason
    assert run.table().loc[2, ["status", "parent"]].tolist() == ["error", 0]

    run.cleanup(force=True)
    with pytest.raises(expman.ExpmanError, match="not downloaded before a cleanup"):
        run.extend({"epochs": [9]}, from_checkpoint=True)
    run.resume(mode="sequential")
    assert "no longer has all" in run.trials[2].reason


SCRIPT = """
import argparse, os, pathlib, time
parser = argparse.ArgumentParser()
for name in ("--out", "--resume"):
    parser.add_argument(name, type=pathlib.Path)
for name in ("--lr", "--epochs"):
    parser.add_argument(name, type=int)
args = parser.parse_args()
args.out.mkdir(exist_ok=True)
first = int(args.resume.read_text()) if args.resume and args.resume.exists() else 0
for epoch in range(first, args.epochs):
    print(f"acc {args.lr * (epoch + 1)}", flush=True)
    (args.out / "last.ckpt").write_text(str(epoch + 1))
    with open(args.out / "history.csv", "a") as log:
        log.write("epoch,seen\\n" * (not epoch) + f"{epoch},{epoch}\\n")
    if args.out.is_absolute() and not (args.out / "link").is_symlink():
        os.symlink((args.out / "last.ckpt").absolute(), args.out / "link")
while args.epochs > 5 and not first:
    time.sleep(0.1)
"""


def test_a_script_that_trains_from_the_start_is_ended_and_goes_on_with_resume_args():
    write({"train.py": SCRIPT})
    space = {"lr": [1], "epochs": 3, "out": "{trial.dir}"}
    run = expman.run(expman.script("train.py"), space, parse="acc {acc}", cluster="local").wait()
    run.extend({"epochs": [6]}, from_checkpoint=True).wait()
    assert "resume_args" in run.trials[1].reason
    run.resume(resume_args=["--resume", "{trial.dir}/link"]).wait()
    assert curve(run.trials[1], "acc") == [(n, n + 1) for n in range(6)]
    assert curve(run.trials[1], "seen") == [(n, n) for n in range(6)]
    links = [path for trial in run.trials for path in trial.files() if path.name == "link"]
    assert [link.read_text() for link in links] == ["3", "6"]


def test_a_command_goes_on_from_its_own_checkpoint_at_a_fixed_path():
    write({"train.py": SCRIPT})
    words = "train.py --lr {lr} --epochs {epochs} --out out --resume out/last.ckpt"
    command = expman.command([sys.executable, *words.split()])
    run = expman.run(command, {"lr": [2], "epochs": 2}, parse="acc {acc}")
    run.extend({"epochs": [4, 3]}, from_checkpoint=True)
    assert [[acc for _, acc in curve(trial, "acc")] for trial in run.trials] == [
        [2, 4],
        [2, 4, 6, 8],
        [2, 4, 6],
    ]
    saved = [[p.read_text() for p in t.files() if p.name == "last.ckpt"] for t in run.trials]
    assert saved == [["2"], ["4"], ["3"]]


def test_a_pruned_trial_goes_on_with_its_own_values_and_one_that_saved_nothing_cannot(capsys):
    def train(trial, lr):
        for epoch in range(trial.restore() or 0, 9):
            trial.log(acc=lr)
            if lr:
                trial.checkpoint(epoch + 1)
            if trial.should_stop:
                break

    run = expman.run(train, {"lr": [3, 1, 0]}, maximize="acc", prune="halving")
    assert [len(curve(trial, "acc")) for trial in run.trials] == [9, 3, 3]
    with pytest.raises(expman.ExpmanError, match="Trial 2 .* saved no checkpoint"):
        run.extend({"lr": [0]}, from_checkpoint=True)
    run.extend({"lr": [1, 0]}, from_checkpoint=True)
    assert "Trial 2 cannot be continued" in capsys.readouterr().out
    assert run.table()[["status", "parent"]][3:].to_numpy().tolist() == [["complete", 1]]
    assert len(curve(run.trials[3], "acc")) == 9


def test_each_rank_goes_on_from_its_own_state():
    def train(trial, epochs=2):
        first, total = trial.restore() or (0, 0)
        for epoch in range(first, epochs):
            trial.log(total=(total := total + trial.rank + 1))
            trial.checkpoint((epoch + 1, total))
        trial.save(f"{trial.rank}.txt", f"{first} {total}")

    run = expman.run(train, ranks=2).extend({"epochs": [3]}, from_checkpoint=True)
    assert [Path(path).read_text() for path in run.trials[1].files()] == ["2 3", "2 6"]
    assert curve(run.trials[1], "total") == [(0, 1), (1, 2), (2, 3)]
