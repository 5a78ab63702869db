"""A run's table for a paper: a row for each setting, with the best score in bold."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import cast

from ...model.errors import ExpmanError
from ...model.spec import Objective
from ...model.status import Status
from ...store import rows
from ...store.run_folder import RunFolder
from ..analysis import ranking, seeds
from ..protocol import replies
from ..protocol import reply_types as rt
from ..text import cells
from . import latex
from .outline import Table
from .privacy import Scrubber


def table(
    run: RunFolder, metrics: Sequence[str], top: int | None, unmask: Collection[str]
) -> tuple[str, list[str]]:
    """Return the LaTeX, and what its author should know."""
    if top is not None and not (isinstance(top, int) and top >= 1):
        raise ExpmanError(f"top={top!r} must be a number of rows, from 1.")
    snapshot, scrubber = run.snapshot(), Scrubber([run], unmask)
    known, objectives = rows.rows(run, snapshot), snapshot.spec.objectives
    whole = scrubber.table(replies.table_of(run, snapshot, known, brief=True))
    cells.check_metrics([whole], metrics)
    shown = cells.grouped(cast(rt.ReportTable, whole))
    kept = (row for row in shown["trials"] if row["status"] is not Status.DISCARDED)
    best_first = sorted(kept, key=lambda row: row["rank"])
    shown["trials"] = sorted(best_first[:top], key=lambda row: row["number"])
    if not shown["trials"] or not any(c["kind"] == "metric" for c in shown["columns"]):
        raise ExpmanError(f"{run.id} has no metrics for a table, as of its last refresh.")
    starred = [n for n, row in enumerate(shown["trials"]) if cells.is_starred(shown, row)]
    groups = seeds.repeated(snapshot.spec, snapshot.state)
    remarks = [
        "" if starred else f"Nothing is bold. {ranking.why_no_best(run, snapshot, known)}",
        f"{run.id} has not ended, so the table is not final." * snapshot.state.live,
        seeds.mixed_versions(groups, snapshot.state, known),
        *(
            f"{name} looks like a secret, and is masked. To show it, add --unmask {name}."
            for name in sorted(scrubber.masked)
        ),
    ]
    return _written(shown, objectives, metrics, starred), [*filter(None, remarks)]


def _written(
    table: rt.ReportTable,
    objectives: Sequence[Objective],
    metrics: Sequence[str],
    starred: list[int],
) -> str:
    """The swept parameters come first, then how far each row came, the objectives and the metrics."""
    columns = list(enumerate(table["columns"]))
    header, *body = cells.cells(table)
    texts = {name: [row[n] for row in body] for n, name in enumerate(header) if n > 1}
    names = {c["key"]: c["name"] for _, c in columns if c["kind"] == "metric"}
    goals = {names.get(o.label, o.label): "↑" if o.maximize else "↓" for o in objectives}
    labels = [
        (c["name"], texts[c["name"]])
        for _, c in columns
        if (c["swept"] or c["kind"] in ("version", "parent")) and c["name"] in texts
    ]
    if table["seeds"] or any(row["status"] is not Status.COMPLETE for row in table["trials"]):
        labels.append((header[1], [row[1] for row in body]))
    measured = [n for n in dict.fromkeys([*goals, *map(names.get, metrics or names)]) if n in texts]
    scores = [(f"{name} {goals.get(name, '')}".strip(), texts[name]) for name in measured if name]
    headings, contents = zip(*labels, *scores, strict=True)
    bold = {
        (row, n) for n, name in enumerate(measured, len(labels)) if name in goals for row in starred
    }
    about = f"{table['id']}." + " Mean and standard deviation over seeds." * bool(table["seeds"])
    found = Table(headings, [*zip(*contents, strict=True)])
    return latex.booktabs(found, len(labels), bold, about)
