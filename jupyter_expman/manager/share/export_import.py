"""Exports a whole run as an archive, and imports one as a run of this project."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ... import files
from ...clusters import profiles, schedulers
from ...clusters.schedulers.base import NAME_PREFIX
from ...files import Entry
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, no_such_file
from ...model.names import parse_id
from ...model.units import first_few, plural
from ...options.resources import Resources
from ...store import archive, origin, private, records, run_files
from ...store.frozen_code import Code
from ...store.layout import OF_ONE_COPY, Layout
from ...store.project import JOBS_DIR, Project
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from ..sync import download, figures
from ..sync.refresh import refresh
from .export_secrets import Cleaned

_OF_A_SITE = {*Resources.model_fields} - {"env"}


def export(
    run: RunFolder,
    path: Path,
    kinds: Collection[str],
    extras: Callable[[], Mapping[str, bytes]],
    progress: archive.Progress | None = None,
    unmask: Collection[str] = (),
) -> list[str]:
    """Fetch these kinds of download, and write the archive. Return what to tell the user.

    `extras` gives further files for it, once the run is up to date.
    """
    snapshot = refresh(run, verify=True)
    guards.check_ended(run, snapshot, "exported")
    # An extension or a resume may begin at any moment. The archive has the run as it is now.
    for_people = extras()
    remarks = [*filter(None, [snapshot.refreshed.error]), *_fetch(run, snapshot, kinds, progress)]
    if kinds and (lacking := download.thinned_away(run, snapshot.state)):
        remarks.append(
            f"The archive lacks the outputs and files of {plural(len(lacking), 'trial')}, which keep_best has deleted."
        )
    with explaining(f"export {run.id}"):
        sources: dict[str, Entry | bytes] = {**run_files.entries(run, kinds)}
        unfit = [
            name
            for name, entry in sources.items()
            if isinstance(entry, Entry) and not _can_travel(name, entry)
        ]
        sources = {name: source for name, source in sources.items() if name not in unfit}
        sources = {
            name: source for name, source in sources.items() if run_files.is_of(snapshot, name)
        }
        if snapshot.verdict:
            name = run_files.name_in(run, run.segment(snapshot.chapter + 1, 0))
            sources[name] = records.encode(snapshot.verdict)
        cleaned = Cleaned(run, {**sources, **for_people}, unmask)
        archive.write(path, run.id, cleaned.sources, progress)
    if unfit:
        remarks.append(
            "These files are left out, as they link out of their trial's folder or have a name that an archive cannot hold: "
            f"{first_few([ascii(name) for name in unfit], 5)}."
        )
    return [*remarks, *cleaned.remarks()]


def _fetch(
    run: RunFolder, snapshot: Snapshot, kinds: Collection[str], progress: archive.Progress | None
) -> list[str]:
    trials = [number for number, trial in enumerate(snapshot.state.trials) if trial.attempts]
    try:
        for kind in [None] if set(kinds) == set(run_files.KINDS) else [*kinds, "log"]:
            download.download(run, trials, progress=progress, kind=kind, passes_over_thinned=True)
        with explaining(f"copy the figures of {run.id}"):
            lacking = figures.copy_all(run, snapshot.state, trials)[1]
    except ExpmanError as error:
        if isinstance(error, download.GoneError):
            return [
                f"Some files are missing in this project, so the archive lacks them too:\n{error}"
            ]
        raise ExpmanError(
            f"{error}\nNothing was exported. To export without those files, add --no-outputs or --no-files."
        ) from None
    return [figures.why_lacking(run, *pair) for pair in lacking.items()][:10]


def _can_travel(name: str, entry: Entry) -> bool:
    is_text = not re.search("[\ud800-\udfff]", name)
    is_inside = not entry.link or archive.stays_in_its_trial(name, entry.link)
    return is_text and is_inside and archive.is_plain(name)


def _with_launches(run: Layout, change: Callable[[ev.Launched], ev.Launched]) -> dict[Path, bytes]:
    """Return each part of the journal in which `change` alters a launch."""
    found = {}
    for path in (run.segment(chapter, 0) for chapter in run.chapters()):
        events = records.scan(files.read(path), path).events
        changed = [change(e) if isinstance(e, ev.Launched) else e for e in events]
        if changed != events:
            found[path] = records.encode(changed)
    return found


def import_run(
    project: Project, path: Path, progress: archive.Progress | None = None
) -> tuple[RunFolder, list[str]]:
    """Verify an archive, and add its run under a free id. Nothing of it is run or unpickled."""
    if not os.path.isfile(path):
        raise ExpmanError(no_such_file(str(path), path.absolute(), "*.zip"))
    with explaining(f"import {path}"), archive.opened(path) as found, project.staging() as place:
        try:
            experiment = parse_id(found.id).experiment
        except ExpmanError:
            raise found.damaged(f"{found.id[:80]!r} is not a run's id") from None
        files.make_folder(folder := place.path / "0")
        found.unpack(folder, progress)
        try:
            remarks = _adopt(project, folder)
        except files.NewerFormatError as error:
            said = str(error).replace(f"{folder}{os.sep}", "Its ")
            raise files.NewerFormatError(f"{path} was not imported. {said}") from None
        except (ExpmanError, TypeError, ValueError, LookupError, AttributeError) as error:
            said = str(error).replace(f"{folder}{os.sep}", "").partition(". ")[0]
            raise found.damaged(f"its run cannot be read ({said})") from error
        origin.Origin(found.id, archive=path.name).write(folder)
        return project.add_run(Layout(folder), experiment), remarks


def _forget_environment(code: Code) -> None:
    """On a shared machine the sender's Python and packages exist too. A restart must not use them."""
    own = {"python": "", "sys_path": code.manifest().own_path}
    files.write_json(code.manifest_file, (files.read_json(code.manifest_file) or {}) | own, True)


