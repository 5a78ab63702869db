"""These tests need one NVIDIA GPU to themselves. Their functions are nested, so that they are frozen without the tests."""

import os
import subprocess
import sys

import pytest
import torch

import jupyter_expman as expman


@pytest.fixture(autouse=True)
def _needs_a_gpu():
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture
def walltime_once():
    def walltime_once(trial):
        """Warn the first attempt that its job is ending."""
        from jupyter_expman.trial.stop_flags import Stop

        if not (mark := trial.dir / "stopped").exists():
            mark.touch()
            trial._flags.stop_at, trial._flags.stop = 1, Stop.WALLTIME

    return walltime_once


@pytest.fixture
def without_gpu():
    def without_gpu(code):
        """Run code as on a login node, and return what it prints."""
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return without_gpu


@pytest.fixture(params=["gloo", "nccl"])
def on_two_ranks(request, monkeypatch):
    """Ranks that share a GPU use gloo. For NCCL, the one GPU poses as two, on two hosts."""
    backend = request.param

    def on_two_ranks(train):
        def as_a_rank(trial):
            os.environ["NCCL_HOSTID"] = f"host-{trial.rank}"
            assert torch.distributed.get_backend().endswith(backend)
            return train(trial)

        with monkeypatch.context() as patch:
            patch.setenv("CUDA_VISIBLE_DEVICES", "0,0" if backend == "nccl" else "0")
            return expman.run(as_a_rank, {"seed": 0}, gpus=1, mode="sequential", pool=2)

    return on_two_ranks
