"""What a list shows of each run, kept so that listing a thousand again opens no file."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...manager import kinds
from ...model import leads
from ...model.errors import ExpmanError, suggest
from ...model.spec import Objective, shown
from ...model.state import RunState
from ...model.status import Status
from ...model.units import format_value, parse_duration
from ...store import changes, rows
from ...store.project import Project
from ...store.run_folder import RunFolder
from ..analysis import time_left
from ..text import summary

_MOST_KEPT = 50_000
_VALUES_SEARCHED = 200  # of each parameter


@dataclass(frozen=True)
class Listed:
    id: str
    experiment: str
    number: int
    unreadable: str = ""  # why; the fields below then say nothing
    uid: str = ""
    created: float = 0
    output_path: str = ""
    note: str = ""
    status: Status = Status.ERROR
    standing: str = "unreadable"
    size: int = 0
    counts: tuple[tuple[Status, int], ...] = ()
    tally: str = ""
    cluster: str = ""
    job_folder: str = ""
    refreshed_at: float | None = None
    remarks: tuple[str, ...] = ()
    objective: Objective | None = None
    lead: leads.Lead | None = None
    left_s: float | None = None
    text: str = ""  # what a search goes through, in lower case


_kept: dict[
    str, tuple[list[str], object, Listed]
] = {}  # by path: the files that it is from, and their stamp


def listed(project: Project, experiment: str | None = None) -> list[Listed]:
    """By experiment, and then the oldest first."""
    if len(_kept) > _MOST_KEPT:
        _kept.clear()
    found, store = [], str(project.store)
    for name, number in project.numbered(experiment):
        paths, stamp, entry = _kept.get(path := f"{store}/{name}/{number}", ([], None, None))
        if entry is None or stamp != _stamp(path, paths):
            entry = _renewed(project.open(name, number))
        found.append(entry)
    return found


def _stamp(run: str, paths: list[str]) -> object:
    stats = []
    for path in paths:
        try:
            stats.append(((s := os.stat(path)).st_ino, s.st_size, s.st_mtime_ns, s.st_nlink))
        except OSError:
            stats.append((0, 0, 0, 0))
    return stats, changes.stamp(run)


def _renewed(run: RunFolder) -> Listed:
    try:
        last = [run.chapter_dir(chapter) for chapter in run.chapters()[-1:]]
        places = [
            run.spec_file,
            run.refreshed_file,
            run.journal_dir,
            run.notes_dir,
            *last,
            *run.segments(),
        ]
        # Taken first, so that a change during the reading shows the next time.
        stamp = _stamp(str(run.path), paths := [str(place) for place in places])
        entry = _read(run)
    except Exception as error:  # whatever is wrong with one run, the others are listed
        return Listed(run.id, run.experiment, run.number, summary.why_unreadable(run, error))
    _kept[str(run.path)] = paths, stamp, entry
    return entry


def _read(run: RunFolder) -> Listed:
    snapshot = run.snapshot()
    state, spec = snapshot.state, snapshot.spec
    ended = (n for n, trial in enumerate(state.trials) if trial.result)
    settings = (
        f"{name}={text}"
        for name in spec.names
        for value in spec.values(name)[:_VALUES_SEARCHED] or [""]
        for text in {str(shown(value)), format_value(shown(value))}
    )
    return Listed(
        run.id,
        run.experiment,
        run.number,
        uid=spec.uid,
        created=spec.created,
        output_path=spec.output_path,
        note=spec.note,
        status=state.status,
        standing=summary.standing(state),
        size=state.planned,
        counts=tuple(summary.counts(state).items()),
        tally=summary.tally(state),
        cluster=state.launch.cluster if state.launch else "",
        job_folder=_job_folder(run, state),
        refreshed_at=snapshot.refreshed.time,
        remarks=tuple(filter(None, (summary.reason(snapshot), snapshot.refreshed.error))),
        objective=spec.objective,
        lead=leads.lead(rows.standings(spec, state, (rows.row(run, snapshot, n) for n in ended)))
        if spec.objective
        else None,
        left_s=time_left.seconds(state, snapshot.refreshed.time),
        text="\n".join(
            [run.id, spec.function, spec.note, *run.notes().values(), *settings]
        ).casefold(),
    )


def _job_folder(run: RunFolder, state: RunState) -> str:
    if not kinds.of(run, state).has_jobs:
        return "none"
    return "cleaned up" if state.cleaned else "kept"


def matching(
    found: Iterable[Listed], since: str | None, statuses: Iterable[str], search: str | None
) -> list[Listed]:
    """Each word of `search` must be in a run's name, its notes or its parameters."""
    wanted, start = _statuses(statuses), _moment(since) if since else 0
    words = (search or "").casefold().split()
    return [
        one
        for one in found
        if (one.unreadable or one.created >= start)
        and (not wanted or one.status in wanted)
        and all(word in (one.text or one.id.casefold()) for word in words)
    ]


def _statuses(given: Iterable[str]) -> set[str]:
    known = [status.value for status in Status if status is not Status.DISCARDED]
    wanted = {word.strip().lower() for text in given for word in text.split(",")}
    for word in wanted - {*known}:
        raise ExpmanError(
            f"There is no status {word!r}.{suggest(word, known)} Choose from: {', '.join(known)}."
        )
    return wanted


def _moment(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        pass
    try:
        is_weeks = text[:-1].isdecimal() and text.endswith("w")
        ago_s = int(text[:-1]) * 7 * 86400 if is_weeks else parse_duration("since", text)
        return (datetime.now() - timedelta(seconds=ago_s)).timestamp()
    except (ExpmanError, OverflowError):
        raise ExpmanError(
            f"--since {text} is not a date or a length of time. Write 2026-03-01, 12h, 3d or 2w."
        ) from None
