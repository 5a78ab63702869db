"""Checks of a cluster that run in a thread, for the sidebar."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...model.errors import ExpmanError, explaining
from ...store.project import Project
from .. import profiles
from .stages import Stage, diagnose


class _GivenUpError(Exception):
    pass


@dataclass
class Check:
    """One that goes on in the background, for a view that looks in now and then."""

    stages: list[Stage] = field(default_factory=list)
    note: str = ""
    running: bool = True
    given_up: bool = False
    profile: object = None  # as it was when the check began


_checks: dict[tuple[Path, str], Check] = {}


def latest(project: Project, cluster: str) -> Check | None:
    """A check that has ended counts only while its profile stays as it was."""
    check = _checks.get((project.root, cluster))
    return (
        check if check and (check.running or check.profile == _profile(project, cluster)) else None
    )


def _profile(project: Project, cluster: str) -> object:
    try:
        return profiles.resolve(cluster, project.root, {})
    except ExpmanError as error:
        return str(error)


def start(project: Project, cluster: str) -> None:
    if not ((going := latest(project, cluster)) and going.running):
        _checks[project.root, cluster] = check = Check(profile=_profile(project, cluster))
        threading.Thread(target=_work, args=(project, cluster, check), daemon=True).start()


def give_up(project: Project, cluster: str) -> None:
    if check := latest(project, cluster):
        check.given_up = check.running


def _work(project: Project, cluster: str, check: Check) -> None:
    def on_note(note: str) -> None:
        if check.given_up:
            raise _GivenUpError
        check.note = note

    try:
        with suppress(_GivenUpError), explaining(f"check {cluster}"):
            for stage in diagnose(project, cluster, 1, on_note):
                check.stages.append(stage)
    except ExpmanError as error:
        check.stages.append(Stage("The profile can be used", str(error)))
    finally:
        check.running = False
