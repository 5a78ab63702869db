import os
import signal
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import jupyter_expman as expman

from ..support import inside
from ..support.commands import shown
from ..support.waiting import gate, open_gate, until, until_status

SHARED = {"mode": "sequential", "pool": 2}
IN_BATCH = {"mode": "batch-sequential", "pool": 2}


def test_ranks_train_together_and_leave_one_whole_copy_of_everything(cluster):
    def train(trial, n):
        dist.init_process_group("gloo")  # as code for torchrun does
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
        total = torch.tensor([n + trial.rank])
        for _ in range(3):
            dist.all_reduce(total)
            trial.log(total=total)
        nodes = [None] * trial.world_size
        dist.all_gather_object(nodes, os.environ.get("SLURMD_NODENAME"))
        print(f"rank {trial.rank} of {trial.world_size}")
        trial.info(writer=trial.rank)
        trial.text("by", str(trial.rank))
        trial.save("own.json", {"rank": trial.rank})
        trial.checkpoint({"n": n})
        torch.save(torch.full((1 << 20,), trial.rank), trial.dir / "all.pt")
        return {"model": model, "nodes": len(set(nodes))}

    # A node has 16 cores, so each rank gets its own.
    spread = {"cores": 10} if cluster == "slurm" else {}
    run = expman.run(train, {"n": [1, 2]}, cluster=cluster, **SHARED, **spread)
    table = run.table()
    assert table["status"].tolist() == ["complete"] * 2, run.trials[0].error
    assert (table["writer"].tolist(), table["nodes"][0]) == ([0, 0], 2 if spread else 1)
    assert run.curves().groupby("trial")["value"].apply(list).tolist() == [[3, 6, 12], [5, 10, 20]]
    trial = run.trials[1]
    assert (type(trial.model()), trial.warnings) == (torch.nn.Linear, [])
    assert shown(trial) == {"by": {0: "0"}}
    printed = (
        line for line in trial.logs().splitlines() if "[c10d]" not in line
    )  # torch's own, on DNS
    assert sorted(printed) == ["[rank 1] rank 1 of 2", "rank 0 of 2"]
    everyones, own = trial.files()
    assert (len(torch.load(everyones).unique()), own.read_text().split()) == (
        1,
        ["{", '"rank":', "0", "}"],
    )
    assert len({attempt.job_id for t in run.trials for attempt in t.attempts}) == 1


def test_the_rank_that_failed_first_is_the_one_shown_and_the_next_trial_runs():
    def train(trial, fault):
        if trial.rank == 1 and fault == "raise":
            raise ValueError("a bad batch")
        if trial.rank == 1 and fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if trial.rank == 1 and fault == "return":
            return 0
        if fault == "crash":
            gate()  # which nobody opens
        dist.barrier()
        return 1

    run = expman.run(train, {"fault": ["raise", "crash", "return", None]}, **SHARED)
    raised, crashed, returned, healthy = run.trials
    assert [t.status for t in run.trials] == ["error", "error", "error", "complete"]
    assert raised.reason.startswith("Rank 1, on ")
    assert raised.error.endswith("ValueError: a bad batch")
    assert ("Rank 1" in crashed.reason, "SIGSEGV" in crashed.reason) == (True, True)
    assert "Rank 1 had returned by then" in returned.reason
    assert (healthy.output(), healthy.warnings) == (1, [])


def test_every_rank_sees_a_stop_at_the_same_turn_of_its_loop():
    def train(trial, n):
        turns = 0
        while not trial.should_stop:
            turns += 1
            dist.barrier()
            Path(f"began{n}").touch()
        counts = [None] * trial.world_size
        dist.all_gather_object(counts, turns)
        return counts

    run = expman.run(train, {"n": range(4)}, mode="batch-sequential", pool=3)
    for trial in run.trials:
        until(Path(f"began{trial.number}").exists)
        trial.stop()
    assert [(t.status, len(set(t.output()))) for t in run.wait("2m").trials] == [("stopped", 1)] * 4


