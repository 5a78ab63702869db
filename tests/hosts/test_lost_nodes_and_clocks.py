"""Nodes that are cut off, and nodes whose clocks are wrong."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import open_gate, until, until_status
from .running import on_hosts

slow = pytest.mark.slow_site


@pytest.mark.parametrize("profile", ["driver.queue = 'c1'", pytest.param("", marks=slow)])
@on_hosts("nfs")
def test_an_attempt_on_a_node_that_is_cut_off_changes_nothing_that_counts(site, profile):
    def train(trial):
        host, first = socket.gethostname(), trial.restore()
        beats = len(os.listdir())
        for step in range(first or 0, 10**6):
            trial.log(step_again=step)
            trial.checkpoint(step + 1)
            (trial.dir / "weights.txt").write_text(host)
            if not first:
                Path(f"beat-{step}").touch()
            elif len(os.listdir()) > beats + 5:  # so the first attempt has gone on writing
                return [step]
            time.sleep(0.2)

    Path("expman.toml").write_text(f"[clusters.slurm]\nqueue = 'c23'\npoll = '3s'\n{profile}")
    run = expman.run(train, cluster="slurm")
    until(lambda: run.refresh().trials[0].metrics)
    until(lambda: not profile or inside.state(run.refresh()).driver.host == "c1")
    site.cut(cut_off := run.trials[0].attempts[0].host)
    (trial,) = run.wait(240).trials
    assert [(a.status, a.host == cut_off) for a in trial.attempts] == [
        ("interrupted", True),
        ("complete", False),
    ]
    assert [path.read_text() for path in trial.files()] == [trial.attempts[1].host]
    assert run.curves()["value"].tolist() == list(range(trial.output()[0] + 1))
    assert run.refresh().status == "complete"


@pytest.mark.parametrize(("drivers", "workers"), [(240, 0), (0, 240)])
@on_hosts("disk")
def test_with_a_clock_ahead_a_run_starts_and_a_trial_keeps_its_time_through_a_lost_worker(
    site, drivers, workers
):
    def train(trial):
        trial.log(went_on=bool(trial.restore()), clock=time.time())
        trial.checkpoint(True)
        while not trial.should_stop and "gate" not in os.listdir():
            time.sleep(0.1)
        return trial._order.timeout_s

    site.set_clock("c1", drivers)
    site.set_clock("c2", workers)
    site.as_root("login", "scontrol", "update", "PartitionName=c2", "State=DOWN")
    Path("expman.toml").write_text("[clusters.slurm]\nqueue = 'c2'\ndriver.queue = 'c1'")
    began = time.time()
    run = expman.run(train, cluster="slurm", trial_timeout="3m")
    until(lambda: inside.state(run.refresh()).driver)
    site.as_root("login", "scontrol", "update", "PartitionName=c2", "State=UP")
    until(lambda: inside.job_folder(run).checkpoint_stamp(0, 0), 60)
    site.signal(
        min(pid for pid, _, words in site.programs() if words[2] == "worker"), signal.SIGKILL
    )
    until(lambda: run.refresh().trials[0].metrics.get("went_on"))
    open_gate()
    until_status(run, "complete")
    trial, ended = run.trials[0], time.time()
    assert began < trial.metrics["clock"] - workers < ended
    assert 180 - (ended - began) < trial.output() <= 180
    times = [
        moment for a in trial.attempts for moment in (a.started.timestamp(), a.ended.timestamp())
    ]
    assert began - 2 < min(times) <= max(times) < ended + 2
