"""Copies what is new and small from a job folder into the project store."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..model import events as ev
from ..model.state import RunState
from . import cells, files, logs, records
from .job_folder import JobFolder
from .run_folder import Refreshed, RunFolder

_STEP_BYTES = 16 << 20  # a multiple of the cell size
_JOB_LOG_BYTES = 64 << 10

Spans = Callable[[bytes], list[tuple[int, int]]]


def mirror(job: JobFolder, run: RunFolder, chapter: int, cursor: Refreshed) -> Refreshed:
    """Copy on from the cursor, and return the new one.

    Only good records are written, each at its offset in the source. So a copy can be repeated,
    or made twice at once, and the cursor waits at a hole until NFS has filled it.
    """
    copier = _Copier(job, run, cursor.offsets)
    attempts = {(trial, attempt) for trial, attempt in cursor.open_attempts}
    segments = [job.segment(chapter, g) for g in job.generations(chapter) if g]
    news = [(path, copier.read(path)) for path in segments]
    for path, data in news:
        for event in records.scan(data, path).events:
            if isinstance(event, ev.AttemptStarted | ev.AttemptEnded):
                attempts.add((event.trial, event.attempt))
    # The attempts' files go first: whoever sees an attempt end also finds all that it logged.
    for trial, attempt in attempts:
        copier.copy_attempt(trial, attempt)
    for path, data in news:
        copier.keep(path, data, records.good_spans)

    state = run.snapshot().recorded
    still_open = sorted(pair for pair in attempts if not copier.finish(state, *pair))
    return replace(cursor, offsets=copier.offsets, open_attempts=[list(p) for p in still_open])


def mirror_job_logs(job: JobFolder, run: RunFolder, chapter: int) -> None:
    """Keep the end of each job's own log."""
    for path in files.walk(job.job_logs_dir(chapter)):
        size = files.size_of(path)
        if min(size, _JOB_LOG_BYTES) != files.size_of(job.twin(path, run)):
            files.write(job.twin(path, run), files.read(path, max(0, size - _JOB_LOG_BYTES)))


def _text_spans(data: bytes) -> list[tuple[int, int]]:
    hole = data.find(b"\0")
    return [(0, len(data) if hole < 0 else hole)]


_SPANS: dict[str, Spans] = {"metrics": cells.good_spans, "log": _text_spans}


class _Copier:
    def __init__(self, job: JobFolder, run: RunFolder, offsets: dict[str, int]) -> None:
        self._job, self._run = job, run
        self.offsets = dict(offsets)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._job.path).as_posix()

    def read(self, path: Path, size: int = -1) -> bytes:
        name = self._name(path)
        if self.offsets.get(name, 0) > files.size_of(self._job.twin(path, self._run)):
            del self.offsets[name]  # the copy was cut short or lost
        return files.read(path, self.offsets.get(name, 0), size)

    def keep(self, path: Path, data: bytes, spans: Spans, start: int | None = None) -> None:
        name = self._name(path)
        offset = self.offsets.get(name, 0) if start is None else start
        for begin, end in spans(data):
            if begin < end:
                files.write_at(self._job.twin(path, self._run), offset + begin, data[begin:end])
                if offset + begin == self.offsets.get(name, 0):
                    self.offsets[name] = offset + end

    def _follow(self, path: Path, spans: Spans) -> None:
        data = self.read(path, _STEP_BYTES)
        start = self.offsets.get(self._name(path), 0)
        while data:
            self.keep(path, data, spans, start)
            start += len(data)
            data = files.read(path, start, _STEP_BYTES) if len(data) == _STEP_BYTES else b""

    def copy_attempt(self, trial: int, attempt: int) -> None:
        self._follow(self._job.attempt_file(trial, attempt, "metrics"), cells.good_spans)
        log = self._job.attempt_file(trial, attempt, "log")
        self._follow(log, _text_spans)
        if self.offsets.get(self._name(log), 0) >= logs.HEAD_BYTES:
            tail = self._job.attempt_file(trial, attempt, "tail")
            if data := files.read(tail):
                files.write(self._job.twin(tail, self._run), data)

    def finish(self, state: RunState, trial: int, attempt: int) -> bool:
        """Stop following an attempt if it has ended, and its copies are as long as it said."""
        end = state.trials[trial].end_of(attempt)
        if end is None:
            return False
        paths = {suffix: self._job.attempt_file(trial, attempt, suffix) for suffix in _SPANS}
        tail_size = files.size_of(self._run.attempt_file(trial, attempt, "tail"))
        if tail_size != end.sizes.get("tail", 0) or not all(
            self._has(path, end.sizes.get(suffix, 0), _SPANS[suffix])
            for suffix, path in paths.items()
        ):
            return False
        for path in paths.values():
            self.offsets.pop(self._name(path), None)
        return True

    def _has(self, path: Path, size: int, spans: Spans) -> bool:
        if self.offsets.get(self._name(path), 0) >= size:
            return True
        # The source may have been purged or damaged since an earlier refresh copied it whole.
        first = next(iter(spans(files.read(self._job.twin(path, self._run)))), (0, 0))
        return first[0] == 0 and first[1] >= size
