"""All that is known of one trial, or of how a run was made, as JSON."""

from __future__ import annotations

import base64
import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..manager import again, guards
from ..model.errors import NotFoundError
from ..model.manifest import SCRIPT_MODULE, Manifest
from ..model.spec import shown
from ..model.state import TrialState
from ..model.units import format_duration, format_size, plural
from ..store import figures, files, rows
from ..store.logs import read_log
from ..store.run_folder import RunFolder
from . import summary
from .wire import Json, wire

_LOG_TAIL = 20_000
_MAX_FILES = 500


def trial(run: RunFolder, number: int) -> Json:
    snapshot = run.snapshot()
    known, state = rows.row(run, snapshot, number), snapshot.state.trials[number]
    start, end = state.attempts[-1] if state.attempts else (None, None)
    log = read_log(run, number, start.attempt) if start else ""
    return {
        "params": [
            [name, wire(shown(value))]
            for name, value in run.spec.params(number, state.drawn).items()
        ],
        "seed": wire(run.spec.trial_seed(number, state.drawn)),
        "reason": known.reason,
        "warnings": known.warnings,
        "error": end.error if end else "",
        "attempts": [
            {
                **{
                    name: getattr(start, name)
                    for name in ("attempt", "version", "host", "job_id", "device")
                },
                "status": end.status.value if end else None,
                "reason": end.reason if end else "",
                "elapsed_s": end.time - start.time if end else None,
                "usage": summary.usage(end, end.time - start.time) if end else "",
            }
            for start, end in state.attempts
        ],
        "log": as_on_screen(log[-_LOG_TAIL:]),
        "files": [
            {"name": name, "size": format_size(files.size_of(path))}
            for name, path in list(downloaded_files(run, number).items())[:_MAX_FILES]
        ],
        "figures": [figure(name, path) for name, path in figures_of(run, number, state).items()],
    }


def figures_of(run: RunFolder, number: int, state: TrialState) -> dict[str, Path]:
    return figures.latest(
        run, number, (start.attempt for start, _ in state.attempts[state.since_restart :])
    )


def figure(name: str, path: Path) -> Json:
    data = files.read(path)
    if path.suffix == ".json":
        return {"name": name, "plotly": data.decode(errors="replace")}
    return {"name": name, "png": base64.b64encode(data).decode()}


def downloaded_files(run: RunFolder, number: int) -> dict[str, Path]:
    """Return, by name, the trial's files in the project. A link that leads out of them is none."""
    folder, end = run.kept.files_dir(number), run.snapshot().state.trials[number].result
    found = {f"files/{path.relative_to(folder).as_posix()}": path for path in files.walk(folder)}
    if end:
        found = {"output": run.kept.attempt_file(number, end.attempt, "output"), **found}
    home = run.kept.path.resolve()
    return {
        name: path
        for name, path in found.items()
        if path.is_file() and path.resolve().is_relative_to(home)
    }


def downloaded_file(run: RunFolder, number: int, name: str) -> Path:
    if path := downloaded_files(run, number).get(name):
        return path
    raise NotFoundError(
        f"The project has no file {name!r} of {run.id}:{number}. Download the trial first."
    )


