"""The curves that a worker gathers for an attempt: from its printed lines, its event files and its logs."""

from __future__ import annotations

import os
import time

from ..link.messages import Start
from ..log import logged
from ..metrics.log_files import may_be_a_log
from ..metrics.patterns import LineReader, why_unmatched
from ..metrics.writer import MetricsWriter
from ..model.secrets import redacted
from ..model.units import format_duration
from ..store.layout import files_name
from ..tensorboard.trial_scalars import TrialScalars
from .assignment import Assignment
from .own_files.paths import INSIDE, OUTSIDE
from .patches import log_mirrors

_SCALARS_EVERY_S = 3.0
_SEARCH_EVERY_S = 120.0


class OtherCurves:
    def __init__(self, work: Assignment, order: Start, writer: MetricsWriter) -> None:
        self._order, self._writer, self._home = order, writer, work.folder.home(order.home)
        self._captures = work.spec.capture and not order.rank
        self._paths = work.paths(order)
        self._mirrors = log_mirrors.folder_of(work.folder, order.trial, order.attempt)
        self._lines = LineReader(() if order.rank else work.spec.parse)
        self._scalars: TrialScalars | None = None
        if order.attempt > 1 and self._has_files():
            self._followed().pass_over_present()
        self._started, self._patience_s = time.monotonic(), work.launch.silence_s
        self._scalars_due = self._started + _SCALARS_EVERY_S
        self._has_warned = False
        self._doubts: set[str] = set()

    def hear(self, printed: bytes, at: float = 0, *, is_last: bool = False) -> None:
        for values, step in (
            self._lines.feed(printed, is_last=is_last) if self._lines.patterns else ()
        ):
            self._writer.points(values, step, at)
        for pattern in self._lines.patterns:
            for doubt in {*pattern.doubts.values()} - self._doubts:
                self._doubts.add(doubt)
                self._writer.note(warning=doubt)

    def see_written(self, path: str) -> None:
        """TensorFlow writes from compiled code, which no wrapper in the trial's process sees."""
        name = os.path.basename(path)
        is_elsewhere = not path.startswith(f"{self._home.path}/")
        if self._captures and is_elsewhere and "tfevents" in name and name.endswith(".v2"):
            self._followed().follow(path)

    def tend(self, last_printed: bytes) -> None:
        now = time.monotonic()
        if now > self._scalars_due:
            self._collect(last=False)
            # Most trials write no event files, and each look is a load on the file server.
            has_any = self._scalars is not None and self._scalars.has_files
            pause_s = 0 if has_any else min((now - self._started) * 2, _SEARCH_EVERY_S)
            self._scalars_due = time.monotonic() + max(_SCALARS_EVERY_S, pause_s)
        if not self._has_warned and now > self._started + self._patience_s:
            self._has_warned = True
            for text in self.complaints(last_printed):
                self._writer.note(
                    warning=f"In its first {format_duration(self._patience_s)}: {text}"
                )

    def finish(self) -> None:
        self.hear(b"", is_last=True)
        self._collect(last=True)

    def complaints(self, last_printed: bytes) -> list[str]:
        """They leave out the trial's own numbers, so that trials share one line in a table's notes."""
        return [
            why_unmatched(pattern, redacted(last_printed.decode(errors="replace")))
            for pattern in self._lines.unmatched
        ]

    def _has_files(self) -> bool:
        name = files_name(self._order.trial, self._order.restarts)
        return self._captures and os.access(f"{self._home.trials_dir}/{name}", os.F_OK)

    def _followed(self) -> TrialScalars:
        # Only some trials have their copies of a fixed path by the time they end. All have their mirrors.
        self._scalars = self._scalars or TrialScalars(
            self._home.files_dir(self._order.trial, self._order.restarts),
            self._writer,
            (INSIDE, OUTSIDE),
        )
        return self._scalars

    def _collect(self, *, last: bool) -> None:
        if self._captures:
            with logged("find the logs that the trial writes outside its folder", OSError):
                self._find_mirrors()
                if last:
                    self._find_unmirrored()
        if self._scalars or self._has_files():
            self._followed().collect(last)

    def _find_mirrors(self) -> None:
        for folder, _, names in os.walk(self._mirrors):
            for name in names:
                self._follow_log(f"{folder}/{name}", f"{folder}/{name}")

    def _find_unmirrored(self) -> None:
        """A log that was renamed into place is read where the trial still holds it."""
        paths, notes = self._paths, self._paths.notes()
        with_others = {*notes.get("joined", ()), *notes.get("unmerged", ())}
        places = {path: path for path in notes.get("held", ())}
        places |= {path: paths.copy_of(path) for path in notes.get("copied", ())}
        for path, place in places.items():
            if path not in with_others and may_be_a_log(os.path.basename(path)):
                mirror = paths.copy_of(path, self._mirrors)
                if not os.path.exists(mirror):
                    self._follow_log(place, mirror)

    def _follow_log(self, path: str, mirror: str) -> None:
        _, *folder, _ = mirror.removeprefix(f"{self._mirrors}/").split("/")
        self._followed().follow_log(path, tuple(folder))
