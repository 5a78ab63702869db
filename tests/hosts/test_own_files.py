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
