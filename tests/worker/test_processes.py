"""A trial's processes end with it, in whatever group or session they are."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.worker import descendants

from ..support import inside
from ..support.commands import write
from ..support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")

# It says how many earlier trials' processes are alive, and leaves one of its own: an orphan, in
# another session, with no environment.
LEAVES_ONE = """#!/bin/sh
alive=0
for file in pid-*; do [ -e "$file" ] && kill -0 "$(cat "$file")" 2>/dev/null && alive=$((alive + 1)); done
echo "alive $alive"
(setsid env -i /bin/sh -c "echo \\$\\$ >new-$1; /bin/mv new-$1 pid-$1; exec /bin/sleep 1000" &)
until [ -e "pid-$1" ]; do sleep 0.02; done
for n in $(seq 12); do echo "score $1"; done
[ "$1" -gt 5 ] && exec sleep 1000
exit "${2:-0}"
"""


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def left_alive():
    return [path.name for path in Path().glob("pid-*") if is_alive(path.read_text())]


@pytest.fixture(autouse=True)
def _program(project):
    write({"leave.sh": LEAVES_ONE})
    yield
    for name in left_alive():
        os.kill(int(Path(name).read_text()), 9)


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ([6, 1], {"trial_timeout": "3s"}, "trial_timeout"),
        ([1, 2, 3, 4, 5, 9, 0], {"prune": "median", "minimize": "score"}, "Pruned"),
    ],
)
def test_they_are_gone_before_the_next_trial_starts(values, options, words):
    run = expman.run(
        expman.command(["./leave.sh", "{k}"]),
        {"k": values},
        parse=["alive {alive}", "score {score}"],
        env={"EXPMAN_SILENCE": "0.5s"},  # which also bounds the wait after a normal end
        **options,
    )
    assert words in run.trials[-2].reason
    assert run.table()["alive"].tolist() == [0] * len(values)
    assert left_alive() == []


def test_a_failed_trial_leaves_none():
    run = expman.run(expman.command(["./leave.sh", "{k}", "3"]), {"k": [1, 2]}, parse="alive {n}")
    assert ([t.status for t in run.trials], run.table()["n"].tolist()) == (["error"] * 2, [0, 0])


def test_the_ranks_of_torchrun_end_when_the_run_is_canceled(cluster):
    write(
        {
            "rank.py": "import os, time\nopen('new-' + os.environ['RANK'], 'w').write(str(os.getpid()))\n"
            "os.rename('new-' + os.environ['RANK'], 'pid-' + os.environ['RANK'])\ntime.sleep(1000)"
        }
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    words = [*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=2", "rank.py"]
    run = expman.run(expman.command(words), cluster=cluster)
    until(lambda: len(left_alive()) == 2)
    run.cancel()
    until(lambda: not left_alive(), 60)


def test_they_end_when_a_local_job_is_killed():
    run = expman.run(expman.command(["./leave.sh", "9"]), cluster="local")
    until(left_alive)
    inside.kill_everything(run)
    until(lambda: not left_alive(), 60)


@pytest.mark.parametrize("new_session", [False, True])
def test_after_a_normal_end_a_child_finishes_what_it_writes(new_session):
    def train(trial, new_session):
        lines = "for n in 1 2 3 4; do sleep 0.3; echo $n; done >model.txt; echo saved"
        subprocess.Popen(["sh", "-c", lines], cwd=trial.dir, start_new_session=new_session)

    (trial,) = expman.run(train, {"new_session": new_session}).trials
    assert [path.read_text() for path in trial.files()] == ["1\n2\n3\n4\n"]
    assert (trial.status, trial.logs(), trial.warnings) == ("complete", "saved\n", [])


def test_a_child_that_never_stops_writing_is_killed_and_named():
    def train(trial):
        subprocess.Popen(["sh", "-c", "exec sleep 1000 >monitor.txt"])
        while not os.path.exists("monitor.txt"):
            os.sched_yield()
        return 1

    (trial,) = expman.run(train, env={"EXPMAN_SILENCE": "2s"}).trials
    assert (trial.status, trial.output()) == ("complete", 1)
    assert any("(sleep), which was still writing" in text for text in trial.warnings)


@pytest.mark.parametrize(
    ("bytes_per_s", "waited_s"), [(0, 5), (100, 60), (10**7, 600)], ids=["idle", "monitor", "copy"]
)
def test_the_wait_grows_with_what_a_child_writes(monkeypatch, bytes_per_s, waited_s):
    now = [0]

    class OneChild:
        def alive(self):
            return [psutil.Process()]

        def kill(self):
            return []

    monkeypatch.setattr(descendants, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(descendants, "_bytes_written", lambda _: now[0] * bytes_per_s)
    leftovers = descendants.Leftovers(OneChild(), 600)
    while not leftovers.are_gone():
        now[0] += 1
    assert now[0] == waited_s


def test_an_orphan_that_has_ended_is_no_zombie_while_its_trial_runs():
    wait = (
        'pid=$(sh -c "sleep 0.1 >/dev/null & echo \\$!"); while kill -0 "$pid"; do sleep 0.05; done'
    )
    run = expman.run(expman.command(["sh", "-c", wait]), trial_timeout="60s")
    assert run.trials[0].status == "complete"
