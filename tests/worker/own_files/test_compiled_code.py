"""Compiled code gets a kept copy or an error, however briefly it opens a file and whatever it calls it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support.commands import write
from ...support.waiting import make_meeting, open_gate, until
from .test_other_programs import MEET, contents, sweep
from .test_own_files import outputs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports opens")
meet = make_meeting()


def make_c_library():
    """Return functions that are frozen with the one that uses them. Names are spelled backwards, so no text has them."""

    def read(name, flags=0):
        import ctypes

        libc, room = ctypes.CDLL(None), ctypes.create_string_buffer(100)
        fd = libc.open(name[::-1].encode(), flags)
        libc.read(fd, room, 99), libc.close(fd)
        return room.value.decode()

    def save(name, text):
        import ctypes

        libc = ctypes.CDLL(None)
        fd = libc.creat(name[::-1].encode(), 0o644)
        libc.write(fd, text.encode(), len(text)), libc.close(fd)

    return read, save


c_read, c_save = make_c_library()
FLAGS = pytest.mark.parametrize("flags", [0, os.O_CLOEXEC, os.O_RDWR])


def reasons(run):
    return [trial.reason if trial.status == "error" else trial.status for trial in run.trials]


@FLAGS
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_library_that_reads_an_edited_file_fails_its_trial(flags, is_replaced):
    def train(k):
        submitted = Path("cfg.yaml").read_text()
        Path(f".began{k}").touch()
        while k and not os.path.exists("gate"):
            time.sleep(0.02)
        return [submitted, c_read("lmay.gfc", flags)]

    write({"cfg.yaml": "5", "new": "6"})
    run = expman.run(train, {"k": range(3)}, include=["cfg.yaml"], cluster="local")
    until(Path(".began1").exists)
    os.replace("new", "cfg.yaml") if is_replaced else write({"cfg.yaml": "6"})
    open_gate()
    first, *later = reasons(run.wait())
    assert [first, *("cfg.yaml changed after" in text for text in later)] == [
        "complete",
        True,
        True,
    ]
    write({"cfg.yaml": "5"})
    assert outputs(run.resume().wait()) == [["5", "5"]] * 3


def test_an_edited_file_that_only_python_or_someone_else_reads_fails_nothing():
    def train(k):
        c_read("lmay.desunu")
        Path(".began").touch()
        while not os.path.exists("gate"):
            time.sleep(0.02)
        subprocess.run(["git", "hash-object", "--stdin-paths"], input=b"cfg.yaml", check=True)
        return Path("cfg.yaml").read_text()

    write({"cfg.yaml": "5", "unused.yaml": "1"})
    run = expman.run(train, {"k": [1]}, include=["*.yaml"], cluster="local")
    until(Path(".began").exists)
    write({"cfg.yaml": "6"})
    assert {Path("cfg.yaml").read_text() for _ in range(50)} == {"6"}
    open_gate()
    assert (outputs(run.wait()), run.trials[0].warnings) == (["5"], [])


def test_real_libraries_that_read_an_edited_file_fail_their_trials():
    import h5py

    def train(k):
        with h5py.File("table.h5") as file:
            return int(file["w"][()])

    def save(value):
        with h5py.File("table.h5", "w") as file:
            file["w"] = value

    save(5)
    run = expman.run(train, {"k": [1]}, include=["table.h5"])
    save(6)
    first, second = reasons(run.extend({"k": [2]}))
    assert (first, "table.h5 changed after" in second) == ("complete", True)


def test_where_opens_cannot_be_watched_an_edited_file_that_python_has_not_read_fails_the_trial():
    write(
        {
            "cfg.yaml": "5",
            "train.py": "import ctypes, sys\nlibc = ctypes.CDLL(None)\n"
            "open('cfg.yaml') if sys.argv[1] == '--k=1' else libc.open('cfg.yaml'.encode(), 0)",
        }
    )
    run = expman.run(expman.script("train.py"), {"k": [0]})
    write({"cfg.yaml": "6"})
    extend = f"{sys.executable} -m jupyter_expman extend train k=1,2"
    without = "echo 0 > /proc/sys/user/max_inotify_instances"  # in its own namespace
    subprocess.run(["unshare", "--user", "--map-root-user", "sh", "-c", f"{without} && {extend}"])
    *others, last = reasons(run.wait())
    assert (others, "cfg.yaml changed after" in last) == (["complete"] * 2, True)


def test_short_writes_to_a_computed_path_are_kept_for_trials_that_take_turns():
    def train(k):
        os.makedirs("out/deep", exist_ok=True)
        c_save("nib.a/peed/tuo", str(k))
        return c_read("nib.a/peed/tuo")

    run = expman.run(train, {"k": range(3)})
    assert (outputs(run), contents(run)) == (["0", "1", "2"], [["0"], ["1"], ["2"]])


@pytest.mark.parametrize("place", ["", "new/", "../outside/"])
def test_single_writes_at_the_same_moment_fail_all_four_trials(place):
    def train(k, place):
        c_read("")
        meet(k, 4)
        os.makedirs(place or ".", exist_ok=True)
        c_save(f"nib.a{place[::-1]}", str(k))
        meet(k + 4, 8)
        return c_read(f"nib.a{place[::-1]}")

    os.makedirs("../outside", exist_ok=True)
    run = expman.run(train, {"k": range(4), "place": place}, pool=4)
    assert ["a.bin" in text and "{trial.dir}" in text for text in reasons(run)] == [True] * 4
    assert outputs(run.resume(pool=1)) == ["0", "1", "2", "3"]


def test_a_file_that_programs_rename_into_place_at_the_same_time_fails_them():
    script = f"n=`echo nib.a | rev`; echo $1 > .part$1; mv .part$1 $n\n{MEET}echo score `cat $n`"
    assert ["a.bin" in text for text in reasons(sweep(script, pool=2))] == [True] * 2


def test_two_live_runs_of_a_program_that_write_one_path_fail():
    write({"go.sh": f"#!/bin/sh\necho $1 > out.txt\n{MEET}"})
    command = expman.command(["./go.sh", "{k}"])
    runs = [expman.run(command, {"k": k}, cluster="local") for k in (1, 2)]
    assert ["out.txt" in reasons(run.wait())[0] for run in runs] == [True] * 2


@FLAGS
def test_a_library_that_reads_another_trials_version_fails_and_python_does_not(flags):
    def train(k, is_compiled):
        c_read("")
        while k and not os.path.exists(".met0"):
            time.sleep(0.02)
        Path("a.bin").write_text(str(k))
        found = {Path("a.bin").read_text() for _ in range(3)}
        found |= {c_read("nib.a", flags)} if is_compiled else set()
        meet(k, 2)
        return found

    assert outputs(expman.run(train, {"k": [0, 1], "is_compiled": False}, pool=2)) == [{"0"}, {"1"}]
    for mark in Path().glob(".met*"):
        mark.unlink()
    run = expman.run(train, {"k": [0, 1], "is_compiled": True}, pool=2, cluster="local")
    until(lambda: run.refresh().trials[1].status == "error" or Path(".met1").exists())
    Path(".met1").touch()
    first, second = reasons(run.wait())
    assert (first, second.startswith("It read a.bin as another trial")) == ("complete", True)


@pytest.mark.parametrize(
    ("name", "steps"), [("last.ckpt", "1"), ("progress.dat", "1 2 3"), ("once.dat", "1")]
)
def test_a_program_that_would_resume_from_another_trials_checkpoint_fails(name, steps):
    script = f"""n=`echo {name[::-1]} | rev`
