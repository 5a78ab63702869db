"""The four kinds of run, with all in which they differ."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from ..control import following
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.scored import result_of
from ..model.state import RunState
from ..store import evaluations, needs, transfer
from ..store.job_folder import JobFolder
from ..store.run_folder import RunFolder, Snapshot
from . import guards
from .sync import attached_runs, visits
from .sync.visits import Depth, Visit

Result = TypeVar("Result")
Act = (
    ev.Action | Literal["end", "extend", "resume", "scale", "rank", "evaluate", "repeat"]
)  # "end" cancels all


class Ordinary:
    """A sweep that this project has submitted, or has imported."""

    has_jobs = True
    is_a_sweep = True  # of the user's own function, which `extend` could widen

    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def may_change(self, last: Snapshot) -> bool:
        """Tell whether a refresh could find anything new."""
        return bool(last.recorded.live or last.refreshed.open_attempts or last.refreshed.error)

    def visit(self, before: Snapshot, depth: Depth) -> Visit:
        return visits.to_jobs(self.run, before, depth)

    def downloads(self, state: RunState, numbers: list[int]) -> dict[int, list[transfer.Item]]:
        return visits.items_once_seen(self.run, state, numbers)

    def figure_sources(self, state: RunState) -> list[JobFolder]:
        """Return the folders that may have the figures which the project lacks."""
        has_folder = state.launch and not state.cleaned
        return [guards.folder_of(self.run, guards.launch_of(self.run, state))] if has_folder else []

    def is_given_up(self, state: RunState, number: int) -> bool:
        """Tell whether nothing more of a trial can be downloaded."""
        return state.cleaned or state.was_cleaned(number)

    def owns_jobs(self, state: RunState) -> bool:
        """Tell whether deleting the run has to take care of its jobs and their folder."""
        return state.launch is not None

    def at_home(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """Call `action(run, *arguments)` in the project that owns the run."""
        return action(self.run, *arguments)

    def check(self, act: Act, state: RunState) -> None:
        """Refuse what cannot be done to this kind of run."""
        if (
            act not in ("end", "repeat")
            and state.live
            and not guards.launch_of(self.run, state).is_current
        ):
            raise ExpmanError(
                f"{self.run.id} was started by an earlier version of jupyter-expman, and has not ended. "
                "Until it has, you can only refresh it, download from it, or cancel the whole run."
            )

    def prepare_for_jobs(self, state: RunState) -> None:
        """Do what has to come before a launch's jobs are queued."""

    def check_new_function(self) -> None:
        """Refuse if a resume cannot take another function."""

    def stops_by_itself(self) -> bool:
        """Ask a live run to stop, if that needs no driver. Tell whether it did."""
        return False

    def advice_on_errors(self) -> str:
        return (
            f"Fix the code, then run `expman resume {shlex.quote(self.run.id)} FUNCTION`. "
            "That runs the failed trials with the fixed code. FUNCTION is your function or script."
        )


class Evaluation(Ordinary):
    """It scores another run's trials, and each refresh hands the scores over."""

    is_a_sweep = False

    @property
    def _scored(self) -> str:
        return str((self.run.submitted.evaluates or {})["run"])

    def visit(self, before: Snapshot, depth: Depth) -> Visit:
        return replace(super().visit(before, depth), then=self._hand_over)

    def check(self, act: Act, state: RunState) -> None:
        super().check(act, state)
        if act in ("extend", "repeat"):
            raise ExpmanError(
                f"{self.run.id} is an evaluation. To score more trials, evaluate {self._scored} again."
            )

    def prepare_for_jobs(self, state: RunState) -> None:
        """From here on, neither a cleanup nor `keep_best` takes what it needs."""
        evaluations.hand_over(self.run, state)
        spec, launch = self.run.submitted, guards.launch_of(self.run, state)
        if not (scored := evaluations.scored_run(self.run.store, spec)):
            return
        theirs = scored.snapshot().state
        if launch.follows:
            first = following.progress(state, launch, launch.follows["seen"], launch.time)
        else:
            wanted = {n for own in state.queued for n in result_of(state.trials[own].drawn)}
            ends = (trial.result for trial in theirs.trials if trial.result)
            first = needs.Progress(
                {str(e.trial): e.attempt for e in ends if e and str(e.trial) not in wanted}
            )
        with logged(f"tell {scored.id} what {self.run.id} needs", OSError, ExpmanError):
            if folder := _own_job_folder(scored, theirs):
                needs.begin(folder, spec.uid, first)

    def _hand_over(self, run: RunFolder, state: RunState) -> None:
        if not state.live and (scored := evaluations.scored_run(run.store, run.submitted)):
            if any(
                one.is_live and one.uid == run.submitted.uid for one in scored.changes().evaluations
            ):
                needs_no_more(scored, run.submitted.uid)
        evaluations.hand_over(run, state)

    def check_new_function(self) -> None:
        raise ExpmanError(
            f"{self.run.id} is an evaluation. To use another function, evaluate {self._scored} with that function."
        )

    def advice_on_errors(self) -> str:
        return f"Once the cause is fixed, evaluate {self._scored} again."


