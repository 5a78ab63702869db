"""`resources` and `max_memory` give the trials of one run jobs of different sizes."""

import os
import re
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters import job_sizes
from jupyter_expman.clusters.schedulers.batch import Node, Site
from jupyter_expman.manager.launch import by_rule
from jupyter_expman.options.declarations import LaunchOptions, check

from ..support.commands import curve
from ..support.waiting import gate, open_gate, until

LARGE = {"size == 'large'": {"gpus": 4}}


def test_each_trial_runs_in_a_job_that_holds_only_what_it_needs(slurm):
    def train(trial, size, seed):
        names = "SLURM_JOB_PARTITION", "SLURM_CPUS_PER_TASK"
        return [*map(os.environ.get, names), trial.world_size]

    rules = ["size == large: gpus=1 ranks=2 cores=3 memory=2GB walltime=0:20:00"]
    grid = {"size": ["small", "large"], "seed": [1, 2]}
    run = expman.run(train, grid, cluster="slurm", pool=2, memory="1GB", resources=rules).wait(200)
    assert [trial.output()[1:] for trial in run.trials] == [["1", 1]] * 2 + [["3", 2]] * 2
    small, large = ({t.attempts[0].job_id for t in run.trials[n : n + 2]} for n in (0, 2))
    for jobs, asked in [
        (small, ["cpu=1,mem=1G,node=1,billing=1\n"]),
        (large, ["cpu=6,mem=4098M,node=1,", "TresPerTask=.*gres.gpu.1", "TimeLimit=00:20:00"]),
    ]:
        (job,) = jobs
        shown = slurm.run("scontrol", "show", "job", job)
        assert all(re.search(part, shown) for part in asked), shown
    until(lambda: not set(run.job_ids) & set(slurm.run("squeue", "-ho%i").split()))


