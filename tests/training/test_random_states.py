"""Checkpoints of format 1 hold a trainer's random states in a form of their own."""

import random

import numpy as np
import pytest
import torch

from jupyter_expman.training import randomness


@pytest.mark.parametrize("cuda", [None, torch.zeros(16, dtype=torch.uint8)])
def test_those_of_format_1_are_put_back(cuda, monkeypatch):
    put = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda *given: put.append(given))
    saved = {
        "python": random.getstate(),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state(),
        "cuda": cuda,
        "own": [],
    }
    drawn = random.random(), np.random.rand(), torch.rand(1)
    randomness.put_back(saved)
    assert (random.random(), np.random.rand(), torch.rand(1)) == drawn
    assert put == ([] if cuda is None else [(cuda, 0)])
