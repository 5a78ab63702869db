from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.guards import live_jobs

from ...support import inside
from ...support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    def train(trial, kind):
        starts = Path(f"starts-{trial.number}")
        with starts.open("a") as file:
            file.write("x")
        trial.log(starts=len(starts.read_text()))
        if kind != "quick":
            gate(unless=lambda: kind == "listens" and trial.should_stop)
        return {"score": trial.number, "model": [kind]}

    return train


def until_training(run, *numbers):
    until(lambda: all(run.refresh().trials[n].metrics for n in numbers))


def assert_no_jobs(run):
    assert live_jobs(inside.state(run).launch) == set()
    until(lambda: not inside.processes_under(Path.cwd()), 10)


def test_cancel_keeps_what_has_finished_and_leaves_no_job(train, cluster):
    run = expman.run(
        train, {"kind": ["quick", "deaf", "listens", "quick"]}, cluster=cluster, pool=2
    )
    until_status(run, "complete", "running", "running", "queued")
    run.cancel()
    assert_no_jobs(run)
    assert run.status == "canceled"
    assert run.table()["status"].tolist() == ["complete", "canceled", "canceled", "canceled"]
    assert run.trials[0].output()["model"] == ["quick"]
    with pytest.raises(expman.ExpmanError, match="has no output: its status is canceled"):
        run.trials[2].output()
    assert [path.name for path in inside.job_folder(run).path.rglob("*.output")] == ["1.output"]


@pytest.mark.parametrize(("action", "status"), [("cancel", "canceled"), ("stop", "stopped")])
def test_a_run_that_still_waits_in_the_queue_can_be_ended_and_resumed(train, slurm, action, status):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(train, {"kind": "quick"}, cluster="slurm", queue="other")
    assert (
        until(lambda: "PartitionDown" in (run.refresh().reason or "") and run.reason)
        == "Its job is waiting in the queue (PartitionDown)."
    )
    getattr(run, action)()
    assert (run.status, run.trials[0].status, slurm.queue()) == (status, "canceled", [])
    assert run.resume(queue="main").wait().trials[0].status == "complete"


def test_a_request_waits_for_a_driver_that_has_not_started(train, slurm, capsys):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(train, {"kind": ["quick", "quick"]}, cluster="slurm", queue="other")
    run.trials[0].cancel()
    assert "is waiting. It takes effect" in capsys.readouterr().out
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    assert [(t.status, len(t.attempts)) for t in run.wait().trials] == [
        ("canceled", 0),
        ("complete", 1),
    ]


def test_single_trials_can_be_stopped_canceled_restarted_and_discarded(train, cluster, capsys):
    kinds = ["listens", "deaf", "deaf", "deaf", "deaf", "deaf"]
    run = expman.run(train, {"kind": kinds}, cluster=cluster, pool=3, maximize="score")
    until_training(run, 0, 1, 2)
    run.trials[5].discard()
    run.trials[1].stop()
    assert "last refresh, the function had not read trial.should_stop" in capsys.readouterr().out
    run.trials[2].restart()
    until(lambda: run.refresh().trials[2].metrics == {"starts": 2})
    run.trials[0].stop()
    until_training(run, 3)
    run.trials[3].cancel()
    assert run.trials[3].status == "canceled"
    until_training(run, 4)
    run.trials[4].discard()
    open_gate()
    run.wait()
    assert run.table()["status"].tolist() == [
        "stopped",
        "complete",
        "complete",
        "canceled",
        "discarded",
        "discarded",
    ]
    assert run.status == "complete"
    assert run.trials[0].output()["model"] == ["listens"]
    assert "never reads trial.should_stop" in run.trials[1].warnings[0]
    assert [attempt.status for attempt in run.trials[2].attempts] == ["canceled", "complete"]
    assert run.best.number == 2
    assert sorted(run.curves()["trial"]) == [0, 1, 2, 3]


def test_stopping_a_run_keeps_the_running_trials_results_and_a_resume_runs_the_rest(train, cluster):
    run = expman.run(train, {"kind": ["listens", "quick"]}, cluster=cluster)
    until_training(run, 0)
    run.stop()
    assert run.wait().status == "stopped"
    assert [trial.status for trial in run.trials] == ["stopped", "canceled"]
    assert [(t.status, len(t.attempts)) for t in run.resume().wait().trials] == [
        ("stopped", 1),
        ("complete", 1),
    ]
    assert run.status == "complete"


def test_after_a_run_has_been_cleaned_up_a_trial_can_be_discarded_or_restarted():
    def train(trial, n):
        found = trial.restore()
        trial.checkpoint("from the first time")
        return {"score": n, "found": found, "again": Path("again").exists()}

    run = expman.run(train, {"n": [1, 2]}, maximize="score")
    run.trials[1].discard()
    assert (run.best.number, run.trials[1].metrics) == (0, {})
    Path("again").touch()
    run.trials[1].restart()
    assert run.wait().best.output() == {"score": 2, "found": None, "again": True}
    assert run.trials[0].output()["again"] is False
