"""Knows what really happened, and checks after every step what must always hold."""

from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.control import retries, takeover
from jupyter_expman.control.driver import Phase
from jupyter_expman.control.pool_size import MAX_FAILED_STARTS
from jupyter_expman.link import messages
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState
from jupyter_expman.model.status import LIVE, Status

from . import budgets, sizes

_RECOVERY_S = 100  # after a fault has ended, and on top of the cache's lag
_IDLE_S = 30
_HEARTBEAT_S = 20
_QUEUED_WITHIN_S = 45
_LOST_IN_A_ROW = 3  # jobs, before any could queue another: the stated limit


class Referee:
    def __init__(self, world):
        self._world, self._require = world, world.require
        self.state = RunState(world.spec.size).after([world.launch])  # by the whole journal
        self._generation = self._idle_drivers = self._most_failed = 0
        self._running, self._results = set(), {}
        self._shown, self._handed_in = set(), set()
        self.calm_at = self.troubled_until = self._waiting_since = 0.0
        self._lost_in_a_row = self._faults_at_cancel = 0
        self._canceled, self._refused_at, self._was_limited = [], -1e9, False
        self._decided = ""  # why a driver began to close the run. It may die before it says so.

    # What it is told.

    def note_trouble(self, until):
        self.troubled_until = max(self.troubled_until, until + self._world.site.lag_s)
        self.calm_at = max(self.calm_at, until + _RECOVERY_S + self._world.site.lag_s)
        return until

    def note_loss(self):
        if self._world.launch.budget and not budgets.pays_for_successors(self._world):
            self.note_refusal()
        self._lost_in_a_row += 1
        self._was_limited = self._world.now < self._refused_at + 600
        self.note_trouble(self._world.now)

    def note_refusal(self):
        self._refused_at = self._world.now

    def note_cancel(self, copy):
        others = [c for c in self._world.copies if c is not copy and c.capacity]
        at_work = [c for c in others if any(worker.attempt for worker in c.workers)]
        is_clear = self._is_calm and at_work and any(worker.attempt for worker in copy.workers)
        is_known = is_clear and self._world.site.remembers_s and self.state.pool > copy.capacity
        is_full = sum(c.capacity for c in at_work) + copy.capacity == self.state.pool
        self._canceled.append((self._world.now, at_work if is_known and is_full else None))
        self._faults_at_cancel = self._world.struck.total() + 1

    def note_start(self, attempt, size):
        trial = attempt.order.trial
        sharing = [a for a in self._running if (a.order.trial, a.home) == (trial, attempt.home)]
        self._require(not sharing, f"two attempts of trial {trial} share their files")
        self._running.add(attempt)
        if self._world.needs_bytes:
            is_right = sizes.is_right_for(self._world, trial, size)
            self._require(is_right, f"trial {trial} runs in a job of the size {size!r}")

    def note_stop(self, attempt):
        self._running.remove(attempt)

    def note_result(self, attempt):
        self._results[attempt.order.trial, attempt.order.attempt] = attempt

    def note_heard(self, driver, message):
        if isinstance(message, messages.Report) and (end := message.ended):
            trial = self.state.trials[end["trial"]]
            is_its = trial.attempts and trial.attempts[-1].start.worker == message.worker
            if is_its and end["status"] is Status.COMPLETE:
                self._handed_in.add((driver.generation, end["trial"], end["attempt"]))

    def note_complaint(self, copy):
        world = self._world
        could_not_ask = max(
            copy.host.cut_until, world.scheduler.down_until, world.scheduler.mute_until + 60
        )
        is_healthy = world.now > max(could_not_ask, world.lossy_until) + 180
        self._require(not is_healthy, f"the healthy job {copy.name} quit for want of a driver")

    def note_shown(self, state):
        finals = [(None, state.status), *enumerate(trial.status for trial in state.trials)]
        self._shown |= {(number, status) for number, status in finals if status not in LIVE}

    def note_record(self, driver, event):
        if isinstance(event, ev.DriverStarted) and driver.generation > self._generation:
            self._generation = driver.generation
            self.state = RunState(self._world.spec.size).after(self._world.disk.journal()[0])
            self._idle_drivers = self.state.drivers_without_progress - 1
        elif driver.generation == self._generation:
            if isinstance(event, ev.AttemptStarted):
                self._check_order(event)
            elif isinstance(event, ev.AttemptEnded) and event.status is Status.COMPLETE:
                self._require((event.trial, event.attempt) in self._results, "a result is made up")
                self._require(not self.state.trials[event.trial].result, "two results count")
            self.state.apply(event)
            self._most_failed = max(self._most_failed, self.state.failed_starts.get("worker", 0))

    # What must hold.

    @property
    def _is_calm(self):
        return self._world.now > self.calm_at

    def _check_order(self, start):
        world, trial = self._world, self.state.trials[start.trial]
        self._require(trial.status is Status.QUEUED, f"trial {start.trial} was not waiting")
        was_heard = (self._generation, start.trial, start.attempt - 1) in self._handed_in
        self._require(not was_heard, f"the late result of trial {start.trial} was dropped")
        if (start.trial, start.attempt - 1) in self._results:
            is_excused = trial.attempts[-1].end.may_still_run  # as it was out of reach
            self._require(is_excused, f"trial {start.trial} ran again after it had finished")
        for at, others in self._canceled[-1:]:
            if others and world.now < at + 100 and world.struck.total() == self._faults_at_cancel:
                if all(copy.is_alive and not copy.is_ending for copy in others):
                    is_kept = start.job_id in {
                        *(c.entry.id for c in others),
                        *self.state.useful_jobs,
                    }
                    self._require(is_kept, "a new job took the place of one that was canceled")

    def check(self):
        world, state, now = self._world, self.state, self._world.now
        # With several sizes, a job may be of no use to the trials that wait. It must then leave.
        has_room = len(state.running) < state.pool or world.launch.sizes
        has_room = has_room and state.queued and state.live
        if has_room and world.launch.budget and not state.running:
            has_room = not budgets.awaits_bills(world)
        if not (has_room and self._is_calm):
            self._waiting_since = now
        for copy in world.copies:
            if (driver := copy.driver) and driver.machine and not driver.is_frozen:
                self._decided = driver.machine._end.reason if driver.machine._end else self._decided
                if driver.is_alive and driver.machine.phase is Phase.DRIVING:
                    self._require(now < driver.beat_at + _HEARTBEAT_S, "a heartbeat was held up")
            if now > self._waiting_since + _IDLE_S + world.site.lag_s:
                self._check_idle(copy)

    def _check_idle(self, copy):
        world = self._world
        if not any(worker.attempt for worker in copy.workers):
            since = max(filter(None, (w.free_since for w in copy.workers)), default=world.now)
            is_idle = world.now - max(since, copy.freed_at) > _IDLE_S + world.site.lag_s
            self._require(not is_idle, f"the job {copy.name} idles while a trial waits")

    def check_queue(self):
        """Now and then. A job that has had time to queue others no longer counts as lost in a row."""
        world, scheduler = self._world, self._world.scheduler
        is_backed = len(scheduler.having(JobState.PENDING)) >= 2 and scheduler.having(
            JobState.RUNNING
        )
        has_had_time = any(world.now > copy.began + _QUEUED_WITHIN_S for copy in world.copies)
        if is_backed or (self._is_calm and has_had_time):
            self._lost_in_a_row = 0

    def check_end(self, shown):
        world = self._world
        if world.launch.budget:  # what is spent only grows
            self._require(budgets.share_spent(world) <= 1, "the budget is exceeded")
        finals = {(None, shown.status), *enumerate(trial.status for trial in shown.trials)}
        # A trial that was given up with its run may still finish, and then its result is kept.
        kept = {(n, Status.INTERRUPTED) for n, t in enumerate(shown.trials) if t.result}
        false = self._shown - finals - (kept if world.disk.last_chapter else set())
        self._require(not false, f"{false} was shown as final")
        for number, trial in enumerate(shown.trials):
            if trial.status is Status.COMPLETE:
                attempt = self._results[number, trial.result.attempt]
                is_its_own = attempt.home == world.disk.homes[number]
                self._require(is_its_own, f"trial {number} has the files of another attempt")
            elif shown.status is Status.COMPLETE and not shown.search_end:
                is_hopeless = len(trial.attempts) >= retries.MAX_FRUITLESS_INTERRUPTIONS
                is_hopeless |= trial.status is Status.ERROR and len(trial.attempts) > 1
                if (
                    world.needs_bytes
                    and trial.result is None
                    and trial.current.end.cause == "memory"
                ):
                    had = world.launch.sized(trial.current.start.size).memory_bytes
                    is_hopeless = had == 4 * sizes.GB
                self._require(is_hopeless, f"trial {number} is {trial.status}: {trial.reason}")
        if world.launch.confirm and shown.status is Status.COMPLETE:
            self._require(shown.reruns_key in shown.requests, "the leaders were not rerun")
        has_limit = self._was_limited
        drivers_died = self._idle_drivers >= takeover.MAX_DRIVERS_WITHOUT_PROGRESS
        reasons = {
            Status.COMPLETE: True,
            Status.CANCELED: self._canceled,
            Status.INTERRUPTED: has_limit or drivers_died or self._lost_in_a_row >= _LOST_IN_A_ROW,
            Status.ERROR: drivers_died
            or self._most_failed >= (1 if has_limit else MAX_FAILED_STARTS),
        }
        # A scheduler that forgets at once cannot tell a cancel from any other TERM.
        is_forgotten = not world.site.remembers_s and "SIGTERM" in shown.reason + self._decided
        self._require(
            reasons[shown.status] or is_forgotten, f"it ended as {shown.status}: {shown.reason}"
        )
