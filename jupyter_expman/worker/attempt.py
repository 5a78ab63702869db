"""The life of an attempt's own process, from the fork to its report."""

from __future__ import annotations

import atexit
import ctypes
import faulthandler
import json
import os
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from ..freezing import restore
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.messages import Start
from ..model.status import WITH_RESULT, Cause, Status
from ..training.plan import Outcome
from . import (
    causes,
    current,
    gpus,
    loaders,
    output,
    process_group,
    seeding,
    setting_up,
    stacks,
    summaries,
)
from .assignment import Assignment
from .calling import bound, outcome_of
from .flags import Flags, Stop, path_of
from .referee import Pruned, Referee
from .trial import Trial
from .writes import Writes

_PR_SET_PDEATHSIG = 1
_MAX_TRACEBACK = 20_000
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def prepare_for_all() -> None:
    """In the worker: set what each attempt inherits.

    A fork copies every page that it touches, so a line costs many times as much there as here.
    """
    sys.stdout, sys.stderr = (
        open(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for fd in (1, 2)
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable(all_threads=False)
    stacks.answer_when_asked()


def run_and_exit(
    work: Assignment, order: Start, flags: Flags, flags_fd: int, worker: int, log: int, report: int
) -> NoReturn:
    try:
        _leave_worker(flags, worker, log)
        pid = os.getpid()
        end = _run(work, order, flags, path_of(flags_fd))
        if os.getpid() == pid:  # and not a process that the function forked
            _flush()
            with open(report, "wb") as pipe:
                pipe.write(json.dumps(ev.to_dict(end)).encode() + b"\n")
        # As at the end of a script: background savers finish, and libraries flush their files.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(1)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _leave_worker(flags: Flags, worker: int, log: int) -> None:
    os.setpgid(0, 0)
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # When memory runs out, the kernel should spare the worker.
        with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
            score.write(b"500")
    if os.getppid() != worker:
        os._exit(1)

    def note_termination(*_: object) -> None:
        # A scheduler's TERM reaches every process. The worker decides what it means.
        flags.terminated = True

    def restore_termination() -> None:
        if signal.getsignal(signal.SIGTERM) is note_termination:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, note_termination)
    os.register_at_fork(after_in_child=restore_termination)
    os.dup2(log, 1)
    os.dup2(log, 2)


def _run(work: Assignment, order: Start, flags: Flags, flags_path: str) -> ev.AttemptEnded:
    folder, spec = work.folder, work.spec
    warnings: list[str] = []
    fields: dict[str, Any] = {}
    continues = order.attempt > 1 and bool(folder.checkpoint_stamp(order.trial, order.restarts))
    writer = current.writer_for(folder, order, flags, continues=continues)
    os.register_at_fork(after_in_child=writer.become_guest)
    writes = Writes(folder.path, work.launch.workdir, is_shared=order.ranks > 1)
    try:
        if order.attempt > 1:
            writer.sync()  # its first cell says whether the earlier attempts still count
        warnings += work.enter()
        run = current.context(folder, spec, work.launch.version)
        if spec.prune and spec.objective and order.rank == 0:
            run = run._replace(referee=Referee(work, order, spec.objective, flags))
        # A module may ask for the trial as it is imported, before its parameters can be loaded.
        trial = Trial(folder, order, {}, flags, writer, warnings, run)
        current.announce(trial, work, order, flags_path)
        call = _prepare(work, order, trial, flags)
        outcome = outcome_of(call(), trial)
        fields = _returned(work, order, flags, outcome, warnings)
        if fields["status"] in WITH_RESULT and order.rank == 0:
            fields["returned"] = output.columns(outcome.output)
            fields |= output.keep(outcome.output, fields["returned"], folder, order, warnings)
    except Pruned:
        fields = causes.pruned(causes.ENDED_IN_LOG)
    except BaseException as error:
        fields |= {**causes.of_exception(error, work.launch), "error": _traceback(error)}
        if (
            flags.stop_seen in (Stop.WALLTIME, Stop.PREEMPTED)
            and fields["cause"] == Cause.EXCEPTION
        ):
            # What follows a loop may well need all of its epochs. The next attempt will tell.
            warnings.append(
                f"It failed after it was asked to stop for the end of its job. {fields['reason']}"
            )
            fields |= causes.of_return(Stop(flags.stop_seen), work.launch)
        _flush()
        with suppress(Exception):
            if fields["cause"] != Cause.EXIT:
                print(fields["error"], file=sys.stderr)
    summaries.flush_writers()
    flags.used_gpu = bool(work.launch.gpus) and gpus.used_by_this_process()
    writer.finish()
    fields["wrote"] = writes.lasting()
    if writer.failure:
        warnings.append(causes.lost_writes("logged points", writer.failure))
    return ev.AttemptEnded(trial=order.trial, attempt=order.attempt, warnings=warnings, **fields)


def _prepare(work: Assignment, order: Start, trial: Trial, flags: Flags) -> Callable[[], Any]:
    """Load the function, see to all that must be ready for it, and return its call."""
    spec, manifest = work.spec, work.manifest
    if spec.is_search and order.drawn is None:
        raise ExpmanError("The record of its parameters is damaged. Discard it.")
    process_group.enter(work.launch, order)
    loaders.check_crowding(work.launch.cores, trial._warn)
    seeding.seed(trial.seed)  # for what the user's modules draw as they are imported
    # No parameter can have the name "trial", so the setup goes under that.
    stored = {
        **spec.params(order.trial, order.drawn),
        "trial": spec.setup if order.sets_up else None,
    }
    function, params = restore.load(work.code.function_file, work.folder.objects_file, stored)
    setup = params.pop("trial")
    trial.params.update(params)
    if spec.setup is not None:
        setting_up.see_to(work, order, setup)
    flags.is_setting_up = False
    process_group.join(work.launch, order)
    seeding.seed(trial.seed)
    return bound(function, trial, manifest.takes_trial, manifest.takes_seed)


def _returned(
    work: Assignment, order: Start, flags: Flags, outcome: Outcome, warnings: list[str]
) -> causes.Fields:
    flags.had_children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
    flags.returned_at = time.monotonic()
    if order.ranks > 1 and not flags.knows_rank and not process_group.was_used(work.manifest):
        warnings.append(causes.IGNORED_RANK)
    fields = causes.of_return(Stop(flags.stop_seen), work.launch)
    if fields["status"] is Status.COMPLETE:
        status = Status.STOPPED if outcome.gave_up else Status.COMPLETE
        fields |= {"status": status, "reason": outcome.reason}
    return fields


def _traceback(error: BaseException) -> str:
    below_this_module = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, below_this_module)).rstrip()
    if len(text) > _MAX_TRACEBACK:
        return f"{text[: _MAX_TRACEBACK // 2]}\n[...]\n{text[-_MAX_TRACEBACK // 2 :]}"
    return text
