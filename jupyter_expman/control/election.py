"""Finds the run's driver, and decides when this job becomes it.

A driver is gone when it has said that it left, when the scheduler says that its job is over, or
when its heartbeat has not changed for long by this host's own clock. One that beats and cannot be
reached is replaced only if the scheduler is out of its reach too, and not out of this job's.
"""

from __future__ import annotations

import math
from enum import Enum, auto
from functools import partial

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError
from ..model import events as ev
from ..store.job_folder import HEARTBEAT_EVERY_S, STALE_HEARTBEAT_S, Contact
from . import effects as fx
from . import pool_size
from .roster import SILENT_S
from .steps import Step

MAX_CRASHES = 3  # in a row, of drivers of this job that never answered
_LOOK_WHEN_CONNECTED_S = 120.0
_LONGEST_PAUSE_S = 20.0
_MISSED_BEATS_S = 3 * HEARTBEAT_EVERY_S
_REDIAL_S = 2.0
_FOLDER_GONE_S = 10.0
_ANSWER_S = 45.0  # for a driver that listens


class Link(Enum):
    """The state of a job's line to the driver."""

    DOWN = auto()
    CALLING = auto()
    UP = auto()


class Election:
    def __init__(
        self, step: Step, launch: ev.Launched, own: Job, incarnation: str, *, is_head: bool
    ) -> None:
        """Only a job's first node drives."""
        self._step, self._launch, self._own, self._incarnation = step, launch, own, incarnation
        self._scheduler = schedulers.of(launch)
        self.may_drive = is_head
        self.link, self.calls = Link.DOWN, 0
        self.has_driver = False  # of its own, as a process
        self.run_is_closed = self._has_seen_driver = False
        self.crashes = 0
        self.generation = self._claimed = 0
        self._contact: Contact | None = None
        self._heir: str | None = None  # once that generation's driver has left
        self._is_deposed = False  # that driver, although it has not left
        self._beat_at = self._left_at = self._heard_at = step.now
        self.news_at = self._seen_folder_at = self._look_due = self._redial_due = step.now
        self._ask_due = math.inf
        self._is_looking = self._is_asking = False

    @property
    def address(self) -> str | None:
        return self._contact.address if self._contact else None

    @property
    def awaits_staleness(self) -> bool:
        """Whether the heartbeat has stopped, so that this job will soon take over."""
        silent_s = self._step.now - self._beat_at
        is_soon = _MISSED_BEATS_S < silent_s < STALE_HEARTBEAT_S + 2 * _LONGEST_PAUSE_S
        return self.may_drive and is_soon

    def heard(self) -> None:
        self.link, self._heard_at, self._ask_due = Link.UP, self._step.now, math.inf

    def was_suspended(self, seconds: float) -> None:
        """Then its driver may have been too."""
        self._heard_at += seconds
        self._beat_at += seconds

    def driver_leaves(self, heir: str) -> None:
        """The driver has said so on the line, which is sooner than a shared disk may."""
        if self._heir is None:
            self._heir, self._left_at, self.news_at = heir, self._step.now, self._step.now

    def line_closed(self) -> None:
        if self.link is Link.DOWN:
            return
        if self.has_driver:
            self.crashes = 0 if self.link is Link.UP else self.crashes + 1
            self.may_drive &= self.crashes < MAX_CRASHES
        if self.link is Link.UP:
            self._look_due = self.news_at = self._step.now
        self.link = Link.DOWN
        self._step.do(fx.HangUp())
        self._suspect()

    def driver_exited(self, *, could_start: bool) -> None:
        self.line_closed()
        self.has_driver, self._look_due = False, self._step.now
        if not could_start:
            self.crashes, self.may_drive = MAX_CRASHES, False
        if self.crashes >= MAX_CRASHES:  # or the others would wait for its heartbeat
            contact = Contact(self._own.id, has_left=True, time=self._step.recorded)
            self._step.do(fx.Announce(contact))

    def tend(self) -> None:
        now, silent_s = self._step.now, self._step.now - self._heard_at
        if self.has_driver:
            if self.link is Link.UP and silent_s > STALE_HEARTBEAT_S:
                self._heard_at = now
                self._step.do(fx.EndDriver(kill=True))
            return
        if self.link is not Link.DOWN:
            if silent_s > (SILENT_S if self.link is Link.UP else _ANSWER_S):
                self.line_closed()
        if self._should_ask() and now >= self._ask_due and not self._is_asking:
            self._ask_due, self._is_asking = now + self._scheduler.poll_s, True
            taken = partial(self._take_listing, self.generation, self._contact)
            self._step.ask(fx.ListJobs(), taken)
        if now >= self._look_due and not self._is_looking:
            self._is_looking = True
            self._step.ask(fx.FindDriver(), self._take_sighting)

    def _should_ask(self) -> bool:
        is_unsure = self.link is not Link.UP and self._heir is None and not self._is_deposed
        return self.may_drive and is_unsure and self._contact is not None

    def _suspect(self) -> None:
        """The jobs of a large pool lose their driver together, and must not all ask at once."""
        if self._ask_due == math.inf:
            spread_s = min(self._launch.pool / 3, self._scheduler.poll_s)
            share = int(self._incarnation, 16) % 1000 / 1000
            self._ask_due = self._step.now + self._scheduler.tick_s + share * spread_s

    def _pause_s(self) -> float:
        """Each look is a load on the file server, so they grow rare while nothing changes."""
        if self.link is Link.UP:
            return _LOOK_WHEN_CONNECTED_S
        is_starting = self._contact is not None and self.address is None and self._heir is None
        pause_s = self._scheduler.tick_s / 2 + 2 * (self._step.now - self.news_at)
        return min(pause_s / 8 if is_starting else pause_s, _LONGEST_PAUSE_S)

    def _take_sighting(self, sighting: fx.Sighting | OSError) -> None:
        now, self._is_looking = self._step.now, False
        if not isinstance(sighting, OSError):
            self._note(sighting)
        self._look_due = now + self._pause_s()
        if isinstance(sighting, OSError) or self.run_is_closed:
            return
        if self.may_drive and self.link is not Link.UP and self._is_gone():
            self._is_looking = True
            self._step.ask(
                fx.Claim(self.generation + 1), partial(self._take_claim, self.generation)
            )
        elif self.link is Link.DOWN and self.address and self._heir is None:
            if now >= self._redial_due:
                self._redial_due = now + _REDIAL_S
                self._call(fx.Dial(self.address))

    def _call(self, effect: fx.Effect) -> None:
        self.link, self._heard_at, self.calls = Link.CALLING, self._step.now, self.calls + 1
        self._step.do(effect)

    def _hang_up(self) -> None:
        if self.link is not Link.DOWN:
            self.link = Link.DOWN
            self._step.do(fx.HangUp())

    def _note(self, sighting: fx.Sighting) -> None:
        (generation, contact, is_superseded), now = sighting, self._step.now
        # Its project was moved or deleted, if that still seems so a while later.
        if generation >= max(self.generation, self._claimed):
            self._seen_folder_at = now
        missed_s = now - max(self._seen_folder_at, self.news_at)
        is_gone = self.link is not Link.UP and missed_s > _FOLDER_GONE_S
        self.run_is_closed = is_superseded or is_gone or bool(contact and contact.address == "")
        if generation < self.generation:
            return
        if generation > self.generation:
            self._is_deposed = generation == self._claimed
            self.generation, self._heir, self._contact = generation, None, None
            self.news_at = self._beat_at = self._redial_due = now
            self._ask_due = math.inf
            self._hang_up()
        if contact and contact != self._contact:  # one that cannot be read just now is no change
            if not self._has_seen_driver:  # its job had to end before this copy could begin
                self._is_deposed |= contact.job in (self._own.id, self._own.after)
            self._has_seen_driver = True
            if contact.is_cut_off and not (self._contact and self._contact.is_cut_off):
                self._ask_due = math.inf
                self._suspect()
            if self.link is not Link.UP and self._step.recorded > contact.time + _MISSED_BEATS_S:
                self._suspect()  # or a short job would spend its walltime watching a dead driver
            self._contact, self._beat_at = contact, now
        elif self.link is not Link.UP and now > self._beat_at + _MISSED_BEATS_S:
            self._suspect()
        if contact and contact.has_left:
            self.driver_leaves(contact.heir)

    def _is_gone(self) -> bool:
        now = self._step.now
        if not self.generation:
            return True
        if self._heir is not None:
            is_mine = self._heir in ("", self._own.id)
            return is_mine or now > self._left_at + 10 * self._scheduler.tick_s
        return self._is_deposed or now > self._beat_at + STALE_HEARTBEAT_S

    def _take_listing(
        self, generation: int, contact: Contact | None, answer: list[Job] | SchedulerError
    ) -> None:
        """`contact` is from before the scheduler was asked."""
        self._is_asking = False
        if isinstance(answer, SchedulerError) or generation != self.generation or not contact:
            return
        states = {job.id: job.state for job in answer}
        # An answer that lacks even this job is no answer.
        if self._own.id not in states or not self._should_ask():
            return
        is_cut_off = contact.is_cut_off and bool(self._contact and self._contact.is_cut_off)
        if states.get(contact.job) is not JobState.RUNNING or is_cut_off:
            self._is_deposed, self._look_due = True, self._step.now
        elif self._may_queue() and not any(map(pool_size.is_waiting, answer)):
            # Every job that is left may end before that driver's silence is long enough.
            self._is_asking = True
            done = partial(setattr, self, "_is_asking", False)
            self._step.ask(fx.Submit("worker", [0], contact.job, self._own.size), lambda _: done())

    def _may_queue(self) -> bool:
        is_forbidden = schedulers.queues_none(self._launch)
        # Only a driver knows what is left of a budget.
        return self._scheduler.has_queue and not is_forbidden and not self._launch.budget

    def _take_claim(self, generation_before: int, is_won: bool) -> None:
        self._is_looking = False
        if is_won:
            self._hang_up()
            self._claimed, self.has_driver = generation_before + 1, True
            self._call(fx.StartDriver(self._claimed))
