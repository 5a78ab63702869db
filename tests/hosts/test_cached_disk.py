"""What a host sees of the shared folder may be a minute old."""

import os
import subprocess
import time
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import shared_disk

from ..support import inside
from ..support.waiting import until, until_status
from .running import on_hosts

slow = pytest.mark.slow_site


@on_hosts("nfs")
def test_the_site_caches_absences_and_delays_writes_and_runs_jobs_as_a_user(site):
    def on_node(script):
        return subprocess.check_output(["srun", "--partition=c1", "sh", "-c", script], text=True)

    assert (on_node("hostname; whoami"), shared_disk.may_lag(Path.cwd())) == (
        "c1\nresearcher\n",
        True,
    )
    assert not Path("new").exists()
    on_node("echo first > new")
    assert not Path("new").exists()
    assert shared_disk.shows(Path("new").absolute())
    # It is started first, as a fork's close of the open file would send the write.
    words = [
        "srun",
        "--partition=c1",
        "sh",
        "-c",
        "read go; cat late; echo second > next; mv next new",
    ]
    reader = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with open("new", "rb", buffering=0) as replaced, open("late", "wb", buffering=0) as late:
        late.write(b"text")
        assert reader.communicate(b"\n")[0] == b""
        with pytest.raises(OSError, match="Stale file handle"):
            replaced.read()
    assert on_node("cat late") == "text"


@on_hosts("bindfs", cache_s=15)
def test_a_waiting_sweep_is_complete_and_has_all_its_outputs(site):
    def train(trial, n):
        time.sleep(1)
        trial.log(n=n)
        return [trial.save("n.txt", str(n)).name]

    run = expman.run(train, {"n": range(4)}, cluster="slurm", mode="simultaneous", pool=2)
    assert (run.status, inside.state(run).cleaned) == ("complete", True)
    assert [(t.output(), t.files()[0].read_text()) for t in run.trials] == [
        (["n.txt"], str(n)) for n in range(4)
    ]
    assert run.curves()["value"].tolist() == [0, 1, 2, 3]


@slow
@pytest.mark.parametrize(
    ("action", "seconds", "status", "trials"),
    [
        ("stop", 600, "stopped", ["stopped", "canceled"]),
        ("cancel", 600, "canceled", ["canceled", "canceled"]),
        ("cancel", 0, "complete", ["complete", "complete"]),
    ],
)
@on_hosts("bindfs")
def test_a_run_never_shows_an_end_that_is_not_its_own(site, action, seconds, status, trials):
    def train(trial, n, seconds):
        Path(f"began{n}").touch()
        give_up = time.monotonic() + 4 + seconds
        while time.monotonic() < give_up and not trial.should_stop:
            time.sleep(0.1)
        return [n]

    run = expman.run(train, {"n": range(2), "seconds": seconds}, cluster="slurm")
    until(lambda: "began0" in os.listdir())
    # A read that finds nothing new leaves the journal's size in this host's cache.
    seen = {run.refresh().status for _ in range(5)}
    if not seconds:
        until(lambda: not any(job.live for job in inside.listed(run)))
        assert run.refresh().refresh_error.startswith(
            "None of the run's jobs is running, but its end has not been seen yet."
        )
    getattr(run, action)()
    until(lambda: seen.add(run.refresh().status) or run.status not in ("queued", "running"))
    assert seen - {"queued", "running"} == {status}
    assert [trial.status for trial in run.trials] == trials


@slow
@on_hosts("nfs")
def test_a_run_that_is_killed_outright_is_in_doubt_and_then_canceled_and_keeps_its_folder(site):
    def train():
        os.system(
            f"scancel --user={os.getuid()} --state=PENDING; scancel --full --signal=KILL $SLURM_JOB_ID"
        )
        time.sleep(600)

    began = time.monotonic()
    run = expman.run(train, cluster="slurm", mode="simultaneous")
    assert (run.status, time.monotonic() > began + 60) == ("canceled", True)
    assert inside.job_folder(run).exists()


@on_hosts("nfs", cache_s=3600)
def test_nothing_waits_for_the_cache_to_expire(site):
    """This cache outlasts the test. So a request, a handover or a restart that needed it to expire would hang."""

    def train(trial, n):
        trial.log(n=n)
        while not trial.should_stop:
            time.sleep(0.1)
        return [n]

    run = expman.run(train, {"n": range(3)}, cluster="slurm", pool=3)
    until_status(run, *["running"] * 3)
    driver = inside.state(run).driver
    (own,) = [t for t in run.trials if t.attempts[0].job_id == driver.job_id]
    own.stop()
    until(lambda: inside.state(run.refresh()).driver.generation == 2)
    run.stop()
    assert [trial.output() for trial in run.wait(60).trials] == [[0], [1], [2]]
    assert run.curves()["value"].tolist() == [0, 1, 2]
    for _ in range(2):
        run.trials[0].restart()
        until_status(run, "running", "stopped", "stopped")
        run.cancel()
        assert (run.status, run.reason) == ("canceled", None)
