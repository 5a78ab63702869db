"""A program that a release runs. It fills the working folder with runs that have ended.

Its definitions are in `__main__`, so they are frozen as a notebook's are. Each failure goes away
once there is a file named `fixed`.
"""

import functools
import importlib.util
import logging
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import jupyter_expman as expman
from jupyter_expman import current_trial

LOG = logging.getLogger("sweep")
LOG.setLevel(logging.INFO)
LOG.addHandler(logging.StreamHandler())
FIXED = Path("fixed")

ARGPARSE_SCRIPT = """\
import argparse, importlib.util, os
import jupyter_expman as expman

parser = argparse.ArgumentParser()
parser.add_argument("stage")
parser.add_argument("--learning-rate", dest="lr", type=float, required=True)
parser.add_argument("--sizes", type=int, nargs="+", default=[1])
parser.add_argument("--no-bias", dest="bias", action="store_false")
args = parser.parse_args()
assert args.lr < 2 or os.path.exists("fixed")
print(args.stage, args.lr, args.sizes, args.bias)
is_release = importlib.util.find_spec("jupyter_expman.released")
expman.current_trial().info(code="release" if is_release else "today")
"""

HYDRA_SCRIPT = """\
import os
import hydra

@hydra.main(config_path="conf", config_name="config", version_base=None)
def main(config):
    assert os.path.exists("fixed")
    print(config.optim.lr, config.optim.name)

main()
"""


def code():
    return "release" if importlib.util.find_spec("jupyter_expman.released") else "today"


@functools.lru_cache(8)
def square(side):
    return side * side


@functools.singledispatch
def describe(value):
    return "something"


describe.register(int, lambda value: "a whole number")


@dataclass
class Net:
    width: int
    epochs_done: int = 0

    @functools.cached_property
    def weights(self):
        return square(self.width)

    def predict(self, x):
        return self.weights * x


def train(trial: expman.Trial, lr, net, seed, hold=False):
    net = trial.restore() or net
    trial.info(code=code(), first_epoch=net.epochs_done, site=os.environ.get("SITE", ""))
    LOG.info("width is %s", describe(net.width))
    for epoch in range(net.epochs_done, 4):
        if (lr, seed, epoch) == (2, 1, 2) and not FIXED.exists():
            raise ValueError("not fixed yet")
        current_trial().log(loss=lr * 10 + seed - epoch)
        trial.progress(epoch + 1, 4)
        net.epochs_done += 1
        trial.checkpoint(net)
    while hold and not trial.should_stop:
        time.sleep(0.02)
    trial.save("notes/lr.txt", f"lr {lr}")
    return {"model": net, "folder": Path("data"), "score": lr + seed}


def rich(trial, kind):
    """It has what the plain runs lack: figures, a long curve, odd numbers and a warning."""
    import numpy as np
    import plotly.graph_objects as go

    for step in range(3000):
        trial.log(long=math.nan if step == 7 else step)
    trial.log(odd=math.inf)
    trial.figure("picture", np.zeros((4, 4)))
    trial.figure("chart", go.Figure(go.Scatter(y=[1, 2])))
    trial.checkpoint("never restored")
    assert (mark := trial.dir / "tried").exists() or mark.touch()


def search(trial, x, depth):
    for epoch in range(6):
        trial.log(loss=x + depth / 100 + 1 / (epoch + 1))
        if trial.should_stop:
            break


def table(a, b=5):
    return a + b


def make_scripts():
    Path("fit.py").write_text(ARGPARSE_SCRIPT)
    params = {"lr": [1, 2], "sizes": expman.fixed([3, 4]), "bias": False}
    expman.run(expman.script("fit.py", args=["warm"]), params)
    Path("tune.py").write_text(HYDRA_SCRIPT)
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text("optim: {lr: 1, name: adam}\n")
    expman.run(expman.script("tune.py"), {"optim.lr": 3})
    # Only the frozen copies can run now.
    Path("fit.py").write_text("raise SystemExit('edited')")
    Path("tune.py").write_text("raise SystemExit('edited')")


def main():
    assert code() == "release"
    params = {"lr": [1, 2], "seed": [0, 1], "net": Net(3)}
    options = {"minimize": "loss", "seed": 7, "env": {"SITE": "north"}}
    batch = {"cluster": "local", "pool": 2}  # so its outputs stay in the job folder
    first = expman.run(train, params, retries=1, note="the first sweep", **batch, **options).wait()
    first.trials[0].note = "the best so far"

    if hasattr(expman, "track"):  # the release that brought archives, `rank` and `extend`
        ranked = expman.run(table, {"a": [1, 2]}, experiment="ranked", maximize="result")
        ranked.extend({"b": [7]}).wait()
        ranked.rank(minimize="result")
        export = [
            sys.executable,
            "-m",
            "jupyter_expman",
            "export",
            "ranked/1",
            "--to",
            "ranked.zip",
        ]
        subprocess.run(export, check=True)

    kept = expman.run(train, params, experiment="kept", output_path="results", **options)
    kept.download()
    kept.cleanup()

    expman.run(rich, {"kind": "all"}, retries=1)
    space = {"x": expman.uniform(0, 1), "depth": expman.randint(1, 4)}
    expman.run(search, space, max_trials=30, prune="median", minimize="loss:min", seed=7)
    expman.run(table, [{"a": 1, "b": 2}, {"a": 3}])
    make_scripts()


if __name__ == "__main__":
    main()
