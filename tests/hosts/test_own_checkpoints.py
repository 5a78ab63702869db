"""A script's own checkpoints, on hosts that each cache the disk."""

from pathlib import Path

import jupyter_expman as expman

from ..support.commands import curve, write
from .running import on_hosts

# It does two epochs in a job, and then waits for its handler to save them.
SCRIPT = """
import argparse, signal, sys, time
parser = argparse.ArgumentParser()
parser.add_argument("--out")
parser.add_argument("--resume")
args = parser.parse_args()
start = int(open(args.resume).read()) if args.resume else 0
def save(*_):
    with open(args.out + "/last.txt", "w") as file:
        file.write(str(start + 2))
    sys.exit()
for epoch in (start, start + 1):
    print("loss", epoch, flush=True)
if start < 4:
    signal.signal(signal.SIGUSR1, save)
    time.sleep(1000)
"""


@on_hosts("nfs")
def test_a_script_saves_on_its_signal_and_goes_on_in_each_next_job(site):
    write({"train.py": SCRIPT})
    Path("expman.toml").write_text(
        "[clusters.slurm]\nqueue = 'c23'\nwalltime = '5m'\ngrace = '298s'"
    )
    run = expman.run(
        expman.script("train.py"),
        {"out": "{trial.dir}", "seed": [1, 2]},
        cluster="slurm",
        pool=2,
        parse="loss {loss}",
        signal="USR1",
        resume_args=["--resume", "{trial.dir}/last.txt"],
    )
    for trial in run.wait(280).trials:
        assert [a.status for a in trial.attempts] == ["interrupted", "interrupted", "complete"]
        assert curve(trial, "loss") == [(n, n) for n in range(6)]
