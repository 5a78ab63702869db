"""Where a profile's jobs are: on this machine's scheduler, or on one behind SSH."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast

from ..model.errors import ExpmanError
from ..store import mirror
from ..store.job_folder import JobFolder
from ..store.transport import HERE, Transport
from . import schedulers
from .schedulers.base import Scheduler
from .schedulers.batch import BatchScheduler
from .ssh import logins
from .ssh.transport import Ssh

Settings = Mapping[str, Any]  # a profile, as a launch records it

_ssh = cache(Ssh)


def transport_of(settings: Settings) -> Transport:
    if not settings.get("ssh"):
        return HERE
    return _ssh(settings["ssh"], _drivers_python(settings) or "python3")


def trusted_transport_of(settings: Settings) -> Transport:
    """For a profile that the user has chosen to run on."""
    if isinstance(transport := transport_of(settings), Ssh):
        logins.trust(transport.host, transport.python)
    return transport


def _drivers_python(settings: Settings) -> str | None:
    # With a launcher, `python` is the container's. The driver is outside, and can use the kernel's.
    is_inside = settings.get("launcher") and not settings.get("ssh")
    own: str | None = settings.get("driver", {}).get("python")
    return own or (None if is_inside else settings.get("python"))


class _FarScheduler:
    def __init__(self, name: str, transport: Transport) -> None:
        self._name, self._transport = name, transport

    def __getattr__(self, name: str) -> Any:
        if not callable(fact := getattr(schedulers.named(self._name), name)):
            return fact
        return partial(self._transport.call, _perform, self._name, name)


def _perform(scheduler: str, method: str, *arguments: Any) -> Any:
    return getattr(schedulers.named(scheduler), method)(*arguments)


def scheduler_of(settings: Settings) -> Scheduler:
    name, transport = settings["scheduler"], transport_of(settings)
    return (
        cast(Scheduler, _FarScheduler(name, transport))
        if transport.host
        else schedulers.named(name)
    )


def batch_scheduler_of(settings: Settings) -> BatchScheduler | None:
    is_batch = isinstance(schedulers.named(settings["scheduler"]), BatchScheduler)
    return cast(BatchScheduler, scheduler_of(settings)) if is_batch else None


def survey(
    transport: Transport, names: list[str], folders: list[tuple[JobFolder, mirror.Cursor]]
) -> None:
    """Rehearse a refresh: ask the schedulers first, as it will, and then read what is new."""
    for name in names:  # each failure here is recorded, and the refresh itself meets it
        with suppress(ExpmanError):
            transport.call(_perform, name, "jobs")
    for folder, cursor in folders:
        with suppress(ExpmanError, OSError):
            recording = JobFolder(folder.path, transport)
            mirror.rehearse(recording, cursor)
            recording.requests(cursor.chapter, set())


def locate(settings: Settings, python: str, workdir: str, root: str) -> dict[str, Any]:
    """On the cluster: spell out a profile's paths. The others are this project's, and its kernel's."""

    def spelled_out(key: str, text: str) -> str:
        path = os.path.expandvars(os.path.expanduser(text))
        if re.search(r"\$[\w{]", path):
            raise ExpmanError(
                f"The profile's {key} ({text}) uses a variable that is not set there."
            )
        return path

    if settings.get("ssh"):
        python, workdir = sys.executable, os.path.expanduser("~")
        root = workdir
    elif given := _drivers_python(settings):
        python = spelled_out("python", given)
    if given := settings.get("workdir"):
        workdir = os.path.normpath(os.path.join(root, spelled_out("workdir", given)))
        if not os.path.isdir(workdir):
            raise ExpmanError(
                f"The profile's workdir, {workdir}, is no folder there. Create it, or correct `workdir`."
            )
    scratch = settings.get("scratch") and os.path.join(
        root, spelled_out("scratch", settings["scratch"])
    )
    worker = [spelled_out("launcher", word) for word in settings.get("launcher", [])]
    is_drivers = settings.get("python") in (None, _drivers_python(settings))
    worker.append(python if is_drivers else spelled_out("python", settings["python"]))
    return {"python": python, "worker_python": worker, "workdir": workdir, "scratch": scratch}
