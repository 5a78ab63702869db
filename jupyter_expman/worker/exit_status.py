"""An attempt's status and cause, in words that say what to do next. Each gives an exit record's fields."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Collection
from typing import Any

from ..model import events as ev
from ..model.errors import (
    NameTakenError,
    ProgramKilledError,
    ScriptFailedError,
    describe_os_error,
    is_disk_full,
)
from ..model.secrets import redacted
from ..model.status import Cause, Status
from ..model.units import format_duration, format_size, parse_size
from ..receipts import error_secrets
from ..receipts.last_words import summary_of
from ..trial.stop_flags import Stop

Fields = dict[str, Any]

_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS", "SIGXCPU")
_NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|cannot allocate memory", re.IGNORECASE
)
# As torch on NVIDIA, AMD and Apple, and XLA, name the device's memory.
_GPU = re.compile(r"cuda|\b(hip|mps|gpu|resource_exhausted)\b", re.IGNORECASE)
_GPU_ERROR = re.compile(r"Error: CUDA error: (.+)")
_NO_GPU = re.compile(
    r"Error: (No CUDA GPUs are available|Torch not compiled with CUDA enabled"
    r"|Found no NVIDIA driver|The NVIDIA driver on your system is too old)"
)
# What gloo, NCCL and their store raise in a rank whose peer has gone.
_LOST_PEER = re.compile(
    r"(closed|reset) by peer|Broken pipe|ncclRemoteError|remote process exited|DistNetworkError",
    re.IGNORECASE,
)
_GPU_ASSERTION = re.compile(rb"\] Assertion `(.{1,200})` failed")
_REPORTED_LATE = (
    "The usual cause is a label or an index that is out of range. "
    "A GPU reports errors late, so the traceback may show the wrong line. "
    'To find the right line, resume with env={"CUDA_LAUNCH_BLOCKING": "1"}.'
)

NEVER_LOOKED = (
    "The trial was asked to stop, but the function never reads trial.should_stop, so it kept running. "
    "Read trial.should_stop in the training loop, or use cancel to end a trial at once."
)
IGNORED_RANK = (
    "The function ignores its rank, so all workers repeat the same work. "
    "Divide each batch by trial.rank and trial.world_size, or return an expman.Training. "
    "Or give each worker its own trial, with a simultaneous mode and no `ranks`."
)
ENDED_IN_LOG = "It was ended as it logged that point, so it has no output. To keep an output, check trial.should_stop and return."
ENDED_FROM_OUTSIDE = "Its process was killed, so it has no output."


def _fields(status: Status, cause: Cause | None = None, reason: str = "") -> Fields:
    return {"status": status, "cause": cause.value if cause else "", "reason": reason}


def of_return(seen: int, launch: ev.Launched) -> Fields:
    """A function that returns because its job is ending has not finished."""
    if not seen:
        return _fields(Status.COMPLETE)
    match seen:
        case Stop.REQUESTED:
            return _fields(Status.STOPPED, Cause.REQUESTED, "Stopped on request.")
        case Stop.TIMEOUT:
            limit = format_duration(launch.trial_timeout_s or 0)
            return _fields(
                Status.STOPPED, Cause.TIMEOUT, f"Stopped at its trial_timeout of {limit}."
            )
        case Stop.PRUNED:
            return pruned()
        case Stop.WALLTIME:
            return walltime(launch)
    return preempted()


def pruned(how_cut_off: str = "") -> Fields:
    """The worker puts the driver's reason in front."""
    return _fields(Status.STOPPED, Cause.PRUNED, how_cut_off) | {
        "code": ev.CUT_OFF * bool(how_cut_off)
    }


def of_exception(error: BaseException, launch: ev.Launched, params: Collection[str]) -> Fields:
    if isinstance(error, ProgramKilledError):
        return of_signal(error.args[0])
    summary = summary_of(error, params)
    if is_disk_full(error):
        return disk_full()
    if isinstance(error, MemoryError) or _NO_MEMORY.search(summary):
        if _GPU.search(summary):
            return _gpu_full(launch, summary)
        return out_of_memory(launch)
    if isinstance(error, ScriptFailedError):
        return _fields(Status.ERROR, Cause.EXIT, redacted(str(error), error_secrets.around(error)))
    if isinstance(error, SystemExit):
        summary = f"The function called sys.exit({error.code!r}). Let it return instead."
    if isinstance(error, NameTakenError):
        return _fields(Status.ERROR, Cause.EXCEPTION, str(error)) | {"code": ev.NAME_TAKEN}
    code = ev.WRONG_TYPE * isinstance(error, TypeError)
    return _fields(Status.ERROR, Cause.EXCEPTION, summary) | {"code": code}


def gpu_assertion(printed: bytes) -> str:
    """Return the check that failed in a GPU's code. It is printed, and is not in the exception."""
    found = _GPU_ASSERTION.search(printed)
    return found[1].decode(errors="replace") if found else ""


def gpu_fault(error: str, assertion: str, launch: ev.Launched) -> str:
    """Return the reason for an attempt whose GPU failed or was missing, or else nothing."""
    if missing := _NO_GPU.search(error):
        advice = (
            "Install a GPU build of torch that suits the node's driver, then resume."
            if launch.gpus
            else "It was given none. Resume with gpus=1, or use trial.device in place of 'cuda'."
        )
        return f"The trial could not use a GPU: {missing[1]}. {advice}"
    if assertion:
        return f"A check failed on the GPU: {assertion}. {_REPORTED_LATE}"
    if not (found := _GPU_ERROR.search(error)):
        return ""
    is_in_code = re.search("assert|illegal|misaligned", found[1])
    return f"The GPU reported an error: {found[1][:200]}. {_REPORTED_LATE if is_in_code else ''}".strip()


