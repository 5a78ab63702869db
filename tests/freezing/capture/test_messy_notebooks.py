"""What runs in the notebook runs in the trial, and running the notebook again submits nothing new."""

import glob
import os
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.freezing.capture.fingerprint import Fingerprint

from ...support.kernel import started_kernel
from ...support.waiting import gate, open_gate
from .messy import FILES, PATTERNS

IMPORTS = "import abc, collections, contextlib, dataclasses, enum, functools, importlib.util, multiprocessing, os, pickle, sys, typing"
SAME = "Nothing new was submitted"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_each_pattern_gives_what_it_gives_in_the_notebook_and_is_known_again(kernel, project):
    write(FILES)
    kernel.run(IMPORTS)
    submit = "run = expman.run(train, cluster='local', experiment={!r})"
    expected = {}
    for name, cell in PATTERNS.items():
        kernel.run(cell)
        printed = kernel.run(submit.format(name)).printed
        assert "Warning" not in printed, name
        expected[name] = kernel.run("train()").displays[-1:]
        outcome = kernel.run("trial = run.wait().trials[0]\ntrial.error or trial.output()").displays
        assert outcome == ([] if name == "display" else expected[name]), name
    with started_kernel(project) as later:
        later.run(f"{IMPORTS}\nunrelated = 1")
        for name, cell in PATTERNS.items():
            later.run(f"# moved down a line\n{cell}")
            assert SAME in later.run(submit.format(name)).printed, name


def test_bars_loggers_and_torchs_modes_carry_over_and_a_cpu_device_is_caught(slurm, kernel):
    kernel.run("""
import logging, torch
from tqdm.notebook import tqdm
torch.set_default_dtype(torch.float64)
torch.use_deterministic_algorithms(True)
logging.basicConfig(level=logging.INFO, format="root says %(message)s")
log = logging.getLogger("mine")
log.addHandler(logging.FileHandler("mine.log"))
log.propagate = False
def train(trial, optimizer):
    from tqdm.notebook import trange
    for _ in tqdm(trange(3)): pass
    logging.info("hello"), log.info("to the file")
    weights = torch.ones(1, requires_grad=True)
    return [str(weights.dtype), torch.are_deterministic_algorithms_enabled(), type(optimizer([weights])).__name__, str(trial.device)]
""")
    kernel.run("run = %expman run train optimizer=$torch.optim.Adam")
    assert (
        kernel.show("run.trials[0].output(), run.table().optimizer[0]")
        == "['torch.float64', True, 'Adam', 'cpu'] Adam"
    )
    logs = kernel.show("run.trials[0].logs()")
    assert (logs.count("100%"), logs.endswith("root says hello\nto the file")) == (2, True)
    for cell, name in [
        (
            "device = torch.device('cpu')\ndef train(): return device",
            "The global 'device' that train uses is the CPU",
        ),
        ("cfg = {'device': 'cpu'}\ndef train(): return cfg", "in its 'device', is the CPU"),
        ("class CFG:\n    DEVICE = 'cpu'\ndef train(): return CFG", "CFG.DEVICE is the CPU"),
    ]:
        error = kernel.attempt(f"{cell}\n%expman run train --cluster slurm --gpus 1").error
        assert name in error
        assert "trial.device" in error
    kernel.run(
        "def train(): return torch.ones(1).to('cpu')\n%expman run train --cluster slurm --gpus 1 --dry-run"
    )


def test_autoreload_gives_the_trial_the_code_that_the_notebook_has(kernel):
    Path("live.py").write_text(
        "class Net:\n    def says(self): return 'first'\ndef word(): return 'first'"
    )
    kernel.run("%load_ext autoreload\n%autoreload 2")
    kernel.run(
        "from live import Net, word\nnet = Net()\ndef train(): return [word(), net.says(), Net().says()]"
    )
    Path("live.py").write_text(Path("live.py").read_text().replace("first", "second!"))
    kernel.run("import os\nos.utime('live.py', (2e9, 2e9))")
    assert "Warning" not in kernel.run("run = %expman run train").printed
    assert kernel.show("run.trials[0].output()") == kernel.show("train()") == str(["second!"] * 3)


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (
            "def train():\n    import not_installed",
            ["No module named 'not_installed'", "Install it for"],
        ),
        (
            "import fussy\ndef train(): fussy",
            ['fussy.py", line 2', "AssertionError: only in a kernel"],
        ),
        (
            "import os\nclass Odd:\n    def __reduce__(self): return os.abort, ()\nodd = Odd()\ndef train(): odd",
            ["A fresh process died"],
        ),
    ],
)
def test_what_would_die_in_its_first_second_never_reaches_the_queue(slurm, kernel, cell, words):
    Path("fussy.py").write_text("import sys\nassert 'ipykernel' in sys.modules, 'only in a kernel'")
    error = kernel.attempt(f"{cell}\n%expman run train --cluster slurm").error
    assert all(word in error for word in words), error
    assert (slurm.queue(), expman.runs()) == ([], [])


