"""Copies what is new and small into a run's folder: from its job folder, or from the run that it is attached to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .. import files, shared_disk
from ..log import logged
from ..metrics.format import good_spans
from ..model import events as ev
from ..model.state import RunState
from . import copying, logs, records
from .figures import LATEST, STEPS
from .job_folder import JobFolder
from .layout import MIRRORED, OF_ONE_COPY, Layout, attempt_name
from .run_folder import Refreshed, RunFolder

WHOLE_RUN = 0  # in place of a launch's chapter: the source is a run's folder
_STEP_BYTES = 16 << 20  # a multiple of the cell size
_JOB_LOG_BYTES = 64 << 10
_NOT_WHOLE = {*OF_ONE_COPY, "run.json", "downloaded", "trials", "journal"} - {"variables.json"}
_EDITABLE = ("notes/", "changes/")

Spans = Callable[[bytes], list[tuple[int, int]]]


def _text_spans(data: bytes) -> list[tuple[int, int]]:
    hole = data.find(b"\0")
    return [(0, len(data) if hole < 0 else hole)]


_SPANS: dict[str, Spans] = {"metrics": good_spans, "usage": good_spans, "log": _text_spans}


class Cursor(NamedTuple):
    """How much of a launch's files the project has."""

    chapter: int
    offsets: dict[str, int]  # of the files still followed
    open_attempts: list[list[int]]
    whole: dict[str, list[int]]  # the size and time of the files that are copied whole
    # Of a poll: the open attempts that had ended. It reads no usage curve of those that still run.
    had_ended: list[list[int]] | None = None

    def for_poll(self, state: RunState) -> Cursor:
        ended = [
            [n, attempt] for n, attempt in self.open_attempts if state.trials[n].end_of(attempt)
        ]
        return self._replace(had_ended=ended)


def cursor_of(run: RunFolder, chapter: int, last: Refreshed, *, verify: bool) -> Cursor:
    """Go on from the last refresh. `verify` reads all the copies, and goes back to any damage."""
    figures = (run.attempt_file(trial, attempt, LATEST) for trial, attempt in last.open_attempts)
    whole = {
        _name(run, entry.path): [entry.size, entry.mtime_ns]
        for entry in files.entries([*_others(run, chapter), *figures])
    }
    if chapter == WHOLE_RUN:  # what was edited here stays, until it changes there
        whole = {k: v for k, v in whole.items() if not k.startswith(_EDITABLE)} | _editable(run)
    if not verify:
        # A copy may have been cut short, or lost.
        offsets = {k: at for k, at in last.offsets.items() if at <= files.size_of(run.path / k)}
        return Cursor(chapter, offsets, last.open_attempts, whole)
    offsets, attempts = {}, {(trial, attempt) for trial, attempt in last.open_attempts}
    for path in _segments(run, chapter):
        scan = records.scan(files.read(path), path)
        offsets[_name(run, path)] = scan.good_bytes
        attempts |= _attempts_in(scan.events)
    state, still_open = run.snapshot().recorded, []
    for trial, attempt in sorted(attempts):
        if (end := state.trials[trial].end_of(attempt)) and not end.sizes and not end.may_still_run:
            continue
        for suffix, spans in _SPANS.items():
            path = run.attempt_file(trial, attempt, suffix)
            first = next(iter(spans(files.read(path))), (0, 0))
            offsets[_name(run, path)] = 0 if first[0] else first[1]
        if not _finish(run, state, offsets, trial, attempt):
            still_open.append([trial, attempt])
    return Cursor(chapter, offsets, still_open, whole)