def _adopt(project: Project, folder: Path) -> list[str]:
    """Cut a run's ties to the sender's jobs, job folders and logins, by a new uid."""
    for name in OF_ONE_COPY:
        files.remove_tree(folder / name)
    for chapter in Layout(folder).chapters():  # no export has one, and it could name a command
        files.remove_tree(Layout(folder).launch_dir(chapter) / private.FILE)
    Layout(folder).read_spec()
    run_files.keep_in_store(folder, uid=(uid := files.random_name()))
    clusters, remarks = profiles.names(project.root), list[str]()

    def own(launch: ev.Launched) -> ev.Launched:
        options = {k: v for k, v in launch.options.items() if k != "notify"}
        remarks.clear()  # only the last launch counts
        if options.get("cluster", schedulers.DEFAULT.name) not in clusters:
            options = {k: v for k, v in options.items() if k not in _OF_A_SITE}
            options["cluster"] = schedulers.DEFAULT.name
            remarks.append(
                f"The run used the cluster {launch.cluster!r}, which has no profile here. A restart or a resume will run on this machine. "
                "To choose another cluster, resume the run with --cluster."
            )
        return replace(
            launch,
            name=f"{NAME_PREFIX}{uid}-0000",
            folder=f"{JOBS_DIR}/{uid}-{launch.chapter:d}",
            options=options,
            profile={k: v for k, v in launch.profile.items() if k != "ssh"},
        )

    for path, data in _with_launches(Layout(folder), own).items():
        files.write(path, data, durable=True)
    run = RunFolder(folder)
    state = (snapshot := run.snapshot()).state
    if state.launch is None or state.live:
        raise ExpmanError("the record of its start or of its end is missing")
    guards.folder_of(run, state.launch)
    for version in files.numbers_in(run.code_dir):
        _forget_environment(Code(run.version_dir(version)))
    run.manifest(state.launch.version)
    if not state.cleaned:
        run.write_chapter(snapshot.chapter + 1, [ev.CleanedUp()])
    lacking = sum(
        not run.attempt_file(end.trial, end.attempt, "output").exists()
        for trial in state.trials
        if (end := trial.result) and end.output == "file" and not state.was_thinned(end.trial)
    )
    return [f"The archive leaves out {plural(lacking, 'output')}."] * bool(lacking) + remarks
