"""Chooses what goes into a report, within the size that a notebook can bear."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from ...model import leads
from ...model.errors import ExpmanError
from ...model.standings import Setting
from ...model.units import first_few, format_value
from ...store import rows
from ...store import usage as job_usage
from ...store.run_folder import RunFolder
from ..analysis import bands, curves, ranking, search_progress, seeds
from ..protocol import replies, trial_details
from ..protocol import reply_types as rt
from ..text import problems, provenance, usage
from ..text.cells import cells, check_metrics, grouped, settings
from . import figures
from .privacy import Scrubber

FORMAT = 1
DEFAULT_TOP = 10
MAX_TOP = 50
_MAX_BYTES = 330_000  # which leaves room for the pictures
_MARKUP = 26  # bytes around a cell: the mean of the HTML and the LaTeX
_MAX_CELL = 200
_MAX_REMARK = 500
_MAX_REMARKS = 40
_MAX_ROWS = 200  # this and the following are cut into shares
_MAX_CELLS = 4000
_MAX_BUCKETS = 4500
_MAX_CURVES = 200
_MAX_DOTS = 400
_MAX_MEMBERS = 100
_MAX_FIGURE_BYTES = 50_000
_MAX_TEXT = 12_000
_MAX_DIFFERING_LINES = 300
# What those are divided by until the report fits. The table's rows, second here, are cut last.
_TIGHTER = ((1, 1), (2, 1), (2, 2), (4, 4), (8, 8), (16, 16))

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    title: str | None = None
    metrics: Sequence[str] = ()
    top: int | None = None
    source: bool = True
    unmask: Sequence[str] = ()
    keep_figures: bool = False


def contents(runs: list[RunFolder], options: Options) -> rt.Report:
    """The same results give the same contents: nothing here tells when, or where, they were read."""
    if options.top is not None and not (
        isinstance(options.top, int) and 1 <= options.top <= MAX_TOP
    ):
        raise ExpmanError(f"top={options.top!r} must be a number of trials from 1 to {MAX_TOP}.")
    scrubber = Scrubber(runs, options.unmask)
    tables = [scrubber.table(replies.run_table(run)) for run in runs]
    check_metrics(tables, options.metrics)
    difference = _difference(runs, options, scrubber)
    for tighter, rows_tighter in _TIGHTER:
        shares = len(runs) * tighter, len(runs) * rows_tighter
        parts = [
            _Part(run, table, options, *shares, scrubber).as_json()
            for run, table in zip(runs, tables, strict=True)
        ]
        if sum(_size(part, options) for part in parts) + 3 * len(str(difference)) < _MAX_BYTES:
            break
    parts[-1]["left_out"] += scrubber.account()
    report: rt.Report = {
        "title": options.title or f"Report on {', '.join(run.id for run in runs)}",
        "runs": parts,
        "difference": difference,
    }
    if len(runs) > 1:
        report["order"] = _order(runs, [part["table"] for part in parts])
    return report


def _order(runs: list[RunFolder], tables: list[rt.ReportTable]) -> rt.Order:
    """Of the rows that the report has."""
    order = replies.order(runs)
    trials = [{row["number"] for row in table["trials"]} for table in tables]
    settings = [
        {row["number"] for row in table["seeds"]["groups"]} if table["seeds"] else own
        for table, own in zip(tables, trials, strict=True)
    ]
    return {
        "trials": [(run, number) for run, number in order["trials"] if number in trials[run]],
        "settings": [(run, number) for run, number in order["settings"] if number in settings[run]],
    }


def _size(part: rt.ReportPart, options: Options) -> int:
    """All but the curves is there three times: as data, as HTML and as LaTeX."""
    counted, table = {**part, "figures": []} if options.keep_figures else part, part["table"]
    rest = {**counted, "curves": [], "bands": [], "table": {**table, "trials": [], "seeds": None}}
    printed = [*cells(table), *(cells(grouped(table)) if table["seeds"] else ())]
    in_tables = sum(len(json.dumps(cell)) + _MARKUP for row in printed for cell in row)
    return len(json.dumps(counted)) + 2 * (len(json.dumps(rest)) + in_tables)


def _difference(runs: list[RunFolder], options: Options, scrubber: Scrubber) -> rt.Difference:
    found = provenance.difference(runs)
    room = max(4, _MAX_DIFFERING_LINES // max(1, len(found["sources"])))

    def param(name: str, *values: str) -> list[str]:
        texts = [scrubber.named(name, value)[:_MAX_CELL] for value in values]
        if len(set(texts)) < len(kinds := list(dict.fromkeys(values))):  # they must still differ
            texts = [
                f"{c} (value {kinds.index(v) + 1})" for c, v in zip(texts, values, strict=True)
            ]
        return [name, *texts]

    def lines(every: list[str]) -> list[str]:
        if not options.source:
            return ["This code differs. The report was made without source code."]
        more = [f"…and {len(every) - room:,} more lines."] * (len(every) > room)
        return [scrubber.json(line)[:_MAX_CELL] for line in every[:room]] + more

    return {
        "params": [param(*row) for row in found["params"]],
        "sources": [{**source, "lines": lines(source["lines"])} for source in found["sources"]],
    }


class _Part:
    """One run's share of a report."""

    def __init__(
        self,
        run: RunFolder,
        table: rt.RunTable,
        options: Options,
        shares: int,
        row_shares: int,
        scrubber: Scrubber,
    ) -> None:
        self._run, self._table, self._options, self._shares = run, table, options, shares
        self._scrubber, self._row_shares = scrubber, row_shares
        self._best_or_first = "first" if table["best"] is None else "best"
        self._snapshot = run.snapshot()
        self._known = rows.rows(run, self._snapshot)
        self._standings = standings = rows.standings(
            self._snapshot.spec, self._snapshot.state, self._known
        )
        self._front = standings.starred if self._snapshot.spec.second_objective else []
        self._ranked = [self._known[number] for number in standings.trials]
        self._left_out: list[str] = []

    def as_json(self) -> rt.ReportPart:
        table, run = self._narrowed(), self._run
        if self._front:  # no one trial is best
            table["best"] = table["best_score"] = None
            if table["seeds"]:
                table["seeds"]["best"] = table["seeds"]["best_score"] = None
        drawn, best = self._curves(table), table["best"]
        used = usage.by_trials(
            self._snapshot.state, run.read_events(), self._snapshot.refreshed.time
        )
        facts = [
            *provenance.provenance(run),
            ("Used by trials", used),
            ("Held by jobs", usage.held(job_usage.total(run))),
        ]
        verdict = self._scrubber.json(leads.confirmed(self._standings))
        notes = self._few(
            [
                f"Trial {row['number']}: {row['note']}"
                for row in self._table["trials"]
                if row["note"]
            ],
            "notes",
        )
        params = (
            [
                (name, self._scrubber.named(name, value))
                for name, value in trial_details.params(
                    run, best, self._snapshot.state.trials[best]
                )
            ]
            if best is not None
            else None
        )
        return {
            "table": table,
            "curves": drawn,
            "bands": self._bands(table, table["seeds"]) if table["seeds"] else None,
            "best_mean": _best_mean(table),
            "best": params and [(name, self._cut(value, _MAX_CELL)) for name, value in params],
            "trials": {str(row["number"]): self._outcome(row["number"]) for row in table["trials"]},
            "notes": [verdict, *notes] if verdict else notes,
            "figures": self._figures(),
            "details": {"facts": self._scrubber.json(facts), "texts": self._source()},
            "unbeaten": self._unbeaten(),
            "left_out": list(dict.fromkeys(self._left_out)),
        }

    def _unbeaten(self) -> list[list[str]]:
        objectives, table = self._snapshot.spec.objectives, self._table
        scores, is_grouped = self._standings.scores, bool(self._standings.groups)
        if len(self._front) > (room := max(3, _MAX_REMARKS // self._shares)):
            self._left_out.append(
                f"The Pareto front has {len(self._front):,} {'settings' if is_grouped else 'trials'}, and {room} are listed."
            )
        groups = {row["number"]: row for row in table["seeds"]["groups"]} if table["seeds"] else {}

        def cells(one: Setting) -> list[str]:
            own = zip(*(scores[number] for number in one.counted), strict=True)
            row = groups.get(one.trials[0]) or table["trials"][one.trials[0]]
            return [
                first_few(one.trials, 3),
                *(seeds.Spread.of(v).text() if is_grouped else format_value(v[0]) for v in own),
                self._cut(settings(table, row), _MAX_CELL),
            ]

        body = [cells(one) for one in self._front[:room]]
        goals = (f"{o.label} ({'higher' if o.maximize else 'lower'} is better)" for o in objectives)
        return body and [["trials" if is_grouped else "trial", *goals, "parameters"], *body]

    def _cut(self, value: T, length: int) -> T | str:
        if not isinstance(value, str) or len(value) <= length:
            return value
        self._left_out.append("Long texts are shortened.")
        return value[:length] + "…"

    def _few(self, texts: list[str], what: str) -> list[str]:
        if len(texts) > (room := max(3, _MAX_REMARKS // self._shares)):
            self._left_out.append(f"{len(texts) - room:,} more {what} are left out.")
        return [self._cut(text, _MAX_REMARK) for text in texts[:room]]

    def _narrowed(self) -> rt.ReportTable:
        table, wanted = self._table, self._options.metrics
        always = [objective.metric for objective in self._snapshot.spec.objectives]
        columns = [
            n
            for n, c in enumerate(table["columns"])
            if c["kind"] != "metric" or not wanted or c["key"] in (*wanted, *always)
        ]
        room = self._options.top or max(
            1,
            min(_MAX_ROWS, _MAX_CELLS // (len(columns) + 2 * len(table["metrics"]) + 1))
            // self._row_shares,
        )
        kept = [r.number for r in self._ranked[:room]]
        if len(kept) < len(self._known):
            self._left_out.append(
                f"The table has the {self._best_or_first} {len(kept):,} of {len(self._known):,} trials."
            )
        logged = [
            n for n, name in enumerate(table["metrics"]) if not wanted or name in (*wanted, *always)
        ]

        def narrowed(row: rt.TrialRow) -> rt.TrialRow:
            return {
                **row,
                "download": "nothing",
                "has_figures": False,  # the report has the last ones, in a section of their own
                "elapsed_s": _rounded(row["elapsed_s"]),
                "values": [self._cut(row["values"][n], _MAX_CELL) for n in columns],
                "extremes": [row["extremes"][n] for n in logged],
                "note": self._cut(row["note"], _MAX_CELL),
            }

        # The parameters come first and all stay, so a row's `lacks` still holds.
        if by_seeds := table["seeds"]:
            # They are the main table, so they are cut after the trials.
            for_groups = self._options.top or min(_MAX_ROWS // self._row_shares, 2 * room)
            groups = [narrowed(row) for row in self._groups(by_seeds, max(1, for_groups))]
            by_seeds = {**by_seeds, "groups": groups}
        lasting = problems.lasting(self._run, self._snapshot, self._known)
        remarks = problems.remarks(self._known, limit=len(self._known) * 100)
        return {
            **table,
            "columns": [table["columns"][n] for n in columns],
            "metrics": [table["metrics"][n] for n in logged],
            "trials": [narrowed(table["trials"][number]) for number in kept],
            "seeds": by_seeds,
            "search": self._search(table["search"]) if table["search"] else None,
            "problems": [self._scrubber.message(text) for text in lasting],
            "refreshed_at": None,
            "cleaned": False,
            "drawable": [],
            "reason": self._scrubber.message(self._snapshot.state.reason),
            "remarks": self._few([*map(self._scrubber.message, remarks)], "failures and warnings"),
        }

    def _groups(self, by_seeds: rt.SeedGroups, room: int) -> list[rt.TrialRow]:
        every = sorted(by_seeds["groups"], key=lambda row: row["rank"])
        if len(every) > room:
            self._left_out.append(
                f"The table of means has the {self._best_or_first} {room:,} of {len(every):,} groups of seeds."
            )
        return [{**row, "members": row["members"][:_MAX_MEMBERS]} for row in every[:room]]

    def _search(self, found: rt.Search) -> rt.Search:
        room = max(20, _MAX_DOTS // self._shares)
        return {
            **found,
            "points": _rounded(search_progress.some_of(found["points"], room)),
            "records": _rounded(search_progress.some_of(found["records"], room)),
        }

    def _room_for(self, table: rt.ReportTable, lines: int) -> tuple[list[str], int]:
        """Choose the metrics to draw, and into how many buckets to merge each of their lines."""
        named = [
            name
            for name in table["metrics"]
            if not self._options.metrics or name in self._options.metrics
        ]
        named = ranking.in_chart_order(self._snapshot.spec, named)
        metrics = named[: max(1, _MAX_CURVES // self._shares // max(1, lines))]
        if omitted := [name for name in self._table["metrics"] if name not in metrics]:
            self._left_out.append(
                f"The curves of these metrics are left out: {', '.join(omitted[:10])}{', …' * (len(omitted) > 10)}."
            )
        shares = self._shares * (2 if table["seeds"] else 1)
        return metrics, min(200, max(5, _MAX_BUCKETS // shares // max(1, lines * len(metrics))))

    def _bands(self, table: rt.ReportTable, by_seeds: rt.SeedGroups) -> list[rt.Curve]:
        with_curves = [row["number"] for row in by_seeds["groups"] if any(row["extremes"])]
        groups = with_curves[: self._options.top or seeds.PLOTTED_GROUPS]
        metrics, buckets = self._room_for(table, max(len(groups), len(table["drawn"])))
        found = bands.as_json(self._run, groups if metrics else [], metrics, buckets=buckets)
        by_seeds["drawn"] = by_seeds["drawable"] = groups
        if len(groups) < len(with_curves):
            self._left_out.append(
                f"Bands are plotted for the {self._best_or_first} {len(groups)} groups of seeds."
            )
        self._left_out += filter(None, [found["problem"]])
        in_order = sorted(
            found["curves"], key=lambda c: (metrics.index(c["metric"]), groups.index(c["trial"]))
        )
        return [_rounded(curve) for curve in in_order]

    def _curves(self, table: rt.ReportTable) -> list[rt.Curve]:
        with_curves = [r.number for r in self._ranked if r.logged]
        in_table = {row["number"] for row in table["trials"]}
        trials = [n for n in with_curves if n in in_table][: self._options.top or DEFAULT_TOP]
        metrics, buckets = self._room_for(table, len(trials))
        found = curves.as_json(self._run, trials if metrics else [], metrics, buckets=buckets)
        table["drawn"] = table["drawable"] = trials
        if len(trials) < len(with_curves):
            self._left_out.append(
                f"Curves are plotted for the {self._best_or_first} {len(trials)} of {len(with_curves):,} trials."
            )
        if any(curve["lows"] for curve in found["curves"]):
            self._left_out.append(
                f"Long curves are merged into {buckets} points. Each point keeps the lowest and the highest value of its steps."
            )
        self._left_out += filter(None, [found["problem"]])
        in_order = sorted(found["curves"], key=lambda curve: metrics.index(curve["metric"]))
        return [{**_rounded(curve), "started": curve["started"]} for curve in in_order]

    def _outcome(self, number: int) -> list[str]:
        known = self._known[number]
        return [
            self._cut(self._scrubber.message(text), _MAX_CELL)
            for text in (known.reason, *known.warnings[:2])
        ]

    def _figures(self) -> list[rt.Figure]:
        room = None if self._options.keep_figures else _MAX_FIGURE_BYTES // self._shares
        ranked, top = self._standings.trials, self._options.top
        found, left_out = figures.last_ones(self._run, ranked, top, room, self._scrubber)
        self._left_out += left_out
        return found

    def _source(self) -> list[tuple[str, str]]:
        versions = self._snapshot.state.versions or 1
        manifest = self._run.manifest(versions)
        if not self._options.source or not manifest.source:
            self._left_out.append("The source code is left out.")
            return []
        if len(provenance.sources(manifest)) > 1 or versions > 1:
            self._left_out.append(
                f"Only the source code of {manifest.name} is shown, in its last frozen version."
            )
        return [
            (
                f"Source: {manifest.name}",
                self._cut(self._scrubber.json(manifest.source), _MAX_TEXT // self._shares),
            )
        ]


def _best_mean(table: rt.ReportTable) -> rt.Params | None:
    """Return the parameters of the best group of seeds, which is the first."""
    if not table["seeds"] or table["seeds"]["best"] is None:
        return None
    row = table["seeds"]["groups"][0]
    return [
        (column["key"], row["values"][n])
        for n, column in enumerate(table["columns"])
        if column["kind"] == "param" and n not in row["lacks"]
    ]


def _rounded(value: T) -> T:
    """Keep six digits of every float in a piece of JSON."""
    if isinstance(value, list | tuple):
        return cast(T, type(value)(map(_rounded, value)))
    if isinstance(value, dict):
        return cast(T, {key: _rounded(item) for key, item in value.items()})
    return cast(T, float(f"{value:.6g}")) if isinstance(value, float) else value
