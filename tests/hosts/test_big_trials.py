"""Several trials at once, each on four ranks that span the hosts."""

import os
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.waiting import gate, open_gate, until
from .running import on_hosts


def training():
    def train(trial, lr, seed):
        import torch

        model = torch.nn.Linear(8, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=lr, momentum=0.9)
        first = 0
        if saved := trial.restore():
            first = saved["epoch"]
            model.load_state_dict(saved["model"])
            optimizer.load_state_dict(saved["optimizer"])
        shared = torch.nn.parallel.DistributedDataParallel(model)
        for epoch in range(first, 8):
            if epoch == 2 and not first:
                Path(f"waits-{lr}-{trial.rank}-{os.environ.get('SLURMD_NODENAME')}").touch()
                gate()
            data = torch.randn(
                16, 8, generator=torch.Generator().manual_seed(4 * epoch + trial.rank)
            )
            optimizer.zero_grad()
            (loss := (shared(data) - data.sum(1, keepdim=True)).square().mean()).backward()
            optimizer.step()
            trial.log(loss=loss, hope=int(lr > 1e-3))
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            trial.checkpoint({"epoch": epoch + 1, **state})
            if trial.should_stop:
                break
        return [model.weight.flatten().tolist(), model.bias.tolist()]

    return train


@pytest.mark.slow_site
@pytest.mark.timeout(1200)
@on_hosts("nfs", cache_s=5)
def test_three_at_once_are_pruned_and_preempted_and_give_the_undisturbed_weights(site):
    grid = {"lr": [0.01, 0.015, 0.02, 0.025, 0.03, 0.035, 1e-6], "seed": 1}
    options = {"cluster": "slurm", "ranks": 4, "per_job": 2, "pool": 3, "maximize": "hope"}
    run = expman.run(training(), grid, prune="median", **options)
    hosts = until(lambda: len(waiting := [*Path().glob("waits-*")]) == 12 and waiting, 600)
    assert len({path.name.split("-")[1] for path in hosts}) == 3
    assert len({tuple(path.name.split("-")[1::2]) for path in hosts}) == 6  # two hosts for each
    site.preempt("c1")
    until(lambda: any(a.status == "interrupted" for t in run.refresh().trials for a in t.attempts))
    open_gate()
    run.wait(600)
    until(lambda: not site.programs())

    undisturbed = expman.run(training(), grid, **options).wait(600)
    assert {trial.status for trial in undisturbed.trials} == {"complete"}
    *good, hopeless = run.trials
    assert [trial.output() for trial in good] == [t.output() for t in undisturbed.trials[:-1]]
    assert (hopeless.status, hopeless.reason[:6]) == ("stopped", "Pruned")
    assert any(len(trial.attempts) > 1 for trial in good)
