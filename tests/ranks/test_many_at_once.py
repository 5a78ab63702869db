"""`ranks` workers share each trial, and `pool` trials run at once."""

import os
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters import job_sizes, schedulers
from jupyter_expman.clusters.schedulers.batch import Node, Sharing, Site

from ..support.waiting import gate, open_gate, until


def test_each_trial_has_ranks_of_its_own_and_the_pool_can_grow(cluster, monkeypatch):
    def train(trial, n):
        Path(f"began-{n}-{trial.rank}").write_text(os.environ.get("SLURMD_NODENAME", ""))
        gate()
        return trial.world_size

    grid, mode = {"n": range(4)}, "batch-simultaneous"
    run = expman.run(train, grid, cluster=cluster, ranks=2, pool=2, mode=mode)
    until(lambda: len([*Path().glob("began-*")]) == 4)
    run.scale(3)
    until(lambda: len([*Path().glob("began-*")]) == 6)
    open_gate()
    assert [trial.output() for trial in run.wait().trials] == [2] * 4
    assert len({trial.attempts[0].job_id for trial in run.trials}) == 3
    for n in range(4):  # as one node holds both
        assert Path(f"began-{n}-0").read_text() == Path(f"began-{n}-1").read_text()


def test_a_search_chooses_and_prunes_trials_on_ranks(cluster):
    def train(trial, x):
        from torch import distributed

        for _ in range(9):
            distributed.barrier()
            trial.log(loss=x + 10 * (trial.number == 4))
            if trial.should_stop:
                break
        trial.save(f"{trial.rank}.json", x)

    search = {"strategy": "bayes", "minimize": "loss", "max_trials": 5, "prune": "halving"}
    run = expman.run(train, {"x": expman.uniform(0, 1)}, cluster=cluster, ranks=2, pool=2, **search)
    assert run.wait(200).trials[4].reason.startswith("Pruned after 3 points")
    for trial in run.trials:
        assert [float(file.read_text()) for file in trial.files()] == [trial.params["x"]] * 2
    assert run.usage()["core_hours"] > 0


def test_trials_on_ranks_outlive_a_walltime_and_grow_on_gpus_of_their_own(project, monkeypatch):
    (project / "expman.toml").write_text(
        '[clusters.short]\nscheduler = "local"\nwalltime = "60s"\ngrace = "58s"\n'
    )

    def train(trial, full):
        done = trial.restore() or 0
        (trial.dir / f"gpus-{done}-{trial.rank}").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        trial.checkpoint(done + 1)
        if not done:
            gate(unless=lambda: trial.should_stop)
        elif done == 1 and trial.rank == 1:
            until(lambda: len([*trial.dir.glob("gpus-1-*")]) == 2)
            raise RuntimeError("CUDA out of memory.") if full == "gpu" else MemoryError
        return done

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    sizes = {"ranks": 2, "pool": 2, "memory": "1GB", "max_memory": "2GB"}
    run = expman.run(train, {"full": ["node", "gpu"]}, cluster="short", **sizes).wait(200)
    grown, failed = run.trials
    assert [a.status for a in grown.attempts] == ["interrupted", "error", "complete"], grown.reason
    assert [a.status for a in failed.attempts] == ["interrupted", "error"], failed.reason
    seen = [{*",".join(f.read_text() for f in t.files()[:2]).split(",")} for t in run.trials]
    assert sorted(map(sorted, seen)) == [["4", "5"], ["6", "7"]]


def test_a_sequential_mode_has_one_trial_at_a_time():
    with pytest.raises(expman.ExpmanError, match="choose the mode 'batch-simultaneous'"):
        expman.run(lambda: 0, mode="batch-sequential", ranks=4, pool=2)


def request(ranks, *gpus_of_nodes, sharing=Sharing.SHARED, **settings):
    site = Site(sharing=sharing).having(Node(64, 1 << 20, gpus) for gpus in gpus_of_nodes)
    wish = job_sizes.Wish(3, may_grow=False, trials=9, ranks=ranks, is_single=False)
    size = job_sizes.size({"cores": 2, "gpus": 1, **settings}, site, wish, cores_are_given=True)
    assert (size.pool, size.per_job) == (3, 1)
    return size.request


@pytest.mark.parametrize(
    ("ranks", "nodes", "settings", "slurm", "pbs"),
    [
        (4, [4, 4], {}, (1, 4), "1:ncpus=8:mpiprocs=4:ngpus=4"),
        (8, [4, 4, 8], {}, (1, 8), "1:ncpus=16:mpiprocs=8:ngpus=8"),
        (6, [4, 4, 4], {}, (2, 3), "2:ncpus=6:mpiprocs=3:ngpus=3"),
        (5, [4, 4], {}, (2, 3), "1:ncpus=6:mpiprocs=3:ngpus=3+1:ncpus=4:mpiprocs=2:ngpus=2"),
        (12, [8, 4, 4], {}, (3, 4), "3:ncpus=8:mpiprocs=4:ngpus=4"),
        (2, [4, 4], {"per_job": 1}, (2, 1), "2:ncpus=2:ngpus=1"),
        (6, [4, 2], {}, (), "6:ncpus=2:ngpus=1"),
    ],
)
def test_ranks_go_on_as_few_nodes_as_hold_them(ranks, nodes, settings, slurm, pbs):
    asked = request(ranks, *nodes, **settings)
    directives = schedulers.named("slurm").header_options(asked)["job_extra_directives"]
    placing = [
        f"--{name}={n}" for name, n in zip(["nodes", "ntasks-per-node"], slurm, strict=False)
    ]
    assert directives == ["--gpus-per-task=1", f"--ntasks={ranks}", *placing]
    assert schedulers.named("pbs").header_options(asked) == {"resource_spec": f"select={pbs}"}


def test_a_profile_that_places_the_ranks_is_obeyed():
    asked = request(4, 4, 4, job_extra_directives=["-N 2"])
    directives = schedulers.named("slurm").header_options(asked)["job_extra_directives"]
    assert directives == ["--gpus-per-task=1", "--ntasks=4", "-N 2"]
