"""A trial's figures and texts on the disk.

One with a step is a point in the attempt's metrics file, so attempts are joined as they are for
curves. The point's value names a file in `<attempt>.steps/`, which a refresh does not copy.
One without a step is a file in `<attempt>.figures/`, which a refresh does copy.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from .. import files, shared_disk
from ..metrics.format import FIGURE, FIGURES
from ..model.state import TrialState
from .layout import Layout, attempt_name

LATEST, STEPS = "figures", "steps"  # the suffixes of an attempt's two folders
SUFFIXES = ("png", "json", "txt")
MAX_BYTES = 10 << 20
BATCH_BYTES = 16 << 20
_BATCH_FILES = 500
_MAX_NAME_BYTES = 200
_DIGITS = 12  # of a hash. With a suffix's index after them, they fit in a point's value.
_FILE = re.compile(
    rf"trials/\d+/\d+\.({LATEST}/[^/\\\0]+|{STEPS}/[0-9a-f]{{{_DIGITS}}})\.({'|'.join(SUFFIXES)})"
)


class Figure(NamedTuple):
    name: str
    step: int | None
    file: str  # from the run's folder, or from its job folder


def stem_of(name: object) -> str:
    """Return the name as a file may have it, or "" if it cannot name a figure."""
    stem = quote(name, " ", errors="replace").replace(".", "%2E") if isinstance(name, str) else ""
    return stem if len(stem) <= _MAX_NAME_BYTES else ""


def latest_file(trial: int, attempt: int, name: str, suffix: str) -> str:
    return f"{attempt_name(trial, attempt, LATEST)}/{stem_of(name)}.{suffix}"


def value_of(suffix: str, data: bytes) -> int:
    """The same contents have the same value, and so share one file."""
    return int(f"{_digest(data)}{SUFFIXES.index(suffix)}", 16)


def step_file(trial: int, attempt: int, value: int) -> str:
    return f"{attempt_name(trial, attempt, STEPS)}/{_name_of(value)}"


def step_path(metrics_file: Path, value: int) -> Path:
    return metrics_file.with_suffix(f".{STEPS}") / _name_of(value)


def _name_of(value: int) -> str:
    return f"{value // 16:0{_DIGITS}x}.{SUFFIXES[value % 16 % len(SUFFIXES)]}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def is_file_name(file: str) -> bool:
    return bool(_FILE.fullmatch(file))


def has_any(run: Layout, number: int, trial: TrialState) -> bool:
    """It reads no file, and of an attempt that has ended it needs only the record."""
    for start, end in trial.counted:
        if end and (LATEST in end.sizes or STEPS in end.sizes):
            return True
        if not end or end.may_still_run:
            if any(run.attempt_file(number, start.attempt, s).is_dir() for s in (LATEST, STEPS)):
                return True
    return False


def listed(run: Layout, number: int, trial: TrialState) -> list[Figure]:
    """Return them by name, and then by step. One without a step comes last."""
    found = [*with_steps(run, number, trial), *without_steps(run, number, trial)]
    places = {name: in_order(name) for name in {figure.name for figure in found}}
    return sorted(found, key=lambda figure: places[figure.name])


def in_order(name: str) -> tuple[list[str], str]:
    """`samples/2` comes before `samples/10`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def without_steps(run: Layout, number: int, trial: TrialState) -> list[Figure]:
    found = {}
    for start, _ in trial.counted:
        entries = files.entries([run.attempt_file(number, start.attempt, LATEST)])
        for entry in sorted(entries, key=lambda entry: entry.mtime_ns):
            if not entry.link and is_file_name(file := entry.path.relative_to(run.path).as_posix()):
                found[unquote(entry.path.stem)] = file
    return [Figure(name, None, found[name]) for name in sorted(found, key=in_order)]


def with_steps(run: Layout, number: int, trial: TrialState) -> tuple[Figure, ...]:
    if not has_any(run, number, trial):
        return ()
    entries = [
        (start.attempt, *files.entries([run.attempt_file(number, start.attempt, "metrics")]))
        for start, _ in trial.counted
    ]
    return _with_steps(run.path, number, tuple(entries))


@lru_cache(maxsize=64)
def _with_steps(
    run: Path, number: int, attempts: tuple[tuple[int, files.Entry], ...]
) -> tuple[Figure, ...]:
    """Each attempt comes with its metrics file, which serves to renew the cache."""
    from ..metrics.reader import attempts_of, read_history  # NumPy, which a trial need not import

    first, last, found = attempts[0][0], attempts[-1][0], []
    for name, series in read_history(Layout(run), number, last, FIGURES).series.items():
        points = zip(
            series.step.tolist(), attempts_of(series, last), series.value.tolist(), strict=True
        )
        by_step = {
            step: step_file(number, attempt, int(value))
            for step, attempt, value in points
            if attempt >= first and 0 <= value < 16 ** (_DIGITS + 1)
        }
        found += [Figure(name.removeprefix(FIGURE), *pair) for pair in sorted(by_step.items())]
    return tuple(found)


def read(run: Layout, file: str) -> bytes | None:
    """Return the project's copy, if it has one. A link that leads elsewhere is none."""
    path = run.path / file
    if path.is_file() and path.resolve().is_relative_to(run.path.resolve()):
        return files.read(path, 0, MAX_BYTES)
    return None


def fetched(source: Layout, wanted: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield those that the folder has whole. One round trip brings many."""
    done = 0
    while done < len(wanted):
        batch = list(wanted[done : done + _BATCH_FILES])
        contents = source.call(_read_some, source.path, batch)
        done += len(contents)
        for file, data in zip(batch, contents, strict=False):
            if data is not None:
                yield file, data


def _read_some(folder: Path, wanted: list[str]) -> list[bytes | None]:
    found, size = list[bytes | None](), 0
    for path in (folder / file for file in wanted):
        data = shared_disk.read(path, MAX_BYTES)
        found.append(data if _digest(data) == path.stem else None)
        if (size := size + len(data)) >= BATCH_BYTES:
            break
    return found
