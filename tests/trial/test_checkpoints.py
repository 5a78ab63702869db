import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


def test_a_killed_trial_ends_as_if_undisturbed_with_one_continuous_curve():
    def train(trial, kills):
        model = torch.nn.Linear(1, 1)
        state = trial.restore()
        if state:
            model.load_state_dict(state["model"])
        for epoch in range(state["epoch"] + 1 if state else 0, 8):
            model.bias.data += torch.rand(1) + np.random.rand() + random.random()
            trial.log(bias=model.bias)
            mark = trial.dir / f"killed{epoch}"
            if kills and epoch in (0, 3, 6) and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            if epoch % 2:
                trial.checkpoint({"epoch": epoch, "model": model.state_dict()})
        return model.bias.item()

    run = expman.run(train, {"kills": [False, True], "seed": 1})
    calm, killed = run.trials
    assert [attempt.status for attempt in killed.attempts] == ["interrupted"] * 3 + ["complete"]
    assert killed.output() == calm.output()
    calm_curve, killed_curve = (
        curve[["step", "value"]].to_numpy().tolist() for _, curve in run.curves().groupby("trial")
    )
    assert killed_curve == calm_curve
    assert len(calm_curve) == 8


def test_a_kill_in_the_middle_of_a_checkpoint_leaves_the_one_before():
    class Fatal:
        def __reduce__(self):
            os.kill(os.getpid(), signal.SIGKILL)

    def train(trial):
        if (state := trial.restore()) is None:
            trial.checkpoint("whole")
            trial.checkpoint([b"x" * 1_000_000, Fatal()])
        return state, sorted(path.name for path in trial.dir.parent.glob(".*"))

    assert expman.run(train).trials[0].output() == ("whole", [])


@pytest.fixture
def counting():
    def counting(trial, own_files=False, until_attempts=3):
        """Count on, across attempts, until there have been enough of them."""
        saved = trial.checkpoint_dir / "count" if own_files else None
        count, attempts = (
            json.loads(saved.read_text()) if saved and saved.exists() else trial.restore()
        ) or (0, 0)
        attempts += 1
        while True:
            trial.log(count=count, step=count if own_files else None)
            count += 1
            if saved:
                saved.write_text(json.dumps([count, attempts]))
            else:
                trial.checkpoint((count, attempts))
            if attempts == until_attempts or trial.should_stop:
                print("stop reason:", trial.stop_reason)
                return {"counted": count, "model": [count]}
            time.sleep(0.2)

    return counting


def assert_continued(run, reason, attempts):
    (trial,) = run.trials
    assert [attempt.status for attempt in trial.attempts] == ["interrupted"] * (attempts - 1) + [
        "complete"
    ]
    assert len({attempt.job_id for attempt in trial.attempts}) == attempts
    assert trial.logs().count(f"stop reason: {reason}") == attempts - 1
    counts = list(range(trial.output()["counted"]))
    assert run.curves()["step"].tolist() == run.curves()["value"].tolist() == counts


@pytest.mark.parametrize("own_files", [False, True])
def test_before_a_walltime_a_trial_is_asked_to_stop_and_goes_on_in_a_new_job(
    counting, project, own_files
):
    (project / "expman.toml").write_text('[clusters.local]\nwalltime = "8s"\ngrace = "5s"')
    run = expman.run(counting, {"own_files": own_files})
    assert_continued(run, "walltime", 3)
    assert run.trials[0].attempts[0].reason == "Its job reached the walltime of 8s."


def test_on_slurm_a_sweep_outlasts_the_walltime_of_its_job(counting, slurm, project):
    (project / "expman.toml").write_text('[clusters.slurm]\nwalltime = "1m"\ngrace = "6s"')
    run = expman.run(counting, {"until_attempts": 2}, cluster="slurm").wait()
    assert_continued(run, "walltime", 2)
    assert inside.state(run).driver.generation == 2
    until(lambda: not slurm.queue())


def test_on_preemption_a_trial_checkpoints_and_goes_on_in_a_new_job(counting, slurm):
    run = expman.run(counting, {"until_attempts": 2}, cluster="slurm")
    until(lambda: run.refresh().trials[0].metrics)
    slurm.terminate(run.job_ids[0])
    assert_continued(run.wait(), "preempted", 2)
    assert "preempted or canceled" in run.trials[0].attempts[0].reason


def test_a_trial_with_no_checkpoints_is_left_to_finish_when_its_job_is_told_to_end(slurm):
    def train(trial):
        print("training")
        gate()
        return trial.should_stop

    run = expman.run(train, cluster="slurm")
    until(lambda: run.refresh().trials[0].logs())
    slurm.run("scontrol", "update", f"JobId={run.job_ids[0]}", "Requeue=1")
    slurm.run("scontrol", "requeue", run.job_ids[0])
    until(lambda: inside.state(run.refresh()).driver_left)
    open_gate()
    (trial,) = run.wait().trials
    assert (trial.status, len(trial.attempts), trial.output()) == ("complete", 1, False)


