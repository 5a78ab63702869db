"""A worker's way to its driver: found through the job folder, and found again when it changes."""

from __future__ import annotations

import socket
import subprocess
import sys
import time
from contextlib import suppress

from ..clusters import schedulers
from ..clusters.schedulers.base import SchedulerError, of_launch
from ..log import logged, logger
from ..model import events as ev
from ..store.job_folder import JobFolder
from .sockets import Line

_LOOK_WHEN_CONNECTED_S = 5.0
_REDIAL_S = 5.0


class Uplink:
    def __init__(self, folder: JobFolder, launch: ev.Launched) -> None:
        self._folder, self._launch = folder, launch
        self._scheduler = schedulers.of(launch)
        self.line: Line | None = None
        self.address = ""
        self.run_is_closed = False
        self._relay: subprocess.Popen[bytes] | None = None
        self._look_due = self._redial_due = 0.0
        self._ask_due = time.monotonic() + self._scheduler.poll_s
        self._driver_may_come = True

    @property
    def connected(self) -> bool:
        return self.line is not None and self.line.heard

    def hurry(self) -> None:
        self._look_due = self._ask_due = 0.0

    def tend(self) -> bool:
        """Keep a line to the newest driver. Return True when a new one has been opened."""
        now = time.monotonic()
        if self.line and not self.line.open:
            self.hang_up()
            self._look_due = 0.0
        if now < self._look_due:
            return False
        pause_s = _LOOK_WHEN_CONNECTED_S if self.connected else self._scheduler.poll_s / 20
        self._look_due = now + pause_s
        address = self._find()
        if not address or self.run_is_closed:
            return False
        if address == self.address and (self.line or now < self._redial_due):
            return False
        self.hang_up()
        self.address, self._redial_due = address, now + _REDIAL_S
        with logged(f"reach the driver at {address}", OSError):
            self.line = Line(self._dial())
        return self.line is not None

    def _find(self) -> str | None:
        try:
            contact = self._folder.contact(self._launch.chapter)
            superseded = self._folder.chapter_dir(self._launch.chapter + 1).exists()
        except OSError as error:
            logger.warning("Could not look for the driver. %s", error)
            return None
        self.run_is_closed = superseded or (contact is not None and not contact["address"])
        return str(contact["address"]) if contact else None

    def driver_may_come(self) -> bool:
        """False once the scheduler has said that the run has no driver, running or queued."""
        if self.connected:
            self._driver_may_come = True
            self._ask_due = max(self._ask_due, time.monotonic() + 1)
        elif time.monotonic() >= self._ask_due:
            self._ask_due = time.monotonic() + self._scheduler.poll_s
            with logged("ask whether a driver is queued", SchedulerError):
                jobs = of_launch(self._scheduler.jobs(), self._launch)
                if jobs:  # an answer that lacks even this worker is no answer
                    self._driver_may_come = any(job.live and job.slot is None for job in jobs)
        return self._driver_may_come

    def _dial(self) -> socket.socket:
        if not self.address.startswith("tls://"):
            connection = socket.socket(socket.AF_UNIX)
            try:
                connection.connect(self.address)
            except OSError:
                connection.close()
                raise
            return connection
        # Dask has threads, which a process that forks cannot have. So it gets its own process.
        ours, theirs = socket.socketpair()
        chapter = self._launch.chapter
        with theirs:
            command = [sys.executable, str(self._folder.runtime(chapter)), "relay"]
            self._relay = subprocess.Popen(
                [*command, self.address, str(self._folder.keys_dir(chapter))], stdin=theirs.fileno()
            )
        return ours

    def hang_up(self, *, patience_s: float = 0) -> None:
        if self.line:
            self.line.close()
        if self._relay:
            with suppress(subprocess.TimeoutExpired):
                self._relay.wait(patience_s)
            self._relay.kill()
            self._relay.wait()
        self.line = self._relay = None
