"""How runs were made, what they used, and how that differs between them."""

from __future__ import annotations

import difflib
import os
import time
from collections.abc import Iterable, Iterator

from ... import files
from ...freezing.capture.state import leaves
from ...manager import guards
from ...manager.launch import run_again, variables
from ...model import events as ev
from ...model.conditions import Stamp, is_same
from ...model.manifest import SCRIPT_MODULE, Manifest
from ...model.state import RunState
from ...model.units import plural
from ...store import usage as job_usage
from ...store.run_folder import RunFolder
from ..analysis import advice
from ..protocol import reply_types as rt
from ..protocol.trial_details import LOG_TAIL
from . import usage


def provenance(run: RunFolder) -> list[tuple[str, str]]:
    state = run.snapshot().state
    launch = guards.launch_of(run, state)
    manifest = run.manifest(launch.version)
    git = manifest.git or {}
    by_rule = [own for rule, own in sorted(advice.first_sizes(launch).items()) if rule]
    limit = launch.options.get("max_memory")
    facts = {
        "Cluster": f"{' on '.join(dict.fromkeys([launch.cluster, launch.scheduler]))}, {launch.mode}, pool of {state.pool}",
        **{f"Where {advice.condition(own)}": usage.of_trial(own) for own in by_rule},
        "Other trials": by_rule and usage.of_trial(launch),
        "Each trial": not by_rule and launch.ranks > 1 and f"shared by {launch.ranks} workers",
        "Each worker": not by_rule and usage.of_worker(launch),
        "Out of memory": limit and f"runs again with twice as much, up to {limit}",
        "Each job": not by_rule and launch.per_job > 1 and plural(state.per_job[""], "worker"),
        "From": run.origin,
        "Seed": str(run.submitted.seed),
        "Git": git
        and f"{str(git['commit'])[:12]} on {git['branch']}{', with uncommitted changes' * git['dirty']}",
        "Versions": ", ".join(
            f"{k} {v}" for k, v in {"Python": manifest.python_version, **manifest.versions}.items()
        ),
    }
    return [(name, str(text)) for name, text in facts.items() if text]


def sources(manifest: Manifest, others: Iterable[str] = ()) -> dict[str, str]:
    """Return the function as it was, the rest of the cells that it uses, and its modules.

    The rest also leaves out `others`, the sources of the functions that it is compared with.
    """
    rests = list(manifest.cells.values())
    for source in sorted({manifest.source, *others}, key=lambda text: (-len(text), text)):
        rests = [text.replace(source, "") for text in rests]
    cells = "\n".join(text.strip() + "\n" for text in rests)
    found = {manifest.name: manifest.source, "the rest of its cells": cells, **_values(manifest)}
    for name, module in manifest.needed_modules.items():
        if name != SCRIPT_MODULE and module["path"]:
            found[f"{name} ({os.path.basename(module['path'])})"] = module["source"]
    return {name: text for name, text in found.items() if text.strip()}


def _values(manifest: Manifest) -> dict[str, str]:
    """Write what the notebook had as assignments, so that it is shown and compared as source is."""
    kinds = {
        "the notebook's values": manifest.values.items(),
        "what the notebook changed in modules": (
            (leaves.label(tuple(place)), text) for place, text in manifest.settings
        ),
        "the notebook's settings": (
            *((f"os.environ[{name!r}]", repr(value)) for name, value in manifest.variables.items()),
            *((name.replace(":", "."), repr(value)) for name, value in manifest.modes.items()),
        ),
    }
    return {kind: "".join(f"{n} = {text}\n" for n, text in own) for kind, own in kinds.items()}


def _read_by_trials(run: RunFolder, state: RunState) -> dict[str, str]:
    """Return the variables that the trials' code read, and their data, each with a line for every one."""
    given, (stamps, folders) = variables.stored(run).get("variables"), state.conditions.data()
    launch = guards.launch_of(run, state)
    names = state.conditions.variables - {*launch.env, *run.manifest(launch.version).secrets}
    lines = [_data_line(path, stamp, launch) for path, stamp in stamps.items()]
    return {
        "Variables that the trials read": "".join(
            f"{name}={given[name]}\n" for name in sorted(names) if given and name in given
        ),
        "Data that the trials read": "".join(
            f"{line}\n"
            for line in sorted([*lines, *(os.path.relpath(one, launch.workdir) for one in folders)])
        ),
    }


def _data_line(path: str, stamp: Stamp, launch: ev.Launched) -> str:
    size, at, digest = stamp
    when = time.strftime("from %Y-%m-%d %H:%M:%S", time.localtime(at / 1e9))
    return f"{os.path.relpath(path, launch.workdir)}: {plural(size, 'byte')}, {f'digest {digest[:8]}' if digest else when}"