def as_on_screen(log: str) -> str:
    """Keep only the last state of each line that a progress bar drew again and again."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))


def provenance(run: RunFolder) -> list[tuple[str, str]]:
    state = run.snapshot().state
    launch = guards.launch_of(run, state)
    manifest = run.manifest(launch.version)
    share: list[Any] = [
        plural(launch.cores, "core"),
        launch.gpus and plural(launch.gpus, "GPU"),
        launch.memory_bytes and format_size(launch.memory_bytes),
        launch.walltime_s and format_duration(launch.walltime_s),
    ]
    git = manifest.git or {}
    facts = {
        "Cluster": f"{' on '.join(dict.fromkeys([launch.cluster, launch.scheduler]))}, {launch.mode}, pool of {launch.pool}",
        "Each trial": launch.ranks > 1 and f"shared by {launch.ranks} workers",
        "Each worker": ", ".join(filter(None, share)),
        "Seed": str(run.spec.seed),
        "Git": git
        and f"{str(git['commit'])[:12]} on {git['branch']}{', with uncommitted changes' * git['dirty']}",
        "Versions": ", ".join(
            f"{k} {v}" for k, v in {"Python": manifest.python_version, **manifest.versions}.items()
        ),
    }
    return [(name, str(text)) for name, text in facts.items() if text]


def sources(manifest: Manifest) -> dict[str, str]:
    """Return the function as it was, the rest of the cells that it uses, and its modules."""
    cells = "\n".join(
        text.replace(manifest.source, "").strip() + "\n" for text in manifest.cells.values()
    )
    found = {manifest.name: manifest.source, "the rest of its cells": cells}
    for name, module in manifest.modules.items():
        if name != SCRIPT_MODULE and module["path"]:
            found[f"{name} ({os.path.basename(module['path'])})"] = module["source"]
    return {name: text for name, text in found.items() if text.strip()}


def making(run: RunFolder) -> Json:
    launch = guards.launch_of(run, run.snapshot().state)
    manifest = run.manifest(launch.version)
    return {
        "facts": provenance(run),
        "texts": [[f"Source: {name}", text] for name, text in sources(manifest).items()]
        + list(_job_texts(run, launch.chapter)),
    }


def _job_texts(run: RunFolder, chapter: int) -> Iterator[list[str]]:
    for role in ("driver", "worker"):
        if script := files.read(run.launch_dir(chapter) / f"{role}.sh"):
            yield [f"Job script: {role}", script.decode(errors="replace")]
    for entry in files.entries([run.job_logs_dir(chapter)]):
        role, _, job_id = entry.path.stem.partition("-")
        if not entry.link and (entry.size or role == "driver"):
            log = files.read(entry.path).decode(errors="replace")[-_LOG_TAIL:]
            yield [f"Log: {role}, job {job_id}", log or "It printed nothing."]


def form(run: RunFolder) -> Json:
    """Return what Run again starts from."""
    launch = guards.launch_of(run, run.snapshot().state)
    typed, accepted = again.as_typed(run.spec), run.manifest(launch.version).parameters
    return {
        "params": [
            [name, typed.get(name, ""), accepted.get(name) or ""]
            for name in {**typed, **accepted}
            if name != "**"
        ],
        "mode": f"batch-{launch.mode.removeprefix('batch-')}",
        "cluster": launch.cluster,
        "pool": launch.pool,
        "max_trials": launch.options.get("max_trials") if run.spec.is_search else None,
        "max_time": launch.max_time_s and format_duration(launch.max_time_s),
        "strategy": run.spec.strategy,
        "seed": str(run.spec.seed),
    }


def difference(runs: list[RunFolder]) -> Json:
    """Compare each run with the first."""
    typed = [again.as_typed(run.spec) for run in runs]
    names = dict.fromkeys(name for params in typed for name in params)
    texts, versions = [], [run.snapshot().state.versions or 1 for run in runs]
    for run, version in zip(runs, versions, strict=True):
        manifest = run.manifest(version)
        texts.append(
            {"function" if k == manifest.name else k: v for k, v in sources(manifest).items()}
        )
    return {
        "params": [[name, *(params.get(name, "") for params in typed)] for name in names]
        + [["(code version compared)", *map(str, versions)]] * (max(versions) > 1),
        "sources": [
            {"run": run.id, "name": name, "lines": lines}
            for run, own in list(zip(runs, texts, strict=True))[1:]
            for name in {**texts[0], **own}
            if (
                lines := list(
                    difflib.unified_diff(
                        texts[0].get(name, "").splitlines(),
                        own.get(name, "").splitlines(),
                        lineterm="",
                    )
                )[2:]
            )
        ],
    }
