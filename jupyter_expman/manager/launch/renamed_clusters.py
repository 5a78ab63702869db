"""Finds a run's cluster again after its profile has been renamed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...clusters import profiles
from ...model import events as ev
from ...model.errors import ExpmanError
from ...options.declarations import LaunchOptions
from ...options.resources import Resources


def name_now(root: Path, launch: ev.Launched) -> str | None:
    """A profile that no file has any more is found by its settings, which must all be the same."""
    if any(launch.cluster in profiles.defined_in(path) for path in profiles.config_files(root)):
        return launch.cluster
    given = {key: value for key, value in launch.options.items() if key in Resources.model_fields}

    def settings(name: str) -> dict[str, Any] | None:
        try:
            profile = profiles.resolve(name, root, given)
        except ExpmanError:
            return None
        return profile.model_dump(exclude_unset=True, exclude={"unused"})

    names = sorted(profiles.names(root), key=lambda name: name != launch.cluster)
    same = next((name for name in names if settings(name) == launch.profile), None)
    return same or (launch.cluster if launch.cluster in names else None)


def followed(root: Path, launch: ev.Launched, options: LaunchOptions) -> LaunchOptions:
    """Return the options of a later launch, with the name that its cluster has today."""
    name = name_now(root, launch) if options.cluster == launch.cluster else None
    return options.model_copy(update={"cluster": name}) if name else options
