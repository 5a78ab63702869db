import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.control.takeover import MAX_DRIVERS_WITHOUT_PROGRESS
from jupyter_expman.store import records

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    def train(trial, n):
        with Path("starts").open("a") as starts:
            starts.write(f"{n}\n")
        trial.log(x=1)
        gate(f"gate{n}", unless=Path("gate").exists)
        trial.log(x=2)
        return [n]

    return train


def until_steady(run, generation=1):
    """Wait for a driver whose successor is queued, with a trial in training. Return its job."""

    def steady():
        state = inside.state(run.refresh())
        return (
            state.driver
            and state.driver.generation >= generation
            and sum(bool(job.after) for job in state.jobs.values()) >= 2
            and any(t.metrics and t.status == "running" for t in run.trials)
            and state.driver.job_id
        )

    return until(steady)


def kill_driver(run, generation):
    until_steady(run, generation)
    os.kill(inside.driver_pid(run), signal.SIGKILL)


def assert_undisturbed(run):
    open_gate()
    assert run.wait().status == "complete"
    assert [(t.output(), len(t.attempts)) for t in run.trials] == [
        ([n], 1) for n in range(len(run.trials))
    ]
    assert sorted(Path("starts").read_text().split()) == [str(n) for n in range(len(run.trials))]
    assert run.curves()["value"].tolist() == [1, 2] * len(run.trials)
    until(lambda: not inside.processes_under(Path.cwd()))


def test_a_killed_local_driver_is_replaced_and_its_trials_go_on(train):
    run = expman.run(train, {"n": range(4)}, cluster="local", pool=2)
    until(lambda: Path("starts").exists() and len(Path("starts").read_text().split()) == 2)
    for generation in (1, 2):
        kill_driver(run, generation)
    until_steady(run, 3)
    assert len(run.job_ids) == 4
    assert_undisturbed(run)


def test_a_driver_whose_job_is_killed_as_it_starts_leaves(train):
    (python := Path("python").absolute()).write_text(f"""#!/bin/sh
[ "$2" != driver ] || [ -e once ] || {{ touch once; kill -9 $PPID; sleep 0.2; }}
exec {sys.executable} "$@"
""")
    python.chmod(0o755)
    Path("expman.toml").write_text(f'[clusters.desk]\nscheduler = "local"\npython = "{python}"')
    run = expman.run(train, {"n": range(2)}, cluster="desk")
    until(lambda: Path("once").exists() and not inside.processes_under(Path.cwd()))
    run.wait().resume()
    assert_undisturbed(run)


def test_when_the_drivers_job_dies_another_drives_and_a_queued_job_keeps_its_place(train, slurm):
    # The node has two GPUs, so the third job waits.
    run = expman.run(train, {"n": range(4)}, cluster="slurm", queue="second", pool=3, gpus=1)
    driver = until_steady(run)
    until(lambda: run.refresh().trials[0].metrics and run.trials[1].metrics)
    (waiting,) = set(run.job_ids[:3]) - set(slurm.ids("worker", "RUNNING"))
    slurm.kill(driver)
    until(lambda: waiting in [a.job_id for t in run.refresh().trials for a in t.attempts])
    open_gate()
    assert [trial.output() for trial in run.wait().trials] == [[n] for n in range(4)]
    again = [t.attempts[0].job_id for t in run.trials if len(t.attempts) > 1]
    assert again == [driver]
    until(lambda: not slurm.queue())


def test_a_requeued_job_of_the_drivers_own_disturbs_no_trial(train, slurm, project):
    (project / "expman.toml").write_text('[clusters.slurm.driver]\nqueue = "other"')
    run = expman.run(train, {"n": range(2)}, cluster="slurm")
    driver = until(lambda: slurm.ids("driver", "RUNNING"))[0]
    until(lambda: until_steady(run) == driver)
    generation = inside.state(run).driver.generation
    slurm.run("scontrol", "update", f"JobId={driver}", "Requeue=1")
    slurm.run("scontrol", "requeue", driver)
    until_steady(run, generation + 1)
    assert_undisturbed(run)
    until(lambda: not slurm.queue())


