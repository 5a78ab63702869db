"""Ranks that share a trial, against one process with the same total batch."""

from pathlib import Path

import pytest
import torch

import jupyter_expman as expman

from .parts import (
    assert_alike,
    weights,
)
from .shared_cases import MATCHING, REFUSED, slow_at_first, train


@pytest.fixture(scope="module")
def alone(run_cases):
    return run_cases(train, MATCHING)


@pytest.fixture(scope="module")
def three(run_cases):
    return run_cases(train, [*MATCHING, *REFUSED], mode="sequential", pool=3)


def assert_match(shared, alone):
    torch.testing.assert_close(weights(shared), weights(alone), rtol=1e-4, atol=1e-5)
    assert shared.history().to_dict("records") == [
        pytest.approx(row, rel=1e-4, abs=1e-5) for row in alone.history().to_dict("records")
    ]
    assert shared.warnings == []


@pytest.mark.parametrize("case", MATCHING)
def test_three_ranks_match_one_process(three, alone, case):
    assert_match(three[case], alone[case])


@pytest.mark.parametrize("case", ["batch norm", "stream"])
def test_no_rank_does_more_than_its_share(three, case):
    rows = {int(line.split()[-1]) for line in three[case].logs().splitlines() if "rows:" in line}
    assert rows == {6, 5, 1}


@pytest.mark.parametrize("words", REFUSED)
def test_data_that_was_split_already_is_refused(three, words):
    assert three[words].status == "error"
    assert f"Training's train {words}" in three[words].reason


def test_on_slurm_two_ranks_match_one_process(slurm, alone):
    options = {"mode": "sequential", "pool": 2, "cluster": "slurm", "cores": 10}  # one on each node
    options["env"] = {"OMP_NUM_THREADS": "1"}
    (shared,) = expman.run(train, {"case": "batch norm", "seed": 7}, **options).trials
    assert_match(shared, alone["batch norm"])
    assert "rows: 8" in shared.logs()


def test_ranks_that_meet_a_walltime_end_as_if_undisturbed():
    Path("expman.toml").write_text('[clusters.local]\nwalltime = "30s"\ngrace = "12s"\ncores = 1')
    params = {"waits": [False, True], "seed": 1}
    calm, disturbed = expman.run(slow_at_first, params, mode="sequential", pool=2).trials
    assert_alike(disturbed, calm)
    assert disturbed.attempts[0].reason == "Its job reached the walltime of 30s."