def mirror(
    job: JobFolder, run: RunFolder, cursor: Cursor, last: Refreshed, *, only_ended: bool = False
) -> Refreshed:
    """Copy on from the cursor. With `only_ended`, attempts that still run are left for later.

    Only good records are written, each at its offset in the source. So a copy can be repeated,
    or made twice at once, and the cursor waits at a hole until NFS has filled it.
    """
    offsets = dict(cursor.offsets)

    def keep(path: Path, start: int, data: bytes, spans: Spans) -> None:
        name = _name(job, path)
        for begin, end in spans(data):
            if begin < end:
                files.write_at(job.twin(path, run), start + begin, data[begin:end])
                if start + begin == offsets.get(name, 0):
                    offsets[name] = start + end

    news, attempts, ended = _journal_news(job, cursor)
    due = attempts
    if only_ended:
        before = run.recorded()
        running = {(n, before.trials[n].next_attempt - 1) for n in before.running}
        begun = set(attempts) - {(trial, attempt) for trial, attempt in cursor.open_attempts}
        due = sorted(set(attempts) - ((running | begun) - ended))
    # The attempts' files go first: whoever sees an attempt end also finds all that it logged.
    for pair in due:
        for path, start, data in _attempt_news(job, cursor, *pair, pair in ended):
            if spans := _SPANS.get(path.suffix[1:]):
                keep(path, start, data, spans)
            elif data:
                files.write(job.twin(path, run), data)
            else:  # the folder alone, which tells that a running attempt has figures
                files.make_folder(job.twin(path, run))
    copied = _keep_whole(job, run, _whole_news(job, cursor, due))
    if edited := {name: stamp for name, stamp in copied.items() if name.startswith(_EDITABLE)}:
        files.write_json(run.path / MIRRORED, {"files": _editable(run) | edited})
    for path, start, data in news:
        keep(path, start, data, records.good_spans)
    state = run.recorded()
    still_open = [list(pair) for pair in attempts if not _finish(run, state, offsets, *pair)]
    return replace(last, offsets=offsets, open_attempts=still_open)


def mirror_job_logs(job: JobFolder, run: RunFolder, cursor: Cursor) -> None:
    """Keep the end of each job's own log."""
    _keep_whole(job, run, _job_log_news(job, cursor))


def _keep_whole(
    job: JobFolder, run: RunFolder, news: Iterable[tuple[files.Entry, bytes | None]]
) -> dict[str, list[int]]:
    """Return the size and time of each file that was copied."""
    copied = {}
    for entry, data in news:
        if data is None:
            with suppress(FileNotFoundError, PermissionError):  # it has gone, or is a colleague's
                copying.copy(entry, job, run)
            continue
        files.write(copy := job.twin(entry.path, run), data, mode=entry.mode)
        with suppress(OSError):
            os.utime(copy, ns=(entry.mtime_ns, entry.mtime_ns))
        copied[_name(job, entry.path)] = [entry.size, entry.mtime_ns]
    return copied


def rehearse(job: JobFolder, cursor: Cursor) -> None:
    """Read all that a refresh of a healthy run will, and keep none of it."""
    _, attempts, ended = _journal_news(job, cursor)
    for pair in attempts:
        for _ in _attempt_news(job, cursor, *pair, pair in ended):
            pass
        if pair not in ended:
            job.read_exit(*pair)
    for _ in chain(_whole_news(job, cursor, attempts), _job_log_news(job, cursor)):
        pass
    job.exists()


def _name(folder: Layout, path: Path) -> str:
    return "/".join(path.parts[len(folder.path.parts) :])


def _segments(folder: Layout, chapter: int) -> list[Path]:
    if chapter == WHOLE_RUN:
        return folder.segments()
    return [folder.segment(chapter, g) for g in folder.generations(chapter) if g]


def _others(folder: Layout, chapter: int) -> list[Path]:
    """Return where the files are that belong to no trial, and are copied whole."""
    if chapter != WHOLE_RUN:
        return [folder.job_logs_dir(chapter)]
    names = set(folder.call(files.names_in, folder.path)) - _NOT_WHOLE
    return [folder.path / name for name in sorted(names)]


def _editable(run: RunFolder) -> dict[str, list[int]]:
    """Return the size and time that each note and change had at the source, when it was copied."""
    with logged(f"tell what was copied into {run}", files.DamagedError):
        known = (files.read_json(run.path / MIRRORED) or {}).get("files", {})
        return {name: stamp for name, stamp in known.items() if name.startswith(_EDITABLE)}
    return {}


def _attempts_in(events: Iterable[ev.Event]) -> set[tuple[int, int]]:
    kinds = ev.AttemptStarted, ev.AttemptEnded
    return {(event.trial, event.attempt) for event in events if isinstance(event, kinds)}


def _ended_in(events: Iterable[ev.Event]) -> set[tuple[int, int]]:
    """An attempt that was given up may have written more by the time that a later one went on from it."""
    ends = [event for event in events if isinstance(event, ev.AttemptEnded)]
    return _attempts_in(ends) | {(e.trial, e.goes_on_from[0]) for e in ends if e.goes_on_from}


