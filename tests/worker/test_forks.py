"""Each attempt has a process of its own."""

import os
import signal
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

MANY = {"n": range(60)}


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_each_has_its_own_process_log_curve_and_pipes():
    def train(trial, n):
        print("trial", n)
        trial.log(n=n)
        if n == 30:
            os.kill(os.getpid(), signal.SIGSEGV)
        pipes = sum(path.is_fifo() for path in Path("/dev/fd").iterdir())
        ours = {"pid": os.getpid(), "group": os.getpgid(0), "pipes": pipes}
        return {
            **ours,
            "oom": Path("/proc/self/oom_score_adj").read_text(),
        }

    run = expman.run(train, MANY)
    table = run.table()
    assert table["metric:n"].tolist() == list(range(60))
    assert [t.logs().splitlines()[0] for t in run.trials] == [f"trial {n}" for n in range(60)]
    assert table.index[table["status"] != "complete"].tolist() == [30]
    table = table.drop(30)
    assert (table["pid"].nunique(), table["pid"].tolist()) == (59, table["group"].tolist())
    assert (table["pipes"].nunique(), set(table["oom"])) == (1, {"500\n"})


def test_an_order_and_a_report_may_be_larger_than_a_pipe():
    texts = {f"p{n}": f"{n:900}" for n in range(200)}
    run = expman.run(lambda **given: given, texts)
    assert run.trials[0].output() == texts


def test_a_checkpoint_folder_that_cannot_be_read_fails_its_trial_and_not_the_worker(tmp_path):
    def train(trial, n):
        if n == 0:
            os.chdir(trial.checkpoint_dir)
            for _ in range(25):  # longer than a path can be
                os.mkdir("x" * 200)
                os.chdir("x" * 200)
            raise ValueError

    run = expman.run(train, {"n": [0, 1]}, cluster="local", retries=1).wait()
    assert [trial.status for trial in run.trials] == ["error", "complete"]
    assert "File name too long" in run.trials[0].logs()
    assert len({a.job_id for trial in run.trials for a in trial.attempts}) == 1
