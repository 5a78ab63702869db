import os
import signal
import time
from pathlib import Path

import pytest
import torch
from parts import (
    Noisy,
    Stream,
    assert_alike,
    attempt_of,
    points,
    with_everything,
)
from torch.utils.data import DataLoader, TensorDataset

import jupyter_expman as expman
from jupyter_expman.training.pace import Pace
from jupyter_expman.worker.flags import Stop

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
    at = {"calm": [], "walltimes": [2, 4, 4, 2], "killed": [10]}[trouble]
    attempt, batches = attempt_of(trial), iter(range(1, 1000))

    def on_batch():
        if [next(batches)] == at[attempt : attempt + 1]:
            if trouble == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            trial._flags.stop = Stop.WALLTIME
        print("batch")

    return with_everything(DATA[data](), on_batch)


@pytest.fixture(scope="module")
def trials(run_cases):
    cases = [f"{data}, {trouble}" for data in DATA for trouble in ("calm", "walltimes")]
    return run_cases(train, [*cases, "tensors, killed"])


@pytest.mark.parametrize("data", DATA)
def test_stopped_anywhere_in_an_epoch_it_ends_as_if_undisturbed(trials, data):
    calm, disturbed = trials[f"{data}, calm"], trials[f"{data}, walltimes"]
    assert_alike(disturbed, calm)
    assert [attempt.status for attempt in disturbed.attempts] == ["interrupted"] * 4 + ["complete"]
    # Only the one batch of the validation that was cut short is done twice.
    assert disturbed.logs().count("batch") == calm.logs().count("batch") + 1


def test_after_a_kill_it_goes_on_from_its_last_checkpoint(trials):
    calm, killed = trials["tensors, calm"], trials["tensors, killed"]
    assert_alike(killed, calm)
    assert killed.logs().count("batch") == calm.logs().count("batch") + 2


def held_up(trial):
    is_first, batches = attempt_of(trial) == 0, iter(range(1000))

    def on_batch():
        if next(batches) == 8 and is_first:
            while not trial.should_stop:
                time.sleep(0.02)

    return with_everything(Noisy(40), on_batch)


def test_a_real_walltime_in_the_middle_of_an_epoch_changes_nothing(trials):
    Path("expman.toml").write_text('[clusters.local]\nwalltime = "24s"\ngrace = "12s"')
    (disturbed,) = expman.run(
        held_up, {"seed": 7}, cores=1, env={"CUDA_VISIBLE_DEVICES": ""}
    ).trials
    assert_alike(disturbed, trials["augmented, calm"])
    assert disturbed.attempts[0].reason == "Its job reached the walltime of 24s."


@pytest.mark.parametrize("cost_s", [0.005, 3])
@pytest.mark.parametrize("within_epoch", [False, True])
def test_checkpoints_take_a_hundredth_of_the_time_at_most_yet_keep_coming(cost_s, within_epoch):
    now, pace, count = 0.0, Pace(0.0), 0
    while (now := now + 0.1) < 3600:
        if pace.is_due(now, within_epoch=within_epoch):
            pace.took(now, now := now + cost_s)
            count += 1
    assert 10 < count <= 1 + 36 / cost_s
