"""Runs a sweep under random faults, and checks that it ends as an undisturbed one does.

python -m benchmarks.chaos --cluster local
python -m tests.support.slurm python -m benchmarks.chaos --cluster slurm
"""

from __future__ import annotations

import argparse
import io
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path

import jupyter_expman as expman

from .faults import Saboteur

EPOCHS = 10


@dataclass
class Result:
    cluster: str
    trials: int
    faults: dict[str, int]
    attempts: int
    interruptions: dict[str, int]
    drivers: int
    jobs: int
    points: int
    seconds: int
    violations: list[str]


def _make_train() -> Callable[..., object]:
    def train(trial: expman.Trial, n: int, epoch_s: float) -> object:
        import numpy as np

        with Path("starts").open("a") as starts:
            starts.write(f"{n} {time.time()} {os.getpid()}\n")
        done, weight = trial.restore() or (0, 0.0)
        for epoch in range(done, EPOCHS):
            time.sleep(epoch_s)
            weight = 0.9 * weight + random.random() + np.random.rand()
            trial.log(weight=weight, epoch=epoch)
            # Every other epoch, so that a kill makes the next attempt log some points again.
            if epoch % 2 or trial.should_stop:
                trial.checkpoint((epoch + 1, weight))
                if trial.should_stop:
                    break
        return {"final": weight, "model": [n, weight]}

    return train  # nested, so that it is frozen by value


def chaos(
    cluster: str, trials: int, faults: int, seed: int, epoch_s: float, pool: int, walltime: str
) -> Result:
    """Work in the current folder, which should be empty."""
    with redirect_stdout(io.StringIO()):
        calm = expman.run(_make_train(), {"n": range(trials), "epoch_s": 0}, seed=seed, pool=2)
        Path("starts").write_text("")
        started = time.monotonic()
        params = {"n": range(trials), "epoch_s": epoch_s}
        run = expman.run(
            _make_train(), params, seed=seed, pool=pool, cluster=cluster, walltime=walltime
        )
    rng = random.Random(seed)
    saboteur = Saboteur(run, cluster, rng)
    struck: Counter[str] = Counter()
    # Each fault is due when a drawn number of trials is complete, which spreads them over the sweep.
    due = sorted(rng.randrange(max(1, trials - 3 * pool)) for _ in range(faults))
    kinds = [saboteur.kinds[index % len(saboteur.kinds)] for index in range(faults)]
    rng.shuffle(kinds)
    with saboteur:
        while due and (table := run.table())["status"].isin(["queued", "running"]).any():
            time.sleep(rng.uniform(0.05, 0.3))
            if (table["status"] == "complete").sum() >= due[0] and saboteur.strike(kinds[-1]):
                struck[kinds.pop()] += 1
                due.pop(0)
        run.wait()
    seconds = round(time.monotonic() - started)
    attempts = [attempt for trial in run.trials for attempt in trial.attempts]
    violations = [*_differences(calm, run), *saboteur.leftovers()]
    if due:
        violations.append(f"the sweep ended with {len(due)} faults still to come")
    return Result(
        cluster=cluster,
        trials=trials,
        faults=dict(sorted(struck.items())),
        attempts=len(attempts),
        interruptions=saboteur.interruptions(),
        drivers=saboteur.drivers(),
        jobs=len({attempt.job_id for attempt in attempts}),
        points=len(run.curves()),
        seconds=seconds,
        violations=violations,
    )


def _differences(calm: expman.Run, run: expman.Run) -> list[str]:
    found = []
    if run.status != "complete":
        found.append(f"the run is {run.status}: {run.reason}")
    # The trials' own record of their starts, which owes nothing to the journal.
    last_start = {
        int(n): float(at) for n, at, _ in map(str.split, Path("starts").read_text().splitlines())
    }
    for expected, trial in zip(calm.trials, run.trials, strict=True):
        finished = [attempt.ended for attempt in trial.attempts if attempt.status == "complete"]
        if trial.status != "complete":
            found.append(f"trial {trial.number} is {trial.status}: {trial.reason}")
        elif trial.output() != expected.output():
            found.append(f"trial {trial.number} has another result")
        elif (
            len(finished) != 1
            or not finished[0]
            or last_start[trial.number] > finished[0].timestamp()
        ):
            found.append(f"trial {trial.number} ran again after it had finished")
    columns = ["trial", "metric", "step", "value"]
    if len(calm.curves()) != 2 * EPOCHS * len(calm.trials) or not run.curves()[columns].equals(
        calm.curves()[columns]
    ):
        found.append("logged points are missing, doubled or different")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cluster", choices=["local", "slurm"], default="local")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # Slurm's shortest walltime is a minute, so its trials are longer, to run into it.
    epoch_s, walltime = (0.15, "10s") if options.cluster == "local" else (0.4, "1m")
    os.chdir(folder := tempfile.mkdtemp(prefix="chaos-"))
    os.environ["XDG_STATE_HOME"] = folder  # which keeps these runs out of `expman jobs`
    result = chaos(
        options.cluster, options.trials, options.faults, options.seed, epoch_s, 4, walltime
    )
    print(json.dumps(asdict(result), indent=2), f"The project is in {folder}", sep="\n")
    sys.exit(bool(result.violations))


if __name__ == "__main__":
    main()
