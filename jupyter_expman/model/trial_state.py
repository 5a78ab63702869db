"""What a journal says of one trial and its attempts."""

from __future__ import annotations

from typing import NamedTuple

from . import events as ev
from .spec import Drawn, parent_of, with_notes
from .status import RESUMABLE, WITH_RESULT, Status

SETTLED = WITH_RESULT | {Status.DISCARDED}  # only a restart runs these again


class Thinning(NamedTuple):
    attempt: int  # all that the trial had saved by the end of this one is deleted
    keep_best: int


class AttemptState(NamedTuple):
    start: ev.AttemptStarted
    end: ev.AttemptEnded | None = None


class TrialState(NamedTuple):
    status: Status = Status.QUEUED
    reason: str = ""
    attempts: tuple[AttemptState, ...] = ()
    asked: ev.Action | None = None  # waits for the running attempt to end
    restarts: int = 0  # each restart has checkpoints of its own
    since_restart: int = 0  # index of the first attempt whose results count
    since_resume: int = 0  # index of the first attempt that counts against retries
    drawn: Drawn | None = None
    folder: int = 0  # the restart in whose folder its files are; always 0 before format 3
    finished: TrialState | None = None  # as it was before a restart that has yet to give a result
    given_up: TrialState | None = None  # a restart that gave none, so the trial is as it was
    until: int | None = None  # of such a trial, how many attempts it had by then

    @property
    def counted(self) -> tuple[AttemptState, ...]:
        """The attempts whose work the trial shows."""
        return self.attempts[self.since_restart : self.until]

    @property
    def current(self) -> AttemptState | None:
        """The one attempt whose results the trial shows."""
        count = self.until or len(self.attempts)
        return self.attempts[count - 1] if count > self.since_restart else None

    @property
    def latest(self) -> TrialState:
        """The trial as its last attempt left it, which is what a resume goes on with."""
        return self.given_up if self.given_up and self.status in WITH_RESULT else self

    @property
    def result(self) -> ev.AttemptEnded | None:
        return self.current.end if self.current and self.status in WITH_RESULT else None

    @property
    def next_attempt(self) -> int:
        if self.attempts:
            return self.attempts[-1].start.attempt + 1
        return parent.attempt + 1 if (parent := parent_of(self.drawn)) else 1

    def worked_s(self, now: float) -> float:
        """An attempt that left nothing to go on from has brought the trial no nearer to its end."""
        counted = self.counted
        return max(
            0.0,
            sum(
                (end.time - end.setup_s if end else now) - start.time
                for start, end in counted
                if start is counted[-1].start or (end and (end.checkpoint or end.saved_at))
            ),
        )

    def moved_on(
        self, status: Status, reason: str, attempts: tuple[AttemptState, ...]
    ) -> TrialState:
        """As `_replace` would, in a third of the time. No request is left waiting."""
        return TrialState(status, reason, attempts, None, *self[4:])

    def size_of(self, attempt: int, suffix: str) -> int:
        """Return how long an ended attempt's file is known to be. A later attempt may know more."""
        end = self.end_of(attempt)
        later = (e.goes_on_from for _, e in self.attempts if e and suffix == "metrics")
        return max(
            [end.sizes.get(suffix, 0) if end else 0, *(n[1] for n in later if n[:1] == [attempt])]
        )

    def end_of(self, attempt: int) -> ev.AttemptEnded | None:
        return next((end for start, end in self.attempts if start.attempt == attempt), None)


def settled(trial: TrialState) -> TrialState:
    """Once a restart has ended, keep its result, or else go back to the one before it."""
    if (before := trial.finished) and trial.status in RESUMABLE:
        until = before.until or len(before.attempts)
        return before._replace(attempts=trial.attempts, given_up=trial, until=until)
    return trial._replace(finished=None) if before and trial.status in WITH_RESULT else trial


def after_end(trial: TrialState, end: ev.AttemptEnded) -> TrialState:
    """Apply the end of the trial's last attempt. A request that waited is left to the caller."""
    status, reason = trial.status, trial.reason
    if trial.status is Status.RUNNING:
        status, reason = Status.QUEUED if end.retry and not trial.asked else end.status, end.reason
        if trial.asked == "cancel" and status is Status.INTERRUPTED:
            status, reason = Status.CANCELED, ""
    elif trial.current and trial.status not in SETTLED and end.status in WITH_RESULT:
        # It finished after all, though the run was closed before that was known.
        status, reason = end.status, end.reason
    last = AttemptState(trial.attempts[-1].start, end)
    trial = trial.moved_on(status, reason, (*trial.attempts[:-1], last))
    if end.suggested:
        trial = trial._replace(drawn=with_notes(trial.drawn, suggested=end.suggested))
    return trial


def after_resume(trial: TrialState, *, had_too_little_time: bool) -> TrialState | None:
    """Return the trial as it is queued again, or None if it stays as it is."""
    if goes_on := had_too_little_time and trial.status is Status.STOPPED:
        trial = trial._replace(finished=trial)
    if not goes_on and trial.status in SETTLED:
        return None
    return trial._replace(status=Status.QUEUED, reason="", since_resume=len(trial.attempts))


def after_close(trial: TrialState, *, on_request: bool) -> TrialState:
    """Of a trial that was queued or running when its run ended."""
    status = Status.CANCELED if on_request else Status.INTERRUPTED
    left = Status.DISCARDED if trial.asked == "discard" else status
    reason = "" if on_request else "The run ended before this trial did."
    return trial._replace(status=left, reason=reason, asked=None)


def after_request(trial: TrialState, action: ev.Action, *, keeps_results: bool) -> TrialState:
    """Apply a request to one trial. For a running one it waits until the attempt has ended."""
    if trial.status is Status.RUNNING:
        return trial if action == "stop" and trial.asked else trial._replace(asked=action)
    if action == "restart":
        count, restarts = len(trial.attempts), (trial.given_up or trial).restarts + 1
        again = TrialState(
            Status.QUEUED, "", trial.attempts, None, restarts, count, count, trial.drawn
        )
        if not keeps_results:
            return again
        finished = trial._replace(given_up=None) if trial.result else trial.finished
        return again._replace(folder=restarts, finished=finished)
    if action == "discard":
        return trial._replace(status=Status.DISCARDED, reason="", finished=None)
    if trial.status is Status.QUEUED:
        return trial._replace(status=Status.CANCELED, reason="")
    return trial
