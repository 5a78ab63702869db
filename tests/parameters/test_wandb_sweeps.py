import math
import random
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.parameters.wandb_sweeps import read

from ..support import inside
from ..support.commands import shell, write

SWEEP = """\
program: train.py  # é
method: random
name: rates
run_cap: 4
project: digits
metric:
  name: loss
  goal: minimize
  target: 0.1
parameters:
  lr:
    distribution: log_uniform_values
    min: 1e-4
    max: 1e-1
  batch:
    distribution: q_log_uniform_values
    q: 8
    min: 32
    max: 256
  fast:
    values: [true, false]
  layers:
    value: [8, 8]
"""
TRAIN = """
import argparse, os
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--batch", type=int)
parser.add_argument("--fast", action="store_true")
parser.add_argument("--layers", type=int, nargs="+")
args = parser.parse_args()
print(f"loss {args.lr * args.batch} fast {int(args.fast)} {os.environ['WANDB_PROJECT']} {args.layers}")
"""


def test_a_sweep_file_runs_its_program_and_names_what_has_no_effect(capsys):
    write({"train.py": TRAIN, "sweep.yaml": SWEEP})
    run = shell(
        "run --params sweep.yaml --max-trials 5 --parse 'loss {loss} fast {got} digits [8, 8]'"
    )
    table = run.table()
    assert (len(table), inside.stored(run).snapshot().spec.note, run.best.number) == (
        5,
        "rates",
        table["loss"].idxmin(),
    )
    assert table["loss"].tolist() == (table["lr"] * table["batch"]).tolist()
    assert table["got"].tolist() == table["fast"].tolist()
    assert all(batch % 8 == 0 and 32 <= batch <= 256 for batch in table["batch"])
    assert "no effect here: metric.target." in capsys.readouterr().err


def sweep(text, encoding="utf-8"):
    Path("sweep.yaml").write_bytes(text.encode(encoding))
    return read(Path("sweep.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_alike_however_it_was_saved(encoding):
    assert sweep(SWEEP.replace("\n", "\r\n"), encoding) == sweep(SWEEP)


@pytest.mark.parametrize(
    ("given", "low", "high", "kind"),
    [
        ("{min: 1, max: 4}", 1, 4, int),
        ("{min: 0, max: 0.5}", 0, 0.5, float),
        ("{distribution: log_uniform, min: -2, max: 0}", math.exp(-2), 1, float),
        ("{distribution: inv_log_uniform, min: 0, max: 2}", math.exp(-2), 1, float),
        ("{distribution: q_uniform, min: 0, max: 0.3, q: 0.1}", 0, 0.3, float),
    ],
)
def test_each_range_means_what_it_means_to_wandb(given, low, high, kind):
    drawn = sweep(f"method: bayes\nparameters:\n  x: {given}").params["x"]
    source = random.Random(0)
    values = [drawn.draw(source) for _ in range(2000)]
    assert (min(values), max(values)) == pytest.approx((low, high), abs=0.01)
    assert set(map(type, values)) == {kind}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("run_cap", "runcap", "the key runcap is not supported. Did you mean 'run_cap'?"),
        ("name: loss", "name:", "each metric needs a name"),
        ("method: random", "method: custom", "method is 'custom'"),
        ("method: random", "method: grid", "method is grid, but lr is a range"),
        (
            "log_uniform_values\n    min",
            "beta\n    min",
            "lr.distribution is beta, which is not supported",
        ),
        (
            "false]",
            "false]\n    probabilities: [0.9, 0.1]",
            "the key fast.probabilities is not supported",
        ),
        ("  fast:", "  lr:", "line 20: lr is given twice"),
        ("    min: 32", "\tmin: 32", "line 18"),
        ("min: 1e-4", "min: 0", "lr cannot be sampled.*above zero"),
        ("min: 1e-4", "min: 0,001", "lr needs numbers for min and max"),
        ("    value: [8, 8]", "    - 8", "layers needs `value:`"),
        ("parameters:", "paramters:", "there is no `parameters`"),
        (
            "program: train.py",
            "command: [python, x.py, '${args_json_file}']",
            "args_json_file} in command is not supported",
        ),
        ("program: train.py", "", "names no program"),
    ],
)
def test_what_cannot_be_honoured_is_named(old, new, words):
    write({"sweep.yaml": SWEEP.replace(old, new)})
    with pytest.raises(expman.ExpmanError, match=f"(?s)sweep.yaml.*{words}"):
        expman.run(params="sweep.yaml")
