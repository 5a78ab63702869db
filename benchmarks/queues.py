"""A sweep's bill and time beside a job array and submitit, on Slurms with the rules of real sites.

python -m benchmarks.queues [billed [SITE…] | ranks | busy | calls]
"""

from __future__ import annotations

import inspect
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import submitit

import jupyter_expman as expman
from tests.support.sites import SITES, Bill, Site
from tests.support.slurm import private_slurm
from tests.support.waiting import until
from tests.support.wrappers import counting_calls

from . import trials

TRIALS, POOL = 8, 4
# What each site needs beyond a profile with `gpus = 1`, and the same as options of `sbatch`.
NEEDS: dict[str, tuple[str, dict[str, str]]] = {
    **{
        name: ("", {"gres": "gpu:1"})
        for name in (
            *("friendly", "long_wait", "one_slot", "two_slots", "gpu_minimum_denied"),
            *("whole_nodes", "hyperthreads", "memory_by_node", "grace_time"),
        )
    },
    "no_gres": ("", {}),
    "two_clusters": ("job_extra_directives = ['-M far']", {"gres": "gpu:1", "clusters": "far"}),
}


@contextmanager
def _working(env: dict[str, str]) -> Iterator[None]:
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        os.chdir(folder)
        try:
            with patch.dict(os.environ, env, XDG_STATE_HOME=folder):
                yield
        finally:
            os.chdir(before)


def _sweep(
    site: Site, function: Callable[..., Any], count: int, pool: int, **fixed: float
) -> expman.Run:
    run = expman.run(
        function, {"n": range(count), **fixed}, cluster="slurm", queue="gpu", gpus=1, pool=pool
    )
    until(lambda: not site.slurm.queue(), 900)
    if run.refresh().table()["status"].ne("complete").any():
        raise RuntimeError(f"{run!r} {run.reason}")
    return run


def _job_array(site: Site, pool: int, options: dict[str, str]) -> None:
    command = f"{shlex.join([sys.executable, inspect.getfile(trials)])} $SLURM_ARRAY_TASK_ID"
    given = {**options, "array": f"0-{TRIALS - 1}%{pool}", "nodes": "1", "wrap": command}
    flags = [f"--{name}={value}" for name, value in given.items()]
    subprocess.run(["sbatch", *flags], check=True, capture_output=True)
    until(lambda: not site.slurm.queue(), 900)
    if {charge.state for charge in site.billed()[-TRIALS:]} != {"COMPLETED"}:
        raise RuntimeError(f"The array failed: {site.billed()[-TRIALS:]}")


def _submitit(site: Site, pool: int, options: dict[str, str]) -> None:
    executor = submitit.SlurmExecutor("submitit")
    executor.update_parameters(time=30, array_parallelism=pool, additional_parameters=options)
    jobs = executor.map_array(trials.with_torch, range(TRIALS))
    until(lambda: not site.slurm.queue(), 900)
    for job in jobs:
        job.result()


def billed(name: str, pool: int) -> dict[str, float]:
    """All run the same trials, with as many at a time. A sweep is finished when its last job is."""
    profile, options = NEEDS[name]
    figures: dict[str, float] = {}
    with SITES[name]() as site, _working(site.env):
        Path("expman.toml").write_text(f"[clusters.slurm]\n{profile}")
        tools: dict[str, Callable[[], object]] = {
            "expman": lambda: _sweep(site, trials.with_torch, TRIALS, pool),
            "array": lambda: _job_array(site, pool, options),
            "submitit": lambda: _submitit(site, pool, options),
        }
        for tool, sweep in tools.items():
            earlier, began = len(site.billed()), time.time()
            sweep()
            bill = Bill(site.billed()[earlier:])
            figures |= {
                f"{tool}: GPU s": bill.gpu_seconds,
                f"{tool}: core s": bill.core_seconds,
                f"{tool}: s to finish": round(max(charge.end for charge in bill) - began),
            }
    return figures


