"""A driver's life: drive the run from beside a job's workers, then close it or hand it over."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from ..clusters import schedulers
from ..clusters.schedulers.base import JobState
from ..link import messages
from ..model import events as ev
from ..model.spec import RunSpec
from ..store.job_folder import HEARTBEAT_EVERY_S, Contact
from . import effects as fx
from . import pool_size, run_endings, takeover
from .accounts import Accounts
from .attempts import Attempts
from .budget import Budget
from .dispatch import Dispatcher
from .following import Follower, Waker
from .news import NewsDesk
from .pool import Pool
from .roster import Roster
from .search import Searcher
from .steps import Answer, DriverInput, Failed, Heard, Now, Step, Terminated
from .thinning import Thinner
from .trial_queue import TrialQueue

_PATIENCE_S = 5.0  # for jobs to obey, or the scheduler to answer, when nothing else is left to do
_HANDOVER_S = 60.0  # before the walltime
_THINNING_S = 120.0  # at the run's end. A cleanup deletes what is left.
_IDLE_S = 600.0  # for a job of the driver's own, while no other runs
_IDLE_AT_LIMIT_S = 30.0
_NO_TIME = "The last job's walltime passed before a worker was ready. Ask for a longer `walltime`."
_NO_TIME_IN_BUDGET = (
    "The last job's walltime, or its share of the budget, passed before a worker was ready. "
    "Ask for a longer `walltime`, or give a higher budget."
)


class Seat(NamedTuple):
    """Where a driver runs, and what it has found there."""

    job_id: str
    incarnation: str
    generation: int
    host: str
    follows: list[int]  # see `DriverStarted`
    most_lines: int
    may_lag: bool  # the job folder
    lacking: str = ""  # why its search cannot run here


class Phase(Enum):
    DRIVING = auto()
    GIVING_UP = auto()  # too many drivers have died; it reads the last one's log
    SIGNALED = auto()  # it asks whether its job is preempted, and then hands over
    DISMISSING = auto()  # the run is closed, and the jobs leave
    COLLECTING = auto()  # the exit records of their attempts
    THINNING = auto()
    WINDING_UP = auto()
    ENDED = auto()  # in the journal; the scheduler has yet to answer
    GONE = auto()


class Driver:
    def __init__(
        self, spec: RunSpec, launch: ev.Launched, journal: list[ev.Event], seat: Seat, now: Now
    ) -> None:
        self._launch, self._seat, self._scheduler = launch, seat, schedulers.of(launch)
        self._step = step = Step(now)
        self._queue = queue = TrialQueue(step, spec, launch, journal)
        self._news = NewsDesk(step, queue, self._scheduler.tick_s)
        self._attempts = attempts = Attempts(step, queue, self._news, may_lag=seat.may_lag)
        self._roster = Roster(step, queue, attempts, seat.incarnation)
        accounts = Accounts(step, queue, self._news, self._roster, journal, may_lag=seat.may_lag)
        self._budget = Budget(step, queue, self._roster, accounts)
        self._pool = Pool(step, queue, attempts, self._roster, self._budget, seat.job_id)
        self._dispatcher = Dispatcher(step, queue, self._news, attempts, self._roster, self._pool)
        self._searcher = Searcher(step, queue, seat.lacking)
        self._follower = Follower(step, queue, self._pool)
        self._waker = Waker(step, queue, self._news)
        self._thinner = Thinner(step, queue, self._news)
        self.phase, self._phase_due = Phase.DRIVING, math.inf
        self._address: str | None = None
        self._announced: Contact | None = None
        self._heartbeat_due = self._needed_at = step.now
        self._cancel_due = self._leave_due = math.inf
        self._end: ev.RunEnded | None = None
        self._is_confirming = self._holds_records = False
        self._spared: set[str] | None = None  # until the others are being canceled
        self._is_queue_clear = False
        self._begin()

    def _begin(self) -> None:
        state, seat = self._queue.state, self._seat
        if not state.live:
            self._announce("")
            return self._exit()
        last, count = state.driver, state.drivers_without_progress
        self._queue.record(
            ev.DriverStarted(
                generation=seat.generation, job_id=seat.job_id, host=seat.host, follows=seat.follows
            )
        )
        if last and count >= takeover.MAX_DRIVERS_WITHOUT_PROGRESS:
            self.phase = Phase.GIVING_UP
            self._step.ask(
                fx.ReadDriverLog(last.job_id),
                lambda log: self._close(run_endings.drivers_keep_dying(count, log)),
            )
        else:
            self._step.ask(fx.Listen(), partial(setattr, self, "_address"))

    def step(self, now: Now, inputs: Iterable[DriverInput]) -> list[fx.Effect]:
        """The journal is written first, so no job is told what a later driver would not know."""
        step, queue = self._step, self._queue
        step.begin(now)
        for given in inputs:
            if self.phase is not Phase.GONE:
                self._take(given)
        if self.phase is Phase.DRIVING:
            self._drive()
        if self.phase is Phase.SIGNALED and step.now > self._phase_due:
            self._hand_over(signaled=True)
        if self._end:
            self._go_on_closing(self._end)
        effects = step.end()
        if queue.unwritten and not self._holds_records:
            # Jobs on other nodes would outlive a crash of this one, with orders that it forgot.
            sync = queue.needs_sync or self._scheduler.spans_hosts
            effects.insert(0, fx.Write(queue.unwritten, sync, is_last=self._end is not None))
            queue.unwritten, queue.needs_sync = [], False
        return effects

    def _take(self, given: DriverInput) -> None:
        match given:
            case Answer():
                self._step.take(given)
            case Heard(line, said):
                self._roster.hear(line, said)
                if isinstance(said, messages.Report):
                    if judgement := self._dispatcher.judge(said):
                        self._step.do(fx.Send(line, judgement))
                elif said and self._end:
                    self._step.do(fx.Send(line, messages.Leave()))
            case Terminated() if self.phase is Phase.DRIVING:
                self.phase, self._phase_due = Phase.SIGNALED, self._step.now + _PATIENCE_S
                self._step.ask(fx.IsPreempted(), self._take_preempted)
            case Failed(end) if not self._end:
                self._holds_records = True
                self._thinner.give_up()
                self._close(end)

    def _take_preempted(self, preempted: bool) -> None:
        if self.phase is Phase.SIGNALED:
            self._hand_over(signaled=True, preempted=preempted)

    def _drive(self) -> None:
        queue, pool, roster, own_id = self._queue, self._pool, self._roster, self._seat.job_id
        if self._news.is_superseded:
            return self._exit()
        if roster.is_own_job_replaced:
            return self._hand_over(signaled=False)
        self._beat()
        roster.tend()
        if roster.has_lost_own_job and not queue.running_in(own_id):
            failure = _NO_TIME_IN_BUDGET if self._launch.budget else _NO_TIME
            pool.dismiss(own_id, "" if own_id in queue.state.useful_jobs else failure)
        self._budget.tend()
        self._waker.tend()
        self._follower.tend()
        if not self._follower.has_looked:  # it cannot tell yet which jobs it needs
            return self._news.tend()
        if self._news.has_looked:
            pool.keep_within(self._seat.most_lines)
            self._searcher.end_if_due()
            if pool.may_dispatch:
                self._end_sweep_if_due()  # first, so that the reruns find their jobs still there
                self._dispatcher.plan()
            self._searcher.draw_for(self._dispatcher.waiting)
        if pool.may_dispatch:
            self._end_sweep_if_due()
        is_settled = pool.tend()
        self._dispatcher.tell_time_left(pool.time_left)
        pool.time_left = {}
        self._attempts.tend()
        self._thinner.tend()
        if not self._is_confirming and not self._ending() and self._should_leave():
            # The last thing that a driver owes the run is a job to go on with.
            self._leave_due = min(self._leave_due, self._step.now + 2 * _PATIENCE_S)
            if (is_settled and not pool.insists()) or self._step.now > self._leave_due:
                pool.end = pool.end_without_jobs()
                if not pool.end:
                    return self._hand_over(signaled=False)
        if not self._is_confirming and self._ending():
            # A restart may have come just now, and a driver that was replaced must end nothing.
            self._is_confirming = True
            self._news.after_next_look(self._confirm_end)
        self._news.tend()

    def _end_sweep_if_due(self) -> None:
        self._budget.end_if_spent(self._pool.jobs)
        self._queue.confirm_if_due(self._budget.leaders)

    def _ending(self) -> ev.RunEnded | None:
        state = self._queue.state
        if state.asked == "cancel":
            self._cancel_due = min(self._cancel_due, self._step.now + _PATIENCE_S)
            if self._step.now > self._cancel_due:
                return run_endings.on_request("cancel")
        return (None if state.owes_reruns else run_endings.natural_end(state)) or self._pool.end

    def _confirm_end(self) -> None:
        self._is_confirming = False
        if self.phase in (Phase.DRIVING, Phase.SIGNALED) and (end := self._ending()):
            self._close(end)

    def _should_leave(self) -> bool:
        """Tell whether to hand over to another job. Also dismiss a driver's own job that is idle or near its walltime."""
        state, dispatcher, own_id = self._queue.state, self._dispatcher, self._seat.job_id
        own = state.holders.get(own_id)
        if own is None:
            return own_id in state.ended_jobs
        if self._roster.has_lost_own_job and not self._attempts.in_doubt:
            return True
        margin_s = self._margin_s(is_own=not own.workers)
        is_late = dispatcher.time_left_s(own_id) < margin_s
        if not own.workers:
            if is_late or self._is_in_the_way():
                has_served = bool(state.useful_jobs or state.running)
                self._pool.dismiss(
                    own_id, "" if has_served and is_late else "The driver had no work to do."
                )
            return False
        if not is_late and not self._launch.has_driver_job:
            return False
        heir = dispatcher.heir(own_id, 2 * margin_s)
        return bool(heir) and (is_late or not state.holders[heir].workers)

    def _margin_s(self, *, is_own: bool) -> float:
        held = self._queue.state.holders.get(self._seat.job_id)
        launch = self._launch.sized(held.size if held else "")
        walltime_s = launch.driver_walltime_s if is_own else launch.walltime_s
        return min(_HANDOVER_S, walltime_s / 5) if walltime_s else _HANDOVER_S

    def _is_in_the_way(self) -> bool:
        """A job of the driver's own may be what keeps the pool waiting. Any job can drive."""
        pool = pool_size.in_pool(self._pool.jobs)
        if not pool or any(job.state is not JobState.PENDING for job in pool):
            self._needed_at = self._step.now
        is_at_limit = any(self._scheduler.is_at_limit(job.why_pending) for job in pool)
        return self._step.now > self._needed_at + (_IDLE_AT_LIMIT_S if is_at_limit else _IDLE_S)

    def _beat(self) -> None:
        said = self._announced
        is_news = said and (said.address, said.is_cut_off) != (self._address, self._pool.is_cut_off)
        if is_news or self._step.now >= self._heartbeat_due:
            self._heartbeat_due = self._step.now + HEARTBEAT_EVERY_S
            self._announce(self._address)

    def _announce(self, address: str | None, heir: str | None = None) -> None:
        self._announced = Contact(
            job=self._seat.job_id,
            address=address,
            has_left=heir is not None,
            heir=heir or "",
            is_cut_off=self._pool.is_cut_off,
            time=self._step.recorded,
        )
        self._step.do(fx.Announce(self._announced))

    def _hand_over(self, *, signaled: bool, preempted: bool = False) -> None:
        heir = self._dispatcher.heir(self._seat.job_id, 2 * self._margin_s(is_own=False))
        self._queue.record(ev.DriverLeft(signaled=signaled, preempted=preempted))
        self._queue.needs_sync = True
        self._announce(None, heir)
        self._roster.tell_all(messages.DriverLeaves(heir))
        self._exit()

    def _exit(self) -> None:
        self.phase = Phase.GONE
        self._step.do(fx.Exit())

    def _has_epilogue(self, end: ev.RunEnded) -> bool:
        return self._launch.has_epilogue and end.status in ("complete", "stopped")

    def _close(self, end: ev.RunEnded) -> None:
        """End the jobs first: once the journal says that the run is over, it may be deleted."""
        self.phase, self._phase_due = Phase.DISMISSING, self._step.now + _PATIENCE_S
        self._end = self._pool.end = end
        self._attempts.give_up_inquests()
        self._announce("")
        self._roster.tell_all(messages.Leave())
        holders = self._queue.state.holders.keys() if self._has_epilogue(end) else set()
        self._spared = self._roster.on_line | holders

    def _go_on_closing(self, end: ev.RunEnded) -> None:
        queue, now = self._queue, self._step.now
        self._roster.tend()
        cleared = partial(setattr, self, "_is_queue_clear", True)
        if self._spared is not None and self._pool.cancel_all(self._spared, cleared):
            self._spared = None
        if self.phase is Phase.DISMISSING:
            if (self._is_queue_clear and not self._roster.on_line) or now > self._phase_due:
                self.phase, self._phase_due = Phase.COLLECTING, now + _PATIENCE_S
                for start in queue.running():
                    self._attempts.look_for_result(start)
        if self.phase is Phase.COLLECTING:
            if not self._attempts.is_reading or now > self._phase_due:
                self.phase, self._phase_due = Phase.THINNING, now + _THINNING_S
                self._thinner.finish()
        if self.phase is Phase.THINNING:
            if self._thinner.is_finished or now > self._phase_due:
                self.phase = Phase.WINDING_UP
                state = queue.state.after([end])
                self._step.ask(fx.WindUp(queue.spec, state), partial(self._record_end, end))
        if self.phase is Phase.ENDED and self._is_queue_clear:
            self._exit()

    def _record_end(self, end: ev.RunEnded, warning: str) -> None:
        if warning:
            self._queue.record(ev.Warned(text=warning))
        # This job's own epilogue is still to come, so a refresh ends the run.
        self._queue.record(ev.DriverLeft(is_done=True) if self._has_epilogue(end) else end)
        self.phase, self._holds_records, self._queue.needs_sync = Phase.ENDED, False, True
        self._queue.is_closed = True