def test_a_lost_rank_costs_the_attempt_and_each_rank_goes_on_with_its_own_random_numbers(cluster):
    def train(trial, kill):
        torch.manual_seed(trial.rank)
        done, total = trial.restore() or (0, 0.0)
        for step in range(done, 4):
            if (kill, step, done, trial.rank) == (True, 2, 0, 1):
                os.kill(os.getppid(), signal.SIGKILL)
                gate()
            dist.all_reduce(drawn := torch.rand(1))
            total += drawn.item()
            trial.log(total=total)
            trial.checkpoint((step + 1, total))
            dist.barrier()
        return total

    calm, hit = expman.run(train, {"kill": [False, True]}, cluster=cluster, **SHARED).trials
    first, second = hit.attempts
    assert (first.status, second.status, first.job_id == second.job_id) == (
        "interrupted",
        "complete",
        True,
    )
    assert first.reason.startswith("Rank 1, on ")
    assert (hit.output(), hit.history().equals(calm.history())) == (calm.output(), True)


def test_a_shared_trial_outlives_a_walltime_and_its_driver(project):
    (project / "expman.toml").write_text(
        '[clusters.short]\nscheduler = "local"\nwalltime = "6s"\ngrace = "3s"\n'
    )

    def train(trial):
        jobs = (trial.restore() or 0) + 1
        Path(f"job{jobs}rank{trial.rank}").touch()
        gate("job1rank1")  # or rank 1 could restore what rank 0 saves next
        trial.checkpoint(jobs) if jobs == 1 else None
        gate(unless=lambda: trial.should_stop)
        trial.checkpoint(jobs)
        return jobs

    run = expman.run(train, cluster="short", **IN_BATCH)
    until(Path("job1rank1").exists)
    os.kill(inside.driver_pid(run), signal.SIGKILL)
    until(Path("job2rank1").exists)
    open_gate()
    trial = run.wait("2m").trials[0]
    assert (trial.status, trial.output() >= 2) == ("complete", True)
    assert trial.attempts[0].reason == "Its job reached the walltime of 6s."


def test_a_cancel_ends_every_rank(cluster, tmp_path):
    def train(trial):
        Path(f"rank{trial.rank}").touch()
        gate()

    run = expman.run(train, cluster=cluster, **IN_BATCH)
    until(lambda: Path("rank0").exists() and Path("rank1").exists())
    until_status(run, "running")
    run.cancel()
    assert run.trials[0].status == "canceled"
    until(lambda: not inside.processes_under(tmp_path))


def test_a_function_that_ignores_its_rank_is_told_so_as_are_ranks_that_write_one_file(capsys):
    namespace = {}  # with this file's source, the check at submission would see the word
    exec("def fit(trial):\n    (trial.dir / 'out.txt').write_text('x')", namespace)
    repeats, spoils = expman.run(namespace["fit"], **SHARED).trials[0].warnings
    assert "all workers repeat the same work" in repeats
    assert spoils.startswith("Several ranks wrote ")
    assert repeats in capsys.readouterr().err


def test_one_job_can_hold_the_driver_and_the_ranks(slurm, project):
    (project / "expman.toml").write_text(
        '[clusters.one]\nscheduler = "slurm"\nallocation = "single"\n'
    )
    run = expman.run(lambda trial: trial.rank + trial.world_size, cluster="one", **SHARED)
    assert (run.trials[0].output(), len(run.job_ids)) == (2, 1)


def test_ranks_that_no_allocation_can_hold_are_refused(slurm):
    with pytest.raises(expman.ExpmanError, match="ranks=5 fits no set of nodes.* room for 4 "):
        expman.run(lambda trial: trial.rank, cluster="slurm", mode="sequential", pool=5, gpus=1)
    assert expman.runs() == []


def test_trials_that_start_their_own_groups_at_once_get_different_free_ports():
    def train(trial, n):
        import socket

        with socket.create_server(
            (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        ) as own:
            Path(f"holds{n}").touch()
            gate(f"holds{1 - n}")
            return own.getsockname()

    first, second = (t.output() for t in expman.run(train, {"n": [0, 1]}, pool=2).trials)
    assert (first[0], first[1] != second[1]) == ("127.0.0.1", True)
