"""What the driver of an evaluation sees of the run that it follows, and what it tells that run."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ..clusters import schedulers
from ..clusters.places import Server
from ..clusters.schedulers.base import SchedulerError, of_launch
from ..control import effects as fx
from ..control.dead_runs import unreported_ends
from ..files import DamagedError
from ..log import logged
from ..model import events as ev
from ..model import scored
from ..model.spec import Drawn, RunSpec
from ..model.state import RunState
from ..model.status import RESUMABLE, Status
from ..store import folding, needs
from ..store.job_folder import JobFolder


class Lookout:
    def __init__(self, launch: ev.Launched, uid: str) -> None:
        self._launch, self._uid = launch, uid
        self._folder, self._fold = JobFolder(Path(launch.follows["folder"])), folding.Fold()
        self._may_lag = self._folder.may_lag()

    @cached_property
    def _spec(self) -> RunSpec:
        return self._folder.read_spec()

    def _state(self) -> RunState:
        seen = folding.segments_now(self._folder, self._folder.chapters())
        return self._fold.up_to(seen, self._spec.size if seen else 0)

    def exit_record(self, trial: int, attempt: int) -> ev.AttemptEnded | None:
        return self._folder.read_exit(trial, attempt)

    def look(self, question: fx.LookAtRun) -> fx.RunSight:
        """The scheduler is asked before the last read, which then has all that its ended jobs wrote."""
        with logged("read the run that is evaluated", FileNotFoundError, DamagedError):
            if launch := self._state().launch:
                return self._sight(question, launch)
        return fx.RunSight([], 0, is_live=False)  # its job folder is gone

    def _sight(self, question: fx.LookAtRun, launch: ev.Launched) -> fx.RunSight:
        jobs = self._live_jobs(launch) if question.with_jobs else None
        state = self._state()
        if state.launch != launch:  # it was resumed just now
            jobs = None
        results, is_live = state.results, state.live and not state.is_in_epilogue
        if schedulers.of(self._launch).has_queue:  # a resume may have taken it out of reach
            is_live &= Server.of(launch) == Server.of(self._launch)
        if not is_live or jobs == []:
            state = state.after(unreported_ends(self, state, range(len(state.trials))))
        is_cut_short = state.unfinished or state.status in RESUMABLE | {Status.STOPPED}
        return fx.RunSight(
            self._new_trials(state, question.taken),
            results,
            is_live,
            not is_cut_short,
            jobs,
            schedulers.of(launch).poll_s,
            self._may_lag,
        )

    def _live_jobs(self, launch: ev.Launched) -> list[str] | None:
        with logged("ask for the jobs of the run that is evaluated", SchedulerError):
            listing = schedulers.of(launch).jobs()
            # An answer that lacks even this job is no answer.
            if launch.scheduler != self._launch.scheduler or of_launch(listing, self._launch):
                return [job.id for job in of_launch(listing, launch) if job.live]
        return None

    def _new_trials(self, state: RunState, taken: dict[str, int]) -> list[Drawn]:
        """A result from before a cleanup is not in this job folder."""
        new = [
            number
            for number, attempt in state.scorable().items()
            if taken.get(str(number)) != attempt and not state.was_cleaned(number)
        ]
        if not new:
            return []
        folder, spec, id = self._folder, state.spec_now(self._spec), self._launch.follows["run"]
        places = folder.places_of(new)
        return [scored.trial_for(id, spec, state.trials[n], places[n]) for n in new]

    def tell(self, progress: needs.Progress) -> None:
        with logged("tell the run how far its evaluation is", OSError):
            needs.tell(self._folder, self._uid, progress)

    def leave(self) -> None:
        with logged("tell the run that its evaluation has ended", OSError):
            needs.end(self._folder, self._uid)
