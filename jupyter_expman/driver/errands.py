"""Answers a driver's questions, from the job folder and the scheduler. Each may take long."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import shared_disk
from ..clusters import schedulers
from ..clusters.schedulers.base import SchedulerError, look_up, of_launch
from ..control import effects as fx
from ..control import pool_size
from ..link.sockets import Switchboard
from ..log import logged, logger
from ..model import events as ev
from ..store import logs, needs, thinning, usage
from ..store.attempt_summary import summarized
from ..store.job_folder import JobFolder
from ..store.journal import Journal
from ..trial import staging
from . import notices

if TYPE_CHECKING:
    from .lookout import Lookout


class Errands:
    def __init__(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        job_id: str,
        journal: Journal,
        switchboard: Switchboard,
    ) -> None:
        self._folder, self._launch, self._job_id = folder, launch, job_id
        self._journal, self._switchboard = journal, switchboard
        self._scheduler = schedulers.of(launch)

    @cached_property
    def _lookout(self) -> Lookout:
        from .lookout import Lookout  # which most runs never need

        return Lookout(self._launch, self._folder.read_spec().uid)

    def answer(self, question: fx.Question[Any]) -> object:
        try:
            return self._answer(question)
        except SchedulerError as error:
            logger.warning("%s", error)
            return error

    def _answer(self, question: fx.Question[Any]) -> object:
        folder, launch, scheduler = self._folder, self._launch, self._scheduler
        match question:
            case fx.Listen():
                return self._switchboard.open(folder, launch)
            case fx.ReadNews():
                folder.check_in_place(launch.chapter, self._journal.generation)
                return fx.News(
                    self._journal.superseded,
                    folder.requests(launch.chapter, question.known),
                    question.awaits_setup and folder.is_set_up(launch.version),
                    needs.progress(folder) if question.with_evaluations else (),
                )
            case fx.LookAtRun():
                return self._lookout.look(question)
            case fx.TellProgress():
                self._lookout.tell(question.progress)
                return None
            case fx.Wake():
                return self._wake(question.name)
            case fx.ReadTraces(trial, attempt):
                names = shared_disk.listing(folder.trial_dir(trial))
                has_exit_file = f"{attempt}.exit" in names
                end = folder.read_exit(trial, attempt) if has_exit_file else None
                return fx.Traces(end, f"{attempt}.log" in names, has_exit_file)
            case fx.Summarize():
                return summarized(folder, question.end, question.restarts)
            case fx.ReadDriverLog():
                return logs.last_lines(folder.job_log(launch.chapter, "driver", question.job_id))
            case fx.ReadBills(job_ids):
                bills = usage.of_jobs(folder, launch.chapter, set(job_ids))
                return {job_id: bills.get(job_id, {}) for job_id in job_ids}
            case fx.ListJobs():
                return of_launch(scheduler.jobs(), launch)
            case fx.FindFates():
                return self._fates(question)
            case fx.Submit():
                return scheduler.submit(
                    folder,
                    launch.sized(question.size),
                    question.role,
                    question.slots,
                    question.after,
                )
            case fx.Cancel():
                scheduler.cancel(question.job_ids)
                return None
            case fx.IsPreempted():
                return scheduler.is_preempted(self._job_id)
            case fx.Draw():
                return _draw(question)
            case fx.ReadNeeds():
                return needs.progress(folder)
            case fx.Thin():
                return self._thin(question)
            case fx.WindUp():
                if launch.follows:
                    self._lookout.leave()
                if not scheduler.cleans_up_jobs:
                    staging.remove_after_kill(question.spec.uid, {**os.environ, **launch.env})
                return self._notify(question)
        raise TypeError(f"A driver cannot answer {question}.")

    def _thin(self, question: fx.Thin) -> set[int]:
        with logged("delete the files that keep_best has given up", OSError):
            if not self._journal.superseded:  # or else its record of that may be void
                left = needs.needed(self._folder, question.results)
                due = {n: own for n, own in question.trials.items() if n not in left}
                thinning.remove(self._folder, due)
                return left
        return set(question.trials)

    def _wake(self, name: str) -> bool:
        own = (job for job in self._scheduler.jobs() if job.name.startswith(f"{name}-"))
        for job in (sleepers := [job for job in own if pool_size.is_sleeper(job)]):
            self._scheduler.release(job.id)
        return bool(sleepers)

    def _fates(self, question: fx.FindFates) -> fx.Fates:
        scheduler, listing = self._scheduler, of_launch(self._scheduler.jobs(), self._launch)
        if self._job_id not in (job.id for job in listing):
            raise SchedulerError(
                "The scheduler's list of jobs is incomplete: the driver's own job is missing."
            )
        jobs = look_up(scheduler, listing, {job.id: job.name for job in listing} | question.known)
        over = [job for job in jobs if not job.live]
        if not scheduler.cleans_up_jobs and (held := question.holders & {job.id for job in over}):
            scheduler.cancel(held)  # whatever their attempts had started
        paths = {
            job.id: self._folder.job_log(self._launch.chapter, job.role, job.id)
            for job in over
            if job.id not in question.explained
        }
        return fx.Fates(
            jobs,
            {id: logs.last_lines(path) for id, path in paths.items() if shared_disk.shows(path)},
        )

    def _notify(self, question: fx.WindUp) -> str:
        """Before the end is recorded, as the job folder may go once it is."""
        launch, state = self._launch, question.state
        with logged("run the notify command", OSError):
            if (command := launch.options.get("notify")) and notices.claim(self._folder, launch):
                id = "/".join(Path(self._folder.marker().get("owner", "")).parts[-2:])
                spec = state.spec_now(question.spec)
                return notices.send(command, id, spec, state, launch.workdir)
        return ""


def _draw(question: fx.Draw) -> object:
    from ..search.sampling import suggest  # which a grid never needs

    try:
        return suggest(question.spec, question.tried, 1)
    except Exception as error:  # it ends the search, and becomes its reason
        return error
