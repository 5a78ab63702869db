import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.store import logs
from jupyter_expman.store.layout import Layout

from ..support import inside
from ..support.waiting import gate, until


def test_a_trial_that_raises_crashes_or_exits_fails_alone_and_once(cluster):
    def train(trial, how):
        trial.log(loss=1)
        print("before the end")
        if how == "raise":
            raise ValueError("a bad value")
        if how == "segfault":
            ctypes.string_at(0)
        if how == "_exit":
            os._exit(3)
        if how == "exit":
            sys.exit(0)
        return 7

    run = expman.run(
        train, {"how": ["raise", "segfault", "_exit", "exit", "fine"]}, cluster=cluster
    ).wait()
    assert run.status == "complete"
    assert [trial.status for trial in run.trials] == ["error"] * 4 + ["complete"]
    for trial, words in zip(
        run.trials,
        ["ValueError: a bad value", "SIGSEGV", "exited with code 3", "sys.exit(0)"],
        strict=False,
    ):
        assert words in trial.reason
        assert (len(trial.attempts), trial.metrics) == (1, {"loss": 1})
        assert trial.logs().startswith("before the end\n")
    assert 'raise ValueError("a bad value")' in run.trials[0].error
    assert run.trials[1].error.endswith("in train")
    assert "jupyter_expman" not in run.trials[0].error + run.trials[1].error
    with pytest.raises(expman.ExpmanError, match="has no output: its status is error. ValueError"):
        run.trials[0].output()


def test_retries_run_an_error_again_with_a_fresh_curve():
    def train(trial, failures):
        tries = trial.dir / "tries"
        tries.write_text(tries.read_text() + "x" if tries.exists() else "x")
        trial.log(tries=len(tries.read_text()))
        assert len(tries.read_text()) > failures

    run = expman.run(train, {"failures": [2, 3]}, retries=2)
    assert [(t.status, len(t.attempts)) for t in run.trials] == [("complete", 3), ("error", 3)]
    assert run.curves()["value"].tolist() == [3, 3]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_trial_that_is_always_killed_ends_with_the_signal_and_all_it_logged(name):
    def train(trial):
        for step in range(1000):
            trial.log(x=step)
        os.kill(os.getpid(), getattr(signal, name))
        gate()

    run = expman.run(train)
    (trial,) = run.trials
    assert (trial.status, len(trial.attempts)) == ("interrupted", 5)
    assert name in trial.reason
    assert "no progress" in trial.reason
    assert run.curves()["value"].tolist() == list(range(1000))


def test_at_its_timeout_a_trial_is_stopped_if_it_listens_and_else_killed():
    def train(trial, listens):
        gate(unless=lambda: listens and trial.should_stop)
        return {"why": trial.stop_reason}

    listening, deaf = expman.run(
        train, {"listens": [True, False]}, trial_timeout="2s", pool=2
    ).trials
    assert (listening.status, listening.output()) == ("stopped", {"why": "timeout"})
    assert deaf.status == "error"
    assert "trial_timeout of 2s" in deaf.reason


def test_running_out_of_memory_is_said_in_words_and_a_resume_can_give_more():
    def train(how):
        if how == "refused":
            bytearray(1 << 60)
        held = b"x" * (300 << 20)
        time.sleep(0 if Path("roomy").exists() else 100)
        return len(held)

    run = expman.run(train, {"how": ["killed", "refused"]}, memory="200MB")
    assert [trial.reason for trial in run.trials] == [
        "It ran out of memory with 200 MB. Resume with more memory, as in resume(memory='400MB'). "
        "With `max_memory`, only the trials that need more get it."
    ] * 2
    Path("roomy").touch()
    assert run.resume(memory="1GB").trials[0].output() == 300 << 20


def test_processes_that_a_trial_leaves_behind_end_with_it():
    def train():
        return subprocess.Popen(["sleep", "1000"]).pid

    pid = expman.run(train).trials[0].output()
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", 10)


def test_a_background_saver_finishes_before_the_trial_does():
    def train(trial):
        threading.Timer(0.3, trial.save, ["late.txt", "whole"]).start()

    assert [path.read_text() for path in expman.run(train).trials[0].files()] == ["whole"]


def test_a_refresh_copies_the_ends_of_a_long_log_and_the_rest_comes_when_it_is_read():
    def train():
        print("the first line")
        for _ in range(50_000):
            print("x" * 100)
        os.write(2, b"not text \xff\0\nthe last line\n")

    run = expman.run(train, cluster="local").wait()
    ends = logs.read_log(inside.stored(run), 0, 1)
    assert "[... 2.8 MB of output left out ...]" in ends
    assert len(ends) < logs.HEAD_BYTES + logs.TAIL_BYTES + 100
    with pytest.raises(expman.ExpmanError, match="trial 0: log"):
        run.cleanup()
    lines = ("x" * 100 + "\n") * 50_000
    is_whole = run.trials[0].logs() == f"the first line\n{lines}not text \ufffd \nthe last line\n"
    assert is_whole
    run.cleanup()


