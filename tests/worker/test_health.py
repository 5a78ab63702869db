import os
import threading
import time
from pathlib import Path

import psutil
import torch

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import gate, open_gate, until

IMPATIENT = {"env": {"EXPMAN_SILENCE": "2s"}, "mode": "batch-simultaneous"}


def usage(run, number=0):
    return inside.state(run).trials[number].current.end.usage


def warned(run, number=0):
    return until(lambda: run.refresh().trials[number].warnings)


def test_a_healthy_trial_has_its_usage_recorded_and_no_warning():
    def train(trial):
        held = bytearray(300 << 20)
        for _ in trial.watch(torch.utils.data.DataLoader(range(8), num_workers=1)):
            trial.log(size=len(held))
        end = time.monotonic() + 3
        while time.monotonic() < end:  # one long, silent call
            pass
        return time.process_time()

    run = expman.run(train, cores=1, **IMPATIENT).wait()
    assert (run.trials[0].status, run.trials[0].warnings) == ("complete", [])
    assert 0 < run.trials[0].output() <= usage(run)["cpu_s"] < 10
    assert 300 << 20 < usage(run)["peak_memory_bytes"] < 1500 << 20
    assert usage(run)["data_wait_s"] > 0


def test_a_stuck_trial_shows_where_it_and_its_loader_workers_are_while_it_runs():
    class Stuck(torch.utils.data.Dataset):
        def __len__(self):
            return 1

        def __getitem__(self, index):
            threading.Event().wait()

    def train(trial):
        next(iter(torch.utils.data.DataLoader(Stuck(), num_workers=1)))

    run = expman.run(train, **IMPATIENT)
    (warning,) = warned(run)
    own, child = warning.split("Its child")
    assert ("no sign of life" in own, " in train" in own, " in __getitem__" in child) == (True,) * 3
    assert (run.trials[0].status, " in __getitem__" in run.trials[0].logs()) == ("running", True)


def test_a_loop_that_spins_in_silence_is_found_too():
    def train(trial):
        for step in range(20):
            trial.log(loss=step)
        while True:
            pass

    (warning,) = warned(expman.run(train, **IMPATIENT))
    assert ("though it was busy" in warning, " in train" in warning) == (True, True)


def test_more_workers_or_threads_than_cores_are_named():
    def train(trial, kind):
        if kind == "loader":
            list(torch.utils.data.DataLoader(range(3), num_workers=3))
        elif kind == "torch":
            torch.set_num_threads(8)
        else:
            for _ in range(5):
                if os.fork() == 0:
                    os.nice(19)
                    while True:
                        pass
            gate()

    run = expman.run(
        train, {"kind": ["loader", "torch", "processes"]}, cores=1, mode="batch-sequential"
    )
    crowded = warned(run, 2)
    open_gate()
    loader, threads, _ = (trial.warnings for trial in run.wait().trials)
    assert loader == [
        "A DataLoader has 3 workers, but the trial has 1 core, so the workers wait for each other. Ask for cores=3, or set num_workers=1."
    ]
    assert [text[:31] for text in threads + crowded] == [
        "torch is set to 8 threads, but ",
        "The trial runs far more threads",
    ]


def test_waiting_for_data_is_measured_and_blamed_on_a_network_disk_where_there_is_one(project):
    (project / "nfs").mkdir()

    class Slow:
        def __init__(self, root):
            self.root = root

        def __iter__(self):
            for batch in range(6):
                time.sleep(0.1)
                yield batch

    def train(trial, root, work_s):
        from jupyter_expman.trial import data_wait

        # No test can mount NFS, so the table of mounts gets the line that one would have.
        mounts = psutil.disk_partitions(all=True)
        nfs = mounts[0]._replace(mountpoint=os.path.abspath("nfs"), fstype="nfs4")
        psutil.disk_partitions = lambda all: [*mounts, nfs]
        data_wait._LEAST_WAIT_S = 0.3
        for _ in trial.watch(Slow(root)):
            time.sleep(work_s)

    rows = [("nfs", 0), (".", 0), ("nfs", 0.5)]
    run = expman.run(lambda trial, row: train(trial, *row), {"row": rows}, pool=3)
    (remote,), (near,), busy = (trial.warnings for trial in run.trials)
    assert f"on a network disk ({project}/nfs, nfs4)" in remote
    assert ("trial.stage" in remote, "num_workers" in near, busy) == (True, True, [])
    assert usage(run)["data_wait_s"] >= 0.6


