"""A project as large as a real one: 20 runs, of which the newest is the test's own."""

import inspect
import json
import shutil
from pathlib import Path

import jupyter_expman as expman

from . import finetuning
from .finetuning import ROWS, finetune

# The first cell of a notebook.
CELL = f"%load_ext jupyter_expman\n{inspect.getsource(finetuning)}\n"


def older_runs(count: int = 19) -> None:
    """They are copies of one, as each would take seconds."""
    first = expman.run(finetune, ROWS[:3], maximize="eval/f1", experiment="baseline")
    store = Path("expman_runs")
    spec = (store / "baseline/1/run.json").read_text()
    uid, created = first._folder.submitted.uid, first._folder.submitted.created
    for n in range(count):
        copy = store / f"baseline/{n + 1}"
        if n:
            shutil.copytree(store / "baseline/1", copy)
        changed = json.loads(spec.replace(uid, f"{n:04x}{uid[4:]}") if n else spec)
        changed |= {
            "created": created - (count - n) * 40_000,
            "note": "for the rebuttal" * (n == 3),
        }
        (copy / "run.json").write_text(json.dumps(changed))


def sweep(function=finetune, params=ROWS, **options):
    return expman.run(function, params, **{"pool": 2, "maximize": "eval/f1", **options})


def best_first(run):
    return run.table()["eval/f1"].sort_values(ascending=False).index.tolist()
