"""Chooses what goes into a report, within the size that a notebook can bear."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...model import events as ev
from ...model.errors import ExpmanError, suggest
from ...model.units import format_duration, plural
from ...store.run_folder import RunFolder
from .. import curves, details, replies, rows, summary
from ..replies import Json
from .privacy import scrubber

FORMAT = 1
DEFAULT_TOP = 10
MAX_TOP = 50
_MAX_ROWS = 200  # each of these is shared among the runs
_MAX_CELLS = 4000
_MAX_BUCKETS = 4500
_MAX_CURVES = 200
_MAX_FIGURE_BYTES = 50_000
_MAX_TEXT = 12_000
_FIGURE_PIXELS = 560


@dataclass(frozen=True)
class Options:
    title: str | None = None
    metrics: Sequence[str] = ()
    top: int | None = None
    source: bool = True


def contents(runs: list[RunFolder], options: Options) -> Json:
    """The same results give the same contents: nothing here tells when, or where, they were read."""
    if options.top is not None and not (
        isinstance(options.top, int) and 1 <= options.top <= MAX_TOP
    ):
        raise ExpmanError(f"top={options.top!r} must be a number of trials from 1 to {MAX_TOP}.")
    tables = [replies.run_table(run) for run in runs]
    known = list(
        dict.fromkeys(c["key"] for t in tables for c in t["columns"] if c["kind"] == "metric")
    )
    for name in options.metrics:
        if name not in known:
            raise ExpmanError(
                f"There is no metric {name!r}.{suggest(name, known)} Choose from: {', '.join(known)}."
            )
    parts = [
        _Part(run, table, options, len(runs)).as_json()
        for run, table in zip(runs, tables, strict=True)
    ]
    difference = details.difference(runs)
    sources = [
        {**found, "lines": found["lines"][:100]}
        for found in difference["sources"]
        if found["name"] == "function"
    ]
    scrubbed: Json = scrubber(runs)(
        {
            "title": options.title or f"Report on {', '.join(run.id for run in runs)}",
            "runs": parts,
            "difference": {
                "params": [[cell[:200] for cell in row] for row in difference["params"]],
                "sources": sources if options.source else [],
            },
        }
    )
    return scrubbed


class _Part:
    """One run's share of a report."""

    def __init__(self, run: RunFolder, table: Json, options: Options, runs: int) -> None:
        self._run, self._table, self._options, self._runs = run, table, options, runs
        self._snapshot = run.snapshot()
        self._known = rows.rows(run, self._snapshot)
        self._ranked = rows.ranked(run.spec.objective, self._known)
        self._left_out: list[str] = []

    def as_json(self) -> Json:
        table, run = self._narrowed(), self._run
        drawn = self._curves(table)
        best = table["best"]
        return {
            "table": table,
            "curves": drawn,
            "best": None if best is None else details.trial(run, best)["params"],
            "trials": {str(row["number"]): self._outcome(row["number"]) for row in table["trials"]},
            "figures": self._figures(),
            "details": {
                "facts": [*details.provenance(run), ("Used", self._usage())],
                "texts": self._source(),
            },
            "left_out": self._left_out,
        }

    def _narrowed(self) -> Json:
        table, wanted = self._table, self._options.metrics
        columns = [
            n
            for n, c in enumerate(table["columns"])
            if c["kind"] != "metric" or not wanted or c["key"] in (*wanted, table["objective"])
        ]
        room = self._options.top or max(
            1,
            min(_MAX_ROWS, _MAX_CELLS // (len(columns) + 2 * len(table["metrics"]) + 1))
            // self._runs,
        )
        kept = [r.number for r in self._ranked[:room]]
        if len(kept) < len(self._known):
            self._left_out.append(
                f"The table has the best {len(kept):,} of {len(self._known):,} trials."
            )
        logged = [
            n
            for n, name in enumerate(table["metrics"])
            if not wanted or name in (*wanted, table["objective"])
        ]
        trials = [
            {
                **row,
                "download": "nothing",
                "elapsed_s": _rounded(row["elapsed_s"]),
                "values": [_rounded(row["values"][n]) for n in columns],
                "extremes": [_rounded(row["extremes"][n]) for n in logged],
            }
            for row in (table["trials"][number] for number in kept)
        ]
        return {
            **table,
            "columns": [table["columns"][n] for n in columns],
            "metrics": [table["metrics"][n] for n in logged],
            "trials": trials,
            "problems": [],
            "refreshed_at": None,
            "cleaned": False,
            "reason": self._snapshot.state.reason,
            "remarks": summary.remarks(self._known),
        }

    def _curves(self, table: Json) -> list[Json]:
        with_curves = [r.number for r in self._ranked if r.logged]
        in_table = {row["number"] for row in table["trials"]}
        trials = sorted(
            [n for n in with_curves if n in in_table][: self._options.top or DEFAULT_TOP]
        )
        named = [
            name
            for name in table["metrics"]
            if not self._options.metrics or name in self._options.metrics
        ]
        metrics = named[: max(1, _MAX_CURVES // self._runs // max(1, len(trials)))]
        buckets = min(200, max(5, _MAX_BUCKETS // self._runs // max(1, len(trials) * len(metrics))))
        found = curves.as_json(self._run, trials if metrics else [], metrics, buckets=buckets)
        table["drawn"] = table["drawable"] = trials
        if len(trials) < len(with_curves):
            self._left_out.append(
                f"Curves are drawn for the best {len(trials)} of {len(with_curves):,} trials."
            )
        if omitted := [name for name in self._table["metrics"] if name not in metrics]:
            self._left_out.append(
                f"There are no curves of {', '.join(omitted[:10])}{', …' * (len(omitted) > 10)}."
            )
        if any(curve["lows"] for curve in found["curves"]):
            self._left_out.append(
                f"Long curves are merged into {buckets} points, each with the lowest and highest value that it stands for."
            )
        self._left_out += filter(None, [found["problem"]])
        shortened = ("seconds", "values", "lows", "highs")
        return [
            {**curve, **{key: _rounded(curve[key]) for key in shortened}}
            for curve in found["curves"]
        ]

    def _outcome(self, number: int) -> list[str]:
        known = self._known[number]
        return [text[:300] for text in (known.reason, *known.warnings[:2])]

    def _figures(self) -> list[Json]:
        trials = self._snapshot.state.trials
        drew = [
            r.number
            for r in self._ranked
            if (end := trials[r.number].result) and "figures" in end.sizes
        ]
        found: list[Json] = []
        room = _MAX_FIGURE_BYTES // self._runs
        for name, path in (
            details.figures_of(self._run, drew[0], trials[drew[0]]).items() if drew else ()
        ):
            figure = _lightened(details.figure(f"{name}, of trial {drew[0]}", path), path)
            if (size := len(figure.get("png") or figure["plotly"])) > room:
                self._left_out.append(f"The figure {name!r} is too large.")
            else:
                found.append(figure)
                room -= size
        if len(drew) > 1:
            self._left_out.append(
                f"Only trial {drew[0]}'s figures are here, of {len(drew):,} trials'."
            )
        return found

    def _usage(self) -> str:
        """Count the time that attempts held their workers' cores and GPUs."""
        wall_s = core_s = gpu_s = 0.0
        launches = [e for e in self._run.read_events() if isinstance(e, ev.Launched)]
        for start, end in (a for trial in self._snapshot.state.trials for a in trial.attempts):
            launch = next((e for e in reversed(launches) if e.time <= start.time), launches[0])
            seconds = max(0.0, end.time - start.time) if end else 0
            wall_s, core_s, gpu_s = (
                wall_s + seconds,
                core_s + seconds * launch.cores,
                gpu_s + seconds * launch.gpus,
            )
        return f"{core_s / 3600:,.2f} core hours and {gpu_s / 3600:,.2f} GPU hours, in {format_duration(wall_s)} of trials"

    def _source(self) -> list[list[str]]:
        manifest = self._run.manifest(self._snapshot.state.versions or 1)
        if not self._options.source or not manifest.source:
            self._left_out.append("The source is left out.")
            return []
        if len(manifest.source) > (room := _MAX_TEXT // self._runs):
            self._left_out.append(f"The source is cut after {plural(room, 'character')}.")
        return [[f"Source: {manifest.name}", manifest.source[:room]]]


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _lightened(figure: Json, path: Path) -> Json:
    from PIL import Image

    with suppress(OSError, ValueError, KeyError):  # the view says that it is damaged
        if "plotly" in figure:
            parsed = json.loads(figure["plotly"])
            parsed["layout"].pop("template", None)
            return {**figure, "plotly": json.dumps(parsed, separators=(",", ":"))}
        with Image.open(path) as image:
            image.thumbnail((_FIGURE_PIXELS, _FIGURE_PIXELS))
            return {**figure, "png": small_png(image)}
    return figure


def small_png(image: Any) -> str:
    """Return it in base64, with a palette: a chart then takes a third of the bytes."""
    from PIL import Image

    buffer, paper = io.BytesIO(), Image.new("RGBA", image.size, "white")
    flat = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    flat.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        buffer, "png", optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()
