"""What a run's live evaluations have left in its job folder: which results they have yet to score."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..log import logged
from ..model.scored import can_be_scored
from ..model.state import RunState
from .layout import Layout

_FOLDER, _BEGUN, _PROGRESS = "evaluations", "begun.json", "progress.json"


@dataclass(frozen=True)
class Progress:
    """What an evaluation tells the run that it scores."""

    scored: dict[str, int] = field(default_factory=dict)  # by trial, the attempt
    sleeper: str = ""  # the name of its launch, if that may have a job that awaits a further result
    seen: int = 0  # of the run's `results`
    wake_at: float = 0  # that job is not to start before then


def needed(folder: Layout, results: Mapping[int, int]) -> set[int]:
    """Return those of these trials that an evaluation has yet to score. Each is given with its result's attempt."""
    return _unscored(progress(folder), results)


def among(evaluations: Iterable[Progress], state: RunState, numbers: Collection[int]) -> set[int]:
    """Likewise, for one who has read their progress."""
    return _unscored(evaluations, results_of(state, numbers))


def results_of(state: RunState, numbers: Collection[int]) -> dict[int, int]:
    ends = (state.trials[number].result for number in numbers)
    return {end.trial: end.attempt for end in ends if end and can_be_scored(end)}


def _unscored(evaluations: Iterable[Progress], results: Mapping[int, int]) -> set[int]:
    return {
        number
        for one in evaluations
        for number, attempt in results.items()
        if one.scored.get(str(number)) != attempt
    }


def progress(folder: Layout) -> list[Progress]:
    """Return that of each evaluation that has not ended."""
    return [Progress(**fields) for fields in folder.call(_read_all, folder.path / _FOLDER)]


def _read_all(top: Path) -> list[dict[str, Any]]:
    return [asdict(_read(top / uid)) for uid in shared_disk.listing(top)]


def _read(own: Path) -> Progress:
    """One whose files cannot be read just now needs everything."""
    with logged("read how far an evaluation is", files.DamagedError, TypeError, OSError):
        name = _PROGRESS if _PROGRESS in shared_disk.listing(own) else _BEGUN
        return Progress(**(files.read_json(own / name) or {}))
    return Progress()


def _own(folder: Layout, uid: str) -> Path:
    """A project can come from anyone, and its uids must not lead out of the folder."""
    return folder.path / _FOLDER / (re.sub(r"\W", "", uid) or "_")


def begin(folder: Layout, uid: str, first: Progress) -> None:
    """For whoever launches the evaluation."""
    end(folder, uid)
    folder.call(files.write_json, _own(folder, uid) / _BEGUN, asdict(first), True)


def tell(folder: Layout, uid: str, now: Progress) -> None:
    """In the evaluation's driver. It never brings back a folder that was deleted."""
    if shared_disk.shows(own := _own(folder, uid)):
        files.write_json(own / _PROGRESS, asdict(now))


def end(folder: Layout, uid: str) -> None:
    folder.call(files.remove_tree, _own(folder, uid))
