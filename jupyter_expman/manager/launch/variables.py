"""A run's own environment variables, which its later launches get in place of today's."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ... import files
from ...clusters.schedulers import environment
from ...freezing.capture import process_settings
from ...log import logged
from ...model import events as ev
from ...model.secrets import is_secret_variable
from ...store.layout import Layout
from ...store.run_folder import RunFolder


def _is_todays(name: str, value: str) -> bool:
    return process_settings.is_of_the_moment(name) or is_secret_variable(name, value)


def lasting(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _is_todays(name, value)}


def stored(run: RunFolder) -> dict[str, dict[str, str]]:
    """Return the "variables", and the "launch" that they are from. A run from elsewhere has neither."""
    with logged(f"read the variables of {run.id}", OSError, files.DamagedError):
        return files.read_json(run.variables_file) or {}
    return {}


def store(run: Layout, fields: Mapping[str, object]) -> None:
    """Only the owner can read them, since a secret may have any name."""
    with files.replacing(run.variables_file, durable=False, mode=0o600) as file:
        file.write(json.dumps({"format": files.FORMAT, **fields}).encode())


@contextmanager
def of_run(run: RunFolder, launch: ev.Launched) -> Iterator[None]:
    """Let the jobs that are queued inside the block inherit them. Behind SSH, jobs have the login's."""
    place = {"site": launch.site, "python": launch.python}
    before = {} if "ssh" in launch.profile else stored(run)
    if before.get("launch", {}).get("site") != launch.site:
        if not (before or "ssh" in launch.profile):
            store(run, {"launch": place, "variables": lasting()})
        yield
        return
    todays = {name: value for name, value in os.environ.items() if _is_todays(name, value)}
    own = before["variables"]
    if before["launch"] != place:  # another Python has its own search paths
        own = {name: value for name, value in own.items() if not name.endswith("PATH")}
        todays |= {name: value for name, value in os.environ.items() if name.endswith("PATH")}
    with environment.inheriting({**own, **todays}):
        yield
