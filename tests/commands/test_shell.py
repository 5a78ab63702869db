import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.main import expman as command_group

from ..support.waiting import open_gate, until, until_status

EXPMAN = str(Path(sys.executable).with_name("expman"))


@pytest.fixture(autouse=True)
def _train_file(project):
    Path("train.py").write_text("""
import os, time
def train(trial, lr, wait=False):
    print("rate", lr)
    trial.log(loss=1 / lr)
    while wait and not trial.should_stop and not os.path.exists("gate"):
        time.sleep(0.05)
    return {"accuracy": lr, "model": [lr], "word": os.environ.get("WORD")}
""")


def shell(line, answer="", code=0):
    done = subprocess.run(
        [EXPMAN, *line.split()], input=answer, capture_output=True, text=True, check=False
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("line", ["run train.py:train lr=1", "--help"])
def test_a_command_does_its_work_though_nobody_reads_its_output(line):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([EXPMAN, *line.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert [run.status for run in expman.runs()] == ["complete"] * line.startswith("run")


def test_a_batch_run_from_submission_to_deletion(cluster):
    assert "train/1: 2 trials, over 2 values of lr" in shell(
        f"run train.py:train lr=1,2 --cluster {cluster} --maximize accuracy --env WORD=a=b"
    )
    assert shell("list").splitlines()[1].split()[:7] == [
        "train/1",
        "queued",
        "2",
        "queued",
        cluster,
        "kept",
        "never",
    ]
    until(lambda: "2 complete" in shell("refresh"))
    assert shell("show train").splitlines()[3].split() == [
        "1",
        "★",
        "complete",
        "2",
        "0.5",
        "2",
        "a=b",
    ]
    assert shell("show train/1:0").endswith("rate 1\n")
    assert "Downloaded 1 file" in shell("download train --best")
    assert "name the run in full: train/1" in shell("cleanup train", code=1)
    assert "no way to ask for it here" in shell("cleanup train/1", code=1)
    declined = shell("cleanup train/1", "n\n")
    assert "trial 0: output" in declined
    assert "Nothing was deleted" in declined
    assert "Cleaned up train/1" in shell("cleanup train/1", "y\n")
    assert "cleaned up" in shell("list")
    assert "Deleted train/1" in shell("delete train/1 --force")
    assert "There are no runs" in shell("list")


def test_trials_and_runs_are_steered_by_their_ids():
    shell("run train.py:train lr=1..4 wait=true --cluster local")
    run = expman.get("train")
    until_status(run, "running", "queued", "queued", "queued")
    assert "train/1:3 is canceled" in shell("cancel train:3")
    shell("stop train/1:0")
    until_status(run, "stopped", "running", "queued", "canceled")
    assert "train/1:2 is discarded" in shell("discard train/1:2")
    assert "train/1 is canceled (1 stopped, 2 canceled, 1 discarded)" in shell("cancel train")
    open_gate()
    assert "2 trials will run again" in shell("resume train --pool 2")
    run.wait()
    shell("restart train/1:0")
    until_status(run, "complete", "complete", "discarded", "complete")


def test_a_failed_trial_is_printed_and_sets_the_exit_code():
    assert "Trial 0: ZeroDivisionError: division by zero" in shell(
        "run train.py:train lr=0,1", code=1
    )


def test_a_terminal_gets_a_bar_and_ctrl_c_cancels():
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "rows", "24", "cols", "100"], stdin=theirs, check=True)
    with subprocess.Popen(
        [EXPMAN, "run", "train.py:train", "lr=1", "wait=false,true"], stdout=theirs, stderr=theirs
    ) as client:
        os.close(theirs)
        seen = b""
        while b"| 1/2 [" not in seen:
            seen += os.read(ours, 4096)
        client.send_signal(signal.SIGINT)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                seen += data
    assert client.returncode == 130
    assert b"train/1 is canceled (1 complete, 1 canceled)" in seen


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu", "Did you mean 'run'?"),
        ("run train.py:train lr=1 --clustre slurm", "--cluster"),
        ("run train.py:train lr=1 --pool many", "'many' is not a valid integer"),
        ("run trian.py:train", "Did you mean 'train.py'?"),
        ("run train.py:trian", "Did you mean 'train'?"),
        ("run train.py:train lr=", "The sweep is empty"),
        ("run train.py:train lr=$rates", "there is no notebook here"),
        ("run train.py:train lr=1 --experiment ../x", "cannot name an experiment"),
        ("show ../x", "is not an id"),
        ("show", "There are no runs"),
    ],
)
def test_a_mistake_gets_one_line(line, message):
    said, *pointer = shell(line, code=1).splitlines()
    assert pointer in ([], ["  lr=$rates", "     ^"])
    assert message in said
    assert not Path("expman_runs").exists()


def test_a_file_of_functions_that_is_swept_as_a_script_is_told_to_name_one():
    assert "name the function, as in train.py:train" in shell("run train.py lr=1", code=1)


def test_every_command_has_an_example():
    for name, command in command_group.commands.items():
        assert f"expman {name}" in command.help.partition("Example")[2]
