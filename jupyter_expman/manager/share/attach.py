"""Shows here the runs that were started on a cluster itself, in the project at a profile's workdir.

That project stays their owner. It refreshes, stops and cancels them, and this one copies its files.
"""

from __future__ import annotations

import hashlib
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from ... import files
from ...clusters import places, profiles
from ...clusters.ssh.transport import Ssh
from ...log import logger
from ...model.errors import ExpmanError, explaining
from ...model.names import parse_id
from ...store import permissions, run_files
from ...store.origin import Origin
from ...store.project import Project
from ...store.run_folder import Refreshed, RunFolder
from .. import kinds
from ..sync import attached_runs


class Attached(NamedTuple):
    new: list[RunFolder]
    known: int  # that were here already
    problems: list[str]


def _record(project: Project, cluster: str) -> Path:
    return project.attached_dir / hashlib.sha256(cluster.encode()).hexdigest()[:16]


def _settings(project: Project, cluster: str) -> dict[str, Any]:
    profile = profiles.resolve(cluster, project.root, {})
    settings = profile.model_dump(exclude_unset=True, exclude={"unused"})
    if not settings.get("ssh"):
        raise ExpmanError(
            f"The profile {cluster!r} has no `ssh`, so it cannot be attached. "
            "Set its `ssh` to the login node, and its `workdir` to the project's folder on the cluster."
        )
    return settings


def attach(project: Project, cluster: str) -> Attached:
    """Copy all runs of the cluster's project, even those that were deleted here. A refresh copies later ones."""
    settings = _settings(project, cluster)
    places.trusted_transport_of(settings)
    return _bring(project, cluster, settings, set())


def detach(project: Project, cluster: str) -> None:
    if not (record := _record(project, cluster)).exists():
        raise ExpmanError(f"{cluster!r} is not attached to this project.")
    record.unlink()


def look_for_new(project: Project) -> list[str]:
    """Bring the runs that were started since, on every attached cluster. Return what went wrong."""
    problems = []
    for name in files.names_in(project.attached_dir):
        path = project.attached_dir / name
        try:
            record = files.read_json(path) or {}
            cluster, seen = record["cluster"], set(record["seen"])
        except (files.DamagedError, KeyError, TypeError):
            problems.append(
                f"{path} is damaged, so new runs of an attached cluster are not found. "
                "Delete that file, and run `expman attach` again."
            )
            continue
        try:
            for problem in _bring(project, cluster, _settings(project, cluster), seen).problems:
                logger.warning("%s", problem)  # it may last, and must not fail every refresh
        except ExpmanError as error:
            problems.append(
                f"Could not look for new runs on {cluster}. {error}\n"
                f"To stop looking: `expman attach {shlex.quote(cluster)} --off`."
            )
    return problems


def _bring(project: Project, cluster: str, settings: dict[str, Any], seen: set[str]) -> Attached:
    transport = places.transport_of(settings)
    assert isinstance(transport, Ssh)
    with explaining(f"attach {cluster}"):
        root, listed, problems = transport.call(_runs_there, {**settings, "env": {}})
        project.create_store()
        new, here = list[RunFolder](), _uids(project)
        for id, uid in listed:
            if uid not in seen and uid not in here:
                origin = Origin(id, "", cluster, transport.host, transport.python, root)
                new += filter(None, [_add(project, origin, uid)])
        uids = sorted(seen | {uid for _, uid in listed})
        files.write_json(_record(project, cluster), {"cluster": cluster, "seen": uids})
    return Attached(new, len(listed) - len(new), problems)


def _uids(project: Project) -> set[str]:
    found = set()
    for run in project.runs():
        try:
            found.add(run.submitted.uid)
        except ExpmanError:
            continue  # a listing shows it
    return found


def _runs_there(settings: dict[str, Any]) -> tuple[str, list[tuple[str, str]], list[str]]:
    """Over there: return the project's folder, each run's id and uid, and why any cannot be read."""
    project = Project.find(Path(places.locate(settings, "", "", "")["workdir"]))
    if not project.store.is_dir():
        raise ExpmanError(
            f"There is no {project.store.name} in {project.root} on {settings['ssh']}. Set the profile's `workdir` to the folder in which you start runs on the cluster."
        )
    listed, problems = [], []
    for run in project.runs():
        try:
            if kinds.of(run, state := run.snapshot().state).owns_jobs(state):
                listed.append((run.id, run.submitted.uid))
        except ExpmanError as error:
            problems.append(f"{run.id} on {settings['ssh']} cannot be read. {error}")
    return str(project.root), listed, problems


def _add(project: Project, origin: Origin, uid: str) -> RunFolder | None:
    """It keeps its id where that is free, and else gets the experiment's next number."""
    named, far = parse_id(origin.id), attached_runs.folder_of(origin)
    with project.staging() as out_of_sight:
        staged = RunFolder(out_of_sight.path / "0")
        files.write(staged.spec_file, far.call(files.read, far.spec_file))
        run_files.keep_in_store(staged.path)
        permissions.close(staged.path, far.call(permissions.admitted_to, far.path))
        staged.write_refreshed(attached_runs.copy(far, staged, Refreshed()))
        origin.write(staged.path)
        place = project.store / named.experiment / str(named.run)
        files.make_folder(place.parent)
        if uid in _uids(project):  # another refresh has just brought it
            return None
        if not place.exists() and files.claim(staged.path, place):
            return project.run(named)
        return project.add_run(staged, named.experiment)
