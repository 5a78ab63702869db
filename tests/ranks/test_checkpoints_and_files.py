"""Ranks lose nothing."""

import os
import re
import signal
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import jupyter_expman as expman
from jupyter_expman.store.checkpoint_index import Shelf
from jupyter_expman.store.layout import Layout
from jupyter_expman.trial import checkpoints, fingerprint

from ..support.waiting import gate


def test_each_rank_keeps_its_files_and_its_state_and_equal_states_are_stored_once():
    def train(trial, saves):
        state, rank = trial.restore(), trial.rank
        own = {"own": rank, "same": 7, "first": 0, "none": None if rank else 0}[saves]
        for _ in range(2 if saves != "first" or not rank else 0):
            trial.checkpoint(own if own is None else torch.full([100_000], own))
        dist.barrier()
        if state is None:
            os.kill(os.getpid(), signal.SIGKILL)
        trial.save(f"{rank}.txt", str(state[0].item()))
        gate("rank 1 has saved") if not rank else None
        trial.save("both.txt", f"rank {rank}")
        Path("rank 1 has saved").touch()
        parts = trial.dir.parent.glob("checkpoint-0.ranks/*")
        return sum(part.stat().st_size > 100_000 for part in parts)

    run = expman.run(train, {"saves": ["own", "same", "first", "none"]}, ranks=2, pool=1)
    assert [[file.read_text() for file in trial.files()] for trial in run.trials] == [
        ["0", "1", "rank 0"],
        ["7", "7", "rank 0"],
        ["0", "0", "rank 0"],
        ["0", "0", "rank 0"],
    ]
    assert [(t.output(), t.warnings) for t in run.trials] == [(2, []), (1, []), (2, []), (1, [])]


def test_a_trial_that_was_killed_before_a_late_rank_had_saved_starts_over():
    def train(trial):
        if (state := trial.restore()) is None:
            gate("killed") if trial.rank else None
            for _ in range(2):
                trial.checkpoint(state := f"of {trial.rank}")
            if not os.path.exists("killed"):
                os.kill(os.getpid(), signal.SIGKILL)
        Path("killed").touch()
        dist.all_gather_object(both := [None, None], state)
        return both

    (trial,) = expman.run(train, ranks=2).trials
    assert trial.output() == ["of 0", "of 1"]
    assert "Rank 1 was given the checkpoint of rank 0" in trial.attempts[1].reason


def test_a_trial_that_was_killed_after_the_last_checkpoint_of_rank_0_repeats_one_epoch():
    def train(trial):
        for epoch in range(trial.restore() or 0, 6):
            dist.barrier()
            trial.log(loss=epoch)
            if not trial.rank:
                print("trains", epoch)
                trial.checkpoint(epoch + 1)
        dist.barrier()
        if not (trial.rank or os.path.exists("killed")):
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        dist.barrier()

    run = expman.run(train, ranks=2)
    assert run.trials[0].status == "complete"
    assert re.findall(r"trains (\d)", run.trials[0].logs()) == [*"0123455"]
    assert run.trials[0].history().loss.tolist() == [*range(6)]


def test_a_damaged_part_has_all_ranks_start_over_and_shards_need_their_number_of_ranks():
    def train(trial, damages):
        state = trial.restore()
        if state is None and not (trial.dir / "began").exists():
            trial.checkpoint(trial.rank)
            dist.barrier()
            if damages and trial.rank:
                trial.save("began", "")
                next(trial.dir.parent.glob("checkpoint-0.ranks/*rank1.pkl")).write_text("rot")
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL) if damages else 1 / 0
        dist.all_gather_object(both := [None] * trial.world_size, state)
        return both

    run = expman.run(train, {"damages": [True, False]}, ranks=2, pool=1)
    assert run.trials[0].output() == [None, None]
    assert "was damaged" in run.trials[0].attempts[1].reason
    reason = run.resume(ranks=1).wait().trials[1].reason
    assert "each of 2 ranks, but the trial now has 1" in reason


@pytest.mark.parametrize(("rank", "random"), [(0, "first's"), (1, "second's"), (2, "first's")])
def test_the_checkpoint_of_an_earlier_release_serves_every_rank(tmp_path, rank, random):
    shelf = Shelf(Layout(tmp_path), 0, 0)
    checkpoints.write(shelf.file, {"state": "saved", "random": "first's", "serial": 2})
    checkpoints.write(shelf.folder / shelf.part("1"), {"states": {2: "second's", 3: "ahead"}})
    contents = checkpoints._assembled(shelf.folder, shelf.read(), rank, 3)
    assert (contents["state"], contents["random"]) == ("saved", random)


def test_only_equal_states_have_one_fingerprint():
    def states():
        ones = torch.ones(2, 3)
        yield from (ones, ones.T, ones.bfloat16(), ones.int(), ones * 2, torch.nn.Parameter(ones))
        yield from (ones[0, 0], ones[:0], ones.bool(), {"a": ones}, {"b": ones}, 1, None)

    once, again = ([*map(fingerprint.of, states())] for _ in range(2))
    assert (once, len(set(once))) == (again, len(once))


def test_the_project_keeps_only_the_checkpoint_that_was_downloaded_last():
    def train(trial):
        state = trial.restore() or 0
        trial.checkpoint(state + 1)
        if trial.world_size > 1:
            dist.barrier()
        if state < 3:
            raise ValueError
        return state

    def downloaded():
        run.wait().download()
        return sorted(path.name for path in Path("expman_runs/train/1/trials/0").rglob("*.pkl"))

    run = expman.run(train, ranks=2, mode="batch-simultaneous")
    first = downloaded()
    run.resume()
    assert len(second := downloaded()) == len(first) == 3
    assert not {*first} & {*second}
    run.resume(ranks=1)
    assert downloaded() == ["checkpoint-0.pkl"]
    run.cleanup(force=True)
    assert run.resume().wait().trials[0].output() == 3
