"""Tables where nothing can be clicked, as text or plain HTML: a run's results, and how runs differ."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from ..manager.masks import Masks
from ..model import leads
from ..model.spec import RunSpec
from ..model.status import FAILED
from ..model.units import format_value
from ..store import rows, table
from ..store.run_folder import RunFolder
from . import problems, provenance, summary

MAX_ROWS = 50


@dataclass(frozen=True)
class Still:
    """A run's table, with its headline and notes."""

    title: str
    cells: list[list[str]]  # the header first
    notes: list[str]

    @classmethod
    def of(
        cls, run: RunFolder, limit: int | None = MAX_ROWS, *, like_the_view: bool = False
    ) -> Still:
        """`like_the_view` puts the best trials and the objectives first, and folds the constants."""
        snapshot = run.snapshot()
        state, known = snapshot.state, rows.rows(run, snapshot)
        standings = rows.standings(run.spec, state, known)
        lead = leads.lead(standings)
        starred = set(lead.trials if lead else ())
        columns = [*table.columns(run.spec, known), *table.peaks(run.spec, known)]
        ranked = [known[number] for number in standings.trials]
        # Where not all fit, the best and the failed are among those shown.
        first = sorted(ranked, key=lambda r: (r.number not in starred, r.status not in FAILED))
        shown = {r.number for r in first[:limit]}
        masks = Masks([run])
        columns, constants = _rearranged(run.spec, columns) if like_the_view else (columns, [])
        settings = ", ".join(f"{c.name}={_text(c, 0, masks)}" for c in constants)
        cells = [["trial", "status", *(column.name for column in columns)]]
        for r in (r for r in (ranked if like_the_view else known) if r.number in shown):
            texts = [_text(column, r.number, masks) for column in columns]
            cells.append(
                [f"{r.number}{' ★' if r.number in starred else ''}", str(r.status), *texts]
            )
        said = (
            summary.reason(snapshot),
            *problems.of_run(run, snapshot, known),
            *problems.remarks(known),
        )
        notes = [
            settings and f"In every trial: {settings}",
            run.spec.note and f"Note: {masks.text(run.spec.note)}",
            *map(masks.message, said),
            problems.after_errors(run, state),
        ]
        if len(shown) < len(known):
            notes.append(
                f"{len(known) - len(shown):,} more trials are in expman.get({run.id!r}).table()."
            )
        if lead:
            notes.append(lead.text)
        if lead and lead.setting and standings.groups and (best := standings.best) is not None:
            score = format_value(standings.scores[best][0])
            notes.append(f"Its best trial is {best}, with {score}.")
        if state.live:
            notes.append(f"Last refreshed: {summary.format_time(snapshot.refreshed.time)}.")
        title = ", ".join(
            filter(None, [summary.headline(run, state), summary.time_needed(snapshot, known)])
        )
        return cls(title, cells, [note for note in notes if note])

    def text(self) -> str:
        return "\n".join([self.title, *[aligned(self.cells)] * (len(self.cells) > 1), *self.notes])

    def html(self) -> str:
        header, *body = self.cells or [[]]
        head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
        lines = "".join(
            f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in body
        )
        lines = lines.replace(" ★</td>", "&nbsp;★</td>")  # or the star gets a line of its own
        notes = "".join(
            f'<p style="white-space:pre-wrap;margin:0.3em 0">{escape(note)}</p>'
            for note in self.notes
        )
        return without_formulas(
            f"<p><strong>{escape(self.title)}</strong></p>"
            f'<table style="margin-left:0"><thead><tr>{head}</tr></thead><tbody>{lines}</tbody></table>{notes}'
        )


def _rearranged(
    spec: RunSpec, columns: list[table.Column]
) -> tuple[list[table.Column], list[table.Column]]:
    """Return the columns with the objectives first, and apart from them the parameters that never change."""
    constants = [
        c
        for c in columns
        if c.kind == "param"
        and c.key not in spec.swept
        and len(c.values) > 1
        and not c.absent
        and len(set(c.values)) == 1
    ]
    labels = {objective.label for objective in spec.objectives}
    others = sorted(
        (c for c in columns if c not in constants),
        key=lambda c: c.kind != "metric" or c.key not in labels,
    )
    return others, constants


def without_formulas(html: str) -> str:
    """Keep MathJax from reading dollar signs in users' text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _text(column: table.Column, number: int, masks: Masks) -> str:
    value = column.values[number]
    is_empty = number in column.absent or (value is None and column.kind != "param")
    return "" if is_empty else format_value(masks.cell(column.key, value))


def difference_text(runs: list[RunFolder]) -> str:
    found = provenance.difference(runs)
    masks = Masks(runs)
    changed = [
        [name, *(masks.named(name, value) for value in values)]
        for name, *values in found["params"]
        if len(set(values)) > 1
    ]
    parts = [
        aligned([["parameter", *(run.id for run in runs)], *changed])
        if changed
        else "The parameters are the same."
    ]
    parts += [
        "\n".join([f"{d['name']}, from {runs[0].id} to {d['run']}:", *map(masks.text, d["lines"])])
        for d in found["sources"]
    ]
    return "".join(f"\n{part}\n" for part in parts) + (
        "" if found["sources"] else "The source code is the same."
    )


def aligned(cells: list[list[str]]) -> str:
    """Lay out a table for a terminal, which must not obey control characters in users' text."""
    cells = [
        ["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in cells
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