def test_sizes_take_turns_on_this_machines_gpus(monkeypatch):
    def train(n, size="small"):
        mine = [Path(f"gpu{gpu}") for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
        for claim in mine:
            claim.mkdir()  # which fails if another trial is on it
        Path(f"began{n}").touch()
        gate()
        for claim in mine:
            claim.rmdir()
        return len(mine)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    rules = {**LARGE, "size == 'medium'": {"gpus": 2}}
    options = {"pool": 4, "gpus": 1, "mode": "batch-simultaneous", "shared": "gpu*"}
    rows = [{"n": 0}, {"n": 1, "size": "large"}, {"n": 2, "size": "medium"}, {"n": 3}]
    run = expman.run(train, rows, resources=rules, **options)
    until(lambda: len([*Path().glob("began*")]) == 3)
    assert not Path("began1").exists()
    run.extend([{"n": 4, "size": "medium"}])
    open_gate()
    assert [trial.output() for trial in run.wait(200).trials] == [1, 4, 2, 1, 2]


def test_a_search_draws_trials_of_every_size_and_lets_one_grow():
    def train(trial, width):
        if trial.number == 1 and not trial.restore():
            trial.checkpoint(True)
            raise MemoryError
        trial.log(loss=width)
        return {"threads": int(os.environ["OMP_NUM_THREADS"])}

    search = {"strategy": "bayes", "minimize": "loss", "max_trials": 5, "pool": 2, "seed": 1}
    sizes = {"resources": {"width > 0.5": {"cores": 3}}, "memory": "1GB", "max_memory": "2GB"}
    run = expman.run(train, {"width": expman.uniform(0, 1)}, cores=1, **sizes, **search)
    assert [len(trial.attempts) for trial in run.trials] == [1, 2, 1, 1, 1]
    table = run.table()
    assert table["threads"].tolist() == [3 if width > 0.5 else 1 for width in table["width"]]
    assert (len(table), set(table["threads"])) == (5, {1, 3})


def test_a_trial_that_runs_out_of_memory_goes_on_with_twice_as_much():
    def train(trial, fails):
        for epoch in range(trial.restore() or 0, 2):
            if epoch and len([*trial.dir.glob("full*")]) < fails:
                (trial.dir / f"full{os.getpid()}").touch()
                held = b"x" * (600 << 20)
                gate(unless=lambda: not held)  # noqa: B023  (its worker ends it)
            trial.log(epoch=epoch)
            trial.checkpoint(epoch + 1)

    run = expman.run(train, {"fails": [0, 2, 3]}, pool=2, memory="150MB", max_memory="500MB")
    fits, grown, hopeless = run.trials
    assert [len(trial.attempts) for trial in run.trials] == [1, 3, 3]
    assert [trial.status for trial in run.trials] == ["complete", "complete", "error"]
    assert curve(grown, "epoch") == curve(fits, "epoch") == [(0, 0), (1, 1)]
    assert re.search("out of memory with 500 MB.*max_memory='1000MB'", hopeless.reason)


def test_a_trial_grows_no_further_than_the_nodes_allow(slurm):
    def train():
        raise MemoryError

    (trial,) = expman.run(train, cluster="slurm", memory="40GB", max_memory="1TB").wait(200).trials
    assert len(trial.attempts) == 2
    assert re.search("with 6[23].* GB. The nodes of its queue can give it no more", trial.reason)


@pytest.mark.parametrize(
    ("ranks", "gpus", "megabytes"),
    [(1, 0, 900), (1, 1, 400), (1, 0.25, 100), (4, 0, 400), (4, 1, 200)],
)
def test_the_most_memory_is_what_the_fullest_node_can_give_each_worker(ranks, gpus, megabytes):
    site = Site().having([Node(8, 900, 0), *[Node(8, 400, 4)] * 2])
    settings = {"cores": 1, "gpus": gpus, "memory": "1TB"}
    assert job_sizes.memory_that_fits(settings, site, ranks) == megabytes
    assert job_sizes.memory_that_fits({**settings, "memory": "50MB"}, site, ranks) == 50


def test_a_trial_that_overflows_a_shared_gpu_gets_a_larger_share(slurm):
    def train(trial, fails):
        if len([*trial.dir.glob("full*")]) < fails:
            (trial.dir / f"full{os.getpid()}").touch()
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")

    run = expman.run(train, {"fails": [0, 1, 9, 9]}, cluster="slurm", gpus=0.25).wait(200)
    assert re.search("up to 4 trials on it.*`max_memory`", run.trials[2].reason)
    run.resume(max_memory="8GB").wait(200)
    assert [trial.status for trial in run.trials] == ["complete", "complete", "error", "error"]
    shown = (slurm.run("scontrol", "show", "job", a.job_id) for a in run.trials[2].attempts[1:])
    assert [re.search(r"NumCPUs=(\d+)", job)[1] for job in shown] == ["3", "2", "1"]  # workers
    assert "Use a smaller batch or model" in run.trials[2].reason


@pytest.mark.parametrize(
    ("line", "where", "asks"),
    [
        ("size == 'large': gpus=4 memory=64GB", "size == 'large'", {"gpus": 4, "memory": "64GB"}),
        ("n>=2:gpus=a100:2, walltime=1:00:00", "n>=2", {"gpus": "a100:2", "walltime": "1:00:00"}),
        ("tag == 'a: b=c' : ranks = 8 queue=7", "tag == 'a: b=c'", {"ranks": 8, "queue": "7"}),
    ],
)
def test_a_rule_can_be_one_line_of_text(line, where, asks):
    assert check(LaunchOptions, {"resources": line}).resources == {where: asks}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"resources": {"sise == 'large'": {"cores": 2}}}, "no parameter 'sise'. Did you mean"),
        (
            {"resources": {"size == 'large'": {"cores": 2}, "n > 1": {"cores": 4}}},
            "both hold for size=large, n=2. Narrow one",
        ),
        ({"resources": {"n > 1": {"mem": "1GB"}}}, "cannot set 'mem'. Did you mean 'memory'"),
        ({"resources": {"n > 1": {"memory": "much"}}}, "memory='much' is not a size"),
        ({"resources": {"n > 1": 4}}, "Give each condition a dict"),
        ({"resources": {"True": {"cores": 2}}}, "names no parameter"),
        ({"resources": {"size > 1": {"cores": 2}}}, "cannot be evaluated for size=small"),
        ({"resources": "size == 'large' gpus=4"}, "Write a condition, a colon"),
        ({"resources": LARGE}, "gpus=4 was asked for, but this machine shows 0"),
        ({"max_memory": "8GB"}, "max_memory needs `memory`"),
        ({"max_memory": "8GB", "memory": "16GB"}, "less than the 16 GB"),
    ],
)
def test_a_wrong_rule_or_limit_is_refused(options, said, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(expman.ExpmanError, match=said):
        expman.run(lambda size, n: 0, {"size": ["small", "large"], "n": [1, 2]}, **options)
    assert expman.runs() == []


def test_rules_that_overlap_within_a_range_are_refused_or_end_the_search(monkeypatch):
    rules = {"lr > 0.3": {"cores": 2}, "lr < 0.4": {"cores": 3}}
    with pytest.raises(expman.ExpmanError, match="both hold for lr=0.3"):
        expman.run(lambda lr: 0, {"lr": expman.uniform(0, 1)}, max_trials=2, resources=rules)
    monkeypatch.setattr(by_rule, "_SAMPLE", 0)
    search = {"strategy": "bayes", "minimize": "result", "max_trials": 2}
    run = expman.run(lambda lr: 0, {"lr": expman.uniform(0.31, 0.39)}, resources=rules, **search)
    assert (run.status, len(run.trials), "both hold" in run.reason) == ("error", 0, True)


@pytest.mark.parametrize(
    ("profile", "options", "said"),
    [
        ("", {"resources": LARGE}, "(?s)Change `resources`, by which some jobs ask for gpus=4"),
        ("job_extra_directives = ['--gres=gpu:1']", {"resources": LARGE}, "all jobs, with '--gres"),
        ("successors = 2", {"resources": LARGE}, "`successors` says that they queue none"),
    ],
)
def test_a_size_that_the_cluster_cannot_give_is_refused(slurm, profile, options, said):
    Path("expman.toml").write_text(f"[clusters.slurm]\n{profile}")
    with pytest.raises(expman.ExpmanError, match=said):
        expman.run(lambda size: 0, {"size": ["small", "large"]}, cluster="slurm", **options)
    assert expman.runs() == []