def of_exit(wait_status: int) -> Fields:
    """The process ended with no report."""
    code = os.waitstatus_to_exitcode(wait_status)
    if code >= 0:
        reason = f"The trial's process exited with code {code} before the function returned, perhaps through os._exit. See its log."
        return _fields(Status.ERROR, Cause.CRASH, reason)
    return of_signal(-code)


def of_signal(number: int) -> Fields:
    name = next((s.name for s in signal.Signals if s == number), f"signal {number}")
    named = f"{name} ({signal.strsignal(number)})"
    if name in _FAULTS:
        reason = f"It crashed with signal {named}, a fault in compiled code. Its traceback shows the last call."
        return _fields(Status.ERROR, Cause.CRASH, reason)
    return _fields(
        Status.INTERRUPTED, Cause.SIGNAL, f"It was killed from outside by signal {named}."
    )


def out_of_memory(launch: ev.Launched) -> Fields:
    had = f" with {format_size(launch.memory_bytes)}" if launch.memory_bytes else ""
    more = f"{2 * launch.memory_bytes >> 20}MB" if launch.memory_bytes else "16GB"
    if (limit := launch.options.get("max_memory")) and (launch.memory_bytes or 0) < parse_size(
        "", limit
    ) - (1 << 20):
        advice = "The nodes of its queue can give it no more. Resume with another `queue`."
    elif limit:
        advice = f"Resume with a higher limit, as in resume(max_memory={more!r})."
    else:
        where = (
            "in `resources`" if _is_by_rule(launch, "memory") else f"as in resume(memory={more!r})"
        )
        advice = f"Resume with more memory, {where}. With `max_memory`, only the trials that need more get it."
    return _fields(Status.ERROR, Cause.MEMORY, f"It ran out of memory{had}. {advice}")


def _is_by_rule(launch: ev.Launched, key: str) -> bool:
    return bool(launch.size) and key in launch.sizes[launch.size]["asks"]


def _gpu_full(launch: ev.Launched, summary: str) -> Fields:
    reason = "The GPU ran out of memory. Use a smaller batch or model, or a larger GPU."
    if launch.gpu_sharers:
        reason = (
            f"The GPU ran out of memory, with up to {launch.gpu_sharers} trials on it. "
            "Resume with a larger share in `gpus`. With `max_memory`, only the trials that need more get it."
        )
    return _fields(Status.ERROR, Cause.MEMORY, f"{reason} {summary}") | {"code": ev.GPU_FULL}


def disk_full() -> Fields:
    return _fields(
        Status.ERROR, Cause.DISK, "The disk or your quota is full. Free some space, then resume."
    )


def timeout(launch: ev.Launched) -> Fields:
    limit = format_duration(launch.trial_timeout_s or 0)
    reason = f"It was killed at its trial_timeout of {limit}. If it was not stuck, resume with a longer trial_timeout."
    return _fields(Status.ERROR, Cause.TIMEOUT, reason)


def walltime(launch: ev.Launched) -> Fields:
    limit = f" of {format_duration(launch.walltime_s)}" if launch.walltime_s else ""
    return _fields(Status.INTERRUPTED, Cause.WALLTIME, f"Its job reached the walltime{limit}.")


def out_of_budget() -> Fields:
    return _fields(Status.INTERRUPTED, Cause.BUDGET, "Its job had used its share of the budget.")


def preempted() -> Fields:
    return _fields(
        Status.INTERRUPTED, Cause.PREEMPTED, "Its job was preempted or canceled (signal SIGTERM)."
    )


def has_lost_a_peer(error: str) -> bool:
    return bool(_LOST_PEER.search(error[-2000:]))


def of_a_copy(summary: str) -> Fields:
    reason = f"One of the processes that Lightning started has failed. {summary}"
    return _fields(Status.ERROR, Cause.EXCEPTION, reason)


def goes_back(why: str) -> Fields:
    return _fields(Status.INTERRUPTED, Cause.SIGNAL, why)


def of_files(reason: str) -> Fields:
    return _fields(Status.ERROR, Cause.FILES, reason)


def canceled() -> Fields:
    return _fields(Status.CANCELED, Cause.REQUESTED)


def not_started(error: OSError) -> Fields:
    reason = f"Its worker could not start it: {describe_os_error(error)}"
    return _fields(Status.INTERRUPTED, Cause.NEVER_BEGAN, reason)


def order_lost() -> Fields:
    reason = "The order to start the trial did not reach its worker."
    return _fields(Status.INTERRUPTED, Cause.NEVER_BEGAN, reason)


def worker_lost(job_id: str, host: str, what: str, cause: Cause = Cause.SIGNAL) -> Fields:
    return _fields(Status.INTERRUPTED, cause, f"Its worker (job {job_id} on {host}) {what}.")


def left_threads(names: list[str], idle_s: float) -> str:
    return (
        f"The function returned, but left a thread running ({', '.join(names[:3])}). "
        f"The thread did nothing for {format_duration(idle_s)}, and was killed. "
        "Anything that it had not yet written is lost. Join the thread, or start it with daemon=True."
    )


def crashed_at_exit(number: int) -> str:
    return (
        f"The function returned, but a signal ({signal.strsignal(number)}) ended the process while Python shut down. "
        "Files that were still open may be incomplete."
    )