[ -e $n ] && by=`cat $n` && [ $n != once.dat ] && echo score $by && exit
for step in {steps}; do echo $by$1 > $n; sleep .05; done; echo score `cat $n`"""
    first, second = reasons(sweep(script))
    assert (first, second.startswith(f"It read {name} as another trial")) == ("complete", True)


def test_programs_share_a_cache_and_a_busy_folder_hides_no_collision():
    script = "[ -e table.bin ] || echo $1 > table.bin; echo score `cat table.bin`"
    assert sweep(script).table()["score"].tolist() == [1, 1]

    def train(k):
        c_read("")
        for _ in range(200):
            with open("all.log", "a") as log:
                log.write(str(k))
        meet(k, 2)
        c_save("nib.a", str(k))
        meet(k + 2, 4)

    write({"a.bin": "old"})
    assert ["a.bin" in text for text in reasons(expman.run(train, {"k": [0, 1]}, pool=2))] == [
        True
    ] * 2


def test_a_trial_of_plain_python_is_never_paused_and_a_busy_one_seldom():
    def train(is_compiled):
        import signal

        import numpy  # noqa: F401

        pauses = []
        signal.signal(signal.SIGCONT, lambda *_: pauses.append(1))
        if is_compiled:
            c_read("")
        began = time.monotonic()
        for number in range(5000):
            Path(f"{number % 2}.bin").write_text("x")
        return len(pauses), time.monotonic() - began

    (never, _), (seldom, took_s) = outputs(expman.run(train, {"is_compiled": [False, True]}))
    assert (never, 0 < seldom < 100 + 10 * took_s) == (0, True)