def _earlier_data(state: RunState, launch: ev.Launched) -> str:
    """List the files that some trials read in another state than the last."""
    ledger, (latest, _) = state.conditions, state.conditions.data()
    lines = (
        f"{_data_line(path, stamp, launch)}\n"
        for one in ledger.sets
        for path, stamp in one.files.items()
        if path not in ledger.own
        and path[-1] != "/"
        and not (path in latest and is_same(stamp, latest[path]))
    )
    return "".join(dict.fromkeys(lines))


def requirements(run: RunFolder, launch: ev.Launched) -> str:
    """List every distribution that the workers' Python has, as a requirements file does."""
    there = files.read_json(run.packages_file(launch.chapter))
    packages = there["packages"] if there else run.manifest(launch.version).packages
    first, *later = run.snapshot().state.conditions.sets
    at_submission = run.manifest(launch.version).versions
    # A package may have been upgraded while the trials waited.
    packages = packages | {
        key: version
        for name, version in first.packages.items()
        if (key := name.replace("_", "-").lower()) in packages
        and not there
        and at_submission.get(name, version) != version
    }
    others = {
        f"# Trials of another version had {name}=={version}\n": None
        for one in later
        for name, version in one.packages.items()
        if first.packages.get(name, version) != version
    }
    pinned = (
        f"{name}=={version}\n" if version else f"{name}\n" for name, version in packages.items()
    )
    return "".join([*pinned, *others])


def details(run: RunFolder) -> rt.RunDetails:
    launch = guards.launch_of(run, state := run.snapshot().state)
    manifest = run.manifest(launch.version)
    *facts, versions = provenance(run)
    read = {
        **_read_by_trials(run, state),
        "Data that trials of an earlier version read": _earlier_data(state, launch),
    }
    found: rt.RunDetails = {
        "facts": [*facts, ("Held by jobs", usage.held(job_usage.total(run))), versions],
        "texts": [(f"Source: {name}", text) for name, text in sources(manifest).items()]
        + [(name, text) for name, text in read.items() if text]
        + [("Installed packages", text) for text in [requirements(run, launch)] if text]
        + list(_job_texts(run, launch.chapter)),
    }
    if advised := usage.as_json(advice.of_run(run)):
        found["advice"] = advised
    return found


def _job_texts(run: RunFolder, chapter: int) -> Iterator[tuple[str, str]]:
    roles: list[ev.Role] = ["driver", "worker"]
    for role in roles:
        path = run.script(chapter, role)  # one with a prologue is its owner's alone
        if os.access(path, os.R_OK) and (script := files.read(path)):
            yield f"Job script: {role}", script.decode(errors="replace")
    for entry in files.entries([run.job_logs_dir(chapter)]):
        kind, _, job_id = entry.path.stem.partition("-")
        if not entry.link and kind != "usage" and (entry.size or kind == "driver"):
            log = files.read(entry.path).decode(errors="replace")[-LOG_TAIL:]
            yield f"Log: {kind}, job {job_id}", log or "This log is empty."


def _params(runs: list[RunFolder], manifests: list[Manifest]) -> Iterator[list[str]]:
    """Yield each parameter that a run was given, and each whose default differs."""
    typed = [run_again.as_typed(run.snapshot().spec) for run in runs]
    seen = [run.snapshot().state for run in runs]
    defaults = [
        {k: v for k, v in m.parameters.items() if v} or state.seen_defaults
        for m, state in zip(manifests, seen, strict=True)
    ]
    for name in dict.fromkeys(name for params in (*typed, *defaults) for name in params):
        given = [params.get(name, "") for params in typed]
        used = [text or own.get(name, "") for text, own in zip(given, defaults, strict=True)]
        if len({text.strip("'") for text in used}) > 1:
            marks = (" (default)" * bool(u and not g) for u, g in zip(used, given, strict=True))
            yield [name, *(text + mark for text, mark in zip(used, marks, strict=True))]
        elif any(given):
            yield [name, *[next(filter(None, given))] * len(runs)]


def _has_receipts(run: RunFolder) -> bool:
    state = run.snapshot().state
    return guards.launch_of(run, state).reads_format >= 3 and any(t.result for t in state.trials)


def difference(runs: list[RunFolder]) -> rt.Difference:
    """Compare each run with the first."""
    versions = [run.snapshot().state.versions or 1 for run in runs]
    manifests = [run.manifest(version) for run, version in zip(runs, versions, strict=True)]
    functions = [manifest.source for manifest in manifests]
    texts = [
        {"function" if k == m.name else k: v for k, v in sources(m, functions).items()}
        for m in manifests
    ]
    read = [_read_by_trials(run, run.snapshot().state) for run in runs]
    for name in (name for name in read[0] if all(_has_receipts(run) for run in runs)):
        for own, of_run in zip(texts, read, strict=True):
            own[name[0].lower() + name[1:]] = of_run[name]
    return {
        "params": list(_params(runs, manifests))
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
