"""A program that a release runs. It writes the pickles that are kept as fixtures into a folder.

Each is a file of a real run. None holds bytecode, so they load under every version of Python.
"""

import dataclasses
import functools
import logging
import math
import pickle
import shutil
import sys
from collections import UserDict
from datetime import datetime, timezone
from pathlib import Path

import jupyter_expman as expman
from jupyter_expman.lightning import ExpmanLogger
from jupyter_expman.model import errors
from jupyter_expman.transformers import ExpmanCallback

DECORATED = """\
def hiding(function):
    def wrapper():
        return function()
    return wrapper

@hiding
def train():
    return 1
"""

SCRIPT = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--learning-rate", dest="lr", type=float, required=True)
parser.add_argument("--sizes", type=int, nargs="+", default=[1])
parser.parse_args()
"""


@dataclasses.dataclass
class Position:
    epoch: int


class Shell:
    def get_ipython(self):
        return self


def stored(run, name):
    return Path("expman_runs", run.id, name)


def as_parameter(value):
    """Return the file in which a run keeps this value, as the only item of a list."""
    run = expman.run(lambda value: None, {"value": expman.fixed(value)}, cluster="local")
    run.cancel()
    return stored(run, "objects.pkl")


def notebook_values():
    describe = functools.singledispatch(repr)
    describe.register(int, hex)
    size = functools.cached_property(len)
    size.attrname = "size"
    logger = logging.getLogger("pinned")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("said %(message)s"))
    return {
        "cached function": functools.lru_cache(8)(math.factorial),
        "dispatcher": describe,
        "cached property": size,
        "path": Path("data/train"),
        "logger": logger,
        "get_ipython": Shell().get_ipython,
    }


def public_values(run):
    moment = datetime(2025, 1, 1, tzinfo=timezone.utc)
    anywhere = {"host": "node", "job_id": "1", "started": moment, "ended": moment}
    kinds = (errors.ExpmanError, errors.NotFoundError, errors.WaitTimeoutError)
    return {
        "fixed": expman.fixed([64, 64]),
        "ranges": [expman.uniform(0, 1), expman.loguniform(10, 100), expman.randint(3, 3)],
        "errors": [kind("it failed") for kind in (*kinds, errors.ScriptFailedError)],
        "status": run.status,
        "attempt": dataclasses.replace(run.trials[0].attempts[0], **anywhere),
    }


def script():
    Path("fit.py").write_text(SCRIPT)
    run = expman.run(expman.script("fit.py", args=["--sizes", "2"]), {"lr": 1})
    frozen, _ = pickle.loads(stored(run, "code/1/function.pkl").read_bytes())
    return dataclasses.replace(frozen, path="fit.py")


def main(folder):
    Path("decorated.py").write_text(DECORATED)
    sys.path.insert(0, str(Path.cwd()))
    import decorated

    saving = expman.run(lambda trial: trial.checkpoint(Position(3)))
    saving.download()
    files = {
        "checkpoint": stored(saving, "trials/0/checkpoint-0.pkl"),
        "decorated-function": stored(expman.run(decorated.train), "code/1/function.pkl"),
        "notebook-values": as_parameter(notebook_values()),
        "public-names": as_parameter({name: getattr(expman, name) for name in expman.__all__}),
        # In a plain dict, the ranges would be searched.
        "public-values": as_parameter(UserDict(public_values(saving))),
        "script": as_parameter(script()),
        "lightning": as_parameter(ExpmanLogger()),
        "transformers": as_parameter(ExpmanCallback()),
    }
    folder.mkdir(exist_ok=True)
    for name, file in files.items():
        shutil.copy(file, folder / f"{name}.pkl")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
