"""A trial has the values that the notebook had, wherever it kept them, and random numbers of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman

from ...support.commands import shell, write

HEAD = """
import json, os, jupyter_expman as expman
def out(value): print("\\nOUT" + json.dumps(value, default=str))
"""


def main_file(code, **variables):
    """Run code as a fresh kernel would, and return what it gave to `out`."""
    write({"notebook.py": HEAD + textwrap.dedent(code)})
    done = subprocess.run(
        [sys.executable, "notebook.py"], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return next(
        (json.loads(line[3:]) for line in done.stdout.splitlines() if line[:3] == "OUT"), None
    )


SETTINGS = """
import argparse, dataclasses, random, time
LITERAL, COMPUTED, SET, KEPT = 1, 10 / 10, 1, 1
DICT = dict(lr=1, inner={"lr": 1}, gone=1)
args = argparse.Namespace(); args.lr = 1; args.stamp = time.strftime("%H%M")
@dataclasses.dataclass(frozen=True)
class Frozen:
    lr: int = 1
class Plain:
    lr = 1
frozen, activation, best, cache = Frozen(), abs, 0, {}
DRAWN = random.random()
def set_it(value):
    global SET
    SET = value
def override(target, **values):
    for name in values:
        dict.__setitem__(target, name, values[name])
def train():
    global best
    best += 1
    cache[best] = 1
    return best + len(cache)
"""
CHANGES = """
import cfg, other
from cfg import DICT as alias
def f():
    return {"got": str([
        cfg.LITERAL, cfg.COMPUTED, cfg.SET, cfg.DICT, cfg.args.lr, cfg.frozen.lr, cfg.Plain.lr,
        cfg.activation(2), other.DICT is cfg.DICT, other.LITERAL,
    ]), "trained": cfg.train(), "drawn": cfg.DRAWN}
def submit():
    return expman.run(f, {"seed": [0, 1]}, cluster="local").wait()
first = submit()
cfg.LITERAL = cfg.COMPUTED = cfg.args.lr = cfg.Plain.lr = alias["lr"] = 5
cfg.set_it(5)
cfg.frozen = cfg.Frozen(5)
cfg.activation = lambda x: -x
del cfg.DICT["gone"]
"""


def test_settings_that_were_changed_in_ones_own_modules_reach_the_trials_and_are_shown():
    write({"cfg.py": SETTINGS, "other.py": "from cfg import DICT, LITERAL"})
    code = (
        CHANGES
        + """
