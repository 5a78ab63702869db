"""Runs a sweep under random faults, and checks that it ends as an undisturbed one does.

python -m benchmarks.chaos local
python -m benchmarks.chaos nfs       # or bindfs: on Slurm, over four hosts that each cache the disk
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
from typing import Any

import jupyter_expman as expman
from jupyter_expman.files import LATE_FILE_S
from tests.support.hosts.site import run_on_site

from .faults import OnHosts, OnThisMachine, Saboteur

EPOCHS = 10
_LIVE = ("queued", "running")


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

        Path("starts", f"{n}-{os.urandom(6).hex()}").touch()
        done, weight = trial.restore() or (0, 0.0)
        for epoch in range(done, EPOCHS):
            time.sleep(epoch_s)
            weight = 0.9 * weight + random.random() + np.random.rand()
            trial.log(weight=weight, epoch=epoch)
            # Every other epoch, so that a kill makes the next attempt log some points again.
            if epoch % 2 or trial.should_stop:
                (trial.dir / "weight.txt").write_text(repr(weight))
                trial.checkpoint((epoch + 1, weight))
                if trial.should_stop:
                    break
        return {"final": weight, "model": [n, weight]}

    return train  # nested, so that it is frozen by value


def chaos(
    saboteur: Saboteur,
    trials: int,
    faults: int,
    seed: int,
    epoch_s: float,
    pool: int,
    walltime: str,
) -> Result:
    """Work in the current folder, which should be empty."""
    Path("starts").mkdir()
    with redirect_stdout(io.StringIO()):
        calm = expman.run(_make_train(), {"n": range(trials), "epoch_s": 0}, seed=seed, pool=2)
        for start in Path("starts").iterdir():
            start.unlink()
        started = time.monotonic()
        params = {"n": range(trials), "epoch_s": epoch_s}
        run = expman.run(
            _make_train(), params, seed=seed, pool=pool, cluster=saboteur.cluster, walltime=walltime
        )
    rng = random.Random(seed)
    struck: Counter[str] = Counter()
    story: list[str] = []
    finals: set[tuple[int | None, str]] = set()  # all that a refresh has shown; None is the run
    # Each fault is due when a drawn number of starts has been seen, which spreads them over the sweep.
    due = sorted(rng.randrange(1, max(2, trials - 3 * pool)) for _ in range(faults))
    kinds = [saboteur.kinds[index % len(saboteur.kinds)] for index in range(faults)]
    rng.shuffle(kinds)
    with saboteur.against(run, rng):
        while saboteur.has_jobs() or run.status in _LIVE:
            time.sleep(rng.uniform(0.1, saboteur.longest_pause_s))
            statuses = [(None, run.refresh().status), *((t.number, t.status) for t in run.trials)]
            finals |= {(number, status) for number, status in statuses if status not in _LIVE}
            begun = len({name.partition("-")[0] for name in os.listdir("starts")})
            if due and begun >= due[0] and begun < trials:
                # One that cannot strike now goes to the back.
                if saboteur.strike(kind := kinds.pop()):
                    struck[kind] += 1
                    story.append(f"{time.time():.1f} {kind}")
                    due.pop(0)
                else:
                    kinds.insert(0, kind)
    seconds = round(time.monotonic() - started)
    with redirect_stdout(None):
        run.download()
    attempts = [attempt for trial in run.trials for attempt in trial.attempts]
    false = [
        f"{'the run' if number is None else f'trial {number}'} once read as {status}"
        for number, status in finals
        if status != "complete"
    ]
    violations = [*_differences(calm, run), *false, *saboteur.reruns(), *saboteur.leftovers()]
    if violations:
        print("The journal ends with:", *run._folder.read_events()[-40:], sep="\n", file=sys.stderr)
        print("The last faults were:", *story[-10:], sep="\n", file=sys.stderr)
        for log in sorted(saboteur.job_logs(), key=os.path.getmtime)[-10:]:
            print(f"{log.name} has:", log.read_text()[-1000:], sep="\n", file=sys.stderr)
    return Result(
        cluster=saboteur.cluster,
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
    if run.status != "complete":
        return [f"the run is {run.status}: {run.reason}"]
    found = []
    # The trials' own record of their starts, which owes nothing to the journal.
    starts = Counter(int(name.partition("-")[0]) for name in os.listdir("starts"))
    for expected, trial in zip(calm.trials, run.trials, strict=True):
        if trial.status != "complete":
            found.append(f"trial {trial.number} is {trial.status}: {trial.reason} {trial.error}")
        elif trial.output() != expected.output() or trial.metrics != expected.metrics:
            found.append(f"trial {trial.number} has another result")
        elif [f.read_text() for f in trial.files()] != [f.read_text() for f in expected.files()]:
            found.append(f"trial {trial.number} has other files")
        elif starts[trial.number] > len(trial.attempts):
            found.append(f"trial {trial.number} began more often than its attempts say")
    columns = ["trial", "metric", "step", "value"]
    # A cache may hold back the last points.
    give_up = time.monotonic() + LATE_FILE_S
    while run._folder.snapshot().behind() and time.monotonic() < give_up:
        time.sleep(1)
        run.refresh()
    if len(calm.curves()) != 2 * EPOCHS * len(calm.trials) or not run.curves()[columns].equals(
        calm.curves()[columns]
    ):
        found.append("logged points are missing, doubled or different")
    return found


def on_hosts(cache: str, seed: int, trials: int, faults: int, cache_s: int = 30) -> Result:
    arguments = {"seed": seed, "trials": trials, "faults": faults}
    return Result(**run_on_site("benchmarks.chaos:from_login_host", cache, cache_s, **arguments))


def from_login_host(site: Any, seed: int, trials: int, faults: int) -> dict[str, Any]:
    """Slurm's shortest walltime is a minute, so these trials are longer, to run into it."""
    return asdict(chaos(OnHosts(site), trials, faults, seed, 0.3, 4, "1m"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", choices=["local", "nfs", "bindfs"])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--faults", type=int, default=80)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.where == "local":
        os.chdir(folder := tempfile.mkdtemp(prefix="chaos-"))
        os.environ["XDG_STATE_HOME"] = folder  # which keeps these runs out of `expman jobs`
        print(f"The project is in {folder}")
        result = chaos(
            OnThisMachine(), options.trials, options.faults, options.seed, 0.15, 4, "10s"
        )
    else:
        result = on_hosts(options.where, options.seed, options.trials, options.faults)
    print(json.dumps(asdict(result), indent=2))
    sys.exit(bool(result.violations))


if __name__ == "__main__":
    main()
