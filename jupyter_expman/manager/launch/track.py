"""Records a training that runs in the user's own process, as a run of one trial.

It has no job and no job folder, and writes straight into the project. To start at once, it imports
nothing that checks options or reaches a cluster.
"""

from __future__ import annotations

import inspect
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO, cast

from ... import files
from ...clusters import hardware, schedulers
from ...clusters.schedulers.base import NAME_PREFIX
from ...control import run_endings
from ...freezing.capture import callers
from ...integrations import trackers
from ...link.messages import Start
from ...log import logged
from ...metrics.writer import MetricsWriter
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, lost_writes
from ...model.manifest import Manifest
from ...model.names import check_experiment
from ...model.spec import Param, RunSpec, objectives_of
from ...model.status import Cause, Status
from ...model.terminal import say
from ...parameters import labels
from ...receipts.last_words import summary_of
from ...store import leases, table_cache, usage
from ...store.attempt_summary import summarized
from ...store.frozen_code import Code
from ...store.job_folder import JobFolder
from ...store.logs import LogWriter
from ...store.project import JOBS_DIR, Project
from ...store.run_folder import RunFolder
from ...tensorboard import trial_scalars
from ...trial import current, pruning, random_states
from ...trial.stop_flags import Flags, Stop
from ...trial.trial import Trial
from ...worker import exit_status

_LOOK_EVERY_S = 1.0
_under_way: list[str] = []


def track(
    experiment: str,
    params: Mapping[str, Any] | None = None,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    note: str = "",
    capture: bool = True,
) -> AbstractContextManager[Trial]:
    """Record the training in a `with` block as a run of one trial. The block runs in this process.

    Args:
        experiment: The name of the experiment that the run belongs to.
        params: The settings to record. Nothing is swept. A `seed` seeds Python, NumPy and torch.
        maximize: The metric to rank the run by, where higher is better.
        minimize: The metric to rank the run by, where lower is better.
        note: A note to keep with the run.
        capture: Whether to also record metrics that are sent to wandb, MLflow or a SummaryWriter.

    >>> with expman.track("baseline", {"lr": 0.1}) as trial:
    ...     trial.log(loss=loss)
    """
    spec = spec_of(experiment, params, maximize, minimize, note, capture)
    caller = (own := inspect.currentframe()) and own.f_back
    assert caller
    manifest = callers.manifest(
        spec.function, caller.f_code, {**caller.f_globals, **caller.f_locals}
    )
    return tracked(spec, dict(params or {}), manifest)


def spec_of(
    experiment: str,
    params: Mapping[str, Any] | None,
    maximize: str | None = None,
    minimize: str | None = None,
    note: str = "",
    capture: bool = True,
) -> RunSpec:
    if not isinstance(experiment, str) or not isinstance(params, Mapping | None):
        raise ExpmanError(
            "Give a name and then a dict, as in expman.track('baseline', {'lr': 0.1})."
        )
    if bad := [name for name in params or () if not isinstance(name, str) or name == "trial"]:
        raise ExpmanError(f"{bad[0]!r} cannot name a parameter. Use text, other than 'trial'.")
    if isinstance(seed := (params or {}).get("seed"), list | tuple):
        raise ExpmanError(
            f"A trial has one seed, but {seed!r} has several values. Track each seed separately."
        )
    return RunSpec(
        files.random_name(),
        time.time(),
        check_experiment(experiment),
        {key: [_recorded(key, value)] for key, value in (params or {}).items()},
        int.from_bytes(os.urandom(4), "big"),
        note=str(note),
        capture=capture,
    ).ranked_by(objectives_of(maximize, minimize))


def _recorded(name: str, value: Any) -> Param:
    """Of an object, only its label is kept."""
    (param,) = labels.encode(name, [value], [])
    return (
        {key: item for key, item in param.items() if key != "object"}
        if isinstance(param, dict)
        else param
    )


