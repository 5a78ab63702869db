from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.trial.checkpoints import Pace

from .parts import (
    assert_alike,
)
from .resuming_cases import DATA, held_up, train

pytestmark = pytest.mark.timeout(900)  # the trials below start torch in many jobs


@pytest.fixture(scope="module")
def trials(run_cases):
    cases = [f"{data}, {trouble}" for data in DATA for trouble in ("calm", "walltimes")]
    return run_cases(train, [*cases, "tensors, killed", "lasting workers, long epoch"])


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


def test_a_long_epoch_has_checkpoints_within_it(trials):
    calm, killed = trials["lasting workers, calm"], trials["lasting workers, long epoch"]
    assert_alike(killed, calm)
    assert len(killed.attempts) == 2
    assert killed.logs().count("batch") == calm.logs().count("batch")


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
