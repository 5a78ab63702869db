"""Measures this package beside its peers, each in a fresh process, and prints a table.

python -m benchmarks.race PEERS_PYTHON [FOLDER]

In a folder that is given, the tools' stores are kept and used again.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parent.parent
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
}
_ROUNDS, _LONG_S = 5, 10.0  # what takes longer is measured once
_TRACKERS = ("trackio", "tensorboard", "mlflow")
_IMPORTS = {
    "expman": "jupyter_expman",
    "tensorboard": "torch.utils.tensorboard",
    "dask": "distributed",
}


class Race(NamedTuple):
    work: str
    title: str
    peers: tuple[str, ...]
    target: float | None  # times the fastest peer
    reads: bool = False  # the filled stores; others start empty, as a full store slows a writer


RACES = (
    Race("log", "`log` of 3 scalars", _TRACKERS, 8),
    Race("table", "table of 1,000 trials", _TRACKERS, None, reads=True),
    Race("curves", "100 × 10,000 points into a DataFrame", _TRACKERS, None, reads=True),
    Race("empty_trials", "200 empty trials, pool of 2", ("dask", "submitit"), 0.25),
    Race("torch_trials", "20 tiny torch trials, pool of 2", ("submitit",), None),
    Race("import", "`import`", ("submitit", "dask", *_TRACKERS), None),
)


def measure(python: str, tool: str, work: str, folder: Path) -> float:
    (place := folder / tool).mkdir(parents=True, exist_ok=True)
    if work == "import":
        code = f"import time; t = time.process_time(); import {_IMPORTS.get(tool, tool)}; print(time.process_time() - t)"
    else:
        code = f"from benchmarks.contenders.{tool} import {work}; print({work}() or 0)"
    own = {"PYTHONPATH": str(_ROOT), "TRACKIO_DIR": str(place), "XDG_STATE_HOME": str(place)}
    done = subprocess.run(
        [python, "-c", code],
        cwd=place,
        env={**os.environ, **_QUIET, **own},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{tool} failed at {work}:\n{done.stderr[-3000:]}")
    return float(done.stdout.split()[-1])


def _worded(seconds: float) -> str:
    factor, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def race(entry: Race, pythons: dict[str, str], folder: Path) -> str:
    times: dict[str, list[float]] = {tool: [] for tool in ("expman", *entry.peers)}
    for _ in range(_ROUNDS):  # in turns, so that a slow spell of the machine hits all alike
        for tool, taken in times.items():
            if not taken or taken[0] < _LONG_S or tool == "expman":
                with tempfile.TemporaryDirectory(dir=folder) as empty:
                    place = folder if entry.reads else Path(empty)
                    taken.append(measure(pythons[tool], tool, entry.work, place))
    medians = {tool: statistics.median(taken) for tool, taken in times.items()}
    ours = medians.pop("expman")
    ratio = min(medians.values()) / ours
    peers = ", ".join(
        f"{tool} {_worded(s)}" for tool, s in sorted(medians.items(), key=lambda pair: pair[1])
    )
    verdict = (
        f"{entry.target:g}×, {'met' if ratio >= entry.target else 'missed'}" if entry.target else ""
    )
    return f"| {entry.title} | {_worded(ours)} | {peers} | {ratio:,.2f}× | {verdict} |"


def main() -> None:
    if not sys.argv[1:]:
        sys.exit(__doc__)
    peers_python, *given = sys.argv[1:]
    pythons = {tool: os.path.abspath(peers_python) for entry in RACES for tool in entry.peers}
    pythons["expman"] = sys.executable
    with tempfile.TemporaryDirectory() as name:
        folder = Path(given[0] if given else name).absolute()
        for tool in ("expman", *_TRACKERS):
            if not (mark := folder / f"{tool}.filled").exists():
                measure(pythons[tool], tool, "fill", folder)
                mark.touch()
        print(
            "| Work | jupyter-expman | Peers | Against the fastest | Target |\n|---|---|---|---|---|"
        )
        for entry in RACES:
            print(race(entry, pythons, folder), flush=True)
        replays = (
            measure(sys.executable, "expman", "replayed_table", folder) for _ in range(_ROUNDS)
        )
        print(f"The table, replayed from the journal: {_worded(statistics.median(replays))}")


if __name__ == "__main__":
    main()