@contextmanager
def tracked(spec: RunSpec, params: dict[str, Any], manifest: Manifest) -> Iterator[Trial]:
    if _under_way:
        raise ExpmanError(
            f"{_under_way[0]} is being tracked, and a process can track one training at a time. "
            "End that block first, or run the trainings side by side with expman.run."
        )
    if outer := current.current_trial():  # code that tracks itself is being swept
        yield outer
        return
    with ExitStack() as stack:
        _under_way.append(spec.function)
        stack.callback(_under_way.clear)
        with explaining(f"track {spec.function}"):
            project = Project.find()
            project.create_store()
            stack.enter_context(leases.holding(project.store, spec.uid, "track"))
            recording = _Recording(project, spec, params, manifest)
        if "seed" in params:
            random_states.seed(recording.trial.seed, only_imported=True)
        if spec.capture:
            trackers.watch()
        say(f"Recording as {recording.run.id}.")
        error: BaseException | None = None
        try:
            with current.standing_in(recording.trial), recording.listening():
                yield recording.trial
        except BaseException as raised:
            error = raised
            raise
        finally:
            recording.end(error)


class _Copying:
    """Prints as before, and to the trial's log."""

    def __init__(self, stream: TextIO, hear: Callable[[str], None]) -> None:
        self._stream, self._hear = stream, hear

    def write(self, text: str) -> int:
        self._hear(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Stopped(KeyboardInterrupt):
    """An interrupt, so that no code goes on with the half-trained model."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class _EndingWriter(MetricsWriter):
    """No worker can cancel a tracked loop. So if it never looks for a stop, it ends as it logs."""

    def __init__(self, path: Path, flags: Flags, run_id: str) -> None:
        super().__init__(path, continues=False)
        self._flags, self._run_id = flags, run_id
        self._block = os.getpid(), threading.get_ident()

    def points(self, values: Mapping[str, float], step: int | None, time: float = 0) -> None:
        super().points(values, step, time)
        flags = self._flags
        is_unseen = flags.stop and not (flags.reads or flags.stop_seen)
        if is_unseen and (os.getpid(), threading.get_ident()) == self._block:
            flags.stop_seen = flags.stop  # should the block swallow it
            raise Stopped(
                f"{self._run_id} was stopped on request. What it logged is kept. "
                "To go on after a stop, check trial.should_stop in the loop, and leave it."
            )


class _Recording:
    def __init__(
        self, project: Project, spec: RunSpec, params: dict[str, Any], manifest: Manifest
    ) -> None:
        self._launch, self._began = _launch(spec, manifest), time.monotonic()
        self._cpu_s, self._pid = time.process_time(), os.getpid()
        start = ev.AttemptStarted(
            trial=0, attempt=1, version=1, job_id=str(self._pid), host=socket.gethostname()
        )
        with project.staging() as staged:
            staged.write_spec(replace(spec, output_path=project.output_path(spec.function) or ""))
            Code(staged.version_dir(1)).write(manifest, b"")
            staged.write_chapter(1, [self._launch, ev.CleanedUp(), start])
            self.run: RunFolder = project.add_run(staged, spec.function)
        if isinstance(self.run.kept, JobFolder):
            self.run.kept.mark(spec.uid, self.run.path)
        self._log: LogWriter | None = LogWriter(self.run, 0, 1)
        self._lock, self._is_over = threading.RLock(), threading.Event()
        self._flags, self._warnings = Flags(stop_at=1), list[str]()
        path = self.run.attempt_file(0, 1, "metrics")
        self._writer = (
            MetricsWriter(path, continues=False)
            if any(map(pruning.may_look, [manifest.source, *manifest.texts]))
            else _EndingWriter(path, self._flags, self.run.id)
        )
        self._writer.sync()
        order = Start(0, 1, 0, None, spec.trial_seed(0, None))
        self.trial = Trial(
            self.run,
            order,
            params,
            self._flags,
            self._writer,
            self._warnings,
            current.context_of(spec),
        )
        self.trial._home = self.run.kept
        self._scalars = trial_scalars.TrialScalars(
            self.run.kept.files_dir(0, 0), MetricsWriter(path, continues=False)
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @contextmanager
    def listening(self) -> Iterator[None]:
        with (
            redirect_stdout(cast(TextIO, _Copying(sys.stdout, self.hear))),
            redirect_stderr(cast(TextIO, _Copying(sys.stderr, self.hear))),
        ):
            yield

    def hear(self, text: str) -> None:
        if os.getpid() == self._pid:  # a fork may have copied the lock while it was held
            with self._lock:
                if self._log:
                    self._log.write(text.encode(errors="replace"))
                    self._log.flush()

    def _watch(self) -> None:
        while not self._is_over.wait(_LOOK_EVERY_S):
            if self.run.stop_file.name in files.names_in(self.run.path):
                self._flags.stop = Stop.REQUESTED
            if self.trial._run.captures:
                self._scalars.collect()

    def end(self, error: BaseException | None) -> None:
        if os.getpid() != self._pid:
            return
        self._is_over.set()
        self._watcher.join()
        fields = self._outcome(error)
        if self.trial._run.captures:
            trial_scalars.flush_writers()
            self._scalars.collect(last=True)
        with self._lock:
            log, self._log = self._log, None
        if log:
            log.write(fields.get("error", "").encode(errors="replace"))
            log.close()
        self._writer.close()
        self.trial._writer = current.Silent(
            self._flags
        )  # a later call must not change a run that has ended
        warnings = (
            [lost_writes("logged points", self._writer.failure)] if self._writer.failure else []
        )
        cpu_s, held_s = time.process_time() - self._cpu_s, time.monotonic() - self._began
        end = ev.AttemptEnded(
            trial=0, attempt=1, **fields, warnings=warnings, usage={"cpu_s": round(cpu_s, 3)}
        )
        try:
            self.run.extend_chapter(
                1, summarized(self.run, end, 0), run_endings.tracked(end.status, end.reason)
            )
        except (
            OSError
        ) as failure:  # which must not hide the training's own error, or cost its model
            say(
                f"Warning: the end of {self.run.id} could not be recorded: {failure}",
                file=sys.stderr,
            )
            return
        with logged(f"finish the records of {self.run.id}", OSError, ExpmanError):
            usage.write(
                self.run.job_usage(1, str(self._pid), "0"),
                usage.Held(held_s, self._launch.cores, 0, 1),
            )
            self.run.mark_downloaded(0, 1)
            table_cache.keep(self.run, self.run.snapshot())

    def _outcome(self, error: BaseException | None) -> exit_status.Fields:
        is_exit = isinstance(error, SystemExit) and (
            not error.code or isinstance(error.__context__, Stopped)  # as Lightning answers it
        )
        if error is None or is_exit or isinstance(error, Stopped):
            return exit_status.of_return(self._flags.stop_seen, self._launch)
        if isinstance(error, KeyboardInterrupt):
            return {**exit_status.canceled(), "reason": "It was interrupted by hand."}
        text = "".join(traceback.format_exception(error))
        return {
            "status": Status.ERROR,
            "cause": Cause.EXCEPTION.value,
            "reason": summary_of(error),
            "error": text[-20_000:],
        }


def _launch(spec: RunSpec, manifest: Manifest) -> ev.Launched:
    here = schedulers.DEFAULT
    return ev.Launched(
        chapter=1,
        name=f"{NAME_PREFIX}{spec.uid}-here",
        folder=f"{JOBS_DIR}/{spec.uid}-1",
        version=1,
        mode="sequential",
        pool=1,
        cluster=here.name,
        scheduler=here.name,
        site=here.site(),
        python=manifest.python,
        workdir=manifest.workdir,
        cores=hardware.usable_cores(),
        profile={"scheduler": here.name},
        per_job=1,
        is_tracked=True,
    )
