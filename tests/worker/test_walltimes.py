"""A program that saves its own checkpoints outlives its jobs, with one unbroken curve."""

import re
import signal
import sys

import pytest

import jupyter_expman as expman

from ..support.commands import curve, shell, write
from ..support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what is read")

ACCURACY = [0.5, 0.9, 0.8, 0.7, 0.6, 0.55]
# It does two epochs in each attempt, and then what `--then` says.
RESUMES = f"""
import argparse, os, signal, sys, time
parser = argparse.ArgumentParser()
for name in ("--out", "--then", "--resume"):
    parser.add_argument(name)
args = parser.parse_args()
os.makedirs(args.out, exist_ok=True)
last = os.path.join(args.out, "last.txt")
start = int(open(last).read()) if os.path.exists(last) else 0
for epoch in range(start, 6):
    print("epoch", epoch, "acc", {ACCURACY}[epoch], flush=True)
    time.sleep(0.05)
    with open(last + "~", "w") as file:
        file.write(str(epoch + 1))
    os.replace(last + "~", last)
    if epoch in (1, 3):
        exec(args.then)
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
WAIT = "signal.signal(signal.SIGTERM, lambda *_: os._exit(0)); time.sleep(1000)"
HANDLES = """
import os, signal, sys, time
def save(*_):
    open(sys.argv[1] + "/last.txt", "w").write("saved by the handler")
    ENDING
if os.path.exists(sys.argv[1] + "/last.txt"):
    print(open(sys.argv[1] + "/last.txt").read())
    sys.exit()
signal.signal(signal.NAME, save)
assert signal.getsignal(signal.NAME) is save
print("score 1", flush=True)
time.sleep(1000)
"""
EARLY_GRACE = '[clusters.local]\nwalltime = "5m"\ngrace = "298s"'


def statuses(trial):
    return [attempt.status for attempt in trial.attempts]


def handling(name="SIGTERM", ending="sys.exit(0)"):
    write({"train.py": HANDLES.replace("NAME", name).replace("ENDING", ending)})


@pytest.mark.parametrize("pattern", ["acc {acc}", "epoch {step} acc {acc}"])
def test_a_killed_script_keeps_its_curve_and_its_star(pattern):
    write({"train.py": RESUMES})
    params = {"out": "{trial.dir}", "then": KILL}
    run = expman.run(expman.script("train.py"), params, parse=pattern, maximize="acc:max")
    assert statuses(run.best) == ["interrupted", "interrupted", "complete"]
    assert curve(run.best, "acc") == list(enumerate(ACCURACY))


def test_a_failed_script_keeps_its_curve_when_it_is_resumed_by_hand():
    write({"train.py": RESUMES})
    params = {"out": "{trial.dir}", "then": "assert epoch != 3"}
    run = expman.run(expman.script("train.py"), params, parse="acc {acc}").resume()
    assert statuses(run.trials[0]) == ["error", "complete"]
    assert curve(run.trials[0], "acc") == list(enumerate(ACCURACY))


def test_its_files_are_progress_at_each_walltime():
    write({"train.py": RESUMES, "expman.toml": EARLY_GRACE})
    params = {"out": "{trial.dir}", "then": WAIT}
    run = expman.run(expman.script("train.py"), params, parse="acc {acc}")
    assert run.trials[0].status == "complete"
    assert "walltime" in run.trials[0].attempts[1].reason
    assert curve(run.trials[0], "acc") == list(enumerate(ACCURACY))


def test_a_script_that_saves_files_and_starts_over_is_not_run_for_ever():
    write(
        {"train.py": RESUMES.replace("os.path.exists(last)", "False"), "expman.toml": EARLY_GRACE}
    )
    params = {"out": "{trial.dir}", "then": WAIT}
    run = expman.run(expman.script("train.py"), params, parse="acc {acc}")
    assert run.trials[0].status == "error"
    assert "did not go on from them" in run.trials[0].reason
    assert curve(run.trials[0], "acc") == list(enumerate(ACCURACY[:2]))


@pytest.mark.parametrize(
    ("save", "load"),
    [
        ("numpy.save(last, [n])", "numpy.load(last, mmap_mode='r')[0]"),
        ("safetensors.numpy.save_file({'n': numpy.array([n])}, last)", "safetensors.numpy.load_file(last)['n'][0]"),
        ("torch.save(n, last)", "torch.load(last)"),
    ],
    ids=["numpy", "safetensors", "torch"],
)  # fmt: skip
def test_a_checkpoint_is_seen_to_be_read_whatever_library_reads_it(save, load):
    write(
        {
            "train.py": f"""
