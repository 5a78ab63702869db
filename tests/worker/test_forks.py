"""Trials that are so short that their worker forks for several at once."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman

from ..support.waiting import gate, open_gate, until

MANY = {"n": range(60)}


def make_spares():
    def spares():
        found = []
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()}:
            with suppress(OSError):
                state, parent = (
                    Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[:2]
                )
                found += [pid] * (int(parent) == os.getppid() and state != "Z")
        return found

    return spares


spares = make_spares()  # nested, so that it is frozen by value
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
            "spares": len(spares()),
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
    # None is made for a trial that will not come.
    assert (table["spares"].max() > 0, table["spares"][59]) == (True, 0)


def test_none_is_kept_waiting_beside_a_long_trial():
    def train(n):
        if spares() and not Path("worker").exists():
            Path("pid").write_text(str(os.getppid()))
            Path("pid").rename("worker")
            gate()

    run = expman.run(train, MANY, cluster="local")
    until(Path("worker").exists)
    until(lambda: len(psutil.Process(int(Path("worker").read_text())).children()) == 1)
    open_gate()
    assert [len(trial.attempts) for trial in run.wait().trials] == [1] * 60


def test_one_that_is_killed_as_it_waits_costs_no_trial():
    def train(n):
        for pid in (found := spares()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        while spares():
            time.sleep(0.001)
        return len(found)

    run = expman.run(train, MANY)
    assert [(t.status, len(t.attempts)) for t in run.trials] == [("complete", 1)] * 60
    assert run.table()["result"].max() > 0


def test_on_a_cluster_a_job_holds_one_at_a_time(slurm):
    run = expman.run(lambda n: len(spares()), MANY, cluster="slurm")
    assert run.wait().table()["result"].tolist() == [1] * 60  # its line to the driver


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
    assert len(run.job_ids) == 3
