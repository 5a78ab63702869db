"""Brings the files of trials' figures and texts into the project, when they are asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from ... import files
from ...log import logged
from ...model.state import RunState
from ...model.status import Status
from ...store import figures
from ...store.run_folder import RunFolder
from .. import kinds


def contents(run: RunFolder, wanted: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the files that can be had. A colleague's project, which takes no copy, shows them too."""
    missing = []
    for file in dict.fromkeys(wanted):
        if (data := figures.read(run, file)) is None:
            missing.append(file)
        else:
            yield file, data
    for file, data in _from_afar(run, missing):
        with logged(f"keep a figure of {run.id}", OSError):
            files.write(run.path / file, data)
        yield file, data


def copy(run: RunFolder, wanted: Iterable[str]) -> tuple[dict[str, int], set[str]]:
    """Return the size of each file that was copied now, and the files that cannot be had."""
    missing = [file for file in dict.fromkeys(wanted) if not (run.path / file).is_file()]
    copied = {}
    for file, data in _from_afar(run, missing):
        files.write(run.path / file, data)
        copied[file] = len(data)
    return copied, {*missing} - copied.keys()


def copy_all(
    run: RunFolder, state: RunState, numbers: Iterable[int]
) -> tuple[dict[str, int], dict[int, int]]:
    """As `copy`, with what a trial may yet show again. What cannot be had is counted by trial."""
    owners = {
        figure.file: number
        for number in numbers
        if (trial := state.trials[number]).status is not Status.DISCARDED
        for life in filter(None, (trial, trial.finished, trial.given_up))
        for figure in figures.with_steps(run, number, life)
    }
    copied, lacking = copy(run, owners)
    return copied, Counter(sorted(owners[file] for file in lacking))


def why_lacking(run: RunFolder, number: int, count: int) -> str:
    return (
        f"Neither the project nor the job folder has the files of {count:,} of the figures and texts of {run.id}:{number}. "
        "If they are new, try again in a minute. Otherwise they were purged or damaged."
    )


def _from_afar(run: RunFolder, wanted: list[str]) -> Iterator[tuple[str, bytes]]:
    left, state = dict.fromkeys(wanted), run.snapshot().state
    for source in kinds.of(run, state).figure_sources(state) if left else ():
        for file, data in figures.fetched(source, list(left)):
            del left[file]
            yield file, data
