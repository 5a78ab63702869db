"""A real Slurm that hands out the real GPU."""

import time
from pathlib import Path

import pytest
import torch

import jupyter_expman as expman

from ..support.slurm import private_slurm
from ..support.waiting import until

pytestmark = pytest.mark.gpu


def test_a_login_node_without_a_gpu_fills_one_and_survives_a_preemption(monkeypatch):
    def train(trial, n):
        if (state := trial.restore()) is not None:
            return {"sum": state.sum(), "where": state.device.type}
        trial.checkpoint(torch.full([2], n, device=trial.device))
        trial.log(waits=1)
        while not trial.should_stop:
            time.sleep(0.1)

    device = min(Path("/dev").glob("nvidia[0-9]*"))
    layout = {
        "nodes": {"n1": "CPUs=16 RealMemory=64000 Gres=gpu:1"},
        "partitions": {"main": "Nodes=ALL Default=YES"},
        "gres": [f"NodeName=n1 Name=gpu File={device}"],
    }
    with private_slurm(**layout) as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        run = expman.run(train, {"n": [1, 2]}, cluster="slurm", gpus=0.5, memory="4GB")
        until(lambda: all(trial.metrics for trial in run.refresh().trials))
        (job,) = [job for job, _, state in slurm.queue() if state == "RUNNING"]
        slurm.terminate(job)
        table = run.wait().table()
    assert (table["sum"].tolist(), set(table["where"])) == ([2, 4], {"cuda"})
    assert [attempt.status for attempt in run.trials[0].attempts] == ["interrupted", "complete"]
