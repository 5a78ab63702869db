"""Lists a project's clusters, and saves changes to their profiles."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from ..log import logged
from ..model.errors import ExpmanError, explaining
from . import places, profiles
from .jobqueue_yaml import standard_key
from .schedulers.batch import Queue


class Cluster(NamedTuple):
    name: str
    settings: dict[str, Any]  # as resolved
    problem: str
    file: Path  # where a change is saved
    own: dict[str, Any]  # what that file says of it


def clusters_of(root: Path) -> list[Cluster]:
    listed = []
    for name in profiles.names(root):
        settings, problem = {}, ""
        try:
            settings = profiles.resolve(name, root, {}).model_dump(exclude_unset=True)
        except ExpmanError as error:
            problem = str(error)
        file = file_for(name, root)
        listed.append(
            Cluster(name, settings, problem, file, profiles.defined_in(file).get(name, {}))
        )
    return listed


def queues_of(clusters: list[Cluster]) -> dict[str, list[Queue] | ExpmanError]:
    """Ask each of these clusters' schedulers once."""
    found: dict[str, list[Queue] | ExpmanError] = {}
    for settings in (cluster.settings for cluster in clusters if not cluster.problem):
        place = " ".join(filter(None, [settings.get("ssh"), settings["scheduler"]]))
        if place not in found and (scheduler := places.batch_scheduler_of(settings)):
            try:
                found[place] = scheduler.queues()
            except ExpmanError as error:
                found[place] = error
    return found


def file_for(name: str, root: Path) -> Path:
    """The project's file is never made here: that would hide the runs of the folders below it."""
    _, user, project = profiles.config_files(root)
    is_users = name in profiles.defined_in(user) and name not in profiles.defined_in(project)
    return project if project.exists() and not is_users else user


def save(root: Path, name: str, changes: dict[str, Any]) -> Path:
    """Set some keys of a profile, or with None remove them. All else in the file stays as it is."""
    import tomlkit

    _check_name(name)
    path = file_for(name, root)
    document = tomlkit.parse(profiles.read_text(path))
    clusters = document.setdefault("clusters", tomlkit.table(is_super_table=True))
    if name not in clusters:
        is_inline = isinstance(clusters, tomlkit.items.InlineTable)
        clusters[name] = tomlkit.inline_table() if is_inline else tomlkit.table()
    table = clusters[name]
    for key, value in changes.items():
        spelled = next((known for known in table if standard_key(known) == key), key)
        if value is not None:
            table[spelled] = value
        elif spelled in table:
            del table[spelled]
    text = tomlkit.dumps(document)

    def as_changed(other: Path) -> profiles.Tables:
        return profiles.parse(text, path) if other == path else profiles.defined_in(other)

    profiles.resolve(name, root, {}, as_changed)
    _write(path, text)
    return path


def remove(root: Path, name: str) -> Path:
    """Take a profile out of the file where its changes are saved."""
    import tomlkit

    path = _defining_file(root, name)
    document = tomlkit.parse(profiles.read_text(path))
    del document.setdefault("clusters", {})[name]
    _write(path, tomlkit.dumps(document))
    return path


def rename(root: Path, name: str, to: str) -> Path:
    import tomlkit

    _check_name(to)
    path = _defining_file(root, name)
    if to in profiles.names(root):
        raise ExpmanError(f"There is a cluster {to} already. Choose another name.")
    for other in profiles.config_files(root):
        if other != path and name in profiles.defined_in(other):
            raise ExpmanError(f"Part of {name} is in {other}. Rename it by hand, in both files.")
    document = tomlkit.parse(profiles.read_text(path))
    clusters = document.setdefault("clusters", {})
    table = clusters.pop(name)
    if "scheduler" not in table:  # a built-in name stood for it
        table["scheduler"] = profiles.resolve(name, root, {}).scheduler
    clusters[to] = table
    # A table keeps the header that it was read with.
    table.invalidate_display_name()
    _write(path, tomlkit.dumps(document))
    return path


def is_editable(cluster: Cluster) -> bool:
    """Whether its own file defines it, so that it can be renamed or removed there."""
    return cluster.name in profiles.defined_in(cluster.file)


def _defining_file(root: Path, name: str) -> Path:
    if name not in profiles.defined_in(path := file_for(name, root)):
        raise ExpmanError(f"{path} has no cluster {name!r}, so it cannot be changed here.")
    return path


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ExpmanError(f"{name!r} cannot name a cluster. Use one word, such as hpc.")


def _write(path: Path, text: str) -> None:
    with explaining(f"save {path}"):
        real = path.resolve()  # people keep their configuration elsewhere, and link to it
        mode = real.stat().st_mode if real.exists() else None
        files.write(real, text.encode(), durable=True)
        with logged(f"keep the permissions of {real}", OSError):
            if mode:
                real.chmod(mode)
