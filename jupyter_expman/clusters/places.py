"""Where a profile's jobs are: on this machine's scheduler, or on one behind SSH."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, cast

from ..model import events as ev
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


class Server(NamedTuple):
    """One of the schedulers that a machine's commands reach."""

    scheduler: str
    name: str  # "" for the default one

    @classmethod
    def of(cls, launch: ev.Launched) -> Server:
        return cls(launch.scheduler, launch.server)


class _FarScheduler:
    def __init__(self, server: Server, transport: Transport) -> None:
        self._server, self._transport = server, transport

    def __getattr__(self, name: str) -> Any:
        if not callable(fact := getattr(schedulers.named(self._server.scheduler), name)):
            return fact
        return partial(self._transport.call, _perform, *self._server, name)


def _perform(scheduler: str, server: str, method: str, *arguments: Any) -> Any:
    return getattr(schedulers.named(scheduler).as_for(server), method)(*arguments)


def _reach(server: Server, settings: Settings) -> Scheduler:
    if (transport := transport_of(settings)).host:
        return cast(Scheduler, _FarScheduler(server, transport))
    return schedulers.named(server.scheduler).as_for(server.name)


def scheduler_of(launch: ev.Launched) -> Scheduler:
    return _reach(Server.of(launch), launch.profile)


def batch_scheduler_of(settings: Settings, server: str | None = None) -> BatchScheduler | None:
    if not isinstance(kind := schedulers.named(settings["scheduler"]), BatchScheduler):
        return None
    name = kind.server_in(dict(settings)) if server is None else server
    return cast(BatchScheduler, _reach(Server(kind.name, name), settings))


def survey(
    transport: Transport, servers: list[Server], folders: list[tuple[JobFolder, mirror.Cursor]]
) -> None:
    """Rehearse a refresh: ask the schedulers first, as it will, and then read what is new."""
    for server in servers:  # each failure here is recorded, and the refresh itself meets it
        with suppress(ExpmanError):
            transport.call(_perform, *server, "jobs")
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
                f"The profile's {key} ({text}) uses an environment variable that is not set on the cluster."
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
                f"The profile's workdir, {workdir}, is not a folder on the cluster. Create it, or correct `workdir`."
            )
    scratch = settings.get("scratch") and os.path.join(
        root, spelled_out("scratch", settings["scratch"])
    )
    worker = [spelled_out("launcher", word) for word in settings.get("launcher", [])]
    is_drivers = settings.get("python") in (None, _drivers_python(settings))
    worker.append(python if is_drivers else spelled_out("python", settings["python"]))
    return {"python": python, "worker_python": worker, "workdir": workdir, "scratch": scratch}
