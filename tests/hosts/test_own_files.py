"""Trials on several hosts, each with its own cache of the shared folder, write the same paths."""

import json
import os
import socket
import time
from pathlib import Path

import jupyter_expman as expman

from .running import on_hosts


@on_hosts("nfs", cache_s=15)
def test_each_has_its_own_checkpoint_and_all_add_to_the_results(site):
    def train(k):
        listed = (
            json.loads(Path("results.json").read_text()) if os.path.exists("results.json") else []
        )
        resumed = os.path.exists("out/last.bin")
        os.makedirs("out", exist_ok=True)
        Path("out/last.bin").write_text(str(k))
        Path("met", str(k)).touch()
        while len(os.listdir("met")) < 3:
            time.sleep(0.1)
        Path("results.json").write_text(json.dumps([*listed, k]))
        return [resumed, Path("out/last.bin").read_text(), socket.gethostname()]

    os.mkdir("met")
    options = {"cluster": "slurm", "mode": "simultaneous", "pool": 3, "cores": 2}
    run = expman.run(train, {"k": range(9)}, **options)
    assert [t.output()[:2] for t in run.trials] == [[False, str(k)] for k in range(9)]
    assert len({t.output()[2] for t in run.trials}) > 1
    kept = [[f.read_text() for f in t.files() if f.name == "last.bin"] for t in run.trials]
    assert kept == [[str(k)] for k in range(9)]
    os.listdir()
    assert sorted(json.loads(Path("results.json").read_text())) == [*range(9)]


@on_hosts("nfs", cache_s=15)
def test_a_reader_keeps_its_version_while_another_host_adds_to_the_file(site):
    def train(k):
        path = Path("RESULTS.CSV".lower())  # a file that the source names would be frozen
        with open(path) as file:
            Path("met", str(k)).touch()
            while len(os.listdir("met")) < 3 + k:
                time.sleep(0.1)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            old = file.read()
        path.write_text(f"{old}{k}\n")
        Path("met", f"{k} added").touch()
        return [old, socket.gethostname()]

    os.mkdir("met")
    Path("results.csv").write_text("k\n")
    options = {"cluster": "slurm", "mode": "simultaneous", "pool": 3, "cores": 2}
    run = expman.run(train, {"k": range(3)}, **options)
    assert [t.output()[0] for t in run.trials] == ["k\n"] * 3
    assert len({t.output()[1] for t in run.trials}) > 1
    assert Path("results.csv").read_text() == "k\n0\n1\n2\n"


@on_hosts("nfs", cache_s=15)
def test_runs_on_different_hosts_keep_off_each_others_checkpoints(site):
    def train(k):
        resumed = os.path.exists("last.bin")
        Path("last.bin").write_text(str(k))
        Path("met", str(k)).touch()
        while len(os.listdir("met")) < 2:
            time.sleep(0.1)
        return [resumed, Path("last.bin").read_text(), socket.gethostname()]

    os.mkdir("met")
    runs = [expman.run(train, {"k": k}, cluster="slurm", cores=2) for k in (0, 1)]
    outputs = [run.wait().trials[0].output() for run in runs]
    outputs.append(expman.run(train, {"k": 2}, cluster="slurm").wait().trials[0].output())
    assert [output[:2] for output in outputs] == [[False, str(k)] for k in range(3)]
    assert outputs[0][2] != outputs[1][2]
    assert [[f.read_text() for f in run.trials[0].files()] for run in runs] == [["0"], ["1"]]


@on_hosts("nfs", cache_s=15)
def test_programs_on_different_hosts_that_write_one_computed_path_fail(site):
    script = "echo $1 > `echo nib.a | rev`; touch met/$1; until [ `ls met | wc -l` = 2 ]; do sleep .1; done"
    Path("go.sh").write_text(f"#!/bin/sh\n{script}")
    Path("go.sh").chmod(0o755)
    os.mkdir("met")
    options = {"cluster": "slurm", "mode": "simultaneous", "pool": 2, "cores": 2}
    run = expman.run(expman.command(["./go.sh", "{k}"]), {"k": range(2)}, **options).wait()
    assert [trial.reason.startswith("Another trial wrote a.bin") for trial in run.trials] == [
        True
    ] * 2
