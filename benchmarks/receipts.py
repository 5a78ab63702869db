"""Measures what a receipt costs a trial that does nothing but read small files, and its size.

python -m benchmarks.receipts [FILES]
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time

from jupyter_expman.worker.patches.reads import Reads

_FILE_BYTES = 4000
_PER_FOLDER = 1000


def _paths(count: int) -> list[str]:
    return [f"data/{n // _PER_FOLDER}/{n}.bin" for n in range(count)]


def _read(paths: list[str]) -> float:
    began = time.process_time()
    for path in paths:
        with open(path, "rb") as file:
            file.read()
    return time.process_time() - began


def _note(paths: list[str], reads: Reads, descriptor: int) -> float:
    """Do all that a trial's `open` does for the receipt. The difference of two whole readings is mostly noise."""
    settled, began = reads.settled, time.process_time()
    for path in paths:
        if path.rpartition("/")[0] not in settled:
            reads.opened(path, descriptor)
    return time.process_time() - began


def read_all(count: int) -> dict[str, float]:
    """In a trial."""
    paths = _paths(count)
    reading_s = min(_read(paths) for _ in range(2))
    with open(paths[0], "rb") as first:
        noting_s = _note(paths, Reads(os.getcwd()), first.fileno())
    return {"share": noting_s / reading_s, "added_us": noting_s / count * 1e6}


def main(count: int) -> None:
    import jupyter_expman as expman
    from jupyter_expman.model import events as ev
    from jupyter_expman.store.project import Project

    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        for path in _paths(count):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.truncate(_FILE_BYTES)
        run = expman.run(read_all, {"count": count}, cluster="local").wait()
        cost = run.trials[0].metrics
        (end,) = (
            e for e in Project.find().runs()[0].read_events() if isinstance(e, ev.AttemptEnded)
        )
        began = time.monotonic()
        expman.run(read_all, {"count": count}, cluster="local")
        print(
            f"{count:,} files: {cost['added_us']:.2f} µs more for each, which is {cost['share']:+.1%}. "
            f"The exit record takes {len(json.dumps(ev.to_dict(end))):,} bytes. "
            f"Run All checks them in {time.monotonic() - began:.1f} s."
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
