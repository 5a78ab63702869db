"""Exports and imports a run whose one output is large, and prints the time and memory of each.

python -m benchmarks.archive [GIGABYTES]

It needs three times that size in the temporary folder, and twice that size in memory to make the output.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAIN = """
import os
def train(gigabytes):
    return {"model": os.urandom(10**6) * round(gigabytes * 1000)}
"""


def measured(project: Path, *words: str) -> str:
    """Run one command in a process of its own."""
    began = time.monotonic()
    command = [sys.executable, "-m", "jupyter_expman", *words]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"expman {words[0]} failed.")
    cpu_s, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    return f"{time.monotonic() - began:.1f} s, {cpu_s:.1f} s of CPU, peak memory {peak_mb:.0f} MB"


def main(gigabytes: str = "5") -> None:
    for size in ("0.05", gigabytes):
        with tempfile.TemporaryDirectory() as folder:
            sender, receiver = Path(folder, "sender"), Path(folder, "receiver")
            sender.mkdir()
            receiver.mkdir()
            (sender / "train.py").write_text(TRAIN)
            measured(sender, "run", "train.py:train", f"gigabytes={size}")
            print(f"export of {size} GB:", measured(sender, "export", "train", "--to", "../a.zip"))
            print(f"import of {size} GB:", measured(receiver, "import", "../a.zip"))
            print(f"the archive has {Path(folder, 'a.zip').stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
