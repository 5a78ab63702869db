"""Trials that write one path each get their own file. Those that do not collide notice nothing."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support.commands import write
from ...support.waiting import gate, make_meeting, open_gate

meet = make_meeting()
POOLS = pytest.mark.parametrize("pool", [1, 4])


def kept(trial):
    return {path.name: path for path in trial.files()}


def outputs(run):
    assert [t.reason for t in run.trials if t.status != "complete"] == []
    return [trial.output() for trial in run.trials]


@POOLS
def test_each_trial_reads_back_and_keeps_what_it_saved_with_any_library(pool):
    import h5py
    import numpy as np
    import safetensors.torch
    import torch

    def train(k):
        import gzip
        import tarfile

        os.makedirs("out", exist_ok=True)
        tensor = torch.tensor([k])
        torch.save(tensor, "out/a.pt")
        torch.save(tensor, "out/b.tmp")
        os.replace("out/b.tmp", "out/b.pt")
        safetensors.torch.save_file({"w": tensor}, "out/c.safetensors")
        np.save("out/d", [k])
        np.savez(Path("out/e.npz"), w=[k])
        np.savetxt("out/f.txt", [k])
        with h5py.File("out/g.h5", "w") as file:
            file["first"] = 0
        with h5py.File("out/g.h5", "a") as file:
            file["w"] = k
        with gzip.open("out/h.gz", "wt") as file:
            file.write(str(k))
        shutil.copy2("out/a.pt", "out/i.pt")
        with tarfile.open("out/j.tar", "w") as archive:
            archive.add("out/f.txt")
        meet(k, pool)
        with h5py.File("out/g.h5") as file, tarfile.open("out/j.tar") as archive:
            found = [file["w"][()], float(archive.extractfile("out/f.txt").read())]
        found += [torch.load(f"out/{name}.pt", mmap=True) for name in "abi"]
        found += [safetensors.torch.load_file("out/c.safetensors")["w"], np.loadtxt("out/f.txt")]
        found += [np.load("out/d.npy", mmap_mode="r")[0], np.load("out/e.npz")["w"][0]]
        found += [gzip.decompress(Path("out/h.gz").read_bytes())]
        return [int(value) for value in found]

    run = expman.run(train, {"k": range(4)}, pool=pool)
    assert outputs(run) == [[k] * 10 for k in range(4)]
    for k, trial in enumerate(run.trials):
        own = kept(trial)
        assert "".join(sorted(name[0] for name in own)) == "abcdefghij"
        assert (torch.load(own["b.pt"]), np.load(own["d.npy"]), trial.warnings) == (k, k, [])


@POOLS
def test_lightning_tests_the_checkpoint_that_its_own_trial_saved(pool):
    import torch

    def train(k):
        import lightning

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.w = torch.nn.Parameter(torch.tensor(float(k)))

            def training_step(self, batch):
                return self.w * 0

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        saver = lightning.pytorch.callbacks.ModelCheckpoint("ck", "best", save_last=True)
        trainer = lightning.Trainer(
            max_epochs=2, callbacks=[saver], logger=False, accelerator="cpu", barebones=False
        )
        trainer.fit(net := Net(), [torch.ones(1)], ckpt_path="last")
        meet(k, pool)
        paths = saver.best_model_path, saver.last_model_path
        return [float(net.w.detach()), *(float(Net.load_from_checkpoint(p).w) for p in paths)]

    run = expman.run(train, {"k": range(max(2, pool))}, pool=pool)
    assert outputs(run) == [[k] * 3 for k in range(len(run.trials))]
    for k, trial in enumerate(run.trials):
        assert torch.load(kept(trial)["last.ckpt"])["state_dict"]["w"] == k


def test_trials_that_do_not_collide_write_in_place_and_get_no_copies():
    def train(k):
        if not os.path.exists("features.bin"):
            Path("features.bin").write_bytes(bytes([k]))
        Path(f"model{k}.txt").write_text("first")
        Path(f"model{k}.txt").write_text("second")
        with open("all.log", "a") as log:
            log.write(str(k))
        return Path("features.bin").read_bytes()[0]

    run = expman.run(train, {"k": range(3)})
    assert outputs(run) == [0, 0, 0]
    assert [(t.files(), t.warnings) for t in run.trials] == [([], [])] * 3
    assert (Path("model2.txt").read_text(), Path("all.log").read_text()) == ("second", "012")


ADDS_AN_ENTRY = """
import csv, json, os, sys, time
k, pool = (int(word.partition("=")[2]) for word in sorted(sys.argv[1:]))
listed = json.load(open("results.json")) if os.path.exists("results.json") else []
keyed = json.load(open("keyed.json")) if os.path.exists("keyed.json") else {}
rows = list(csv.reader(open("table.csv"))) if os.path.exists("table.csv") else [["k"]]
open(f".met{k}", "w").close()
while sum(name.startswith(".met") for name in os.listdir()) < pool:
    time.sleep(0.02)