import os, sys, numpy, {save.partition("(")[0].rpartition(".")[0]}, jupyter_expman as expman
last = sys.argv[1] + "/last.npy"
for n in range({load} + 1 if os.path.exists(last) else 0, 4):
    expman.current_trial().log(n=n)
    {save}
    if n == 1:
        os.kill(os.getpid(), 9)
"""
        }
    )
    (trial,) = expman.run(expman.script("train.py", args=["{trial.dir}"])).trials
    assert curve(trial, "n") == [(n, n) for n in range(4)]


def test_a_shell_program_keeps_its_curve():
    write(
        {
            "train.sh": """#!/bin/sh
n=$(cat "$1/last" 2>/dev/null || echo 0)
echo "loss $n"; echo $((n + 1)) >"$1/last"
[ "$n" = 2 ] || kill -9 $$
"""
        }
    )
    (trial,) = shell("run --parse 'loss {loss}' -- ./train.sh {trial.dir}").trials
    assert curve(trial, "loss") == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    "ending", ["sys.exit(0)", "sys.exit(143)", "os._exit(0)", "raise RuntimeError"]
)
def test_its_own_handler_runs_at_the_grace_time_and_its_exit_is_no_result(ending):
    handling(ending=ending)
    write({"expman.toml": EARLY_GRACE})
    (trial,) = expman.run(expman.script("train.py", args=["{trial.dir}"])).trials
    assert statuses(trial) == ["interrupted", "complete"]
    assert "walltime" in trial.attempts[0].reason
    assert "saved by the handler" in trial.logs()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_a_handler_is_reached_through_a_shell(name):
    handling(name)
    write({"expman.toml": EARLY_GRACE, "go.sh": f'#!/bin/sh\n{sys.executable} train.py "$1"\ntrue'})
    named = {"signal": signal.SIGUSR1} if name == "SIGUSR1" else {}
    (trial,) = expman.run(expman.command(["./go.sh", "{trial.dir}"]), **named).trials
    assert statuses(trial) == ["interrupted", "complete"]
    assert "saved by the handler" in trial.logs()


def test_a_script_with_no_handler_is_left_to_finish():
    write({"expman.toml": EARLY_GRACE, "train.py": "import time\ntime.sleep(3)"})
    (trial,) = shell("run train.py --signal usr1").trials
    assert statuses(trial) == ["complete"]
    assert "USR1, as it has no handler" in trial.warnings[0]


def test_a_signal_that_cannot_be_handled_is_refused():
    with pytest.raises(expman.ExpmanError, match="'KILL' cannot be sent. Choose from: TERM, USR1"):
        expman.run(lambda: 1, signal="KILL")


@pytest.mark.parametrize("reach", ["--full", "--batch"])
def test_its_handler_runs_when_slurm_ends_the_job(slurm, reach):
    handling()
    run = expman.run(expman.script("train.py", args=["{trial.dir}"]), cluster="slurm")
    until(lambda: "score 1" in run.refresh().trials[0].logs())
    job = run.trials[0].attempts[0].job_id
    slurm.terminate(job) if reach == "--full" else slurm.run("scancel", reach, "-s", "TERM", job)
    (trial,) = run.wait().trials
    assert statuses(trial) == ["interrupted", "complete"]
    assert "saved by the handler" in trial.logs()


def test_a_script_saves_at_its_timeout_and_goes_on_with_more_time():
    handling()
    run = expman.run(expman.script("train.py", args=["{trial.dir}"]), trial_timeout="3s")
    assert (run.trials[0].status, "trial_timeout" in run.trials[0].reason) == ("error", True)
    assert "saved by the handler" in run.resume(trial_timeout="1h").trials[0].logs()


def test_a_trial_that_stopped_at_its_timeout_goes_on_only_with_more_time():
    def train(trial, slow):
        import time

        for epoch in range(trial.restore() or 0, 4):
            trial.log(acc=epoch)
            trial.checkpoint(epoch + 1)
            while slow and epoch == 1 and not trial.should_stop:
                time.sleep(0.02)
            if trial.should_stop:
                break
        return {"epochs": epoch + 1}

    run = expman.run(train, {"slow": [False, True]}, trial_timeout="3s")
    assert [trial.status for trial in run.resume().trials] == ["complete", "stopped"]
    run.resume(trial_timeout="1h")
    assert [statuses(trial) for trial in run.trials] == [["complete"], ["stopped", "complete"]]
    assert run.table()["epochs"].tolist() == [4, 4]
    assert curve(run.trials[1], "acc") == [(n, n) for n in range(4)]


@pytest.mark.parametrize("pool", [1, 4])
@pytest.mark.parametrize("pattern", ["acc {acc}", "epoch {step} acc {acc}"])
def test_files_at_a_fixed_path_in_the_working_folder_count_too(pool, pattern):
    write({"train.py": RESUMES, "expman.toml": EARLY_GRACE})
    params = {"out": "checkpoints", "then": WAIT, "seed": range(count := max(2, pool))}
    run = expman.run(expman.script("train.py"), params, parse=pattern, pool=pool)
    assert [trial.status for trial in run.trials] == ["complete"] * count
    assert [curve(trial, "acc") for trial in run.trials] == [list(enumerate(ACCURACY))] * count


@pytest.mark.parametrize("is_command", [False, True])
@pytest.mark.parametrize("folder", ["{trial.dir}", "{trial.checkpoint_dir}"])
def test_resume_args_are_added_only_when_there_is_something_to_resume_from(folder, is_command):
    start = """
