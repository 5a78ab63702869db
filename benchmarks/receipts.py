"""Measures what a receipt costs a trial that does nothing but read small files, and its size.

python -m benchmarks.receipts [FILES]
"""

from __future__ import annotations

import builtins
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

_FILE_BYTES = 4000
_PER_FOLDER = 1000


def _paths(count: int) -> list[str]:
    return [f"data/{n // _PER_FOLDER}/{n}.bin" for n in range(count)]


def _read(paths: list[str], opener: Callable[..., Any]) -> float:
    began = time.process_time()
    for path in paths:
        with opener(path, "rb") as file:
            file.read()
    return time.process_time() - began


def read_all(count: int) -> dict[str, float]:
    """In a trial: read each folder with the receipt's `open`, and with the one that it wraps."""
    noting = builtins.open
    sides, paths = [noting, noting.__wrapped__.__wrapped__], _paths(count)  # type: ignore[attr-defined]
    totals, shares = [0.0, 0.0], list[float]()
    for start in range(0, count, _PER_FOLDER):
        _read(own := paths[start : start + _PER_FOLDER], sides[1])  # into the cache
        order = (0, 1) if len(shares) % 2 else (1, 0)
        times = {side: _read(own, sides[side]) for side in order}
        totals = [total + times[side] for side, total in enumerate(totals)]
        shares.append(times[0] / times[1] - 1)
    return {"share": statistics.median(shares), "added_us": (totals[0] - totals[1]) / count * 1e6}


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
