"""An evaluation follows a live run: it takes each new result, and holds no job while there is none.

It then leaves one job in the queue, the sleeper, which waits for all of that run's jobs. So it
starts at the latest when the run has ended or died. The run's driver releases it sooner.
"""

from __future__ import annotations

import math
from functools import partial

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, SchedulerError
from ..files import LATE_FILE_S
from ..model import events as ev
from ..model import scored
from ..model.state import RunState
from ..model.status import Status
from ..store.needs import Progress
from . import effects as fx
from . import pool_size, run_endings
from .news import NewsDesk
from .pool import Pool
from .steps import Step
from .trial_queue import TrialQueue

_LONGEST_PAUSE_S = 5.0
_GONE_S = 10.0  # for a run to have no job, before it counts as dead
_REFUSED_S = 300.0  # for the scheduler to take a sleeper
# Each waking costs a job's start. So a sleep lasts this share of the time so far, up to the limit.
_SLEEP_SHARE, _LONGEST_SLEEP_S = 0.1, 600.0


def can_sleep_again(launch: ev.Launched) -> bool:
    """Where jobs queue no jobs, an evaluation sleeps once, until the run's jobs have ended."""
    return schedulers.of(launch).has_queue and not schedulers.queues_none(launch)


def progress(state: RunState, launch: ev.Launched, seen: int, now: float) -> Progress:
    done = dict(launch.follows["skips"])
    for trial in (trial for trial in state.trials if trial.status is Status.COMPLETE):
        done |= scored.result_of(trial.drawn)
    sleep_s = min(_SLEEP_SHARE * (now - launch.time), _LONGEST_SLEEP_S)
    return Progress(done, launch.name * can_sleep_again(launch), seen, now + sleep_s)


class Follower:
    """In the driver of an evaluation."""

    def __init__(self, step: Step, queue: TrialQueue, pool: Pool) -> None:
        self._step, self._queue, self._pool, self._launch = step, queue, pool, queue.launch
        self.has_looked = not queue.state.is_following
        self._taken: dict[str, int] = dict(self._launch.follows.get("skips", {}))
        for trial in queue.state.trials if self._launch.follows else ():
            self._taken |= scored.result_of(trial.drawn)
        self._jobs: list[str] = []  # of the run, that were live
        self._seen, self._told = -1, (-1, -1)
        self._is_asking = False
        self._began = self._look_due = self._list_due = self._tell_due = step.now
        self._looked_at, self._idle_since, self._gone_since = -math.inf, math.inf, math.inf

    @property
    def _is_leaving(self) -> bool:
        return self._pool.own_id in self._queue.state.ended_jobs

    def tend(self) -> None:
        step, state = self._step, self._queue.state
        if not self._launch.follows:
            return
        self._pool.first_order = None
        if not state.to_draw:
            self._idle_since = math.inf
            for job in self._sleepers() if can_sleep_again(self._launch) else ():
                self._pool.give_up(job.id)
        elif self._idle_since == math.inf:
            self._idle_since = self._look_due = self._tell_due = step.now
        if self._is_leaving or not state.is_following:
            self.has_looked = True
        is_told = self._told == (self._seen, state.results)
        if self._is_asking or self._is_leaving:
            pass
        elif self.has_looked and not is_told and step.now >= self._tell_due:
            self._tell()
        elif state.is_following and step.now >= self._look_due:
            self._look()
        if is_told and self._looked_at >= self._idle_since and not self._is_leaving:
            if self._jobs and schedulers.of(self._launch).has_queue:
                self._go_to_sleep()

    def _pause_s(self) -> float:
        return min(0.2 + (self._step.now - self._began) / 30, _LONGEST_PAUSE_S)

    def _sleepers(self) -> list[Job]:
        return list(filter(pool_size.is_sleeper, self._pool.jobs.values()))

    def _tell(self) -> None:
        step, state = self._step, self._queue.state
        told = self._seen, state.results

        def note(_: None) -> None:
            self._is_asking, self._told = False, told

        self._is_asking, self._tell_due = True, step.now + self._pause_s()
        step.ask(fx.TellProgress(progress(state, self._launch, self._seen, step.recorded)), note)

    def _look(self) -> None:
        now = self._step.now
        self._is_asking, self._look_due = True, now + self._pause_s()
        question = fx.LookAtRun(dict(self._taken), with_jobs=now >= self._list_due)
        self._step.ask(question, partial(self._take, now, question))

    def _take(self, asked_at: float, question: fx.LookAtRun, sight: fx.RunSight) -> None:
        queue, state = self._queue, self._queue.state
        self._is_asking, self.has_looked = False, True
        if self._is_leaving or not state.is_following:
            return
        self._looked_at, self._seen = asked_at, sight.results
        if sight.trials:
            queue.record(scored.added(len(state.trials), sight.trials))
            for drawn in sight.trials:
                self._taken |= scored.result_of(drawn)
        if question.with_jobs:
            self._list_due = asked_at + (_GONE_S / 2 if sight.jobs == [] else sight.poll_s)
        if sight.jobs is not None:
            self._jobs = sight.jobs
            self._gone_since = math.inf if sight.jobs else min(self._gone_since, asked_at)
        patience_s = LATE_FILE_S if sight.may_lag else _GONE_S
        if not sight.is_live or (sight.jobs == [] and asked_at >= self._gone_since + patience_s):
            queue.record(run_endings.followed_run_ended(self._launch, is_whole=sight.is_whole))

    def _go_to_sleep(self) -> None:
        pool, launch = self._pool, self._launch
        if not can_sleep_again(launch):
            return self._queue.record(run_endings.cannot_follow(launch, ""))
        if sleepers := self._sleepers():
            for job_id in [*pool.jobs, pool.own_id]:
                if job_id != sleepers[0].id:
                    pool.give_up(job_id)
            return
        own = pool.jobs.get(pool.own_id)
        size = own.size if own and own.size in self._queue.sizes.first else ""
        pool.first_order = fx.Submit("worker", [0], ev.after_run(self._jobs), size)
        if refusal := pool.refusal:
            for job in pool_size.waiting(pool.jobs):  # they may be what a limit counts
                pool.give_up(job.id)
            if self._step.now > self._idle_since + _REFUSED_S:
                self._queue.record(run_endings.cannot_follow(launch, refusal))


class Waker:
    """In the driver of a run that is followed: releases each sleeper that has a result to score."""

    def __init__(self, step: Step, queue: TrialQueue, news: NewsDesk) -> None:
        self._step, self._queue, self._news = step, queue, news
        self._due: dict[tuple[str, float], float] = {}  # by sleep

    def tend(self) -> None:
        step = self._step
        for one in self._news.evaluations:
            sleep = one.sleeper, one.wake_at
            has_work = one.sleeper and one.seen < self._queue.state.results
            if (
                has_work
                and step.recorded >= one.wake_at
                and step.now >= self._due.get(sleep, -math.inf)
            ):
                self._due[sleep] = math.inf
                step.ask(fx.Wake(one.sleeper), partial(self._take, sleep))

    def _take(self, sleep: tuple[str, float], is_done: bool | SchedulerError) -> None:
        """The sleeper may not have been queued yet."""
        if is_done is not True:
            self._due[sleep] = self._step.now + schedulers.of(self._queue.launch).poll_s