print("resume:", args.resume and os.path.basename(args.resume))
if not os.path.exists(args.out + "/notes.txt"):
    with open(args.out + "/notes.txt", "w") as file:
        file.write("not a checkpoint")
    exec(args.then)
start = int(open(args.resume).read()) if args.resume else 0
for epoch"""
    write({"train.py": re.sub(r"\nstart = .*\nfor epoch", start, RESUMES)})
    words = ["train.py", "--out", folder, "--then", KILL]
    program = expman.command(words) if is_command else expman.script(words[0], args=words[1:])
    run = expman.run(program, parse="acc {acc}", resume_args=["--resume", f"{folder}/last.txt"])
    (trial,) = run.trials
    assert curve(trial, "acc") == list(enumerate(ACCURACY))
    assert len(trial.files()) == (2 if folder == "{trial.dir}" else 0)
    trial.restart()
    given = re.findall(r"resume: (\S+)", run.wait().trials[0].logs())
    assert given == ["None", "None", "last.txt", "last.txt"] * 2


@pytest.mark.parametrize(
    ("is_script", "words", "message"),
    [(False, "--resume", "for a script or a command"), (True, "{trial.dri}", "trial.dir")],
)
def test_resume_args_that_cannot_work_are_refused(is_script, words, message):
    write({"train.py": ""})
    with pytest.raises(expman.ExpmanError, match=message):
        expman.run(expman.script("train.py") if is_script else lambda: 1, resume_args=words)


def test_a_line_that_a_stalled_worker_hears_late_is_still_covered_by_the_checkpoint():
    stalls = """
if start == 0:
    os.kill(os.getppid(), signal.SIGSTOP)
for epoch"""
    write({"train.py": RESUMES.replace("\nfor epoch", stalls)})
    then = f"time.sleep(2 * (epoch == 1)); os.kill(os.getppid(), signal.SIGCONT); {KILL}"
    run = expman.run(
        expman.script("train.py"), {"out": "{trial.dir}", "then": then}, parse="acc {acc}"
    )
    assert curve(run.trials[0], "acc") == list(enumerate(ACCURACY))