def test_a_cancel_of_the_drivers_own_job_cancels_the_run(train, slurm, project):
    (project / "expman.toml").write_text('[clusters.slurm.driver]\nqueue = "other"')
    run = expman.run(train, {"n": range(2)}, cluster="slurm")
    driver = until(lambda: slurm.ids("driver", "RUNNING"))[0]
    until(lambda: until_steady(run) == driver)
    slurm.run("scancel", driver)
    until(lambda: not slurm.queue())
    assert (run.refresh().status, run.reason) == (
        "canceled",
        f"The driver (job {driver}) was canceled in the scheduler.",
    )


def test_a_job_with_nothing_left_to_do_hands_the_run_over_and_ends(train, cluster):
    run = expman.run(train, {"n": range(2)}, cluster=cluster, pool=2)
    until_status(run, "running", "running")
    driver = until_steady(run)
    (own,) = [t.number for t in run.trials if t.attempts[0].job_id == driver]
    open_gate(f"gate{own}")
    assert until_steady(run, 2) == run.trials[1 - own].attempts[0].job_id
    journal = records.scan(inside.job_folder(run).segment(1, 1).read_bytes(), Path()).events
    assert run.trials[1 - own].attempts[0].job_id in [
        getattr(event, "after", "") for event in journal
    ]
    until(lambda: driver not in [job.id for job in inside.listed(run) if job.live])
    assert_undisturbed(run)


