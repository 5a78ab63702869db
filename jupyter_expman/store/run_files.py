"""A run's files by their names, as an archive holds them."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from .. import files
from ..files import Entry
from .layout import OF_ONE_COPY, Layout, is_own
from .run_folder import RunFolder, Snapshot

KINDS = ("output", "file", "checkpoint")
TABLE, REQUIREMENTS = "table.csv", "requirements.txt"  # an archive has these for people

Form = Literal["text", "metrics", "json", "journal", "pickle", "script", "other"]
_FORMS: dict[Form, str] = {
    "text": rf"trials/\d+/\d+\.(log|middle|tail|steps/.*\.txt)|launches/\d+/logs/.*\.log|notes/\d+|{TABLE}",
    "metrics": r"trials/\d+/\d+\.metrics",
    "json": r"run\.json|changes/[^/]*\.json",
    "journal": r"journal/.*",
    "pickle": r"code/\d+/function\.pkl|objects.*",
    "script": r"launches/\d+/[^/]*\.sh",
}


def form_of(name: str) -> Form:
    """Tell how one of our own files is written."""
    return next((form for form, names in _FORMS.items() if re.fullmatch(names, name)), "other")


def name_in(folder: Layout, path: Path) -> str:
    return path.relative_to(folder.path).as_posix()


def is_of(snapshot: Snapshot, name: str) -> bool:
    """Tell whether a file of the run's folder was there by the time of the snapshot."""
    top, number, part, *_ = *name.split("/"), "", ""
    if top in ("journal", "launches") and number.isdecimal():
        return int(number) <= snapshot.chapter
    if top == "trials" and number.isdecimal():
        trials, attempt = snapshot.state.trials[int(number) :], part.partition(".")[0]
        is_later = (
            not is_own(part)
            and attempt.isdecimal()
            and trials
            and int(attempt) >= trials[0].next_attempt
        )
        return bool(trials) and not is_later
    return True


def kind_of(name: str) -> str | None:
    """Return the kind of download that a file of a run's folder is, or None if a refresh brings it."""
    top, *rest = name.split("/")
    if top != "trials" or len(rest) < 2:
        return None
    if rest[1][:1].isdigit() and not is_own(rest[1]):
        return "output" if rest[1].endswith(".output") else None
    return "checkpoint" if rest[1].startswith("checkpoint") and not is_own(rest[1]) else "file"


def entries(run: RunFolder, kinds: Collection[str]) -> dict[str, Entry]:
    is_whole = set(kinds) == set(KINDS)
    skipped = (*OF_ONE_COPY, *["downloaded"] * (not is_whole))
    places = [run.path / name for name in sorted(files.names_in(run.path)) if name not in skipped]
    found = {name_in(run, entry.path): entry for entry in files.entries(places)}
    if run.kept is not run:
        found |= {name_in(run.kept, e.path): e for e in files.entries([run.kept.trials_dir])}
    return {name: entry for name, entry in found.items() if kind_of(name) in (None, *kinds)}


def keep_in_store(folder: Path, **changes: Any) -> None:
    """Have a run from elsewhere keep its outputs in its own folder, whatever its sender chose."""
    spec_file = Layout(folder).spec_file
    fields = files.read_json(spec_file) or {}
    fields.pop("evaluates", None)  # or it would write scores into a run of this project
    files.write_json(spec_file, {**fields, "output_path": "", "fingerprint": "", **changes}, True)