def test_a_term_that_comes_while_python_shuts_down_costs_no_result_and_no_open_file():
    def train(trial):
        kill, sleep, both = os.kill, time.sleep, (os.getppid(), os.getpid())

        class Last:
            def __del__(self):
                for pid in both:
                    kill(pid, 15)
                sleep(1)
                self.file.write("whole")
                self.file.close()

        sys.modules["__main__"].last = Last()
        sys.modules["__main__"].last.file = (trial.dir / "last.txt").open("w")

    (trial,) = expman.run(train).trials
    assert (trial.status, len(trial.attempts), trial.warnings) == ("complete", 1, [])
    assert trial.files()[0].read_text() == "whole"


def test_a_trial_that_began_late_starts_over_and_one_that_can_never_fit_says_so():
    def train(trial, kind):
        tried = trial.dir / "tried"
        again = tried.exists()
        tried.touch()
        trial.log(again=again)
        if kind == "endless" or (kind == "late" and not again):
            gate()

    run = expman.run(train, {"kind": ["quick", "late", "endless"]}, walltime="8s")
    assert [(t.status, len(t.attempts)) for t in run.trials] == [
        ("complete", 1),
        ("complete", 2),
        ("error", 2),
    ]
    assert "does not fit in the walltime of 8s" in run.trials[2].reason
    assert run.curves()["value"].tolist() == [0, 1, 1]


def test_a_damaged_checkpoint_is_never_loaded():
    def train(trial):
        if not Path("resumed").exists():
            trial.checkpoint(list(range(1000)))
            raise RuntimeError
        return {"state": trial.restore()}

    run = expman.run(train, cluster="local").wait()
    inside.flip_byte(inside.job_folder(run).checkpoint_file(0, 0))
    Path("resumed").touch()
    until_status(run.resume(), "complete")
    assert run.trials[0].output() == {"state": None}
    assert "started over, as its checkpoint was damaged" in run.trials[0].warnings[0]


@pytest.mark.parametrize("how", ["its own handler", "a child that dies"])
def test_a_return_that_the_jobs_term_may_have_caused_is_no_result(slurm, how):
    def train(trial):
        if Path("second").exists():
            return "whole"
        Path("second").touch()
        if how == "a child that dies":
            subprocess.run(["sh", "-c", "echo training; exec sleep 1000"], check=False)
        else:
            told = []
            signal.signal(signal.SIGTERM, lambda *_: told.append(True))
            print("training")
            gate(unless=lambda: told)
        return "half"

    run = expman.run(train, cluster="slurm")
    until(lambda: run.refresh().trials[0].logs())
    slurm.terminate(run.trials[0].attempts[0].job_id)
    (trial,) = run.wait().trials
    assert ([attempt.status for attempt in trial.attempts], trial.output()) == (
        ["interrupted", "complete"],
        "whole",
    )


@pytest.mark.parametrize(
    ("restores", "attempts", "words"),
    [(False, 6, "never calls trial.restore"), (True, 11, "logged no new point")],
)
def test_checkpoints_that_get_nowhere_are_not_retried_for_ever(restores, attempts, words):
    def train(trial):
        if not (restores and trial.restore()):
            trial.log(x=0)
            trial.log(x=1)
        trial.checkpoint("the same")
        time.sleep(0.02)  # file times are coarse
        os.kill(os.getpid(), signal.SIGKILL)

    (trial,) = expman.run(train).trials
    assert (trial.status, len(trial.attempts)) == ("interrupted", attempts)
    assert words in " ".join([trial.reason, *trial.warnings])


def test_with_a_librarys_checkpoints_the_default_step_counts_on():
    def train(trial):
        saved = trial.checkpoint_dir / "done"
        for epoch in range(int(saved.read_text()) if saved.exists() else 0, 6):
            trial.log(loss=epoch)
            saved.write_text(str(epoch + 1))
            assert epoch != 2

    curves = expman.run(train, retries=1).curves()
    assert curves["step"].tolist() == curves["value"].tolist() == [0, 1, 2, 3, 4, 5]


def test_code_that_fails_for_want_of_the_remaining_epochs_gets_its_next_attempt(project):
    (project / "expman.toml").write_text(
        '[clusters.short]\nscheduler = "local"\nwalltime = "20s"\ngrace = "19s"\n'
    )

    def train(trial):
        is_whole = trial.restore()
        trial.checkpoint(True)
        gate(unless=lambda: is_whole or trial.should_stop)
        assert is_whole, "no best epoch yet"

    trial = expman.run(train, cluster="short").wait().trials[0]
    assert [attempt.status for attempt in trial.attempts] == ["interrupted", "complete"]
    assert "no best epoch yet" in trial.logs()