def test_the_limit_on_what_is_frozen_can_be_changed(monkeypatch):
    data = bytes(2 << 20)
    monkeypatch.setenv("EXPMAN_FREEZE_LIMIT", "1MB")
    with pytest.raises(expman.ExpmanError, match="'data' .* takes 2.0 MB.*EXPMAN_FREEZE_LIMIT"):
        expman.run(lambda: len(data))
    monkeypatch.setenv("EXPMAN_FREEZE_LIMIT", "3MB")
    assert expman.run(lambda: len(data)).trials[0].output() == 2 << 20


NOTEBOOK = """
import numpy as np, pandas as pd, helpers
from pathlib import Path
Path("made.csv").write_text("the same each time")
table = pd.DataFrame({"a": np.arange(500.0), "b": ["x", "y"] * 250})
words = {"set", "of", "strings"}
def scale(x): return x * 2
def train(lr, shape):
    Path("out/result.txt").write_text(str(lr))
    return [scale(lr), helpers.K, table.a.sum(), len(words), open("made.csv").read(), open("data.csv").read(), "out"]
"""
SUBMIT = "%%expman run train\nlr = 0.1, 0.2  # rates\nshape = (1, 2)\n--cluster local\n--include conf.yaml"


def test_run_all_returns_the_same_run_until_anything_changes(kernel):
    files = {"helpers.py": "K = 1", "data.csv": "1", "conf.yaml": "a: 1", "out/keep": ""}
    write(files)

    def run_all(notebook=NOTEBOOK, submit=SUBMIT):
        kernel.run(notebook)
        printed = kernel.run(submit).printed
        kernel.run("expman.get('train').wait()")
        return printed

    assert "train/1: 2 trials" in run_all()
    assert "train/1 is complete" in run_all()
    for old, new in [
        ("x * 2", "x * 3"),
        ("500.0)", "500.0) + 1"),
        ('"of"', '"off"'),
        ("the same", "another"),
    ]:
        assert SAME not in run_all(NOTEBOOK.replace(old, new)), new
    for old, new in [
        ("0.2", "0.3"),
        ("(1, 2)", "[1, 2]"),
        ("--cluster", "--retries 1 --cluster"),
        ("--cluster", "--again --cluster"),
    ]:
        assert SAME not in run_all(submit=SUBMIT.replace(old, new)), new
    for name in ("helpers.py", "data.csv", "conf.yaml"):
        write({name: files[name].replace("1", "2")})
        assert SAME not in run_all(), name
    assert SAME in run_all()


def test_a_live_run_is_the_same_and_a_canceled_or_waiting_one_is_not():
    def train(weights):
        gate()

    def submit(last=0.0, **options):
        return expman.run(train, {"weights": np.array([[0.0, last]])}, **options)

    first = submit(cluster="local")
    assert submit(cluster="local") == first != submit(1.0, cluster="local")
    first.cancel()
    assert submit(cluster="local") != first
    open_gate()
    assert submit() != submit()


def test_a_model_is_known_by_its_weights():
    import torch

    def fingerprint(seed):
        torch.manual_seed(seed)
        return Fingerprint().of(
            torch.nn.Sequential(torch.nn.Linear(2, 2).bfloat16(), torch.nn.BatchNorm1d(2))
        )

    assert "" != fingerprint(0) == fingerprint(0) != fingerprint(1)


def test_data_beside_a_cache_a_pattern_a_variable_and_a_fixed_failure_each_make_a_new_run(
    monkeypatch,
):
    def train():
        Path("data/cache").write_text(str(os.getpid()))
        return [
            Path("needed").read_text(),
            glob.glob("shards/*.csv"),
            os.environ.get("MAX_TOKENS"),
            "data",
        ]

    def is_new():
        before = len(expman.runs())
        expman.run(train, cluster="local").wait()
        return len(expman.runs()) > before

    write({"data/x": "1", "shards/a.csv": "1"})
    assert (is_new(), is_new()) == (True, True)  # all of it failed
    for change in ({"needed": ""}, {"data/x": "2"}, {"shards/b.csv": ""}):
        write(change)
        assert (is_new(), is_new()) == (True, False), change
    monkeypatch.setenv("MAX_TOKENS", "512")
    assert is_new()


def test_a_class_inside_the_function_reads_the_notebooks_variables(kernel):
    kernel.run("""
import jupyter_expman as expman
lr, WIDTH, own = 0.1, 8, (n for n in "cannot be pickled")
def train():
    class Config:
        lr = lr
        own = WIDTH
        twice = 2 * own
    return [Config.lr, Config.twice]
expman.run(train)
""")
    assert expman.get("train").trials[0].output() == [0.1, 16]
