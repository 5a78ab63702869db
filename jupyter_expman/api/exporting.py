"""Writes a run to a file: its table, its points, or all of it as an archive."""

from __future__ import annotations

import io
import shlex
from collections.abc import Sequence
from pathlib import Path

from .. import files
from ..manager import guards
from ..manager.share import export_import
from ..model.errors import ExpmanError, explaining
from ..model.terminal import say
from ..model.units import format_size
from ..options.declarations import FilePath
from ..store import run_files
from ..store.run_folder import RunFolder
from ..views.text import exports, provenance
from .live_progress import bytes_bar

OF_RECORDS = (".csv", ".json")


def export(
    run: RunFolder,
    to: FilePath,
    *,
    points: bool = False,
    metrics: str | Sequence[str] = (),
    top: int | None = None,
    outputs: bool = True,
    trial_files: bool = True,
    unmask: str | Sequence[str] = (),
) -> list[str]:
    """Return the remarks on the file, which are also printed."""
    path = Path(to).expanduser()
    kind = path.suffix.lower()
    metrics, unmask = ([names] if isinstance(names, str) else names for names in (metrics, unmask))
    if kind not in (*OF_RECORDS, ".tex", ".zip"):
        raise ExpmanError(
            f"--to writes a whole run's table as .csv, .json or .tex, as in: export {run.id} --to results.csv. "
            "To a .zip file, it writes the whole run."
        )
    for is_given, options, kinds in (
        (points, "--points is", OF_RECORDS),
        (metrics or top is not None, "--metrics and --top are", (".tex",)),
        (not (outputs and trial_files), "--no-outputs and --no-files are", (".zip",)),
        (unmask, "--unmask is", (".zip", ".tex")),
    ):
        if is_given and kind not in kinds:
            raise ExpmanError(f"{options} for a {' or '.join(kinds)} file, but {path} is not one.")
    with explaining(f"export {run.id}"):
        if kind == ".zip":
            return _archive(run, path, outputs, trial_files, [*unmask])
        if kind == ".tex":
            from ..views.report import paper

            text, remarks = paper.table(run, metrics, top, unmask)
            files.write(path, text.encode(errors="replace"))
        else:
            from ..views.analysis.curves import Curves

            curves = Curves(run, run.snapshot())
            write_records(exports.points(curves) if points else exports.results(run), path)
            remarks = [*filter(None, [curves.problem])]
    say(f"Wrote {path}.", *remarks)
    return remarks


def write_records(records: exports.Records, path: Path) -> None:
    is_csv = path.suffix.lower() == ".csv"
    with files.replacing(path) as file:
        # Without the byte-order mark, Excel misreads accents.
        text = io.TextIOWrapper(file, "utf-8-sig" if is_csv else "utf-8", "replace", newline="")
        (exports.write_csv if is_csv else exports.write_json)(records, text)
        text.detach()


def _archive(
    run: RunFolder, path: Path, outputs: bool, trial_files: bool, unmask: list[str]
) -> list[str]:
    def for_people() -> dict[str, bytes]:
        exports.write_csv(exports.results(run), table := io.StringIO())
        launch = guards.launch_of(run, run.snapshot().state)
        python = run.manifest(launch.version).python_version
        packages = exports.requirements(python, provenance.requirements(run, launch))
        return {
            run_files.TABLE: table.getvalue().encode("utf-8-sig", "replace"),
            run_files.REQUIREMENTS: packages.encode(),
        }

    kinds = [*["output"] * outputs, *["file", "checkpoint"] * trial_files]
    with bytes_bar(f"Exporting {run.id}") as progress:
        remarks = export_import.export(run, path, kinds, for_people, progress, unmask)
    say(
        f"Wrote {path} ({format_size(files.size_of(path))}).",
        *remarks,
        f"To open it in another project: expman import {shlex.quote(path.name)}",
        sep="\n",
    )
    return remarks
