"""The conditions that a run's trials ran under: their data and packages, added up from their receipts."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from . import events as ev
from .status import WITH_RESULT
from .units import first_few

# A file's size, its time in nanoseconds, and a digest of its contents or "". A fourth item marks a
# file that was written after the attempt began, and so may be its own. A large folder's path ends
# in a slash, and its stamp has the number of its files and the time of their last change.
Stamp = list[Any]


def is_same(one: Stamp, other: Stamp) -> bool:
    by_digest = bool(one[2] and other[2])
    return bool(one[0] == other[0] and one[1 + by_digest] == other[1 + by_digest])


@dataclass
class Conditions:
    """No two receipts that went into one of these contradict each other."""

    files: dict[str, Stamp] = field(default_factory=dict)
    folders: dict[str, float] = field(default_factory=dict)  # by pattern, when it was read
    packages: dict[str, str] = field(default_factory=dict)
    why: list[str] = field(default_factory=list)  # how they differ from the ones before

    def differences(self, end: ev.AttemptEnded, own: Collection[str]) -> Iterator[str]:
        for path, stamp in end.read.items():
            if stamp and path not in own and not is_same(self.files.get(path, stamp), stamp):
                yield f"{path} has changed"
        for name, version in end.packages.items():
            if self.packages.get(name, version) != version:
                yield f"{name} is {version}, not {self.packages[name]}"


class Ledger:
    def __init__(self) -> None:
        self.sets = [Conditions()]
        self.own: set[str] = set()  # the files and patterns that the run's trials write
        self.variables: set[str] = set()  # that their code reads
        self.defaults: dict[int, dict[str, str]] = {}  # by version of the code, as Python literals
        self._first = 0  # the sets before it were given up, with `again`
        self._first_of: dict[int, int] = {}  # the trials that were running then
        # By trial and attempt, unless it is the first set.
        self._set_of: dict[tuple[int, int], int] = {}
        self._result_in: dict[int, int] = {}  # by trial, the set of its latest result
        self._results: Counter[int] = Counter()  # by set
        self._marks: dict[tuple[int, int], int] = {}  # by version of the code, and set

    def __copy__(self) -> Ledger:
        twin = Ledger()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        twin.sets = [Conditions(*map(copy.copy, vars(one).values())) for one in self.sets]
        return twin

    def _fitting(self, end: ev.AttemptEnded) -> int:
        places = range(self._first_of.get(end.trial, self._first), len(self.sets))
        return next(
            (n for n in places if not any(self.sets[n].differences(end, self.own))), len(self.sets)
        )

    def reduced(self, end: ev.AttemptEnded, version: int) -> ev.AttemptEnded:
        """Return an exit record without all that is known already, for the journal."""
        usual = self.defaults.get(version, {})
        defaults = {name: text for name, text in end.defaults.items() if usual.get(name) != text}
        end = replace(end, defaults=defaults, variables=sorted({*end.variables} - self.variables))
        if not _counts(end):
            own = {p: stamp for p, stamp in end.read.items() if not stamp and p not in self.own}
            return replace(end, read=own, folders={}, packages={})
        if (place := self._fitting(end)) == len(self.sets):
            return end
        known = self.sets[place]
        return replace(
            end,
            conditions=place,
            read={
                path: stamp
                for path, stamp in end.read.items()
                if path not in self.own
                and (not stamp or (path not in known.files and not stamp[3:]))
            },
            folders={
                pattern: times
                for pattern, times in end.folders.items()
                if pattern not in self.own and (pattern not in known.folders or len(times) != 1)
            },
            packages={n: v for n, v in end.packages.items() if n not in known.packages},
        )

    def add(self, end: ev.AttemptEnded, version: int) -> None:
        if end.defaults:
            self.defaults[version] = {**end.defaults, **self.defaults.get(version, {})}
        self.variables.update(end.variables)
        self.own.update(path for path, stamp in end.read.items() if not stamp)
        if _counts(end):
            place = end.conditions or self._fitting(end)
            self._enter(end, min(place, len(self.sets)))
            self._marks[version, self.set_of(end)] = self.mark(end, version)
        if end.status in WITH_RESULT:
            if end.trial in self._result_in:
                self._results[self._result_in[end.trial]] -= 1
            self._result_in[end.trial] = self.set_of(end)
            self._results[self.set_of(end)] += 1
        self._first_of.pop(end.trial, None)

    def _enter(self, end: ev.AttemptEnded, place: int) -> None:
        if place == len(self.sets):
            self.sets.append(
                Conditions(why=list(self.sets[self._first].differences(end, self.own)))
            )
        if place:
            self._set_of[end.trial, end.attempt] = place
        known = self.sets[place]
        known.packages |= end.packages
        for path, stamp in end.read.items():
            if stamp and (not stamp[3:] or f"{path} has changed" in known.why):
                known.files.setdefault(path, stamp[:3])
        for pattern, times in end.folders.items():
            if not times:
                self.own.add(pattern)
            elif pattern not in known.folders or times[1:]:
                known.folders[pattern] = max(times[-1], known.folders.get(pattern, 0))

    def learn_defaults(self, by_version: dict[str, dict[str, str]]) -> None:
        for version, texts in by_version.items():
            self.defaults[int(version)] = {**texts, **self.defaults.get(int(version), {})}

    def begin_anew(self, paths: list[str], running: Collection[int]) -> None:
        self._first_of = {**dict.fromkeys(running, self._first), **self._first_of}
        self._first = len(self.sets)
        self.sets.append(Conditions(why=[f"{path} has changed" for path in paths]))

    def set_of(self, attempt: ev.AttemptStarted | ev.AttemptEnded) -> int:
        return self._set_of.get((attempt.trial, attempt.attempt), 0)

    def mark(self, attempt: ev.AttemptStarted | ev.AttemptEnded, version: int) -> int:
        """Return the trial's `version` in the table. Other conditions count as another version."""
        if (key := (version, self.set_of(attempt))) in self._marks:
            return self._marks[key]
        is_free = not key[1] and version not in self._marks.values()
        return version if is_free else max(version, *self._marks.values(), 1) + 1

    def warning(self, attempt: ev.AttemptStarted, launch: ev.Launched | None) -> str:
        if not (place := self.set_of(attempt)) or self._results[place] == len(self._result_in):
            return ""
        why = [
            text.removeprefix(f"{launch.workdir}/" if launch else "")
            for text in self.sets[place].why
        ]
        return (
            f"It ran under other conditions than earlier trials, so it has another `version`: {first_few(why, 5)}. "
            "To compare them, restart the earlier trials."
        )

    def data(self) -> tuple[dict[str, Stamp], dict[str, float]]:
        """Return the files and the folders, each as it was last read."""
        sets = self.sets[self._first :]
        return (
            {
                p: stamp
                for one in sets
                for p, stamp in one.files.items()
                if p not in self.own and p[-1] != "/"
            },
            {p: at for one in sets for p, at in one.folders.items() if p not in self.own},
        )


def _counts(end: ev.AttemptEnded) -> bool:
    """An attempt that left nothing may have failed on the very data that has since been mended."""
    return end.status in WITH_RESULT or bool(end.checkpoint)
