"""A program that a release runs: `start_sweep.py CLUSTER [NAME=VALUE]…` leaves a sweep running.

Trial 0 ends at once. The others log a second point when there is a file named `gate`, and go on
until they are asked to stop, or until there is a file named `finish`.
"""

import importlib.util
import os
import sys
import time

import jupyter_expman as expman


def sweep(trial, n):
    is_release = importlib.util.find_spec("jupyter_expman.released")
    trial.info(code="release" if is_release else "today", restored=bool(trial.restore()))
    trial.checkpoint({"n": n})
    trial.save("n.txt", str(n))
    print("trial", n, flush=True)
    trial.log(loss=n)
    for name in ("gate", "finish"):
        while n and not os.path.exists(name):
            if trial.should_stop:
                return {"ended": trial.stop_reason}
            time.sleep(0.02)
        trial.log(loss=n)
    return {"ended": "by itself"}


if __name__ == "__main__":
    cluster, *variables = sys.argv[1:]
    env = dict(variable.split("=") for variable in variables)
    expman.run(sweep, {"n": [0, 1, 2]}, cluster=cluster, pool=1, env=env or None)