def test_a_gpu_that_was_given_and_not_used_is_named_and_one_that_was_has_its_use_recorded(
    wrap, monkeypatch, project
):
    # What nvidia-smi prints for these queries, with --format=csv,noheader,nounits.
    wrap(
        "nvidia-smi",
        f"""case "$1" in
        *name) echo "NVIDIA H100 80GB HBM3";;
        *) touch {project}/asked; [ -e {project}/busy ] && echo "90, 2048, 81559" || echo "0, 1, 81559";; esac""",
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    def train(trial, uses):
        if uses:
            Path("busy").touch()
        for _ in range(2):
            Path("asked").unlink(missing_ok=True)
            gate("asked")

    run = expman.run(train, {"uses": [False, True]}, gpus=1)
    (idle,), used = (trial.warnings for trial in run.trials)
    assert idle.startswith("The trial was given a GPU but never used it. Move the model")
    assert (used, usage(run, 1)["gpu_memory_bytes"], usage(run, 1)["gpu_percent"]) == (
        [],
        2 << 30,
        90,
    )


def test_data_is_staged_once_for_the_node_and_removed_with_the_run(cluster, project, tmp_path):
    (project / "data" / "cats").mkdir(parents=True)
    (project / "data" / "cats" / "1.txt").write_text("meow")
    disk = tmp_path / "node disk"

    def train(trial, n):
        copy = trial.stage("data") / "cats" / "1.txt"
        Path(f"staged{n}").touch()
        gate("staged1")
        return {"path": str(copy), "text": copy.read_text(), "made": copy.stat().st_ctime_ns}

    env = {"EXPMAN_STAGE_DIR": str(disk)}
    table = expman.run(
        train, {"n": range(4)}, cluster=cluster, pool=2, env=env, mode="simultaneous"
    ).table()
    ((path, text, _),) = set(table[["path", "text", "made"]].itertuples(index=False))
    assert (Path(path).is_relative_to(disk), text) == (True, "meow")
    until(lambda: not list(disk.glob("*/*")))


def test_data_that_cannot_be_staged_is_read_where_it_is(project):
    (project / "table.csv").write_text("1")
    run = expman.run(
        lambda trial, name: str(trial.stage(name)),
        {"name": ["table.csv", "tabel.csv"]},
        env={"EXPMAN_STAGE_DIR": "/dev/null/disk"},
    )
    found, missing = run.trials
    assert (found.output(), "could not be staged" in found.warnings[0]) == (
        str(project / "table.csv"),
        True,
    )
    assert missing.reason == f"FileNotFoundError: trial.stage found nothing at {project}/tabel.csv."


def test_a_rank_that_only_waits_and_a_trial_that_waits_for_a_copy_are_healthy(project, tmp_path):
    (project / "data").touch()

    def train(trial):
        import shutil

        from jupyter_expman.trial import staging

        staging.shutil = type(
            "Slow",
            (),
            {"Error": shutil.Error, "copy2": lambda *a: time.sleep(4) or shutil.copy2(*a)},
        )
        trial.stage("data")
        steps = trial.watch(iter(range(20)))
        while trial.rank == 0 and next(steps, None) is not None:
            time.sleep(0.2)
        Path(f"done{trial.rank}").touch()
        gate("done0")

    env = {**IMPATIENT["env"], "EXPMAN_STAGE_DIR": str(tmp_path / "disk")}
    trial = expman.run(train, mode="sequential", pool=2, env=env).trials[0]
    assert (trial.status, trial.warnings) == ("complete", [])