def _array_of_ranks(count: int, ranks: int, pool: int) -> None:
    """One task for each rank, as centres teach it."""
    program = shlex.join([sys.executable, inspect.getfile(trials)])
    variables = "MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + SLURM_JOB_ID)) GLOO_SOCKET_IFNAME=lo"
    task = (
        f"RANK=$SLURM_PROCID WORLD_SIZE={ranks} {variables} {program} $SLURM_ARRAY_TASK_ID {ranks}"
    )
    flags = [f"--array=0-{count - 1}%{pool}", "--nodes=1", f"--ntasks={ranks}"]
    wrapped = f"--wrap=srun sh -c {shlex.quote(task)}"
    subprocess.run(["sbatch", *flags, wrapped], check=True, capture_output=True)


def billed_for_ranks(pools: dict[int, int], count: int = 6) -> dict[str, float]:
    """`count` trials of each number of ranks. Each number is an array of its own, with its pool."""
    figures: dict[str, float] = {}
    with SITES["friendly"]() as site, _working(site.env):
        grid = {"n": range(count), "ranks": [*pools]}
        rules = {f"ranks == {ranks}": {"ranks": ranks} for ranks in [*pools][1:]}
        options: dict[str, Any] = {"ranks": next(iter(pools)), "pool": sum(pools.values())}
        run = expman.run(trials.with_torch, grid, cluster="slurm", resources=rules, **options)
        until(lambda: not site.slurm.queue(), 900)
        figures["expman: core s"] = (ours := site.billed()).core_seconds
        for ranks, pool in pools.items():
            _array_of_ranks(count, ranks, pool)
        until(lambda: not site.slurm.queue(), 900)
        figures["array: core s"] = (theirs := Bill(site.billed()[len(ours) :])).core_seconds
        states = {*run.refresh().table()["status"], *(charge.state for charge in theirs)}
        if states != {"complete", "COMPLETED"}:
            raise RuntimeError(f"{run!r} {run.reason} {theirs}")
    return figures


def busy(name: str, count: int) -> dict[str, float]:
    """From each job's start until the last trial has begun: the share of its GPUs' time in the function."""
    with SITES[name]() as site, _working(site.env):
        spans = [
            trial.output()
            for trial in _sweep(site, trials.sleeping, count, POOL, seconds=30).trials
        ]
        last = max(span["began"] for span in spans)
        held_s = sum(c.gpus * max(0, min(c.end, last) - c.start) for c in site.billed())
    return {"busy share": round(sum(min(s["ended"], last) - s["began"] for s in spans) / held_s, 4)}


def calls(pool: int = 60, minutes: int = 2) -> dict[str, float]:
    nodes = dict.fromkeys(("n1", "n2"), f"CPUs={pool // 2} RealMemory=64000 Gres=gpu:2")
    with private_slurm(nodes=nodes) as slurm, counting_calls(slurm.env) as counted:
        slurm.env["PATH"] = os.environ["PATH"]
        with _working(counted.env):
            run = expman.run(trials.endless, {"n": range(pool)}, cluster="slurm", pool=pool)
            until(lambda: len(os.listdir()) > pool, 600)
            at_start = len(counted.made())
            time.sleep(60 * minutes)
            later = len(counted.made()) - at_start
            run.cancel()
    return {"to start": at_start, "each minute": later / minutes}


def main(part: str = "", *names: str) -> None:
    def show(label: str, figures: dict[str, float]) -> None:
        print(label, json.dumps(figures), flush=True)

    if part in ("", "billed"):
        for name in names or NEEDS:
            for pool in (POOL, TRIALS) if name == "friendly" else (POOL,):
                show(f"{name}, pool of {pool}", billed(name, pool))
    if part in ("", "ranks"):
        show("6 trials of 4 ranks, 3 at once", billed_for_ranks({4: 3}))
        show("6 trials of 1 rank and 6 of 4, 4 at once", billed_for_ranks({1: 2, 4: 2}))
    if part in ("", "busy"):
        for name in ("friendly", "whole_nodes"):
            show(f"{name}, 20 trials of 30 s", busy(name, 20))
    if part in ("", "calls"):
        show("scheduler calls, pool of 60", calls())


if __name__ == "__main__":
    main(*sys.argv[1:])
