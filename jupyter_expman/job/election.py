"""Finds the run's driver, and decides when this job becomes it.

A driver is gone when it has said that it left, when the scheduler says that its job is over, or
when its heartbeat has not changed for long by this host's own clock. One that beats but cannot be
reached is a fault of the network, and is not replaced.
"""

from __future__ import annotations

import math
import random
import subprocess
import time
from concurrent.futures import Future
from socket import socketpair

from ..background import in_background
from ..clusters import runtime, schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError, of_launch
from ..link.sockets import Line, dial
from ..log import logged, logger
from ..model import events as ev
from ..store.job_folder import HEARTBEAT_EVERY_S, STALE_HEARTBEAT_S, Contact, JobFolder

MAX_CRASHES = 3  # in a row, of drivers of this job that never answered
_LOOK_WHEN_CONNECTED_S = 120.0
_LONGEST_PAUSE_S = 20.0
_REDIAL_S = 2.0
_FOLDER_GONE_S = 10.0
_ANSWER_S = 45.0  # for a driver that listens


class Election:
    def __init__(
        self, folder: JobFolder, launch: ev.Launched, job_id: str, after: str, *, is_head: bool
    ) -> None:
        """Only a job's first node drives. `after` is the job whose end let this one start."""
        self._folder, self._launch, self._job_id = folder, launch, job_id
        self._scheduler = schedulers.of(launch)
        self._over = {job_id, after} - {""} if is_head else set()  # jobs that run no driver now
        self.may_drive = is_head
        self.line: Line | None = None
        self.driver: subprocess.Popen[bytes] | None = None  # this job's own
        self.run_is_closed = False
        self.crashes = 0
        self._generation = self._claimed = 0
        self._contact: Contact | None = None
        self._heir: str | None = None  # once that generation's driver has left
        self._beat_at = self._left_at = self._dialed_at = time.monotonic()
        self._look_due = self._redial_due = 0.0
        self._news_at = self._seen_folder_at = time.monotonic()
        self._ask_due, self._asked_about = math.inf, 0
        self._listing: Future[list[Job]] | None = None

    @property
    def connected(self) -> bool:
        return self.line is not None and self.line.heard

    @property
    def address(self) -> str | None:
        return self._contact.address if self._contact else None

    def driver_leaves(self, heir: str) -> None:
        """The driver has said so on the line, which is sooner than a shared disk may."""
        if self._heir is None:
            self._heir, self._left_at = heir, time.monotonic()
            self._news_at = self._left_at

    def tend(self) -> None:
        now = time.monotonic()
        if (
            self.line
            and not self.line.heard
            and now > self._dialed_at + _ANSWER_S
            and not self.driver
        ):
            self.line.close()
        if self.line and not self.line.open:
            self._lose_line(self.line)
        if self.driver and not self.line and self.driver.poll() is not None:
            self.driver = None
            self._look_due = 0.0
        if self.connected:
            self._ask_due = math.inf
        elif self.may_drive and self._contact and self._heir is None:
            if self._listing.done() if self._listing else now >= self._ask_due:
                self._look_due = 0.0
        if now < self._look_due or self.driver:
            return
        self._look_due = now + self._pause_s(now)
        with logged("look for the driver", OSError):
            self._look()
            self._look_due = now + self._pause_s(now)
            if self.run_is_closed:
                return
            if self.may_drive and not self.connected and self._is_gone():
                self._claim()
            elif not self.line and self.address and self._heir is None and now >= self._redial_due:
                self._dial(self.address)

    def _pause_s(self, now: float) -> float:
        """Each look is a load on the file server, so they grow rare while nothing changes."""
        if self.connected:
            return _LOOK_WHEN_CONNECTED_S
        is_starting = self._contact is not None and self.address is None and self._heir is None
        pause_s = self._scheduler.tick_s / 2 + 2 * (now - self._news_at)
        return min(pause_s / 8 if is_starting else pause_s, _LONGEST_PAUSE_S)

    def _lose_line(self, line: Line) -> None:
        line.close()
        if self.driver:
            self.crashes = 0 if line.heard else self.crashes + 1
            self.may_drive &= self.crashes < MAX_CRASHES
        if line.heard:
            self._look_due, self._news_at = 0.0, time.monotonic()
        self.line = None
        self._suspect()

    def _suspect(self) -> None:
        """The jobs of a large pool lose their driver together, and must not all ask at once."""
        if self._ask_due == math.inf:
            spread_s = min(self._launch.slots / 3, self._scheduler.poll_s)
            self._ask_due = time.monotonic() + self._scheduler.tick_s + random.uniform(0, spread_s)

    def _look(self) -> None:
        chapter, now = self._launch.chapter, time.monotonic()
        generation, contact = self._folder.contact(chapter)
        is_superseded = self._folder.has_chapter_after(chapter)
        # Its project was moved or deleted, if that still seems so a while later.
        if generation >= max(self._generation, self._claimed):
            self._seen_folder_at = now
        is_gone = (
            not self.connected and now > max(self._seen_folder_at, self._news_at) + _FOLDER_GONE_S
        )
        self.run_is_closed = (
            is_superseded or is_gone or (contact is not None and contact.address == "")
        )
        if generation > self._generation:
            self._generation, self._heir, self._redial_due = generation, None, 0.0
            self._news_at, self._ask_due = now, math.inf
            # A job that was over may have been requeued. So may this one, if its node is cut off.
            if self._contact:
                self._over &= {self._job_id} if generation == self._claimed else set()
            if self.line:
                self.line.close()
                self.line = None
        # A heartbeat that cannot be read just now is no change.
        if contact != self._contact and (contact or self._news_at == now):
            self._contact, self._beat_at = contact, now
        elif self.line and self.connected and now > self._beat_at + STALE_HEARTBEAT_S:
            self.line.close()  # its driver hangs
        elif not self.connected and now > self._beat_at + 3 * HEARTBEAT_EVERY_S:
            self._suspect()
        if contact and contact.has_left:
            self.driver_leaves(contact.heir)

    def _is_gone(self) -> bool:
        now = time.monotonic()
        if not self._generation:
            return True
        if self._heir is not None:
            is_mine = self._heir in ("", self._job_id)
            return is_mine or now > self._left_at + 10 * self._scheduler.tick_s
        if self._contact:
            self._ask_scheduler(self._contact.job)
        is_over = self._contact is not None and self._contact.job in self._over
        return is_over or now > self._beat_at + STALE_HEARTBEAT_S

    def _ask_scheduler(self, drivers_job: str) -> None:
        if self._listing and self._listing.done():
            listing, self._listing = self._listing, None
            with logged("ask whether the driver's job is over", SchedulerError):
                states = {job.id: job.state for job in of_launch(listing.result(), self._launch)}
                # An answer that lacks even this job is no answer.
                if self._job_id in states and self._asked_about == self._generation:
                    if states.get(drivers_job) is not JobState.RUNNING:
                        self._over.add(drivers_job)
        elif not self._listing and time.monotonic() >= self._ask_due:
            self._ask_due = time.monotonic() + self._scheduler.poll_s
            self._asked_about, self._listing = self._generation, in_background(self._scheduler.jobs)

    def _claim(self) -> None:
        folder, launch, generation = self._folder, self._launch, self._generation + 1
        if not folder.claim_generation(launch.chapter, generation, self._job_id):
            return
        self._claimed = generation
        self._over.add(self._job_id)
        ours, theirs = socketpair()
        self.line = Line(ours)
        command = [*runtime.command(folder, launch, "driver"), str(generation), self._job_id]
        with theirs, folder.job_log(launch.chapter, "driver", self._job_id).open("ab") as log:
            try:
                self.driver = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=log, stderr=log
                )
            except OSError as error:
                logger.error("Could not start a driver with %s: %s", command[0], error.strerror)
                self.crashes, self.may_drive = MAX_CRASHES, False
                folder.announce(launch.chapter, generation, Contact(self._job_id, has_left=True))

    def _dial(self, address: str) -> None:
        self._dialed_at = time.monotonic()
        self._redial_due = self._dialed_at + _REDIAL_S
        try:
            self.line = dial(
                address, self._folder.keys_dir(self._launch.chapter), may_have_threads=True
            )
        except OSError as error:
            logger.warning("Could not reach the driver at %s: %s", address, error.strerror)
            self._suspect()
