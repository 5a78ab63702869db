"""A run, seen from outside."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from ..clusters import schedulers
from ..manager.launch import evaluate, resume
from ..manager.steer import extend, rank, scaling
from ..manager.steer.delete import delete, drop_if_refused
from ..manager.sync import cleanup, download
from ..manager.sync.keep_best import describe as describe_kept
from ..manager.sync.refresh import refresh
from ..manager.sync.wait import wait_for_end
from ..model import leads, thinned
from ..model.errors import ExpmanError, WaitTimeoutError, explaining
from ..model.spec import Metrics
from ..model.status import Status
from ..model.terminal import say
from ..model.units import parse_duration
from ..options.declarations import FilePath, LaunchOptions, ResumeOptions
from ..options.descriptions import documented
from ..store import evaluations, rows
from ..views.text import summary
from . import live_progress, usage
from .best import best_of
from .results import Results
from .trial_result import TrialResult, ask, moment
from .trials import Trials


class Run(Results):
    """One sweep and its results, as of the last refresh. `expman.run` and `expman.get` return one.

    It reads everything from the project's files, so it is safe to restart the kernel.

    >>> run = expman.get("digits/3").refresh()
    >>> run.table()
    >>> run.best.output()
    """

    def __repr__(self) -> str:
        if not self._folder.exists:
            return f"<Run {self.id} was deleted>"
        try:
            return f"<Run {summary.headline(self._folder, self._folder.snapshot().state)}>"
        except ExpmanError as error:  # a list of runs still shows the others
            return f"<Run {self.id} cannot be read: {error}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other._folder.path == self._folder.path

    def __hash__(self) -> int:
        return hash(self._folder.path)

    @property
    def id(self) -> str:
        """The experiment's name and the run's number, such as "digits/3"."""
        return self._folder.id

    @property
    def status(self) -> Status:
        """The run's status, such as "running" or "complete".

        A run with failed trials is still "complete". "error" means that the run could not continue.
        """
        return self._folder.snapshot().state.status

    @property
    def reason(self) -> str | None:
        """Why the run ended early, or why it is waiting. Otherwise None."""
        return summary.reason(self._folder.snapshot()) or None

    @property
    def trials(self) -> Sequence[TrialResult]:
        """The run's trials, by number from 0."""
        return Trials(self._folder)

    @property
    def best(self) -> TrialResult:
        """The trial with the best value of the objective. With seeds, the best trial of the best setting.

        A trial that was pruned or timed out is best only if no trial has finished.
        """
        return best_of([self._folder])

    @property
    def note(self) -> str:
        """Your note on the run. Assign to it to change it."""
        return self._folder.snapshot().spec.note

    @note.setter
    def note(self, text: str) -> None:
        with explaining(f"save the note on {self.id}"):
            self._folder.write_run_note(str(text or "").strip())

    @property
    def job_ids(self) -> list[str]:
        """The job ids of the latest launch, in the order of submission. On `local`, process ids."""
        state = self._folder.snapshot().state
        # In format 1, the workers inside a single allocation were recorded as jobs too.
        has_steps = state.launch and not state.launch.per_job and schedulers.is_single(state.launch)
        return [job.job_id for job in state.jobs.values() if job.role == "driver" or not has_steps]

    @property
    def source(self) -> str:
        """The source code of the function's latest frozen version."""
        return self._folder.manifest(self._folder.snapshot().state.versions or 1).source

    @property
    def refreshed_at(self) -> datetime | None:
        """When the run was last refreshed, or None if it never was."""
        seconds = self._folder.snapshot().refreshed.time
        return moment(seconds) if seconds else None

    @property
    def refresh_error(self) -> str | None:
        """What went wrong in the last refresh, such as an unreachable scheduler. Otherwise None."""
        return self._folder.snapshot().refreshed.error

    def refresh(self) -> Run:
        """Copy new statuses, metrics and logs into the project, and return the run."""
        refresh(self._folder)
        return self

    def wait(self, timeout: float | str | None = None) -> Run:
        """Wait until the run and its evaluations have ended, and return the run.

        Args:
            timeout: The longest time to wait, in seconds or as text such as "2h". After that
                time, a `TimeoutError` is raised, and the run continues.
        """
        timeout = parse_duration("timeout", timeout) if isinstance(timeout, str) else timeout
        began = time.monotonic()
        state = wait_for_end(self._folder, timeout).state
        for scoring in [] if state.live else evaluations.live(self._folder, self._folder.changes()):
            Run(scoring).wait(timeout and max(0.001, timeout - (time.monotonic() - began)))
        if state.live:
            raise WaitTimeoutError(
                f"After {timeout:g} s, {summary.headline(self._folder, state)}. The wait timed out, but the run continues."
            )
        return self

    def rank(self, *, maximize: Metrics = None, minimize: Metrics = None) -> Run:
        """Set or change the objective by which trials are ranked, and return the run.

        For two objectives, give both arguments, or a list of two metrics.

        Args:
            maximize: A metric where higher is better. "val_acc:max" uses its highest value.
            minimize: A metric where lower is better. "val_loss:min" uses its lowest value.

        >>> run.rank(minimize="val_loss:min").best
        """
        rank.rank(self._folder, maximize, minimize)
        snapshot = self._folder.snapshot()
        spec, known = snapshot.spec, rows.rows(self._folder, snapshot)
        lead = leads.lead(standings := rows.standings(spec, snapshot.state, known))
        goals = " and ".join(objective.label for objective in spec.objectives)
        say(f"{self.id} is now ranked by {goals}.{f' {lead.text}' if lead else ''}")
        if (best := standings.best) is not None and snapshot.state.was_thinned(best):
            say(str(thinned.gone(snapshot.state, best, self.id)))
        return self

    def extend(
        self,
        params: Any,
        *,
        top: int | None = None,
        from_checkpoint: bool = False,
        again: bool = False,
        **options: Any,
    ) -> Run:
        """Add trials to the run, and return the run. Trials that it already has are not repeated.

        The new trials use the run's frozen function.

        Args:
            params: A dict of new values, which are combined with the run's other parameters.
                Or rows of trials, as for `expman.run`.
            top: Extend only this many of the best settings. A live run chooses them once all its
                trials have ended.
            from_checkpoint: Continue the finished trials from their checkpoints. Each new trial
                keeps its parent's seed and curves, and the table names that `parent`.
            again: Go on although the data has changed. The new rows get another `version`.
            options: The options of `resume`. They can be given only if the run has ended.

        >>> run.extend({"lr": [3e-2, 1e-1]})
        >>> run.extend({"seed": range(5)}, top=3)
        >>> run.extend({"epochs": [100]}, top=3, from_checkpoint=True)
        """
        done = extend.extend(self._folder, params, top, options, again, from_checkpoint)
        say(extend.describe(self._folder, done), flush=True)
        if done.is_launched:
            live_progress.follow(self._folder)
        return self

    def evaluate(self, function: Callable[[Any], Any], **options: Any) -> Run:
        """Call a function on each finished trial, and add the numbers it returns as new columns.

        Trials that were already evaluated are skipped, unless the function or its data has changed.
        The call waits, unless `cluster` is given. It returns the run.

        On a run that is still queued or running, it returns at once. Each trial is then scored
        when it has finished, by default on the run's own cluster.

        Args:
            function: It takes one argument, the finished trial. That has `params`, `model()`,
                `output()`, `files()` and `dir`. It returns a number, or a dict of numbers.
            options: The options of `resume`. On the run's own cluster, the default resources are
                the same as the run's.

        >>> run.evaluate(lambda t: {"test_acc": score(t.model())}, cluster="hpc")
        """
        begun = evaluate.begin(self._folder, function, options)
        say(evaluate.describe(self._folder, begun), flush=True)
        if scoring := begun.run:
            live_progress.follow(scoring)
            if not scoring.snapshot().state.live:
                drop_if_refused(self._folder, scoring)
        return self

    def stop(self) -> None:
        """Ask the running trials to return early, and cancel the queued ones."""
        ask(self._folder, "stop")

    def cancel(self) -> None:
        """Kill the running trials and cancel the queued ones. Finished trials are kept."""
        ask(self._folder, "cancel")

    def scale(self, pool: int) -> None:
        """Change the pool of a queued or running run. Running trials always finish.

        Args:
            pool: How many trials run at the same time.

        >>> run.scale(pool=16)
        """
        say(scaling.scale(self._folder, pool))

    def usage(self) -> usage.Usage:
        """Return a dict of the resources that the run's jobs have held, with advice for the next run.

        `core_hours` and `gpu_hours` are the totals. `busy_share` is the fraction spent in trials.
        Its `options` would have been enough, and its `saved` is what they would have saved.

        >>> run.refresh().usage()["gpu_hours"]
        >>> expman.run(train, space, **run.usage().options)
        """
        return usage.of(self._folder)

    # For editors, this repeats the names and types of `ResumeOptions`. A test compares them.
    @documented(ResumeOptions)
    def resume(
        self,
        function: Callable[..., Any] | None = None,
        *,
        cluster: str | None = None,
        pool: int | None = None,
        ranks: int | None = None,
        resources: str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
        max_memory: str | None = None,
        mode: str | None = None,
        retries: int | None = None,
        trial_timeout: str | float | None = None,
        max_trials: int | None = None,
        max_time: str | float | None = None,
        max_gpu_hours: float | None = None,
        max_core_hours: float | None = None,
        confirm: int | None = None,
        keep_best: int | None = None,
        include: FilePath | Sequence[FilePath] | None = None,
        signal: str | None = None,
        resume_args: str | Sequence[str] | None = None,
        shared: FilePath | Sequence[FilePath] | None = None,
        notify: str | Sequence[str] | None = None,
        cores: int | None = None,
        memory: str | None = None,
        gpus: float | str | None = None,
        per_job: int | None = None,
        walltime: str | None = None,
        queue: str | int | None = None,
        account: str | int | None = None,
        env: dict[str, Any] | None = None,
        again: bool | None = None,
        **unknown: NoReturn,  # a type checker rejects these, and the call says what was meant
    ) -> Run:
        """Run the failed, canceled and interrupted trials again, and return the run.

        The trials continue from their checkpoints. An option that is left out, or None, keeps its
        value from the last launch.

        Args:
            function: A corrected version of the function. By default, the frozen function is used.

        >>> run.resume(memory="32GB")
        >>> run.resume(train)  # once the bug in train is fixed
        >>> run.resume(max_trials=60)  # to continue a search
        """
        arguments = locals()
        options = {name: arguments[name] for name in LaunchOptions.model_fields}
        resumed = resume.resume(self._folder, function, {**options, **unknown}, bool(again))
        say(resume.describe(self._folder, resumed))
        if any(resumed):
            live_progress.follow(self._folder)
        return self

    def download(
        self,
        trials: int | TrialResult | Iterable[int | TrialResult] | None = None,
        files: str | Iterable[str] | None = None,
    ) -> None:
        """Copy outputs, files and checkpoints from the job folder into the project.

        Args:
            trials: A trial's number or `TrialResult`, or a list of them. By default, all trials
                that have ended are downloaded.
            files: Download only what matches these patterns, such as "*.png". The name of the
                function's return value is "output".

        >>> run.download(trials=[3, 7], files=["output", "*.png"])
        """
        chosen = trials if trials is None or isinstance(trials, Iterable) else [trials]
        numbers = (
            None
            if chosen is None
            else [t.number if isinstance(t, TrialResult) else t for t in chosen]
        )
        patterns = None if files is None else [files] if isinstance(files, str) else list(files)
        with live_progress.download_bar(self._folder) as progress:
            done = download.download(self._folder, numbers, patterns, progress)
        say(download.describe(self._folder, done))

    def cleanup(self, force: bool = False, *, keep_best: int | None = None) -> None:
        """Delete the job folder. The table, curves, logs and downloads stay in the project.

        Args:
            force: Also delete results that were not downloaded. Without it, such results are
                listed in an `ExpmanError`, and nothing is deleted.
            keep_best: Download this many of the best settings first. Delete the outputs, files
                and checkpoints of the others, also their downloads.

        >>> run.cleanup(keep_best=3)
        """
        if keep_best is None:
            return cleanup.cleanup(self._folder, force=force)
        with live_progress.download_bar(self._folder) as progress:
            done = cleanup.keeping_the_best(self._folder, keep_best, force=force, progress=progress)
        return say(describe_kept(self._folder, done))

    def delete(self) -> None:
        """Delete the run, its job folder and its downloads. It does not ask first."""
        delete(self._folder)
