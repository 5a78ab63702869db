"""Tables where nothing can be clicked, as text or plain HTML: a run's results, and how runs differ."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from ...manager.masks import Masks
from ...model.status import FAILED
from ...store import rows
from ...store.run_folder import RunFolder
from ..protocol import replies
from ..protocol import reply_types as rt
from . import cells, problems, provenance, summary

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
        snapshot, masks = run.snapshot(), Masks([run])
        state, known = snapshot.state, rows.rows(run, snapshot)
        table = replies.table_of(run, snapshot, known, brief=True)
        starred = _starred(table)
        # Where not all fit, the best and the failed are among those shown.
        first = sorted(
            table["trials"],
            key=lambda r: (r["number"] not in starred, r["status"] not in FAILED, r["rank"]),
        )
        shown = sorted(first[:limit], key=lambda row: row["rank" if like_the_view else "number"])
        for row in shown:
            row["on_front"] = row["number"] in starred
        constants = _constants(table) if like_the_view else []
        order = [n for n in range(len(table["columns"])) if n not in constants]
        if like_the_view:
            goals = {("metric", objective.label) for objective in snapshot.spec.objectives}
            order.sort(
                key=lambda n: (table["columns"][n]["kind"], table["columns"][n]["key"]) not in goals
            )
        table["trials"] = [_masked(table, row, masks) for row in shown]
        settings = ", ".join(
            f"{table['columns'][n]['name']}={cells.text_of(table['trials'][0]['values'][n]) or None}"
            for n in constants
        )
        notes = [
            settings and f"In every trial: {settings}",
            table["note"] and f"Note: {masks.text(table['note'])}",
            *map(masks.message, (table["reason"], *problems.remarks(known), *table["problems"])),
            problems.after_errors(run, state),
        ]
        if len(shown) < len(known):
            notes.append(
                f"{len(known) - len(shown):,} more trials are in expman.get({run.id!r}).table()."
            )
        notes.append(table["lead"])
        if table["seeds"] and table["best"] is not None and len(table["objectives"]) == 1:
            notes.append(
                f"Its best trial is {table['best']}, with {cells.text_of(table['best_score'])}."
            )
        if state.live:
            notes.append(f"Last refreshed: {summary.format_time(snapshot.refreshed.time)}.")
        title = ", ".join(
            filter(None, [summary.headline(run, state), summary.time_needed(snapshot, known)])
        )
        return cls(title, cells.cells(table, order), [note for note in notes if note])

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


def _starred(table: rt.RunTable) -> set[int]:
    """With seeds, all the trials of the best setting have a star."""
    if len(table["objectives"]) > 1:
        return {row["number"] for row in table["trials"] if row.get("on_front")}
    groups = (group["members"] for group in (table["seeds"]["groups"] if table["seeds"] else ()))
    best = table["best"]
    return set() if best is None else set(next((g for g in groups if best in g), [best]))


def _constants(table: rt.RunTable) -> list[int]:
    """Return the columns of the parameters that never change."""
    trials = table["trials"]
    return [
        n
        for n, column in enumerate(table["columns"] if len(trials) > 1 else ())
        if column["kind"] == "param"
        and not column["swept"]
        and all(
            n not in row.get("lacks", ()) and row["values"][n] == trials[0]["values"][n]
            for row in trials
        )
    ]


def _masked(table: rt.RunTable, row: rt.TrialRow, masks: Masks) -> rt.TrialRow:
    values = [
        value if isinstance(value, dict) else masks.cell(column["key"], value)
        for column, value in zip(table["columns"], row["values"], strict=True)
    ]
    return {**row, "values": values}


def without_formulas(html: str) -> str:
    """Keep MathJax from reading dollar signs in users' text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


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
