"""Each test runs a script on a real file system of 16 MB, mounted in a namespace of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

import jupyter_expman as expman

PRELUDE = '''
import os, time
from pathlib import Path
import jupyter_expman as expman
from jupyter_expman.manager.guards import live_jobs

def fill():
    with open("filler", "ab", buffering=0) as filler:
        try:
            while filler.write(bytes(4096)): pass
        except OSError:
            pass

def until_jobs_are_gone(run):
    """A refresh would write to the disk."""
    while live_jobs(run._folder.snapshot().state.launch):
        time.sleep(0.05)
'''


@pytest.fixture
def on_small_disk(project):
    private = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        'mount -t tmpfs -o size=16m,nr_inodes=2000 none "$0"; cd "$0"; exec "$@"',
        project,
    ]
    if subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("this machine allows no private mounts")

    def run(script):
        done = subprocess.run(
            [*private, sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_an_output_too_large_for_the_disk_fails_that_trial_alone(on_small_disk):
    on_small_disk("""
        run = expman.run(lambda size: {"score": 1, "model": bytes(size)}, {"size": [2 * 10**7, 10]})
        large, small = run.trials
        assert (large.status, large.metrics) == ("error", {"score": 1}), large
        assert "disk or your quota is full" in large.reason
        assert small.output()["model"] == bytes(10)
    """)


def test_a_disk_that_is_full_for_a_while_costs_no_point(on_small_disk):
    on_small_disk("""
        def train(trial):
            trial.log(x=0)
            trial.checkpoint("early")
            fill()
            for step in range(1, 1000):
                trial.log(x=step, late=step)
            trial.checkpoint("skipped")
            os.remove("filler")
            return [trial.restore()]

        run = expman.run(train, cluster="local")
        until_jobs_are_gone(run)
        (trial,) = run.refresh().trials
        assert (trial.output(), trial.metrics) == (["early"], {"x": 999, "late": 999}), trial
        assert [text.partition(",")[0] for text in trial.warnings] == ["A checkpoint was skipped"], trial.warnings
        assert run.curves("x")["value"].tolist() == list(range(1000))
    """)


def test_a_score_that_could_not_be_written_is_not_replaced_by_an_earlier_one():
    def train(trial, is_cut_off):
        trial.log(loss=9)
        if is_cut_off:
            vars(sys.modules["jupyter_expman.trial.current"])["_WAITS_FOR_ROOM_S"] = 0
            os.dup2(os.open("/dev/full", os.O_WRONLY), trial._writer._fd)
        trial.log(loss=1)

    cut_off, whole = expman.run(train, {"is_cut_off": [True, False]}).trials
    assert (cut_off.status, "quota is full" in cut_off.reason) == ("error", True)
    assert whole.metrics == {"loss": 1}


def test_a_disk_that_stays_full_is_the_runs_reason_and_a_resume_goes_on(on_small_disk):
    on_small_disk("""
        def train(n):
            if n == 1 and not Path("filled").exists():
                Path("filled").touch()
                fill()
            return n

        run = expman.run(train, {"n": range(100)}, cluster="local")
        until_jobs_are_gone(run)
        fill()
        try:
            run.refresh()
        except expman.ExpmanError as error:
            assert "the disk or your quota is full" in str(error)
        else:
            raise AssertionError("a refresh that could copy nothing said nothing")
        os.remove("filler")
        assert run.refresh().status == "error" and "disk or your quota is full" in run.reason, run.reason
        assert run.resume().wait().table()["result"].tolist() == list(range(100))
        assert len(run.trials[0].attempts) == len(run.trials[1].attempts) == 1
    """)


def test_a_forced_clean_up_works_on_a_full_disk_and_keeps_the_curves(on_small_disk):
    on_small_disk("""
        run = expman.run(lambda trial: trial.log(x=5) or bytes(10**6), cluster="local")
        until_jobs_are_gone(run)
        fill()
        run.cleanup(force=True)
        assert run.curves()["value"].tolist() == [5]
        assert os.listdir("expman_runs/.jobs") == []
    """)


def test_running_out_of_inodes_reads_as_a_quota_and_a_resume_goes_on(on_small_disk):
    on_small_disk("""
        def train(trial):
            for n in range(0 if os.path.exists("mended") else 5000):
                Path(f"litter-{n}").touch()

        run = expman.run(train, cluster="local")
        while not Path("litter-0").exists():
            time.sleep(0.05)
        until_jobs_are_gone(run)
        for path in Path().glob("litter-*"):
            path.unlink()
        assert "disk or your quota is full" in run.refresh().trials[0].reason, run.trials[0].reason
        Path("mended").touch()
        assert run.resume().wait().trials[0].status == "complete"
    """)