def _journal_news(
    job: JobFolder, cursor: Cursor
) -> tuple[list[tuple[Path, int, bytes]], list[tuple[int, int]], set[tuple[int, int]]]:
    """Return the journal's new bytes, the attempts whose files may have grown, and those that have just ended."""
    news, events, sizes = [], [], dict[int, int]()
    for path in _segments(job, cursor.chapter):
        start = cursor.offsets.get(_name(job, path), 0)
        scan = records.scan(data := job.call(files.read, path, start), path)
        generation, size = records.follows(scan.events) or (0, 0)
        if generation and sizes.get(generation, 0) < size:
            break  # this driver knew more than the disk shows here yet
        news.append((path, start, data))
        events += scan.events
        sizes[int(path.parent.name)] = start + scan.size
    attempts = {(trial, attempt) for trial, attempt in cursor.open_attempts} | _attempts_in(events)
    return news, sorted(attempts | (ended := _ended_in(events))), ended


def _attempt_news(
    job: JobFolder, cursor: Cursor, trial: int, attempt: int, just_ended: bool
) -> Iterator[tuple[Path, int, bytes]]:
    names, start = job.call(shared_disk.listing, job.trial_dir(trial)), 0
    if f"{attempt}.{STEPS}" in names:
        yield job.attempt_file(trial, attempt, STEPS), 0, b""
    has_usage = just_ended or cursor.had_ended is None or [trial, attempt] in cursor.had_ended
    for suffix in _SPANS:
        if f"{attempt}.{suffix}" not in names or (suffix == "usage" and not has_usage):
            continue
        path = job.attempt_file(trial, attempt, suffix)
        start = cursor.offsets.get(attempt_name(trial, attempt, suffix), 0)
        while data := job.call(files.read, path, start, _STEP_BYTES):
            yield path, start, data
            start += len(data)
            if len(data) < _STEP_BYTES:
                break
    if start >= logs.HEAD_BYTES and f"{attempt}.tail" in names:  # the log came last
        if data := job.call(files.read, tail := job.attempt_file(trial, attempt, "tail")):
            yield tail, 0, data


def _whole_news(
    job: JobFolder, cursor: Cursor, attempts: list[tuple[int, int]]
) -> Iterator[tuple[files.Entry, bytes | None]]:
    """Yield the changed figures without a step, and a whole run's other files. A large one comes without its data."""
    places = [job.attempt_file(*pair, LATEST) for pair in attempts]
    places += _others(job, WHOLE_RUN) if cursor.chapter == WHOLE_RUN else []
    for entry in job.call(files.entries, places):
        stamp = [entry.size, entry.mtime_ns]
        if not entry.link and cursor.whole.get(_name(job, entry.path)) != stamp:
            data = None
            with suppress(PermissionError):
                data = job.call(files.read, entry.path) if entry.size <= _STEP_BYTES else None
            yield entry, data


def _job_log_news(job: JobFolder, cursor: Cursor) -> Iterator[tuple[files.Entry, bytes]]:
    for entry in job.call(files.entries, [job.job_logs_dir(cursor.chapter)]):
        size, mtime_ns = cursor.whole.get(_name(job, entry.path), (-1, 0))
        start = max(0, entry.size - _JOB_LOG_BYTES)
        is_rewritten = start or entry.path.suffix != ".log"  # its copy can change at the same size
        if entry.size - start != size or (is_rewritten and entry.mtime_ns > mtime_ns):
            yield entry, job.call(files.read, entry.path, start, _JOB_LOG_BYTES)


def _finish(
    run: RunFolder, state: RunState, offsets: dict[str, int], trial: int, attempt: int
) -> bool:
    """Stop following an attempt if it has ended, and its copies are as long as it said."""
    end = state.trials[trial].end_of(attempt)
    if end is None:
        return False
    names = {suffix: attempt_name(trial, attempt, suffix) for suffix in _SPANS}
    for suffix in end.sizes.keys() & {"tail", LATEST}:
        if files.total_size(run.attempt_file(trial, attempt, suffix)) != end.sizes[suffix]:
            return False
    for suffix, name in names.items():
        if offsets.get(name, 0) < (size := state.trials[trial].size_of(attempt, suffix)):
            # The source may have been purged or damaged since an earlier refresh copied it whole.
            first = next(iter(_SPANS[suffix](files.read(run.path / name))), (0, 0))
            if first[0] or first[1] < size:
                return False
    for name in names.values():
        offsets.pop(name, None)
    return True
