"""The files of programs that are not Python, where nothing can step in."""

import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support.commands import write
from ...support.waiting import open_gate, until

MEET = "touch .met$1; until [ -e .met1 -a -e .met2 ]; do sleep .05; done\n"


def sweep(script, *words, **options):
    write({"go.sh": f"#!/bin/sh\n{script}"})
    command = expman.command(["./go.sh", "{k}", *words])
    return expman.run(command, {"k": [1, 2]}, parse="score {score}", **options)


def contents(run):
    return [[path.read_text() for path in trial.files()] for trial in run.trials]


def test_programs_that_take_turns_each_keep_their_file():
    script = (
        "mkdir -p out; echo $1 > out/best.txt; echo $1 >> all.txt; echo score `cat out/best.txt`"
    )
    run = sweep(script)
    assert (run.table()["score"].tolist(), contents(run)) == ([1, 2], [["1\n"], ["2\n"]])
    assert Path("all.txt").read_text() == "1\n2\n"


def test_a_program_keeps_its_file_when_the_next_trial_comes_after_a_cleanup():
    write({"go.sh": "#!/bin/sh\necho $1 > out.txt"})
    run = expman.run(expman.command(["./go.sh", "{k}"]), {"k": [1]}).extend({"k": [2]})
    assert contents(run) == [["1\n"], ["2\n"]]


def test_programs_that_write_one_file_at_the_same_time_fail_with_the_fix():
    run = sweep(f"{MEET}echo $1 > out.txt; sleep 2; echo score `cat out.txt`", pool=2)
    assert [trial.status for trial in run.trials] == ["error"] * 2
    assert all("out.txt" in t.reason and "{trial.dir}" in t.reason for t in run.trials)
    assert run.resume(pool=1).table()["score"].tolist() == [1, 2]
    assert contents(run) == [["1\n"], ["2\n"]]


def test_compiled_code_that_holds_one_file_open_is_seen_whatever_its_name():
    def train(k):
        import ctypes
        import time

        libc = ctypes.CDLL(None)
        libc.write(libc.creat(bytes([111, 117, 116]), 0o644), b"x", 1)
        while not list(Path().glob("expman_runs/.claims/*/*.spoiled-*")):
            time.sleep(0.05)
        Path(f".met{k}").touch()
        while len(list(Path().glob(".met*"))) < 2:
            time.sleep(0.05)

    run = expman.run(train, {"k": [1, 2]}, pool=2)
    assert [t.reason.startswith("Another trial wrote out ") for t in run.trials] == [True] * 2


def test_programs_that_overlap_and_do_not_collide_are_left_alone():
    script = f"{MEET}mkdir -p out/$1; for n in 1 2 3; do echo $n > out/$1/best.txt; echo $n > r$1.txt; echo $n >> all.txt; sleep .3; done; echo score $1"
    run = sweep(script, pool=2)
    assert [(t.status, t.warnings, t.files()) for t in run.trials] == [("complete", [], [])] * 2


def test_a_program_that_would_read_another_trials_file_is_not_started():
    write({"sim": "#!/bin/sh\ncat input.dat"})

    def train(k):
        Path("input.dat").write_text(str(k))
        subprocess.run(["sh", "-c", MEET.replace("$1", str(k) if together else "1 .met2")])
        return int(subprocess.check_output(["./sim"]))

    together = False
    assert expman.run(train, {"k": [1, 2]}).table()["result"].tolist() == [1, 2]
    for mark in Path().glob(".met*"):
        mark.unlink()
    together = True
    first, second = sorted(expman.run(train, {"k": [1, 2]}, pool=2).trials, key=lambda t: t.status)
    assert (first.output(), second.status) == (first.params["k"], "error")
    assert "would read the other trial's" in second.reason


@pytest.mark.parametrize(
    ("script", "words", "reads_it"),
    [
        ("echo score `cat $2`", ["cfg.yaml"], True),
        (f"{sys.executable} -c \"print('score', open('cfg.yaml').read())\"", [], True),
        ("echo score `cat cfg.yaml`", [], False),
        (f"{sys.executable} -c pass; echo score `cat $2`", ["cfg.yaml"], False),
    ],
)
def test_a_program_gets_its_configuration_as_submitted_or_fails(script, words, reads_it):
    write({"cfg.yaml": "5"})
    run = sweep(script, *words)
    write({"cfg.yaml": "6"})
    added = run.extend({"k": [3]}).trials[2]
    if reads_it:
        assert (added.status, added.metrics, added.files()) == ("complete", {"score": 5}, [])
    else:
        assert (added.status, "cfg.yaml changed after" in added.reason) == ("error", True)


def test_an_edit_while_a_program_runs_fails_it_and_the_next_gets_the_submitted_file():
    write({"cfg.yaml": "5"})
    script = "touch began; until [ -e gate ]; do sleep .05; done; echo score `cat $2`"
    run = sweep(script, "cfg.yaml", cluster="local")
    until(Path("began").exists)
    write({"cfg.yaml": "6"})
    open_gate()
    first, second = run.wait().trials
    assert (first.status, second.status, second.metrics) == ("error", "complete", {"score": 5})


def test_a_script_may_edit_its_own_configuration():
    write({"cfg.yaml": "0\n"})
    run = sweep('sed -i "s/.*/$1/" cfg.yaml; echo score `cat cfg.yaml`')
    assert [(t.status, t.metrics["score"]) for t in run.trials] == [
        ("complete", 1),
        ("complete", 2),
    ]


def test_hydra_as_a_command_gives_its_result():
    write(
        {
            "app.py": "import hydra\n@hydra.main(version_base=None)\n"
            "def main(cfg):\n    return {'twice': cfg.lr * 2}\nmain()"
        }
    )
    run = expman.run(expman.command([sys.executable, "app.py", "+lr={lr}"]), {"lr": [1, 2]})
    assert run.table()["twice"].tolist() == [2, 4]
