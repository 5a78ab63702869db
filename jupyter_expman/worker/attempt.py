"""The life of an attempt's own process, from the fork to its report."""

from __future__ import annotations

import atexit
import ctypes
import json
import os
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from ..freezing.programs.commands import Command
from ..freezing.programs.placeholders import Example
from ..freezing.restore import restore
from ..integrations import launchers, process_groups
from ..link.messages import Start
from ..log import logged
from ..model import clock
from ..model.errors import ExpmanError, NoCheckpointError, ProgramKilledError, lost_writes
from ..model.secrets import is_certain, redacted
from ..model.spec import Objective, parent_of
from ..model.status import WITH_RESULT, Cause, Status
from ..receipts import error_secrets, pipe, surroundings
from ..tensorboard import trial_scalars
from ..training.plan import Outcome
from ..trial import current, optimizers, output, random_states, run_setup, seat
from ..trial.pruning import Pruned, Pruner
from ..trial.stop_flags import Flags, Stop
from ..trial.trial import CONFIG_VARIABLE, Trial
from . import config_copy, exit_status, own_checkpoints
from .calling import bound, is_optunas_pruning, outcome_of
from .health import gpus
from .own_files.view import View
from .patches import compiled_code, file_calls, reads, signals
from .startup import Preloaded

_PR_SET_PDEATHSIG = 1
_MAX_TRACEBACK = 20_000
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def run(
    preloaded: Preloaded,
    order: Start,
    flags: Flags,
    flags_path: str,
    worker: int,
    log: int,
    report: int,
) -> NoReturn:
    """The report is one line, with the fields of the exit record.

    Then the process ends as any Python does, so threads finish and open files are written.
    """
    try:
        _leave_worker(flags, worker, log)
        pid = os.getpid()
        fields = _Attempt(preloaded, order, flags, flags_path).run()
        if os.getpid() == pid:  # and not a process that the function forked
            _flush()
            data = json.dumps(fields).encode() + b"\n"
            while data:
                data = data[os.write(report, data) :]
    except BaseException:
        traceback.print_exc()
        sys.exit(1)
    sys.exit(0)


