"""A run's state, as a fold over its events."""

from __future__ import annotations

import copy
from collections.abc import Iterable

from . import events as ev
from . import growth, trial_state
from .conditions import Ledger
from .scored import can_be_scored
from .spec import MAX_TRIALS, Drawn, Objective, Param, RunSpec, note_in, original, with_notes
from .status import LIVE, Cause, Status
from .trial_state import SETTLED, AttemptState, Thinning, TrialState

__all__ = ["AttemptState", "RunState", "TrialState"]

# A driver that lasted this long counts as progress, though a long trial may not have ended.
_HEALTHY_DRIVER_S = 600
_MUTABLE = (
    *("trials", "queued", "running", "requests", "writers", "thinned"),
    *("extensions", "defaults", "conditions", "deferred"),
    *("jobs", "holders", "ended_jobs", "useful_jobs", "lost_jobs", "failed_starts"),
)


_LOST = TrialState(Status.ERROR, "The record of its parameters is damaged. Discard it.")


class RunState:
    """All that a journal says. It takes any events in any order, since one may be damaged."""

    def __init__(self, size: int) -> None:
        self.status = Status.QUEUED
        self.reason = ""
        self.trials = [TrialState()] * size
        self.queued = dict.fromkeys(range(size))  # an ordered set
        self.running: set[int] = set()
        self.launch: ev.Launched | None = None
        self.versions = 0
        self.pool = 0  # this and all down to `asked` are of the latest launch
        self.per_job: dict[str, int] = {}  # by size
        self.scaled_to = 0  # on request
        self.jobs: dict[str, ev.JobSubmitted] = {}
        self.holders: dict[str, ev.JobStarted] = {}  # the jobs that have started, and not ended
        self.ended_jobs: set[str] = set()
        self.useful_jobs: set[str] = set()  # those in which an attempt has run to some end
        self.lost_jobs: set[str] = set()  # those that were taken away from a running attempt
        self.failed_starts: dict[ev.Role, int] = {}  # of jobs, in a row
        self.last_failure = ""
        self.warnings: tuple[str, ...] = ()
        self.warned: dict[str, str] = {}  # the latest text, by its code
        self.driver: ev.DriverStarted | None = None
        self.driver_left: ev.DriverLeft | None = None
        self.drivers_without_progress = 0
        self.asked: ev.Action | None = None
        self.requests: set[str] = set()
        self.cleaned = False
        self.attempts_cleaned: list[int] = []  # how many each trial had at the last cleanup
        self.thinned: dict[int, Thinning] = {}  # by trial
        self.writers: dict[str, tuple[int, ...]] = {}  # of a file, the first two trials
        self.search_end: ev.SearchEnded | None = None  # of the latest launch
        self.extensions: set[str] = set()  # their keys
        self.deferred: dict[str, ev.Deferred] = {}  # by key, until they are made
        self.added = 0  # trials, by those
        self.defaults: dict[str, Param] = {}
        self.conditions = Ledger()
        self.objectives: list[Objective] | None = None  # once the run has been ranked again
        self.results = 0  # how many attempts have left something to score
        self._has_suggested = False
        self._spent_s = 0.0  # by the launches before it
        self._busy: tuple[float, float] | None = None  # its first and its latest attempt's event

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def is_in_epilogue(self) -> bool:
        """Its last driver has left, and the run ends when its jobs have."""
        return self.live and self.driver_left is not None and self.driver_left.is_done

    @property
    def seen_defaults(self) -> dict[str, str]:
        """Those that the trials of the newest code have told, as Python literals."""
        return self.conditions.defaults.get(self.versions, {})

    @property
    def is_following(self) -> bool:
        """Whether it is an evaluation that awaits further results of a live run."""
        is_open = self.live and not self.asked and not self.search_end
        return bool(is_open and self.launch and self.launch.follows)

    @property
    def to_draw(self) -> int:
        """How many more trials its driver may draw. An evaluation with nothing to do awaits one."""
        if not self.live or self.asked or self.search_end or not self.launch:
            return 0
        if self.launch.follows:
            return int(not self.queued and not self.running)
        return max(
            0, min(self.launch.max_trials - self.sampled_count, MAX_TRIALS - len(self.trials))
        )

    @property
    def sampled_count(self) -> int:
        """How many trials count against max_trials."""
        return len(self.trials) - self.added

    @property
    def unfinished(self) -> int:
        """How many trials run, wait, or may yet be drawn."""
        return len(self.queued) + len(self.running) + self.to_draw

    @property
    def reruns_key(self) -> str:
        """`confirm` reruns the leaders once in a launch, and again if more trials come after that."""
        count = len(self.trials)
        while count and original(self.trials[count - 1].drawn) is not None:
            count -= 1
        return f"confirm-{self.launch.chapter if self.launch else 0}-{count}"

    @property
    def owes_reruns(self) -> bool:
        """Whether its driver will add reruns, once no other trial is left."""
        if not (self.launch and self.launch.confirm and self.live) or self.asked:
            return False
        has_failed = self.search_end and self.search_end.is_fault
        return not has_failed and self.reruns_key not in self.requests

    @property
    def planned(self) -> int:
        """How many trials it will have, as far as that is known."""
        expected = len(self.trials) + self.to_draw
        return len(self.trials) if expected == MAX_TRIALS or self.is_following else expected

    def was_cleaned(self, number: int) -> bool:
        """Tell whether the job folder in which a trial did the work that it shows has been given up."""
        trial, cleaned = self.trials[number], self.attempts_cleaned[number : number + 1]
        return cleaned >= [trial.until or len(trial.attempts)]

    def was_thinned(self, number: int) -> bool:
        """Tell whether `keep_best` has taken the output, files and checkpoints of the work that a trial shows."""
        thinned, current = self.thinned.get(number), self.trials[number].current
        return bool(thinned and current and current.start.attempt <= thinned.attempt)

    def scorable(self) -> dict[int, int]:
        """Return the attempts that an evaluation can score, by trial."""
        ends = (t.result for n, t in enumerate(self.trials) if not self.was_thinned(n))
        return {end.trial: end.attempt for end in ends if end and can_be_scored(end)}

    def failed_by_code(self) -> list[int]:
        """Return the trials that would most likely fail again with the same code."""
        return [
            number
            for number, trial in enumerate(self.trials)
            if trial.status is Status.ERROR
            and trial.current
            and trial.current.end
            and trial.current.end.cause in (Cause.EXCEPTION, Cause.EXIT, Cause.CRASH)
        ]

    def spent_s(self, now: float | None = None) -> float:
        """Return the time that counts against max_time: in each launch, from its first trial on."""
        first, latest = self._busy or (0, 0)
        return self._spent_s + ((now or latest) - first if self._busy else 0)

    def spec_now(self, submitted: RunSpec) -> RunSpec:
        """Return the spec with the values and the parameters that have come since."""
        if not (self.added or self._has_suggested):
            return submitted
        return growth.grown(submitted, self.trials, self.defaults, self.conditions)

    def only_new(self, submitted: RunSpec, event: ev.Extended) -> ev.Extended:
        """Number an extension's trials, less those that the run has by now and has not discarded."""
        is_repeat = event.key in self.extensions  # the run may have grown since
        return growth.only_new(
            submitted, self.trials, self.defaults, self.conditions, event, is_repeat=is_repeat
        )

    def after(self, events: Iterable[ev.Event]) -> RunState:
        """Return the state that these events lead to, leaving this one as it is."""
        state = copy.copy(self)
        for name in _MUTABLE:
            setattr(state, name, copy.copy(getattr(self, name)))
        for event in events:
            state.apply(event)
        return state

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.AttemptStarted() | ev.AttemptEnded():
                self._attempt(event)
            case ev.Suggested():
                self._add(event.first, event.trials)
            case ev.Extended() if event.request not in self.requests:
                self._extend(event)
            case ev.Deferred() if event.request not in self.requests:
                self.requests.add(event.request)
                self.deferred.setdefault(event.key, event)
            case ev.DataChanged() if event.request not in self.requests:
                self.requests.add(event.request)
                self.conditions.begin_anew(event.paths, self.running)
            case ev.Ranked():
                self.objectives = [Objective(**fields) for fields in event.objectives]
                self.requests.add(event.request)
            case ev.SearchEnded():
                self._end_search(event)
            case ev.Launched():
                self._launch(event)
            case ev.Requeued() if self.live:
                for number in filter(self._has, event.trials):
                    self._requeue(number)
                for number in filter(self._has, event.timed_out):
                    self._requeue(number, had_too_little_time=True)
            case ev.JobSubmitted():
                self.jobs.setdefault(event.job_id, event)
            case ev.JobStarted() if event.job_id not in self.ended_jobs:
                self.holders[event.job_id] = event
                if event.workers:
                    self.per_job = {**self.per_job, event.size: event.workers}
            case ev.JobEnded() if event.job_id not in self.ended_jobs:
                self._end_job(event)
            case ev.Scaled():
                self.pool = event.pool
                self.scaled_to = event.pool if event.request else self.scaled_to
                self.requests.add(event.request)
            case ev.Warned() if event.text not in self.warnings:
                self.warnings += (event.text,)
                self.warned = {**self.warned, event.code: event.text}
            case ev.DriverStarted():
                self._take_over(event)
            case ev.DriverLeft():
                self.driver_left = event
                if not event.signaled:
                    self.drivers_without_progress = 0
            case ev.Asked() if event.request not in self.requests:
                self._ask(event)
            case ev.RunEnded() if self.live:
                self._close(event)
            case ev.Thinned():
                self.thinned |= {n: Thinning(last, event.keep_best) for n, last in event.trials}
            case ev.CleanedUp():
                self.cleaned = True
                self.attempts_cleaned = [len(trial.attempts) for trial in self.trials]

    @property
    def _keeps_results(self) -> bool:
        """Whether a restart gets a folder of its own. Before format 3, it wrote over the old files."""
        return bool(self.launch and self.launch.reads_format)

    def _has(self, number: int) -> bool:
        return 0 <= number < len(self.trials)

    def _attempt(self, event: ev.AttemptStarted | ev.AttemptEnded) -> None:
        if self.launch and event.trial < self.launch.max_trials:
            self.trials += [_LOST] * (event.trial + 1 - len(self.trials))
        if self._has(event.trial):
            self._busy = self._busy[0] if self._busy else event.time, event.time
            self._start(event) if isinstance(event, ev.AttemptStarted) else self._end(event)

    def _add(self, first: int, trials: list[Drawn]) -> None:
        self.trials += [_LOST] * (first + len(trials) - len(self.trials))
        status = Status.QUEUED if self.live and not self.asked else Status.CANCELED
        for number, drawn in enumerate(trials, first):
            if self.trials[number] is _LOST:
                self._set(number, TrialState(status, drawn=drawn))

    def _extend(self, event: ev.Extended) -> None:
        self.requests.add(event.request)
        self.deferred.pop(event.key, None)
        if event.trials:
            self.extensions.add(event.key)
            self.defaults |= event.defaults
            self.conditions.learn_defaults(event.defaults_of)
            self.added += len(event.trials)
            first = len(self.trials) if event.first is None else event.first
            self._add(first, [with_notes(drawn, whole=True) for drawn in event.trials])

    def _end_search(self, event: ev.SearchEnded) -> None:
        self.search_end, self._busy = event, self._busy and (self._busy[0], event.time)
        for number, trial in [(number, self.trials[number]) for number in self.queued]:
            if event.is_spent and trial.current:
                reason = "The run's budget was too small for this trial to finish."
                self._set(number, trial._replace(status=Status.INTERRUPTED, reason=reason))
            elif (
                event.is_fault
                or event.is_spent
                or not (trial.attempts or trial.restarts or note_in(trial.drawn, "whole"))
            ):
                self._set(number, trial._replace(status=Status.CANCELED))

    def _set(self, number: int, trial: TrialState) -> None:
        self.trials[number] = trial = trial_state.settled(trial) if trial.finished else trial
        if trial.status is Status.QUEUED:
            self.queued[number] = None
        else:
            self.queued.pop(number, None)
        if trial.status is Status.RUNNING:
            self.running.add(number)
        else:
            self.running.discard(number)

    def _launch(self, event: ev.Launched) -> None:
        self.launch, self.versions = event, max(self.versions, event.version)
        self.status, self.reason, self.cleaned, self.asked = Status.QUEUED, "", False, None
        self.pool, self.scaled_to = event.pool, 0
        self.per_job = {size: event.sized(size).per_job or 1 for size in ("", *event.sizes)}
        self.jobs, self.holders, self.ended_jobs, self.useful_jobs = {}, {}, set(), set()
        self.lost_jobs, self.failed_starts, self.last_failure = set(), {}, ""
        self.warnings, self.warned, self.driver, self.driver_left = (), {}, None, None
        self.drivers_without_progress = 0
        self.search_end, self._spent_s, self._busy = None, self.spent_s(), None

    def _end_job(self, event: ev.JobEnded) -> None:
        self.ended_jobs.add(event.job_id)
        self.holders.pop(event.job_id, None)
        if event.job_id in self.useful_jobs:  # the job that replaces it gets its own chances
            self.failed_starts.pop("worker", None)
        if event.failure:
            self.failed_starts[event.role] = self.failed_starts.get(event.role, 0) + 1
            self.last_failure = event.failure if event.role == "worker" else self.last_failure

    def _take_over(self, event: ev.DriverStarted) -> None:
        if self.driver and event.time - self.driver.time > _HEALTHY_DRIVER_S:
            self.drivers_without_progress = 0
        self.driver, self.driver_left = event, None
        self.drivers_without_progress += 1

    def _requeue(self, number: int, *, had_too_little_time: bool = False) -> None:
        trial = self.trials[number].latest
        if queued := trial_state.after_resume(trial, had_too_little_time=had_too_little_time):
            self._set(number, queued)

    def _start(self, event: ev.AttemptStarted) -> None:
        trial = self.trials[event.trial]
        if event.attempt < trial.next_attempt or trial.status in SETTLED:
            return
        if self.live:
            self.status = Status.RUNNING
        status = Status.RUNNING if self.live else Status.INTERRUPTED
        attempts = (*trial.attempts, AttemptState(event))
        if trial.restarts and self._keeps_results:
            trial = trial._replace(folder=trial.restarts)
        self._set(event.trial, trial.moved_on(status, "", attempts))

    def _end(self, event: ev.AttemptEnded) -> None:
        number = event.trial
        if event.attempt >= self.trials[number].next_attempt:  # its start was damaged
            version = self.launch.version if self.launch else 1
            self._start(
                ev.AttemptStarted(
                    time=event.time,
                    trial=number,
                    attempt=event.attempt,
                    version=version,
                    job_id="",
                    host="",
                )
            )
        trial = self.trials[number].latest
        last = trial.attempts[-1] if trial.attempts else None
        if last is None or last.start.attempt != event.attempt:
            return
        if last.end and not (event.is_late and trial.status is Status.QUEUED):
            return
        self.drivers_without_progress = 0
        if event.cause != Cause.NEVER_BEGAN and last.start.job_id not in self.useful_jobs:
            self.useful_jobs.add(last.start.job_id)
            self.failed_starts.pop("worker", None)
        if event.cause == Cause.PREEMPTED or (
            event.may_still_run and event.cause != Cause.WALLTIME
        ):
            self.lost_jobs.add(last.start.job_id)
        self.conditions.add(event, last.start.version)
        self.results += can_be_scored(event)
        for path in event.wrote:
            self.writers[path] = tuple(dict.fromkeys((*self.writers.get(path, ()), number)))[:2]
        self._has_suggested |= bool(event.suggested)
        asked, trial = trial.asked, trial_state.after_end(trial, event)
        self._set(number, self._asked(trial, asked) if asked else trial)

    def _ask(self, event: ev.Asked) -> None:
        self.requests.add(event.request)
        if event.action == "restart" and not self.live:
            return
        if event.trial is None:
            if self.asked != "cancel":
                self.asked = event.action
            numbers = [*self.queued, *self.running]
        else:
            numbers = [event.trial] if self._has(event.trial) else []
        for number in numbers:
            self._set(number, self._asked(self.trials[number], event.action))

    def _close(self, event: ev.RunEnded) -> None:
        self.status = Status.INTERRUPTED if event.status in LIVE else event.status
        self.reason = event.reason
        on_request = event.status in (Status.CANCELED, Status.STOPPED)
        for number in [*self.queued, *self.running]:
            self._set(number, trial_state.after_close(self.trials[number], on_request=on_request))

    def _asked(self, trial: TrialState, action: ev.Action) -> TrialState:
        return trial_state.after_request(trial, action, keeps_results=self._keeps_results)