def test_drivers_that_die_with_no_progress_are_replaced_only_up_to_a_cap(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    for generation in range(1, MAX_DRIVERS_WITHOUT_PROGRESS + 1):
        kill_driver(run, generation)
    assert run.wait().status == "error"
    assert "died 5 times in a row with no progress" in run.reason
    until(lambda: not inside.processes_under(Path.cwd()))


def test_a_killed_worker_takes_its_attempt_along_and_is_replaced(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    until_steady(run)
    inside.programs(run, "worker")[0].kill()
    until(lambda: Path("starts").read_text() == "0\n0\n")
    open_gate()
    first, second = run.wait().trials[0].attempts
    assert (first.status, second.status) == ("interrupted", "complete")
    assert first.reason == f"Its worker (job {first.job_id} on {socket.gethostname()}) was killed."
    assert run.curves()["value"].tolist() == [1, 2]


def test_a_failed_node_is_named_and_its_trial_moves_on(train, slurm, project):
    run = expman.run(train, {"n": 0}, cluster="slurm", queue="second")
    until_steady(run)
    pids = slurm.pids(run.trials[0].attempts[0].job_id)
    for pid in pids:  # a node that fails says nothing more
        os.kill(pid, signal.SIGSTOP)
    slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with suppress(AssertionError):  # it may be back by itself already
        slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    open_gate()
    first, second = run.wait().trials[0].attempts
    assert "was lost when its node failed" in first.reason
    assert second.status == "complete"


def test_after_a_reboot_a_local_run_reads_as_interrupted_and_resumes(train):
    open_gate("gate0")
    run = expman.run(train, {"n": range(3)}, cluster="local")
    until_status(run, "complete", "running", "queued")
    until_steady(run)
    inside.kill_everything(run)
    assert run.refresh().status == "interrupted"
    assert "perhaps after a reboot" in run.reason
    assert [trial.status for trial in run.trials] == ["complete", "interrupted", "interrupted"]
    assert run.trials[1].metrics == {"x": 1}
    open_gate()
    assert [len(trial.attempts) for trial in run.resume().wait().trials] == [1, 2, 1]
    assert run.table()["status"].tolist() == ["complete"] * 3


def test_a_trial_that_finished_with_no_driver_left_is_kept_and_never_run_again(train):
    run = expman.run(train, {"n": range(2)}, cluster="local")
    until_steady(run)
    os.kill(inside.driver_pid(run), signal.SIGSTOP)
    open_gate()
    until(inside.job_folder(run).attempt_file(0, 1, "exit").exists)
    inside.kill_everything(run)
    assert [trial.status for trial in run.wait().trials] == ["complete", "interrupted"]
    assert_undisturbed(run.resume())


def test_from_another_login_node_a_run_is_live_until_its_heartbeat_is_stale(train, monkeypatch):
    run = expman.run(train, {"n": 0}, cluster="local")
    until_steady(run)
    inside.kill_everything(run)
    monkeypatch.setattr(socket, "gethostname", lambda: "another-login-node")
    assert run.refresh().status == "running"
    # The heartbeat's own time decides nothing, as that is another host's.
    contact = inside.job_folder(run).segment(1, 1).with_name("contact.json")
    contact.write_text(json.dumps({**json.loads(contact.read_text()), "time": time.time() - 600}))
    assert run.refresh().status == "running"
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 600)
    assert run.refresh().status == "interrupted"
    assert "no sign of life for 10m" in run.reason
    open_gate()
    assert run.resume().wait().status == "complete"


def test_a_local_batch_run_inside_a_job_warns_that_it_ends_with_it(monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    expman.run(lambda: 1, cluster="local")
    assert "inside the scheduler's job 4711, and ends when that job ends" in capsys.readouterr().err


def test_a_finished_trial_does_not_run_again_after_its_start_record_was_torn(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    until_steady(run)
    os.kill(driver := inside.driver_pid(run), signal.SIGSTOP)
    folder = inside.job_folder(run)
    os.truncate(folder.segment(1, 1), folder.segment(1, 1).read_bytes().index(b"AttemptStarted"))
    open_gate()
    until(folder.attempt_file(0, 1, "exit").exists)
    os.kill(driver, signal.SIGKILL)
    assert_undisturbed(run)


def test_a_worker_that_cannot_start_attempts_is_replaced_and_costs_no_trial(train):
    run = expman.run(train, {"n": range(8)}, cluster="local")
    until_steady(run)
    worker, driver = inside.programs(run, "worker")[0], inside.programs(run, "driver")[0]
    driver.suspend()  # which keeps the worker between two attempts
    open_gate()
    until(lambda: inside.job_folder(run).read_exit(0, 1))
    worker.rlimit(psutil.RLIMIT_NOFILE, (worker.num_fds() + 1,) * 2)  # too few for the pipes
    driver.resume()
    assert run.wait().table()["status"].tolist() == ["complete"] * 8
    assert "Its worker could not start it: Too many open files" in run.trials[1].attempts[0].reason
    assert sum(len(trial.attempts) for trial in run.trials) == 9


def test_while_the_successor_waits_a_lost_trial_reads_as_queued_and_the_run_says_why(train, slurm):
    run = expman.run(train, {"n": 0}, cluster="slurm", queue="other")
    driver = until_steady(run)
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    slurm.kill(driver)
    until_status(run, "queued")
    assert run.reason.startswith("Its job is waiting in the queue")
    open_gate()
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    assert [attempt.status for attempt in run.wait().trials[0].attempts] == [
        "interrupted",
        "complete",
    ]


def test_a_slow_read_of_a_lost_attempts_files_does_not_hold_up_the_heartbeat(train):
    run = expman.run(train, {"n": 0}, cluster="local")
    until_steady(run)
    folder = inside.job_folder(run)
    os.mkfifo(record := folder.attempt_file(0, 1, "exit"))  # whoever opens it waits
    inside.programs(run, "worker")[0].kill()
    beats = set()
    until(lambda: beats.add(folder.contact(1)[1].time) or len(beats) == 3)
    assert len(inside.state(run.refresh()).trials[0].attempts) == 1
    unblock = os.open(record, os.O_RDWR)
    record.unlink()
    os.close(unblock)
    open_gate()
    assert run.wait().trials[0].status == "complete"
