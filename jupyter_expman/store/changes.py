"""What a user has changed about a run beside its journal: its note, its objectives, and later scores."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from .. import files
from ..log import logged
from ..model import events as ev
from ..model.spec import Objective, RunSpec, Scalar
from ..model.state import RunState

FOLDER = "changes"
_NOTE, _RANKED, _EVALUATED, _WARNING = "note", "objectives", "evaluated-", "warning-"
_UNREAD = "extension-"
Stamp = tuple[tuple[str, int, int, int], ...]


@dataclass(frozen=True)
class Evaluation:
    """What one call of `evaluate` has found so far. Its own run, if that is still there, has the logs."""

    run: str
    uid: str
    created: float
    name: str
    fingerprint: str
    is_live: bool
    attempts: dict[str, int]  # by trial: the attempt whose result it scores
    values: dict[str, dict[str, Scalar]] = field(default_factory=dict)  # by trial
    errors: dict[str, str] = field(default_factory=dict)  # by trial
    refusal: str = ""  # why none of it counts

    @property
    def columns(self) -> set[str]:
        return {name for values in self.values.values() for name in values}


@dataclass
class Cell:
    """What one function gave for one trial."""

    attempt: int
    values: dict[str, Scalar]
    error: str = ""


@dataclass
class Changes:
    stamp: Stamp = ()
    note: str | None = None
    ranking: ev.Ranked | None = None  # it waits here until the journal has it
    evaluations: list[Evaluation] = field(default_factory=list)  # the oldest first
    warnings: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(
        default_factory=dict
    )  # the keys of extensions that no driver answered, by request

    def unrecorded_ranking(self, state: RunState) -> ev.Ranked | None:
        return self.ranking if self.ranking and self.ranking.request not in state.requests else None

    def spec_now(self, submitted: RunSpec, state: RunState) -> RunSpec:
        """Return the spec with what was added, ranked or noted since the submission."""
        spec = state.spec_now(submitted)
        spec = spec if self.note is None else replace(spec, note=self.note)
        ranked = self.unrecorded_ranking(state)
        objectives = [Objective(**one) for one in ranked.objectives] if ranked else state.objectives
        return spec if objectives is None else spec.ranked_by(objectives)

    @cached_property
    def cells(self) -> dict[str, dict[int, Cell]]:
        """By function, then by trial. A changed function takes its columns over from the one before."""
        found: dict[str, dict[int, Cell]] = {}
        names: dict[str, str] = {}
        for one in (one for one in self.evaluations if not one.refusal):
            key, own = one.fingerprint or one.uid, one.columns
            for other in [other for other in found if other != key]:
                theirs = {name for cell in found[other].values() for name in cell.values}
                # One that only ever failed has no columns, and is known by its name.
                if theirs & own or (names[other] == one.name and not theirs):
                    # What is left of it stays, under a key by which it no longer counts as done.
                    rest = {
                        n: replace(
                            c, values={k: v for k, v in c.values.items() if k not in own}, error=""
                        )
                        for n, c in found.pop(other).items()
                    }
                    found[f"{other}-{one.uid}"], names[f"{other}-{one.uid}"] = rest, names[other]
            cells, names[key] = found.setdefault(key, {}), one.name
            for trial, values in one.values.items():
                cells[int(trial)] = Cell(one.attempts[trial], values)
            for trial, error in one.errors.items():
                cells[int(trial)] = Cell(one.attempts[trial], {}, error)
        return found

    def of_trial(self, trial: int, attempt: int) -> list[Cell]:
        """A trial that was restarted has another model, so its earlier scores go."""
        found = (cells.get(trial) for cells in self.cells.values())
        return [cell for cell in found if cell and cell.attempt == attempt]


def stamp(run: Path | str) -> Stamp:
    found = []
    with suppress(FileNotFoundError), os.scandir(f"{run}/{FOLDER}") as entries:
        for entry in entries:
            if not entry.name.startswith(files.TEMPORARY_PREFIX):
                with suppress(FileNotFoundError):
                    found.append((entry.name, (s := entry.stat()).st_ino, s.st_size, s.st_mtime_ns))
    return tuple(sorted(found))


def read(run: Path, known: Changes) -> Changes:
    """Return what is `known` itself, unless a file has changed."""
    if (now := stamp(run)) == known.stamp:
        return known
    found = Changes(now)
    for path in (run / FOLDER / name for name, *_ in now):
        try:
            _read_into(found, path)
        except (files.DamagedError, KeyError, TypeError):
            found.warnings.append(f"{path} is damaged, so the change that it records is ignored.")
    found.evaluations.sort(key=lambda one: one.created)
    return found


def _read_into(found: Changes, path: Path) -> None:
    if path.name == _NOTE:
        found.note = files.read(path).decode(errors="replace")
    elif path.name.startswith(_WARNING):
        found.warnings.append(files.read(path).decode(errors="replace"))
    elif path.name.startswith(_UNREAD):
        found.unread[path.name.removeprefix(_UNREAD)] = files.read(path).decode(errors="replace")
    elif path.name.startswith(_RANKED) and (fields := files.read_json(path)):
        objectives = [asdict(Objective(**one)) for one in fields["objectives"]]
        found.ranking = ev.Ranked(objectives=objectives, request=_request_of(path.name))
    elif path.name.startswith(_EVALUATED) and (fields := files.read_json(path)):
        files.check_known(path, Evaluation, fields)
        found.evaluations.append(Evaluation(**fields))


def write_note(run: Path, text: str) -> None:
    files.write(run / FOLDER / _NOTE, text.encode(errors="replace"), durable=True)


def _request_of(name: str) -> str:
    return name.removeprefix(f"{_RANKED}_").removesuffix(".json")


def write_ranking(run: Path, ranked: ev.Ranked) -> None:
    replaced = stamp(run)
    path = run / FOLDER / f"{_RANKED}_{ranked.request}.json"
    files.write_json(path, {"objectives": ranked.objectives}, durable=True)
    forget_rankings(run, replaced)


def forget_rankings(run: Path, known: Stamp) -> None:
    for name in (name for name, *_ in known if name.startswith(_RANKED)):
        (run / FOLDER / name).unlink(missing_ok=True)


def forget_recorded(run: Path, known: Changes, ended: RunState) -> bool:
    """Remove the ranking if an ended run's journal has it. Tell whether it did."""
    if is_recorded := bool(known.ranking and not known.unrecorded_ranking(ended)):
        forget_rankings(run, known.stamp)
    return is_recorded


def write_evaluation(run: Path, one: Evaluation) -> None:
    files.write_json(run / FOLDER / f"{_EVALUATED}{one.uid}.json", asdict(one), durable=True)


def forget_evaluation(run: Path, uid: str) -> None:
    (run / FOLDER / f"{_EVALUATED}{uid}.json").unlink(missing_ok=True)


def write_unread(run: Path, request: str, key: str) -> None:
    files.write(run / FOLDER / f"{_UNREAD}{request}", key.encode())


def write_warning(run: Path, name: str, text: str) -> None:
    with logged("keep a warning", OSError):
        files.write(run / FOLDER / f"{_WARNING}{name}", text.encode(errors="replace"))