json.dump([*listed, k], open("results.json", "w"))
with open("keyed.tmp", "w") as file:
    json.dump({**keyed, k: [k]}, file, indent=2)
os.replace("keyed.tmp", "keyed.json")
with open("table.csv", "w", newline="") as file:
    csv.writer(file).writerows([*rows, [k]])
"""


def entries():
    listed, keyed = (json.loads(Path(name).read_text()) for name in ("results.json", "keyed.json"))
    header, *rows = Path("table.csv").read_text().split()
    assert sorted(listed) == sorted(map(int, keyed)) == sorted(map(int, rows)), header
    return sorted(listed)


@POOLS
@pytest.mark.parametrize("old", [[], [9]])
def test_no_entry_of_a_results_file_is_lost(pool, old):
    write({"add.py": ADDS_AN_ENTRY})
    if old:
        write({"results.json": "[9]", "keyed.json": '{"9": [9]}', "table.csv": "k\n9\n"})
    run = expman.run(expman.script("add.py"), {"k": range(4), "pool": pool}, pool=pool)
    assert (entries(), [t.warnings for t in run.trials]) == ([0, 1, 2, 3, *old], [[]] * 4)
    os.system(f"{sys.executable} add.py k=7 pool=0")
    run.extend({"k": [4]})
    assert entries() == [0, 1, 2, 3, 4, 7, *old]


@pytest.mark.parametrize(
    ("name", "epochs"),
    [("last.pkl", 1), ("progress.pkl", 3), ("progress.json", 2), ("once.pkl", 1), ("once.json", 1)],
)
def test_no_trial_resumes_from_the_checkpoint_of_another_or_of_its_own_last_life(name, epochs):
    def train(k):
        import pickle

        form, mode = (json, "") if name.endswith("json") else (pickle, "b")
        done = []
        if os.path.exists(name):
            with open(name, f"r{mode}") as file:
                done = form.load(file)["by"].split()
        for _ in range(epochs if name.startswith("once") else epochs - len(done)):
            done.append(str(k))
            with open(name, f"w{mode}") as file:
                form.dump({"by": " ".join(done)}, file)
        return "".join(done)

    run = expman.run(train, {"k": [1, 2]}).extend({"k": [3]})
    assert outputs(run) == [str(k) * epochs for k in (1, 2, 3)]
    assert [list(kept(trial)) for trial in run.trials] == [[name]] * 3


def test_what_is_saved_after_training_is_no_cache_whatever_its_name():
    def train(trial, k):
        import time

        if not os.path.exists("inputs.bin"):
            Path("inputs.bin").write_bytes(bytes([0, k]))
        if not os.path.exists("net.bin"):
            trial.log(loss=k)
            time.sleep(0.05)  # a file's time is coarse
            Path("net.bin").write_bytes(bytes([0, k]))
        return [Path(name).read_bytes()[1] for name in ("inputs.bin", "net.bin")]

    assert outputs(expman.run(train, {"k": [1, 2]})) == [[1, 1], [1, 2]]


def test_a_checkpoint_that_is_found_by_a_listing_is_only_ever_the_trials_own():
    def train(k):
        import glob

        os.makedirs("ckpt", exist_ok=True)
        found = [*glob.glob("ckpt/*"), *map(str, Path("ckpt").iterdir())]
        Path(f"ckpt/{k}.bin").write_text("weights")
        return [found, os.listdir("ckpt")]

    run = expman.run(train, {"k": [1, 2]})
    assert outputs(run) == [[[], ["1.bin"]], [[], ["2.bin"]]]


def test_a_later_attempt_finds_its_own_file_and_a_restart_does_not():
    def train(k):
        found = Path("last.txt").read_text() if os.path.exists("last.txt") else "nothing"
        Path("last.txt").write_text(str(k))
        assert Path("fixed").exists()
        return found

    run = expman.run(train, {"k": range(3)})
    Path("fixed").touch()
    assert outputs(run.resume()) == ["0", "1", "2"]
    run.trials[2].restart()
    assert outputs(run.wait()) == ["0", "1", "nothing"]


@POOLS
def test_a_trial_that_clears_its_output_folder_takes_nothing_from_the_others(pool):
    def train(trial, k):
        while pool > 1 and k and not os.path.exists(f".met{k - 1}"):
            pass
        if os.path.exists("out"):
            shutil.rmtree("out")
        os.makedirs("out")
        for name, mode in (("scores.bin", "w"), ("train.log", "a")):
            with open(f"out/{name}", mode) as file:
                file.write(str(k))
        Path("out/scratch").write_text("x")
        os.remove("out/scratch")
        meet(k, pool)
        with open("out/late.log", "a") as file:
            file.write(str(k))
        return {name: Path("out", name).read_text() for name in os.listdir("out")}

    run = expman.run(train, {"k": range(4)}, pool=pool)
    own = [dict.fromkeys(["scores.bin", "train.log", "late.log"], str(k)) for k in range(4)]
    assert outputs(run) == own
    # No other trial has come to these, so they stay in place.
    for name in ["train.log", "late.log"] if pool == 1 else ["late.log"]:
        assert Path("out", name).read_text() == own[3 if pool == 1 else 0].pop(name)
    assert [{name: path.read_text() for name, path in kept(t).items()} for t in run.trials] == own


@pytest.mark.parametrize(("pool", "clears"), [(1, False), (1, True), (3, False)])
def test_a_trial_s_links_lead_to_its_own_files(pool, clears):
    def train(k):
        os.system("true")  # from now on, the worker sees each open
        if clears:
            Path("out/best.ckpt").unlink(missing_ok=True)  # before its target
            shutil.rmtree("out", ignore_errors=True)
        (out := Path("out")).mkdir(exist_ok=True)
        latest, seen = out / "latest.ckpt", []
        for step in range(3):
            (out / f"{step}.ckpt").write_text(f"{k} {step}")
            if latest.is_symlink():
                seen.append(latest.resolve().name)
                latest.unlink()
            latest.symlink_to(f"{step}.ckpt")
            if step == 1:
                os.symlink("1.ckpt", "out/best.new")
                os.replace("out/best.new", "out/best.ckpt")
        (out / "2.ckpt").write_text(f"{k} again")
        meet(k, pool)
        seen.append(os.readlink("out/best.ckpt"))
        return [
            *seen,
            latest.read_text(),
            (out / "best.ckpt").read_text(),
            Path("mine").read_text(),
        ]

    os.symlink("out/0.ckpt", "mine")
    run = expman.run(train, {"k": range(3)}, pool=pool)
    assert outputs(run) == [
        ["0.ckpt", "1.ckpt", "1.ckpt", f"{k} again", f"{k} 1", f"{k} 0"] for k in range(3)
    ]
    for k, own in enumerate(map(kept, run.trials)):
        assert [own[f"{n}.ckpt"].read_text() for n in ("latest", "best")] == [
            f"{k} again",
            f"{k} 1",
        ]


def test_trials_take_turns_to_open_mlflow_s_database():
    store = """
        import os, time

        class SqlAlchemyStore:
            def __init__(self):
                os.mkdir("tables")
                time.sleep(0.5)
                os.rmdir("tables")
    """
    write({"mlflow/store/tracking/sqlalchemy_store.py": textwrap.dedent(store)})
    write({f"mlflow/{folder}__init__.py": "" for folder in ("", "store/", "store/tracking/")})
    code = "from mlflow.store.tracking.sqlalchemy_store import *; SqlAlchemyStore()"

    def train(k):
        import subprocess

        meet(k, 2)
        return subprocess.call([sys.executable, "-c", code])

    assert outputs(expman.run(train, {"k": range(2)}, pool=2)) == [0, 0]


def test_the_processes_of_a_trial_see_its_copy():
    write({"show.py": "print('score', open('out.txt').read())"})

    def train(k):
        import multiprocessing
        import subprocess

        writer = multiprocessing.Process(target=Path("out.txt").write_text, args=[str(k)])
        writer.start()
        writer.join()
        meet(k, 2)
        shown = [[sys.executable, "show.py"], ["cat", "out.txt"], ["sh", "-c", "cat ./out.txt"]]
        with multiprocessing.Pool(1) as pool:
            assert pool.map(os.stat, ["out.txt"])[0].st_size == len(str(k))
        return [subprocess.check_output(words, text=True).split()[-1] for words in shown]

    assert outputs(expman.run(train, {"k": [1, 22]}, pool=2)) == [["1"] * 3, ["22"] * 3]


def test_more_files_than_are_claimed_one_by_one_are_still_the_trials_own():
    def train(k):
        for number in range(300):
            Path(f"{number}.bin").write_text(str(k))
        meet(k, 2)
        return {Path(f"{number}.bin").read_text() for number in range(300)}

    assert outputs(expman.run(train, {"k": [1, 2]}, pool=2)) == [{"1"}, {"2"}]


def test_what_the_setup_writes_is_for_all_trials():
    def setup():
        Path("model.bin").write_text("pretrained")

    run = expman.run(lambda k: Path("model.bin").read_text(), {"k": [1, 2]}, setup=setup)
    assert outputs(run) == ["pretrained"] * 2


def test_trials_write_the_paths_in_shared_together():
    def train(k):
        os.makedirs("pool", exist_ok=True)
        for path in map(Path, ("pool/best.bin", "state.bin")):
            path.write_bytes((path.read_bytes() if path.exists() else b"") + bytes([k]))
        return list(Path("pool/best.bin").read_bytes() + Path("state.bin").read_bytes())

    run = expman.run(train, {"k": [1, 2]}, shared=["pool", "*.bin"])
    assert outputs(run) == [[1, 1], [1, 2, 1, 2]]
    assert [trial.files() for trial in run.trials] == [[], []]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_trial_s_link_to_a_folder_is_not_pointed_elsewhere_by_another(is_renamed):
    def train(k):
        (own := Path(f"runs/{k}")).mkdir(parents=True)
        (own / "score").write_text(str(k))
        for n in range(700):  # as for the classes of a data set
            os.symlink(os.getcwd(), f"runs/{k}-{n:0200}")
        gate("0 has linked") if k else None
        if is_renamed:
            os.symlink(str(k), "runs/.new")
            os.replace("runs/.new", "runs/latest")
        else:
            Path("runs/latest").unlink(missing_ok=True)
            Path("runs/latest").symlink_to(str(k))
        open_gate(f"{k} has linked")
        gate("1 has linked")
        Path("runs/latest/more").write_text("")
        child = [sys.executable, "-c", "print(open('runs/latest/score').read(), end='')"]
        return [
            Path("runs/latest/score").read_text(),
            subprocess.check_output(child, text=True),
            Path("runs/latest").resolve().name,
            sorted(os.listdir(own)),
        ]

    run = expman.run(train, {"k": [0, 1]}, pool=2)
    assert [t.output() for t in run.trials] == [[k, k, k, ["more", "score"]] for k in "01"]