def _own_job_folder(run: RunFolder, state: RunState) -> JobFolder | None:
    if state.cleaned or not (kind := of(run, state)).has_jobs or not kind.owns_jobs(state):
        return None
    folder = guards.folder_of(run, guards.launch_of(run, state))
    return folder if folder.exists() and not run.original(folder) else None


def needs_no_more(scored: RunFolder, uid: str) -> None:
    """Tell a run that the evaluation with this uid has ended."""
    with logged(f"tell {scored.id} that an evaluation has ended", OSError, ExpmanError):
        if folder := _own_job_folder(scored, scored.snapshot().state):
            needs.end(folder, uid)


class Tracked(Ordinary):
    """Its one trial runs in the user's own process, with no job and no driver."""

    has_jobs = is_a_sweep = False

    def visit(self, before: Snapshot, depth: Depth) -> Visit:
        return Visit(self.run, before, visits.look_at_tracked)

    def check(self, act: Act, state: RunState) -> None:
        if act in ("stop", "rank", "evaluate") or (
            act in ("end", "cancel", "discard") and not state.live
        ):
            return
        done = {"end": "canceled", "repeat": "run again"}.get(act, f"{act.removesuffix('e')}ed")
        remedy = (
            "To end it, stop it, or interrupt its cell."
            if state.live
            else "To train again, run its code again."
        )
        raise ExpmanError(
            f"{self.run.id} was recorded by expman.track in your own process, so it cannot be {done}. {remedy}"
        )

    def stops_by_itself(self) -> bool:
        self.run.stop_file.touch()
        return True

    def advice_on_errors(self) -> str:
        return "Once the cause is fixed, run its code again."


class Attached(Ordinary):
    """A copy of a run that a project on a cluster owns."""

    is_a_sweep = False

    def __init__(self, run: RunFolder, there: Ordinary) -> None:
        super().__init__(run)
        self.has_jobs = there.has_jobs

    def may_change(self, last: Snapshot) -> bool:
        return True  # it may have been resumed over there

    def visit(self, before: Snapshot, depth: Depth) -> Visit:
        return attached_runs.visit(self.run, before, depth, _refreshed_for_a_copy)

    def downloads(self, state: RunState, numbers: list[int]) -> dict[int, list[transfer.Item]]:
        return attached_runs.items(self.run, state, numbers)

    def figure_sources(self, state: RunState) -> list[JobFolder]:
        return attached_runs.figure_sources(self.run)

    def is_given_up(self, state: RunState, number: int) -> bool:
        return False  # its owner may have downloaded it

    def owns_jobs(self, state: RunState) -> bool:
        return False

    def at_home(self, action: Callable[..., Result], *arguments: Any) -> Result:
        result = attached_runs.ask_owner(self.run, action, *arguments)
        refreshed(self.run, Depth(ask_scheduler=False))
        return result

    def check(self, act: Act, state: RunState) -> None:
        if act not in ("stop", "cancel", "end", "rank", "repeat"):
            raise self.run.belongs_elsewhere()

    def advice_on_errors(self) -> str:
        return f"Once the cause is fixed, resume {self.run.origin} in the original project."


def of(run: RunFolder, state: RunState | None = None) -> Ordinary:
    launch = (state or run.recorded()).launch
    own = Evaluation if run.submitted.evaluates else Ordinary
    kind = Tracked(run) if launch and launch.is_tracked else own(run)
    return Attached(run, kind) if run.is_attached else kind


def refreshed(run: RunFolder, depth: Depth, *, shared: bool = False) -> Snapshot:
    before = run.snapshot()
    visit = of(run, before.recorded).visit(before, depth)
    with visits.surveyed([visit], shared):
        return visits.pay(visit)


def _refreshed_for_a_copy(run: RunFolder, depth: list[bool]) -> dict[str, Any]:
    for scoring in evaluations.live(run, run.changes()):
        refreshed(scoring, Depth(*depth), shared=True)
    return vars(refreshed(run, Depth(*depth), shared=True).refreshed)