cfg.override(cfg.DICT["inner"], lr=5)
here = f()["got"]
run = submit()
out([here, run.table().got[0], run.table().trained.tolist(), run.table().drawn.nunique(), run.id, submit().id])
"""
    )
    here, there, *rest = main_file(code)
    assert there == here == "[5, 5, 5, {'lr': 5, 'inner': {'lr': 5}}, 5, 5, 5, -2, True, 1]"
    assert rest == [[2, 2], 2, "f/2", "f/2"]  # what a training by hand left there stays behind
    said = subprocess.check_output(
        [sys.executable, "-m", "jupyter_expman", "compare", "f/1", "f/2"], text=True
    )
    assert ("+cfg.DICT.inner.lr = 5" in said, "KEPT =" in said) == (True, False)


def test_a_file_that_was_edited_since_its_import_wins_unless_the_notebook_set_the_value(kernel):
    write({"cfg.py": "LR, DEPTH = 1, 1"})
    kernel.run(
        "import cfg, jupyter_expman as expman\ncfg.DEPTH = 5\ndef f(): return cfg.LR * cfg.DEPTH"
    )
    write({"cfg.py": "LR, DEPTH = 2, 1"})
    said = kernel.run("expman.run(f, cluster='local').wait()")
    assert expman.get("f").trials[0].metrics == {"result": 10}
    assert "LR, which is 1 here" in str(said)


def test_a_setter_that_the_trial_calls_too_keeps_the_notebooks_value_and_no_file_is_made_for_that():
    write(
        {
            "cfg.py": "import os, uuid\nos.makedirs(OUT := f'out/{uuid.uuid4()}')\nopen(f'{OUT}/log', 'w')\n"
            "SETTINGS = {'lr': 1}\ndef put(key, value): SETTINGS[key] = value"
        }
    )
    result = main_file("""
        import cfg
        cfg.put("lr", 5)
        def f(size):
            cfg.put("size", size)
            return cfg.SETTINGS["lr"] * size
        out(expman.run(f, {"size": 2}).trials[0].output())
    """)
    assert (result, len(os.listdir("out"))) == (10, 2)  # the notebook's, and the trial's


def test_a_model_is_loaded_with_the_settings_that_it_was_trained_with():
    write({"net.py": "SCALE = 1\nclass Net:\n    def scale(self): return SCALE"})
    main_file("import net\nnet.SCALE = 5\ndef f(): return {'model': net.Net()}\nexpman.run(f)")
    assert main_file("import net\nout([expman.get('f').trials[0].model().scale(), net.SCALE])") == [
        5,
        1,
    ]


def test_patches_of_libraries_reach_the_trials():
    here, there = main_file("""
        import fractions, functools, math, statistics, string, torch
        from torch.backends import cudnn
        statistics.mean = statistics.median
        string.digits = "abc"
        def patch(owner, name):
            real = getattr(owner, name)
            setattr(owner, name, functools.wraps(real)(lambda *args: 2 * real(*args)))
        patch(math, "sqrt"), patch(statistics, "fmean"), patch(fractions.Fraction, "__float__")
        cudnn.benchmark = True
        def f():
            got = statistics.mean([1, 2, 99]), string.digits, math.sqrt(4), statistics.fmean([1])
            return {"got": str([*got, float(fractions.Fraction(1)), cudnn.benchmark])}
        out([f()["got"], expman.run(f).trials[0].metrics["got"]])
    """)
    assert there == here == "[2, 'abc', 4.0, 2.0, 2.0, True]"


def seven():
    return 7


def test_a_patch_is_found_in_a_process_that_has_imported_many_libraries(all_libraries, monkeypatch):
    monkeypatch.setattr(psutil, "seven", seven, raising=False)
    run = expman.run(lambda: psutil.seven() + seven(), experiment="f")
    assert run.trials[0].output() == 14


def test_a_patch_that_cannot_travel_is_refused_by_name():
    said = main_file("""
        import statistics, threading
        statistics.mean = threading.Lock()
        try: expman.run(lambda: 0, experiment="f")
        except expman.ExpmanError as error: out(str(error))
    """)
    assert said.startswith("statistics.mean, which the notebook has changed")


def test_seeds_differ_wherever_the_generator_came_from_and_a_seeded_one_keeps_its_state():
    table = main_file("""
        import numpy as np, scipy.stats, torch
        from numpy.random import rand
        from random import random, shuffle
        from torch import default_generator
        unseeded, legacy, noise = np.random.default_rng(), np.random.RandomState(), scipy.stats.norm(0, 1)
        seeded, large = np.random.default_rng(3), np.random.default_rng(0x8c3c010cb4754c905776bdac5ee7501)
        seeded.random()
        def f(again):
            shuffle(order := list(range(20)))
            return dict(
                shuffled=str(order), random=random(), rand=rand(), unseeded=unseeded.random(), legacy=legacy.rand(),
                noise=noise.rvs(), torch=torch.rand(1, generator=default_generator).item(),
                seeded=seeded.random(), large=large.random(),
            )
        table = expman.run(f, {"seed": range(3), "again": [0, 1]}).table()
        out([table.drop(columns=["status", "again"]).nunique().to_dict(), table.seeded[0] == seeded.random()])
    """)
    counts, goes_on = table
    assert (counts.pop("seeded"), counts.pop("large"), goes_on) == (1, 1, "True")
    assert counts == dict.fromkeys(counts, 3)


@pytest.mark.parametrize("seeds_itself", [False, True])
def test_a_trial_that_resumes_by_itself_keeps_its_split_and_draws_new_numbers(seeds_itself):
    def train(trial):
        import random

        if seeds_itself:
            random.seed(5)
        split, last = random.random(), trial.checkpoint_dir / "last"
        for epoch in range(int(last.read_text()) if last.exists() else 0, 4):
            trial.log(split=split, draw=random.random(), step=epoch)
            last.write_text(str(epoch + 1))
            if epoch == 1:
                os.kill(os.getpid(), 9)

    counts = expman.run(train).trials[0].history().nunique()
    assert (counts["split"], counts["draw"]) == (1, 2 if seeds_itself else 4)


def test_runs_that_differ_in_a_constant_of_another_cell_say_so_and_hide_secrets(capsys):
    for dropout in ("0.125", "0.375"):
        code = """
            CONFIG = {"dropout": float(os.environ.pop("D")), "password": "hunter" + "2222"}
            def fit(lr): return lr * 2 > CONFIG["dropout"]
            expman.run(fit, {"lr": [1]})
        """
        main_file(code, D=dropout)
    shell("compare fit/1 fit/2")
    expman.compare("fit/1", "fit/2").report(html="r.html")
    printed = capsys.readouterr().out
    assert "code is the same" not in printed
    for said in (printed, Path("r.html").read_text()):
        assert "-CONFIG.dropout = 0.125" in said
        assert ("+CONFIG.dropout = 0.375" in said, "hunter2222" in said) == (True, False)


def test_a_function_in_a_main_file_can_use_a_pool_that_spawns():
    result = main_file("""
        import multiprocessing
        SCALE = 3
        def work(x): return SCALE * x
        def f():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return sum(pool.map(work, [1, 2]))
        if __name__ == "__main__":
            out(expman.run(f).trials[0].metrics)
    """)
    assert result == {"result": 9}


def test_a_fixed_fraction_is_not_cut_to_a_whole_number():
    def objective(trial):
        return trial.suggest_int("layers", 1, 5)

    whole, cut = expman.run(objective, {"layers": [2.0, 2.5]}, strategy="grid").trials
    assert (whole.metrics, "whole number as layers" in cut.reason) == ({"result": 2}, True)
