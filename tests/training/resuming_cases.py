"""Trainings that are interrupted at chosen batches."""

import os
import signal
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

from jupyter_expman.training import loop
from jupyter_expman.trial import checkpoints
from jupyter_expman.trial.stop_flags import Stop

from .parts import (
    Noisy,
    Stream,
    attempt_of,
    points,
    with_everything,
)

DATA = {
    "tensors": lambda: points(40),
    "augmented": lambda: Noisy(40),
    "workers": lambda: DataLoader(Noisy(40), 10, shuffle=True, num_workers=1),
    "lasting workers": lambda: DataLoader(
        TensorDataset(*points(40)), 10, shuffle=True, num_workers=1, persistent_workers=True
    ),
    "own generator": lambda: DataLoader(
        Noisy(40), 10, shuffle=True, generator=torch.Generator().manual_seed(1)
    ),
    "stream": lambda: Stream(*points(40), shuffle=True),
}


def train(trial, case):
    data, trouble = case.split(", ")
    # An epoch is 4 batches and 2 of validation. So the walltimes come in the rehearsal, in
    # validation, in the middle of the next epoch, and after the last batch of that.
    at = {"calm": [], "walltimes": [2, 4, 4, 2], "killed": [10]}.get(trouble, [3])
    if trouble == "long epoch":  # as if every batch took minutes
        loop._LOOK_EVERY, loop._MAX_REREAD_S = 1, 0
        checkpoints.Pace.is_due = lambda *_, **__: True
    # The trial is asked in the same way for both. After a walltime, a new job has to import torch.
    stop = Stop.WALLTIME if data == "tensors" else Stop.PREEMPTED
    attempt, batches = attempt_of(trial), iter(range(1, 1000))

    def on_batch():
        if [next(batches)] == at[attempt : attempt + 1]:
            if trouble != "walltimes":
                os.kill(os.getpid(), signal.SIGKILL)
            trial._flags.stop_at, trial._flags.stop = 1, stop
        print("batch")

    return with_everything(DATA[data](), on_batch)


def held_up(trial):
    is_first, batches = attempt_of(trial) == 0, iter(range(1000))

    def on_batch():
        if next(batches) == 8 and is_first:
            while not trial.should_stop:
                time.sleep(0.02)

    return with_everything(Noisy(40), on_batch)