def test_a_log_over_its_limit_says_what_it_lacks(project, monkeypatch):
    monkeypatch.setattr(logs, "MIDDLE_BYTES", 1 << 20)
    writer = logs.LogWriter(folder := Layout(project), 0, 1)
    for letter in b"abcde":
        writer.write(bytes([letter]) * (1 << 20))
        writer.flush(now=True)
    writer.close()
    start, note, end = logs.read_whole_log(folder, folder, 0, 1).split("\n")
    assert (set(start), len(start), set(end)) == ({"a", "b"}, 2 << 20, {"e"})
    assert "a log keeps 3" in note


def test_an_output_that_cannot_be_pickled_keeps_the_rest_and_says_so():
    def train(whole):
        return threading.Lock() if whole else {"score": 1, "weights": [2], "lock": threading.Lock()}

    part, whole = expman.run(train, {"whole": [False, True]}).trials
    assert part.output() == {"score": 1, "weights": [2]}
    assert "lacks 'lock'" in part.warnings[0]
    with pytest.raises(expman.ExpmanError, match="The returned lock was dropped"):
        whole.output()


def test_a_model_that_cannot_be_pickled_whole_keeps_its_weights_or_fails_with_its_scores():
    def train(kind):
        class Model:
            def __init__(self, weights):
                self.weights, self.lock = weights, threading.Lock()
                self.batches = (n for n in range(3))

        model = Model(ctypes.pointer(ctypes.c_int()) if kind == "handle" else [1])
        return model if kind == "alone" else {"score": 2, "model": model}

    alone, named, handle = expman.run(train, {"kind": ["alone", "named", "handle"]}).trials
    for trial, model in ((alone, alone.output()), (named, named.model())):
        assert (model.weights, model.batches, model.lock.acquire()) == ([1], None, True)
        assert "None in place of each generator" in trial.warnings[0]
    assert (handle.status, handle.metrics) == ("error", {"score": 2})
    assert "its model would be lost" in handle.reason


def test_a_full_gpu_is_told_from_a_full_node_whatever_the_library():
    def train(message):
        raise RuntimeError(message)

    messages = [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "HIP out of memory. Tried to allocate 2.00 GiB",
        "MPS backend out of memory (MPS allocated: 9.01 GB)",
        "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4.00TiB with allocator GPU_0_bfc on device 0.",
        "DefaultCPUAllocator: can't allocate memory",
    ]
    trials = expman.run(train, {"message": messages}).trials
    assert [t.reason.startswith("The GPU ran out") for t in trials] == [True] * 4 + [False]


def test_a_fault_on_the_gpu_is_named_by_its_cause_and_not_by_its_echo(project):
    # What torch 2.11 printed, and then raised, on an H100.
    printed = (
        "/pytorch/aten/src/ATen/native/cuda/Indexing.cu:1515: indexSelectSmallIndex: block: [0,0,0], "
        "thread: [3,0,0] Assertion `srcIndex < srcSelectDimSize` failed."
    )
    echo = "CUDA error: CUBLAS_STATUS_INTERNAL_ERROR when calling `cublasCreate(handle)`"
    advice = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"
    faults = [
        {"printed": printed, "raised": echo},
        {"printed": "", "raised": f"CUDA error: an illegal memory access was encountered{advice}"},
        {"printed": "", "raised": f"CUDA error: invalid device ordinal{advice}"},
        {"printed": "", "raised": f"CUDA error: out of memory{advice}"},
    ]

    def train(printed, raised):
        os.write(2, f"{printed}\n".encode())
        raise RuntimeError(raised)

    reasons = [trial.reason for trial in expman.run(train, faults).trials]
    assert [reason.partition(". ")[0] for reason in reasons] == [
        "A check failed on the GPU: srcIndex < srcSelectDimSize",
        "The GPU reported an error: an illegal memory access was encountered",
        "The GPU reported an error: invalid device ordinal.",
        "The GPU ran out of memory",
    ]
    assert ["CUDA_LAUNCH_BLOCKING" in reason for reason in reasons] == [True, True, False, False]
    command = expman.command(["sh", "-c", 'echo "$0" >&2; exit 1', printed])
    assert expman.run(command).trials[0].reason == reasons[0]


def test_code_that_needs_a_gpu_is_told_to_ask_for_one_or_to_fix_its_torch(monkeypatch):
    def train():
        import torch

        torch.zeros(1, device="cuda")

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # which torch will not find
    run = expman.run(train, gpus=0)
    assert run.trials[0].reason.startswith("The trial could not use a GPU: ")
    assert "Resume with gpus=1" in run.trials[0].reason
    assert "Install a GPU build of torch" in run.resume(gpus=1).trials[0].reason
