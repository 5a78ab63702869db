import os
import random
import sys
from pathlib import Path

import jupyter_expman as expman


def test_setup_runs_once_in_a_worker_and_each_trial_gets_its_own_copy(cluster):
    def load():
        with open("calls", "a") as file:
            print(os.getpid(), file=file)
        return [random.random()]

    def train(trial, n):
        trial.data.append(n)
        return tuple(trial.data)

    run = expman.run(
        train, {"n": range(4)}, setup=load, cluster=cluster, pool=2, mode="simultaneous", seed=5
    )
    assert [t.output() for t in run.trials] == [(random.Random(5).random(), n) for n in range(4)]
    (pid,) = Path("calls").read_text().split()
    assert pid != str(os.getpid())


def test_the_ranks_of_a_shared_trial_have_one_setup():
    def load():
        os.mkdir("once")
        return 7

    run = expman.run(lambda trial: trial.data + trial.rank, setup=load, mode="sequential", pool=2)
    assert run.trials[0].output() == 7


def test_a_failed_setup_ends_the_run_at_once_and_a_resume_tries_it_again():
    run = expman.run(
        lambda trial, n: trial.data, {"n": range(3)}, setup=lambda: Path("data").read_text(), pool=2
    )
    assert (run.status, [t.status for t in run.trials]) == (
        "error",
        ["error", "canceled", "canceled"],
    )
    assert run.reason.startswith("The setup failed, so no trial could run. FileNotFoundError")
    assert [len(trial.attempts) for trial in run.resume().trials] == [2, 0, 0]
    Path("data").write_text("here")
    assert [trial.output() for trial in run.resume().trials] == ["here"] * 3


def test_data_without_a_setup_says_how_to_give_one():
    assert "--setup" in expman.run(lambda trial: trial.data).trials[0].reason


def test_a_notebooks_setup_returns_its_classes_and_a_change_to_it_is_a_new_run(kernel):
    kernel.run("class Table:\n    rows = 3\ndef load(): return Table()")
    kernel.run("def train(trial): return isinstance(trial.data, Table)")
    submit = "run = %expman run train --setup load --cluster local"
    kernel.run(submit)
    assert kernel.show("run.wait().trials[0].output()") == "True"
    assert "Nothing new was submitted" in kernel.run(submit).printed
    kernel.run("def load(): return None")
    assert "train/2" in kernel.run(submit).printed


def test_debug_runs_the_first_trial_in_the_kernel_where_its_frames_can_be_looked_at(kernel):
    kernel.run("import random; random.seed(1); seen = []")
    kernel.run(
        "def train(trial, lr):\n    seen.append((lr, trial.data, expman.current_trial() is trial))\n"
        "    trial.log(loss=lr); trial.checkpoint(1); trial.save('a.txt', 'a')\n"
        "    secret = 42\n    return {'score': 1 / lr}"
    )
    printed = kernel.run(
        "def load(): return 'data'\n%expman run train lr=4,5 --setup load --debug --cluster slurm"
    ).printed
    assert printed.splitlines()[:2] == ["trial  lr  loss  score", "0      4   4     0.25"]
    assert (
        "ZeroDivisionError" in kernel.attempt("%expman run train lr=0 --setup load --debug").error
    )
    kernel.run("import sys, traceback; *_, (frame, _) = traceback.walk_tb(sys.last_traceback)")
    assert (
        kernel.show("frame.f_locals['secret'], seen") == "42 [(4, 'data', True), (0, 'data', True)]"
    )
    assert (
        kernel.show("random.random(), bool(expman.current_trial())")
        == f"{random.Random(1).random()} False"
    )
    assert not Path("expman_runs").exists()


def test_debug_runs_a_script_and_leaves_this_process_as_it_was(capsys):
    Path("fit.py").write_text(
        "import argparse, jupyter_expman as expman\np = argparse.ArgumentParser()\n"
        "p.add_argument('--lr', type=float)\nif __name__ == '__main__':\n"
        "    expman.current_trial().log(twice=2 * p.parse_args().lr)\n"
    )
    before = sys.modules["__main__"], list(sys.argv), list(sys.path)
    assert expman.run(expman.script("fit.py"), {"lr": [3.0, 4.0]}, debug=True) is None
    assert capsys.readouterr().out.split()[:6] == ["trial", "lr", "twice", "0", "3", "6"]
    assert (sys.modules["__main__"], sys.argv, sys.path) == before


def test_a_setup_that_fails_on_a_resume_is_tried_once_for_all_trials():
    Path("data").touch()
    run = expman.run(lambda n: 1 / 0, {"n": range(3)}, setup=lambda: Path("data").read_text())
    Path("data").unlink()
    run.resume()
    assert (run.status, [len(trial.attempts) for trial in run.trials]) == ("error", [2, 1, 1])
