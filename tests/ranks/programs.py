"""A program for any launcher, and what its processes must see."""

import json

import jupyter_expman as expman

from ..support.commands import write

# It reports where it is, and where any process of its job listens.
PROGRAM = """
import argparse, json, os, psutil, torch
from torch.distributed import all_gather_object, destroy_process_group, init_process_group
import jupyter_expman as expman

parser = argparse.ArgumentParser()
parser.add_argument("--k", type=int)
k, trial = parser.parse_args().k, expman.current_trial()
init_process_group("gloo")
torch.distributed.barrier()
destroy_process_group()
init_process_group("gloo")
near = [psutil.Process(), *psutil.Process().parents()[:int(os.environ["DEPTH"])]]
ports = [c.laddr for p in near for c in p.net_connections() if c.status == "LISTEN"]
names = "RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE", "CUDA_VISIBLE_DEVICES"
own = [" ".join(os.environ[name] for name in names), trial.rank, [port.ip for port in ports]]
all_gather_object(every := [None] * trial.world_size, own)
trial.log(k=k)
trial.save("seen.json", every)
"""
LOOPBACK = ["127.0.0.1"]  # gloo's own port


def seen(trial):
    assert trial.status == "complete", trial.logs()
    return json.loads(trial.files()[0].read_text())


def check_two_launchers(launcher, monkeypatch):
    write({"train.py": PROGRAM})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    command = expman.command([*launcher.split(), "train.py", "--k={k}"])
    run = expman.run(command, {"k": [3]}, ranks=2, gpus=2, env={"DEPTH": "4"})
    gpus = "4,5", "4,5", "6,7", "6,7"
    assert seen(run.trials[0]) == [[f"{n} {n % 2} 2 4 {gpus[n]}", n, LOOPBACK] for n in range(4)]
    assert run.curves()["value"].tolist() == [3]