class _Attempt:
    def __init__(self, preloaded: Preloaded, start: Start, flags: Flags, flags_path: str) -> None:
        work, self._peers = preloaded.work, preloaded.peers
        spec = work.spec
        self._work, self._start, self._flags, self._flags_path = work, start, flags, flags_path
        self._warnings: list[str] = []
        stamp = start.attempt > 1 and work.folder.home(start.home).checkpoint_stamp(
            start.trial, start.restarts
        )
        file = work.folder.in_trial(start.trial, f"{start.attempt}.metrics")
        self._writer = current.writer_for(file, start, flags, continues=bool(stamp))
        run = preloaded.context
        if start.objective:
            run = run._replace(objective=(objective := Objective(**start.objective)).metric)
            if spec.prune and start.rank == 0:
                run = run._replace(
                    pruner=Pruner(work.folder, spec.prune, objective, work.manifest, start, flags)
                )
        # A module may ask for the trial as it is imported, before its parameters can be loaded.
        self._trial = Trial(work.folder, start, {}, flags, self._writer, self._warnings, run)

    def run(self) -> exit_status.Fields:
        work, start, flags = self._work, self._start, self._flags
        writer, warnings = self._writer, self._warnings
        fields: exit_status.Fields = {}
        os.register_at_fork(after_in_child=writer.become_guest)
        try:
            if parent := parent_of(start.drawn):
                writer.note(parent=parent[:2], inherits=bool(start.legacy))
            if start.attempt > 1:
                writer.sync()  # its first cell says whether the earlier attempts still count
            if start.fault:
                raise NoCheckpointError(start.fault)
            work.enter()
            self._reads = reads.watch(os.getcwd())
            view = file_calls.install(work.paths(start), self._reads)
            compiled_code.watch(flags, has_frozen_files=bool(work.frozen_files))
            view.tells_frozen_reads = flags.is_blind
            surroundings.watch_variables()
            own = self._peers.seat(work.launch, start, self._flags_path)
            os.environ.update(work.variables() | self._peers.variables(work.launch, start, own))
            process_groups.use_own_gpu()
            imported = set(sys.modules)
            current.announce(self._trial, work.launch.version, self._flags_path)
            call = self._prepare(view)
            returned = call()
            if work.manifest.is_command:
                returned = output.handed_up(work.folder, start)
            outcome = outcome_of(returned, self._trial)
            fields = self._returned(outcome)
            if own.ranks > 1 or flags.uses_checkpoints:
                with logged("tell the board that this rank has returned", OSError):
                    own.ask("returned", "add", own.rank)
            warnings += work.unfrozen(sys.modules.keys() - imported)
            if fields["status"] in WITH_RESULT and start.rank == 0:
                fields["returned"] = returned = output.columns(outcome.output, work.spec.suggests)
                fields["averaged"] = output.averaged(outcome.output, returned)
                fields |= output.keep(outcome.output, returned, work.folder, start, warnings)
        except Pruned:
            fields = exit_status.pruned(exit_status.ENDED_IN_LOG)
        except BaseException as error:
            fields |= self._failed(error)
        if not work.manifest.is_command:
            surroundings.tell_packages()
        trial_scalars.flush_writers()
        flags.used_gpu = bool(work.launch.gpus) and gpus.used_by_this_process()
        flags.gpu_reserved_bytes = gpus.reserved_by_this_process() if flags.used_gpu else 0
        current.see_written(writer)
        if writer.failure:
            warnings.append(lost_writes("logged points", writer.failure))
        return {
            **fields,
            "warnings": warnings,
            "threads": [
                thread.name
                for thread in threading.enumerate()
                if not thread.daemon and thread is not threading.main_thread()
            ],
            "time": clock.now(),
        }

    def _prepare(self, view: View) -> Callable[[], Any]:
        """Load the function, see to all that must be ready for it, and return its call."""
        work, start, trial = self._work, self._start, self._trial
        if work.spec.is_search and start.drawn is None:
            raise ExpmanError("The record of its parameters is damaged. Discard it.")
        random_states.seed(trial.seed)  # for what the user's modules draw as they are imported
        stored = work.spec.arguments(start.trial, start.drawn)
        os.environ.pop(CONFIG_VARIABLE, None)  # of a trial that has submitted this run
        own_config = None
        if config := config_copy.of_run(work):  # a module may read it as it is imported
            given = work.spec.assembled(restore.values(work.folder.objects_file, stored))
            (own_config := config_copy.ConfigCopy(config, given, trial)).stand_in()
        # No parameter can have the name "trial", so the setup goes under that.
        stored["trial"] = work.spec.setup if start.sets_up else None
        restore.import_as_the_notebook_did(work.manifest)
        function, params = restore.load(work.code.function_file, work.folder.objects_file, stored)
        function = own_checkpoints.with_resume_args(function, work, trial)
        setup = params.pop("trial")
        trial._params.update(work.spec.assembled(params))
        if start.legacy and (parent := parent_of(start.drawn)):
            changed = {name: params.get(name) for name in parent.was[-1]}
            optimizers.watch(changed, lambda text: pipe.tell(["mismatch", text]))
        in_config = own_config.expect(function, trial._params) if own_config else []
        if work.spec.setup is not None:
            with own_config.set_aside() if own_config else nullcontext():
                run_setup.see_to(work.folder, work.launch.version, work.spec.seed, start, setup)
        self._flags.is_setting_up = False
        file_calls.begin(view, may_have_copies=start.attempt > 1)
        if not work.manifest.is_command:
            self._peers.join()
        random_states.seed(trial.seed)
        if start.attempt > 1:
            home = work.folder.home(start.home).in_trial(start.trial)
            self._reads.on_read = random_states.moving_on(home, trial.seed, start.attempt)
        words = function.line(trial._params, Example)[0] if isinstance(function, Command) else []
        if launchers.find(words) and (
            own := seat.seat()
        ):  # it may be out of our reach, in a container
            os.environ.update(own.as_a_node())
        if words:
            os.environ.update(launchers.variables_for_mpirun(work.launch.cores) | {**os.environ})
        self._reads.named_by([*trial._params.values(), *words])
        return bound(function, trial, work.manifest, in_config)

    def _returned(self, outcome: Outcome) -> exit_status.Fields:
        work, flags = self._work, self._flags
        flags.had_children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
        flags.returned_at = time.monotonic()
        if not (flags.knows_rank or work.manifest.is_command) and self._peers.were_ignored():
            self._warnings.append(exit_status.IGNORED_RANK)
        fields = exit_status.of_return(flags.stop_seen, work.launch)
        if fields["status"] is Status.COMPLETE:
            fields["reason"] = outcome.reason
            if outcome.gave_up:
                fields["status"] = Status.STOPPED
        return fields

    def _failed(self, error: BaseException) -> exit_status.Fields:
        launch, seen = self._work.launch, self._flags.stop_seen
        if isinstance(error, NoCheckpointError):
            return exit_status.of_files(str(error))
        if is_optunas_pruning(error):
            return exit_status.of_return(seen, launch) if seen else exit_status.pruned()
        given = [value for value in self._trial._params.values() if isinstance(value, str)]
        fields = {**exit_status.of_exception(error, launch, given), "error": _traceback(error)}
        if seen in (Stop.WALLTIME, Stop.PREEMPTED) and fields["cause"] == Cause.EXCEPTION:
            # What follows a loop may well need all of its epochs. The next attempt will tell.
            self._warnings.append(
                f"The trial was asked to stop because its job was ending, and then it failed. {fields['reason']}"
            )
            fields |= exit_status.of_return(seen, launch)
        _flush()
        with logged("print the trial's traceback", Exception):
            if fields["cause"] != Cause.EXIT and not isinstance(error, ProgramKilledError):
                print(fields["error"], file=sys.stderr)
        return fields


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # the function may have closed or replaced it
            stream.flush()


def _leave_worker(flags: Flags, worker: int, log: int) -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # When memory runs out, the kernel should spare the worker.
        with logged("raise the attempt's oom_score_adj", OSError):
            os.write(score := os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"500")
            os.close(score)
    if os.getppid() != worker:
        os._exit(1)

    def note_termination(*_: object) -> None:
        # A scheduler's TERM reaches every process. The worker decides what it means.
        flags.terminated = True

    def restore_termination() -> None:
        if signal.getsignal(signal.SIGTERM) is note_termination:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def shield_the_exit() -> None:
        # Python is about to drop its handlers, and has yet to write the open files.
        if signal.getsignal(signal.SIGTERM) is note_termination:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            flags.is_shielded = True

    atexit.register(shield_the_exit)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, note_termination)
    signals.watch_handlers(flags, note_termination)
    os.register_at_fork(after_in_child=restore_termination)
    os.dup2(no_input := os.open(os.devnull, os.O_RDWR), 0)
    os.close(no_input)
    os.dup2(log, 1)
    os.dup2(log, 2)


def _traceback(error: BaseException) -> str:
    below_this_module = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, below_this_module)).rstrip()
    text = redacted(text, filter(is_certain, error_secrets.around(error)))
    if len(text) > _MAX_TRACEBACK:
        return f"{text[: _MAX_TRACEBACK // 2]}\n[...]\n{text[-_MAX_TRACEBACK // 2 :]}"
    return text
